"""An annealing path that starts from a mixture fitted to data, and so has less far to go than from the base."""

import torch
from torch import Generator, Tensor

from debm.energies import TotalEnergy
from debm.kernels.leap import Leap
from debm.kernels.mixture import Mixture
from debm.kernels.path import Chains, Path, Slopes

FEW_COMPONENTS, MOST_COMPONENTS, ROWS_A_COMPONENT, EM_STEPS = 8, 96, 20, 15
BASE_SHARE = 0.15  # paths that start from the base still find mass that lies far from the data
WORTHWHILE = 0.04  # the acceptance of leaps, below which paths get stuck in the mixture's components


class Shortcut(Path):
    """p_t is proportional to q^(1 - t) exp(-t E) for a mixture q, so that here U = E + log q."""

    def __init__(self, energy: TotalEnergy, mixture: Mixture) -> None:
        super().__init__(energy)
        self.mixture = mixture

    @classmethod
    def fitted(cls, energy: TotalEnergy, rows: Tensor, generator: Generator) -> "Shortcut | None":
        """Fit q to `rows`. None if they are too few, or the energy has no gradient."""
        components = min(MOST_COMPONENTS, max(len(rows) // ROWS_A_COMPONENT, min(FEW_COMPONENTS, len(rows) // 4)))
        if components < 2 or not energy.differentiable:
            return None
        x = energy.space.encode(rows)
        mixture = Mixture.around(energy.base, x, components, generator)
        for _ in range(EM_STEPS):
            mixture.learn(x, memory=0.0)
        spare = mixture.counts.sum(0, keepdim=True) * BASE_SHARE
        counts, sums = torch.cat([mixture.counts, spare]), torch.cat([mixture.sums, spare * mixture.mean[None]])
        return cls(energy, Mixture(energy.base, counts, sums))

    def is_close(self, others: Tensor, generator: Generator) -> bool:
        """Whether chains that start from other rows accept leaps to q."""
        path, leap = Path(self.energy), Leap(generator, self.mixture)
        leap.run(path, path.observe(self.energy.space.encode(others)), 1.0, 3)
        return bool(leap.outcomes[-1][1] > WORTHWHILE)

    def start(self, count: int, generator: Generator) -> Tensor:
        return self.sites.draw(
            self.mixture.draw_levels(count, generator), super().start(count, generator), None, generator
        )

    def observe(self, x: Tensor, free: Tensor | None = None, kind: Slopes = "none") -> Chains:
        """The slopes stay those of the network, as `log_ratios` adds the mixture's."""
        chains = super().observe(x, free, kind)
        return chains._replace(u=chains.u + self.energy.base(x) + self.mixture.log_prob(x, None))

    def log_ratios(self, chains: Chains, t: float | Tensor) -> Tensor:
        assert chains.slopes is not None
        levels = self.mixture.mean_levels(chains.x).lerp_(self.base_levels - chains.slopes, t)
        return self.sites.changes(levels, chains.x)

    def log_gain(self, start: Chains, end: Chains, t: float) -> Tensor:
        return self.mixture.log_prob(end.x, None) - self.mixture.log_prob(start.x, None) - t * (end.u - start.u)
