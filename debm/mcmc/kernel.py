"""The kernel interface, and the Metropolis-Hastings test that proposals share."""

from abc import ABC, abstractmethod
from copy import deepcopy
from typing import Any

import torch
from torch import Generator, Tensor

from debm.heuristics import LocalMoves
from debm.mcmc.path import Chains, FieldKind, Path
from debm.runtime.randomness import accepts
from debm.space import Space


class Kernel(ABC):
    """A reversible move. It stays the same from one call of `tune` to the next."""

    local_fields: FieldKind = "none"
    usual_moves = 2  # for each update of an energy

    def __init__(self, generator: Generator) -> None:
        self.generator = generator

    def moves_an_update(self, space: Space) -> int:
        return self.usual_moves * (4 if space.sites > LocalMoves.many_sites else 1)

    @torch.no_grad()
    def run(self, path: Path, chains: Chains, t: float, steps: int) -> Chains:
        """Make `steps` moves that leave p_t invariant."""
        if steps:
            chains = path.with_fields(chains, self.local_fields)
        for _ in range(steps):
            chains = self.step(path, chains, t)
        return chains

    @abstractmethod
    def step(self, path: Path, chains: Chains, t: float) -> Chains: ...

    def tune(self) -> dict[str, float]:
        """Adapt to the moves made since the last call, and describe them."""
        return {}

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(deepcopy(state))


class Metropolis(Kernel):
    """A proposal guided by the gradient, followed by the Metropolis-Hastings test."""

    local_fields: FieldKind = "gradient"

    def __init__(self, generator: Generator) -> None:
        super().__init__(generator)
        self.outcomes: list[tuple[float, Tensor]] = []  # t and the share accepted, for each step

    @abstractmethod
    def propose(self, path: Path, chains: Chains, t: float) -> tuple[Chains, Tensor]:
        """Proposed chains y, and log q(x | y) / q(y | x)."""

    def adapt(self, outcomes: list[tuple[float, float]]) -> None:
        """Change step sizes, given t and the share accepted for each recent step."""

    def step(self, path: Path, chains: Chains, t: float) -> Chains:
        proposed, log_proposal_ratio = self.propose(path, chains, t)
        accepted = accepts(path.log_gain(chains, proposed, t).add_(log_proposal_ratio), self.generator)
        self.outcomes.append((t, accepted.mean(dtype=torch.float32)))
        return chains.replaced(accepted, proposed)

    def tune(self) -> dict[str, float]:
        if not self.outcomes:
            return {}
        times, shares = zip(*self.outcomes, strict=True)
        accepted = torch.stack(shares).tolist()
        self.outcomes = []
        self.adapt(list(zip(times, accepted, strict=True)))
        return {"move_acceptance": sum(accepted) / len(accepted)}
