"""Chains that look for missed modes during training, so that a spurious one is filled in before it holds any mass."""

from typing import Any

import torch
from torch import Generator, Tensor
from torch.special import entr

from debm.energies import TotalEnergy
from debm.heuristics import MissedModes
from debm.mcmc import Chains, Kernels, Path
from debm.mcmc.search import noise_rows, search_kernels
from debm.runtime.randomness import integers, uniform
from debm.samplers import Sampler
from debm.space import Space


class Scouts:
    """A scout is in a missed mode when its surroundings hold clearly more mass than those of every negative.

    A sampler that is in equilibrium leaves no such place, so the gradient is then that of the likelihood.
    """

    def __init__(self, count: int, generator: Generator) -> None:
        self.count, self.generator = count, generator
        self.kernels = Kernels(generator)
        self.states: Tensor | None = None
        self.wait = MissedModes.period

    @torch.no_grad()
    def missed(self, energy: TotalEnergy, negatives: Tensor, batch: Tensor, sampler: Sampler) -> Tensor:
        """The states of the scouts in missed modes that the sampler cannot see to. Usually there are none."""
        self.wait -= 1
        if self.wait > 0 or not self.count:
            return negatives[:0]
        space, path = energy.space, Path(energy)
        if self.states is None:
            self.states = self._starts(space, negatives)
        chains = path.observe(space.encode(self.states))
        if energy.block_move == "BlockGibbs":
            chains = self.kernels.for_model(energy).run(path, chains, 1.0, 2 * MissedModes.scout_moves)
        else:
            for kernel in search_kernels(self.kernels, energy):
                chains = kernel.run(path, chains, MissedModes.cold, MissedModes.scout_moves)
                kernel.tune()
        states, sunk = space.decode(chains.x), torch.zeros_like(chains.u, dtype=torch.bool)
        if (changed := sampler.cover(energy, states, batch)) is None:
            heaviest = _log_masses(path, path.observe(space.encode(negatives))).max()
            sunk = _log_masses(path, chains) > heaviest + MissedModes.margin
        staying = sunk | (uniform(sunk.shape, self.generator) >= MissedModes.restart)
        self.states = states.where(staying[:, None], self._starts(space, negatives))
        self.wait = 1 if sunk.any() else MissedModes.period // 4 if changed else MissedModes.period
        return states[sunk]

    def _starts(self, space: Space, negatives: Tensor) -> Tensor:
        """Negatives, with anything from none to all of their sites replaced by noise."""
        starts = negatives[integers(len(negatives), self.count, self.generator)].long()
        replaced = uniform(starts.shape, self.generator) < 2 * uniform((self.count, 1), self.generator)
        return noise_rows(space, self.count, self.generator).where(replaced, starts)

    def state_dict(self) -> dict[str, Any]:
        return {"states": self.states, "wait": self.wait, "kernels": self.kernels.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.states, self.wait = state["states"], state["wait"]
        self.kernels.load_state_dict(state["kernels"])


def _log_masses(path: Path, chains: Chains) -> Tensor:
    """Roughly the log of the sum of exp(-E) around each state: -E, plus the entropy of its conditionals."""
    log_mass = -path.energy.base(chains.x) - chains.u
    if not path.energy.differentiable:
        return log_mass
    chances = path.sites.conditionals(path.log_ratios(path.with_fields(chains, "gradient"), 1.0), chains.x, None)
    stay = path.sites.transition(chains.x, chains.x, chances)
    return log_mass + entr(chances).flatten(1).sum(1) + entr(stay).sum(1)
