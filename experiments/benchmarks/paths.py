"""What a flow gives on a trained model: the variance of log w times the sampling time, beside AIS.

Usage: python experiments/benchmarks/paths.py RUN FLOW..., where each FLOW is from `debm flow --target RUN`.
"""

import sys
import time

import debm
from debm.evaluation.ladder import Ladder
from debm.flow.annealing import Annealing
from debm.flow.clock import EVEN
from debm.kernels import Kernels, Path
from debm.randomness import seeded
from debm.weights import log_mean

PATHS = 64


def measure(title, annealing):
    started = time.perf_counter()
    log_weights = annealing.draw(PATHS)[1]
    cost, variance = 1000 * (time.perf_counter() - started) / PATHS, float(log_weights.var())
    print(
        f"{title}: variance {variance:.1f} x {cost:.0f} ms = {variance * cost:.0f}; log Z {log_mean(log_weights):.1f}"
    )


if __name__ == "__main__":
    model = debm.load(sys.argv[1])
    energy, generator = model.total_energy, seeded(0, device=model.total_energy.device)
    path, kernel = Path(energy), Kernels(generator).for_path(energy)
    print(f"the evaluation's log Z: {model.log_z:.1f}")
    for _ in range(12):
        Annealing(path, EVEN.grid(32), generator, None, kernel).draw(16)
        kernel.tune()
    for folder in sys.argv[2:]:
        flow = debm.load_flow(folder).flow
        measure(f"{folder}, 128 intervals of 4 moves", Annealing(path, EVEN.grid(128), generator, flow, kernel, 4))
    measure("AIS, 1,024 of the same moves", Annealing(path, EVEN.grid(1024), generator, None, kernel))
    measure("the evaluation's AIS, 1,024 moves", Ladder(energy, generator).warm_up().annealing(1024))
