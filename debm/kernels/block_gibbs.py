"""Block Gibbs for an RBM."""

import torch
from torch import Tensor

from debm.energies import RBM
from debm.errors import DebmError
from debm.kernels.kernel import Kernel
from debm.kernels.path import Chains, Path
from debm.randomness import bernoulli


class BlockGibbs(Kernel):
    """Draw all hidden units given the sites, then all sites given them. It exists at t = 1 only."""

    usual_moves = 4

    @torch.no_grad()
    def run(self, path: Path, chains: Chains, t: float, steps: int) -> Chains:
        rbm = path.energy.network
        if not isinstance(rbm, RBM):
            raise DebmError(f"BlockGibbs needs the energy RBM, not {type(rbm).__name__}")
        if t != 1:
            raise DebmError("BlockGibbs samples the model itself, and cannot anneal")
        x = chains.x
        for _ in range(steps):
            x = self._sweep(path, rbm, x, chains.free)
            path.energy.tally.add(len(x))
        return path.observe(x, chains.free)

    def step(self, path: Path, chains: Chains, t: float) -> Chains:
        return self.run(path, chains, t, 1)

    def _sweep(self, path: Path, rbm: RBM, x: Tensor, free: Tensor | None) -> Tensor:
        hidden = bernoulli(rbm.activations(rbm.centred(x)).sigmoid_(), self.generator)
        levels = rbm.visible_levels(hidden).add_(path.base_levels)
        return path.sites.draw(levels, x, free, self.generator)
