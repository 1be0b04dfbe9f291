"""A run's likelihood by many forward paths from a mixture, which weigh rare sharp modes better than its evaluation.

Usage: python experiments/benchmarks/mixture_ais.py RUN PATHS INTERVALS
"""

import sys

import torch

import debm
from debm.evaluation.ladder import Ladder
from debm.evaluation.shortcut import Shortcut
from debm.randomness import seeded
from debm.storage import HELD_OUT, read_tensors
from debm.weights import log_mean_estimate

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    model, generator = debm.load(sys.argv[1], device="cpu"), seeded(0)
    energy, rows = model.total_energy, read_tensors(model.folder / HELD_OUT)[0]["rows"]
    ladder = Ladder(energy, generator, Shortcut.fitted(energy, energy.base.fill(rows, generator), generator)).warm_up()
    log_z, error = log_mean_estimate(ladder.annealing(int(sys.argv[3])).draw(int(sys.argv[2]))[1])
    log_likelihood = model.log_prob(rows).mean() + model.log_z - log_z
    print(f"log Z {log_z:.2f} +- {error:.2f}, against {model.log_z:.2f} stored; log-likelihood {log_likelihood:.2f}")
