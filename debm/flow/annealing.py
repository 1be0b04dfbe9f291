"""The annealing engine. With a flow it is DNFS, without one it is AIS, and E[w] = Z either way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Generator, Tensor

from debm.flow.rates import Flow
from debm.flow.simulate import simulate
from debm.kernels import Chains, Kernel, Path
from debm.weights import effective_share, equal_weights, log_mean, resample

Visitor = Callable[[float, Chains], None]


@dataclass
class Annealing:
    """A staircase in t that rests at the midpoint of each interval of `grid`.

    At each rest the flow runs for the interval's length, and then `kernel` makes `moves` moves.
    log w is the integral of xi_t: -U dt on each riser, and the Stein term on each rest.
    Forward paths to one target are resampled whenever their ESS falls under `resample_below`.
    """

    path: Path
    grid: Sequence[float]
    generator: Generator
    flow: Flow | None = None
    kernel: Kernel | None = None
    moves: int = 1
    resample_below: float = 0.0

    def draw(self, count: int, visit: Visitor | None = None) -> tuple[Chains, Tensor]:
        """Fresh paths: their end points and log-weights."""
        return self.forward(self.path.start(count, self.generator), None, visit)

    def complete(self, x: Tensor, free: Tensor | None) -> tuple[Chains, Tensor]:
        """Fresh paths that keep the clamped sites of x. The mean weight estimates Z_c / p_0(x_c)."""
        return self.forward(self.path.energy.base.complete(x, free, self.generator), free)

    def forward(self, x: Tensor, free: Tensor | None, visit: Visitor | None = None) -> tuple[Chains, Tensor]:
        """Run base samples from t = 0 to 1."""
        return self._run(x, free, 1, visit)

    def backward(self, x: Tensor, free: Tensor | None, visit: Visitor | None = None) -> tuple[Chains, Tensor]:
        """Run states from t = 1 to 0, mirroring `forward`. From model samples, E[1 / w] = 1 / Z."""
        return self._run(x, free, -1, visit)

    @torch.no_grad()
    def _run(self, x: Tensor, free: Tensor | None, sign: int, visit: Visitor | None) -> tuple[Chains, Tensor]:
        path, kernel = self.path, self.kernel
        now = 0.0 if sign > 0 else 1.0
        chains = path.enter(x, free, self.flow.slopes if self.flow else kernel.slopes if kernel else "none", now)
        log_weights = equal_weights(x)
        for start, end in list(pairwise(self.grid))[::sign]:
            t = (start + end) / 2
            log_weights.sub_(chains.u, alpha=abs(t - now))
            now = t
            if self.resample_below and effective_share(log_weights) < self.resample_below:
                chains = chains.rows(resample(log_weights, self.generator))
                log_weights = equal_weights(x) + log_mean(log_weights)
            if kernel and sign < 0:
                chains = kernel.run(path, chains, t, self.moves)
            if self.flow:
                chains, integral = simulate(self.flow, path, chains, t, end - start, sign, self.generator)
                log_weights += integral
            if visit:
                visit(t, chains)
            if kernel and sign > 0:
                chains = kernel.run(path, chains, t, self.moves)
        return chains, log_weights.sub_(chains.u, alpha=1 - now if sign > 0 else now)
