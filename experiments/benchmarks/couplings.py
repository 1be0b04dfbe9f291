"""Learn the couplings of Ising models from 2,000 exact samples each, and score them by -ln RMSE.

Usage: python experiments/benchmarks/couplings.py OUT SEEDS. Each run in OUT has a heat map of J.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch

import debm
from debm.energies import Ising

CONFIGS = sorted(Path(__file__).parents[1].glob("couplings_*.yaml"))
MODELS = [(10, 0.1), (10, 0.2), (10, 0.3), (9, -0.1), (9, -0.2)]
SAMPLES = 2000


def exact_samples(size, sigma, random):
    """Draw the torus line by line from its transfer matrix. Also return the exact mean energy."""
    lines = (np.arange(2**size)[:, None] >> np.arange(size)) & 1
    spins = 2 * lines - 1
    energies = -2 * sigma * (spins @ spins.T + (spins * np.roll(spins, 1, 1)).sum(1))
    powers = [np.exp(-energies)]
    while len(powers) < size:
        powers.append(powers[-1] @ powers[0])

    def draw(weights):
        running = weights.cumsum(-1)
        return (running < random.random((SAMPLES, 1)) * running[..., -1:]).sum(1)

    chosen = [draw(powers[-1].diagonal())]
    for rest_of_the_way in reversed(powers[:-1]):
        chosen.append(draw(powers[0][chosen[-1]] * rest_of_the_way[:, chosen[0]].T))
    mean_energy = size * (powers[0] * energies * powers[-2].T).sum() / powers[-1].trace()
    return np.concatenate([lines[index] for index in chosen], 1), mean_energy


def score(couplings, truth):
    return -float((couplings - truth).square().mean().sqrt().log())


def best_fit(rows, seed, out):
    """The couplings under whichever penalty gives the higher likelihood on the held-out tenth of the rows."""
    fits = []
    for config in CONFIGS:
        model = debm.fit(rows, config=config, seed=seed, out=out / config.stem, progress=False)
        fits.append((json.loads((model.folder / "results.json").read_text())["log_likelihood"], model))
    return max(fits, key=lambda fit: fit[0])[1].network.site_couplings().cpu()


if __name__ == "__main__":
    for size, sigma in MODELS:
        lattice, runs = Ising(size, sigma), []
        truth = sigma * lattice.neighbour_sums(torch.eye(size**2))
        for seed in range(int(sys.argv[2])):
            rows, mean_energy = exact_samples(size, sigma, np.random.default_rng(seed))
            energies, started = lattice(torch.tensor(rows).float()), time.perf_counter()
            deviation = abs(float((energies.mean() - mean_energy) / energies.std())) * SAMPLES**0.5
            assert deviation < 4, "the samples are not in equilibrium"
            found = best_fit(rows, seed, Path(sys.argv[1], f"{size}_{sigma}_{seed}"))
            runs.append((score(found, truth), time.perf_counter() - started, deviation))
        mean, (_, seconds, deviation) = np.mean(runs, 0)[0], np.max(runs, 0)
        print(f"{size} x {size}, sigma {sigma}: {mean:.2f} (J = 0: {score(0 * truth, truth):.2f}); ", end="")
        print(f"at most {seconds:.0f} s; mean energies within {deviation:.1f} standard errors of the exact one")
