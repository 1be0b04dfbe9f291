"""Annealing an RBM together with its hidden units, where block Gibbs is exact at every t."""

import math

from torch import Generator, Tensor

from debm.energies import RBM, TotalEnergy
from debm.energies.rbm import HIDDEN_LOGIT, HIDDEN_MEAN
from debm.kernels import Chains, Kernel, Path
from debm.kernels.path import Slopes
from debm.randomness import bernoulli


class JointPath(Path):
    """p_t(x, h) is proportional to p_0(x) p_0(h) exp(-t U(x, h)). Chains keep x and U, which is all they need."""

    def __init__(self, energy: TotalEnergy, generator: Generator) -> None:
        super().__init__(energy)
        assert isinstance(energy.network, RBM)
        self.rbm, self.generator = energy.network, generator

    def enter(self, x: Tensor, free: Tensor | None, kind: Slopes, t: float) -> Chains:
        return self.sweep(x, free, t)

    def sweep(self, x: Tensor, free: Tensor | None, t: float) -> Chains:
        """Draw h given x, then x given h."""
        rbm = self.rbm
        self.energy.tally.add(len(x))
        hidden = bernoulli(rbm.first(rbm.centred(x)).mul_(t).add_((1 - t) * HIDDEN_LOGIT).sigmoid_(), self.generator)
        levels = rbm.visible_levels(hidden)
        x = self.sites.draw(self.base_levels.add(levels, alpha=t), x, free, self.generator)
        log_prior = HIDDEN_LOGIT * hidden.sum(1) + hidden.shape[1] * math.log(1 - HIDDEN_MEAN)
        u = log_prior - (rbm.centred(x) * levels.flatten(1)).sum(1) - (hidden - HIDDEN_MEAN) @ rbm.first.bias
        return Chains(x, u, None, free, "none")


class JointGibbs(Kernel):
    def step(self, path: Path, chains: Chains, t: float) -> Chains:
        assert isinstance(path, JointPath)
        return path.sweep(chains.x, chains.free, t)
