"""Block Gibbs for an RBM."""

from typing import Any

import torch
from torch import Generator, Tensor

from debm.energies import RBM
from debm.energies.rbm import HIDDEN_LOGIT
from debm.heuristics import LocalMoves
from debm.mcmc.kernel import Kernel
from debm.mcmc.path import Chains, Path
from debm.runtime.errors import DebmError
from debm.runtime.randomness import bernoulli
from debm.space import Space


def sweep(
    path: Path, rbm: RBM, x: Tensor, free: Tensor | None, t: float, generator: Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Draw h given x, then x given h, under p_0(x) p_0(h) exp(-t U(x, h)). Return x, h and the logits that h gives."""
    path.energy.tally.add(len(x))
    activations = rbm.activations(rbm.centred(x))
    if t != 1:
        activations.mul_(t).add_((1 - t) * HIDDEN_LOGIT)
    hidden = bernoulli(activations.sigmoid_(), generator)
    logits = rbm.visible_logits(hidden)
    return path.sites.draw(path.base_logits.add(logits, alpha=t), x, free, generator), hidden, logits


class BlockGibbs(Kernel):
    """Sweeps of the hidden units and the sites. They leave p_t(x) invariant at t = 1 only."""

    usual_moves = 4

    def __init__(self, generator: Generator) -> None:
        super().__init__(generator)
        self.updates = 0

    def moves_an_update(self, space: Space) -> int:
        """A young RBM mixes quickly, so the further moves that wide ones need come in one by one."""
        return min(super().moves_an_update(space), self.usual_moves + self.updates // LocalMoves.updates_a_sweep)

    def tune(self) -> dict[str, float]:
        self.updates += 1
        return {}

    def state_dict(self) -> dict[str, Any]:
        return {"updates": self.updates}

    @torch.no_grad()
    def run(self, path: Path, chains: Chains, t: float, steps: int) -> Chains:
        rbm = path.energy.network
        if not isinstance(rbm, RBM):
            raise DebmError(f"BlockGibbs needs the energy RBM, not {type(rbm).__name__}")
        if path.energy.block_move != "BlockGibbs":
            raise DebmError(f"BlockGibbs would sample a plain RBM, and the forward of {type(rbm).__name__} differs")
        if t != 1:
            raise DebmError("BlockGibbs samples the model itself, and cannot anneal")
        x = chains.x
        for _ in range(steps):
            x = sweep(path, rbm, x, chains.free, 1.0, self.generator)[0]
        return path.observe(x, chains.free)

    def step(self, path: Path, chains: Chains, t: float) -> Chains:
        return self.run(path, chains, t, 1)
