"""Training a flow on one fixed target."""

import math
import time
from collections.abc import Iterator

import torch
from torch import Generator

from debm.flow.annealing import Annealing
from debm.flow.residual import FlowLearner, Visits
from debm.kernels import Kernels, Path
from debm.randomness import uniform
from debm.standalone.trained import TrainedFlow
from debm.weights import effective_share

PATHS, INTERVALS = 48, 24
EPOCHS = 12  # over the states of one set of paths
MOVES = 2  # between epochs; they are far cheaper than new paths, and each gives a new residual
WARM_UP = 20  # updates


def train(trained: TrainedFlow, generator: Generator) -> Iterator[tuple[int, float, dict[str, float]]]:
    """Yield the step, the progress and diagnostics after each epoch, until the budget is spent."""
    config, flow, path = trained.config, trained.flow.train(), Path(trained.energy)
    learner = FlowLearner(flow, config.learning_rate, config.batch_size, generator, config.control_variate)
    kernel, started, step = Kernels(generator).for_path(trained.energy), time.monotonic(), 0

    def progress() -> float:
        return step / config.steps if config.steps else (time.monotonic() - started) / (60 * (config.minutes or 1))

    while progress() < 1:
        # A new grid each time, so that the network learns every t. The moves keep the states near p_t.
        inner = torch.arange(1, INTERVALS, device=generator.device) + uniform((INTERVALS - 1,), generator) - 0.5
        grid, visits = [0.0, *(inner / INTERVALS).tolist(), 1.0], Visits()
        diagnostics = {
            "path_ess": effective_share(Annealing(path, grid, generator, flow, kernel).draw(PATHS, visits)[1])
        }
        for _ in range(EPOCHS):
            if progress() >= 1:
                break
            steps = min(math.ceil(PATHS * INTERVALS / config.batch_size), (config.steps or 2**62) - step)
            step += steps
            rate = config.learning_rate * min(1, step / WARM_UP) * max(1 - progress(), 0.005)
            learner.optimiser.param_groups[0]["lr"] = rate
            diagnostics["residual_loss"] = learner.train(path, visits, steps)
            yield step, progress(), diagnostics
            moved = (kernel.run(path, *visit, MOVES) for visit in zip(visits.chains, visits.times, strict=True))
            visits.chains = [path.with_slopes(chains, flow.slopes) for chains in moved]
            kernel.tune()
    flow.eval()
