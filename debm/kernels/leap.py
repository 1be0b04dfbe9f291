"""A Metropolis move that proposes a whole new state from a mixture fitted to data."""

from torch import Generator, Tensor

from debm.kernels.kernel import Kernel, Metropolis
from debm.kernels.mixture import Mixture
from debm.kernels.path import Chains, Path


class Leap(Metropolis):
    """Reaches modes of the data that no local move or path from the base finds.

    It leaves p_t invariant however poor the mixture is.
    """

    slopes = "none"

    def __init__(self, generator: Generator, mixture: Mixture) -> None:
        super().__init__(generator)
        self.mixture = mixture

    def propose(self, path: Path, chains: Chains, t: float) -> tuple[Chains, Tensor]:
        x, free, mixture = chains.x, chains.free, self.mixture
        y = path.sites.draw(mixture.draw_levels(len(x), self.generator), x, free, self.generator)
        return path.observe(y, free, chains.kind), mixture.log_prob(x, free) - mixture.log_prob(y, free)


class WithLeaps(Kernel):
    """A local kernel, with a leap in place of every third move."""

    def __init__(self, local: Kernel, leap: Leap) -> None:
        super().__init__(local.generator)
        self.local, self.leap, self.slopes = local, leap, local.slopes
        self.steps = 0

    def step(self, path: Path, chains: Chains, t: float) -> Chains:
        self.steps += 1
        return (self.leap if self.steps % 3 == 0 else self.local).step(path, chains, t)

    def tune(self) -> dict[str, float]:
        self.leap.tune()
        return self.local.tune()
