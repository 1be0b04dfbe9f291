"""AIS on exact kernels, with a time grid and step sizes that are tuned between runs, never within one."""

from collections import defaultdict

import numpy as np
import torch
from torch import Generator, Tensor

from debm.energies import RBM, TotalEnergy
from debm.evaluation.joint import JointGibbs, JointPath
from debm.evaluation.shortcut import Shortcut
from debm.flow.annealing import Annealing
from debm.kernels import Chains, Kernels, Path
from debm.kernels.leap import Leap, WithLeaps

TUNING_RUNS, TUNING_INTERVALS, TUNING_CHAINS = 5, 16, 32


class Ladder:
    """Makes annealing runs of any length. Call it as a visitor to let it learn from a run.

    With a `shortcut` it takes that path, and its moves include leaps between the data's modes.
    """

    def __init__(self, energy: TotalEnergy, generator: Generator, shortcut: Shortcut | None = None) -> None:
        self.energy, self.generator, self.path = energy, generator, shortcut or Path(energy)
        self.kernels = Kernels(generator)
        self.kernel = self.kernels.for_path(energy)
        if shortcut:
            self.kernel = WithLeaps(self.kernels.by_name["DLMC"], Leap(generator, shortcut.mixture))
        elif isinstance(energy.network, RBM):
            self.path, self.kernel = JointPath(energy, generator), JointGibbs(generator)
        self.knots, self.lengths = np.array([0.0, 1.0]), np.array([0.0, 1.0])
        self.spreads: dict[float, list[Tensor]] = defaultdict(list)

    def warm_up(self) -> "Ladder":
        """Tune on a few short runs."""
        for _ in range(TUNING_RUNS):
            self.annealing(TUNING_INTERVALS).draw(TUNING_CHAINS, self)
            self.kernel.run(self.path, self.annealing(1).draw(TUNING_CHAINS)[0], 1.0, 1)
        return self

    def __call__(self, t: float, chains: Chains) -> None:
        self.spreads[t].append(chains.u.std())

    def annealing(self, intervals: int) -> Annealing:
        """A run whose intervals add equally to the variance of log w, as far as earlier runs can tell."""
        self.kernel.tune()
        if self.spreads:
            times = sorted(self.spreads)
            spread = torch.stack([sum(self.spreads[t]) / len(self.spreads[t]) for t in times])  # type: ignore[misc]
            density = spread.nan_to_num(0, 0, 0).cpu().numpy().astype(float)
            density += 0.3 * density.mean() + 1e-9
            self.knots = np.concatenate([[0], np.convolve(times, [0.5, 0.5], "valid"), [1]])
            self.lengths = np.concatenate([[0], np.cumsum(density * np.diff(self.knots))])
            self.spreads.clear()
        grid = np.interp(np.linspace(0, self.lengths[-1], intervals + 1), self.lengths, self.knots)
        return Annealing(self.path, grid.tolist(), self.generator, None, self.kernel)

    def settle(self, x: Tensor, free: Tensor | None, moves: int) -> Chains:
        """Make moves at t = 1."""
        kernel = self.kernel if isinstance(self.path, Shortcut) else self.kernels.for_model(self.energy)
        return kernel.run(self.path, self.path.observe(x, free, kernel.slopes), 1.0, moves)
