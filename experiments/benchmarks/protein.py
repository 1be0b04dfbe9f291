"""Two-site correlations and contacts of a Pairwise model of a protein family.

Usage: python experiments/benchmarks/protein.py RUN FASTA DISTANCES. DISTANCES has residue pairs (from 1) in
its first two columns, and angstroms in its fourth.
"""

import sys

import numpy as np
import torch

import debm

TOP, SEPARATION, CONTACT = 26, 4, 8.0


def connected_correlations(space, rows):
    return space.encode(rows).flatten(1).T.cov()[space.between_sites().triu().bool()]


if __name__ == "__main__":
    model = debm.load(sys.argv[1])
    rows, samples = model.codec.read(sys.argv[2]).rows, model.sample(10_000, seed=0)
    pair = torch.stack([connected_correlations(model.space, each) for each in (rows, samples)])
    print(f"Pearson r of connected correlations: {pair.corrcoef()[0, 1]:.3f}")

    norms = model.network.site_couplings().cpu()
    means = norms.sum(0) / (len(norms) - 1)
    corrected = norms - means[:, None] * means / means.mean()  # the average product correction
    far = torch.triu_indices(len(norms), len(norms), SEPARATION + 1)
    strongest = far[:, corrected[far[0], far[1]].topk(TOP).indices].T + 1
    distances = {(int(min(i, j)), int(max(i, j))): d for i, j, _, d in np.loadtxt(sys.argv[3])}
    print(f"contacts among the top {TOP}: {sum(distances[tuple(sites)] < CONTACT for sites in strongest.tolist())}")
