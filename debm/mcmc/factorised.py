"""Proposals that may change all sites at once, each independently, with a step size that tunes itself."""

import math
from abc import abstractmethod
from collections import defaultdict
from statistics import fmean
from typing import Any

from torch import Generator, Tensor

from debm.heuristics import LocalMoves
from debm.mcmc.kernel import Metropolis
from debm.mcmc.path import Chains, Path


class Factorised(Metropolis):
    def __init__(self, generator: Generator) -> None:
        super().__init__(generator)
        self.log_sizes = [-1.0] * (LocalMoves.stretches + 1)

    @abstractmethod
    def chances(self, path: Path, chains: Chains, t: float, log_size: float) -> Tensor:
        """The probability of proposing each move."""

    def propose(self, path: Path, chains: Chains, t: float) -> tuple[Chains, Tensor]:
        sites, log_size = path.sites, self.log_sizes[_stretch(t)]
        there = self.chances(path, chains, t, log_size)
        proposed = path.moved(chains, sites.redraw(chains.x, there, self.generator), self.local_fields)
        back = self.chances(path, proposed, t, log_size)
        ratios = sites.transition(proposed.x, chains.x, back).div_(sites.transition(chains.x, proposed.x, there))
        return proposed, ratios.log_().sum(1)

    def step_size(self, t: float) -> float:
        return math.exp(self.log_sizes[_stretch(t)])

    def adapt(self, outcomes: list[tuple[float, float]]) -> None:
        by_stretch = defaultdict(list)
        for t, accepted in outcomes:
            by_stretch[_stretch(t)].append(accepted)
        for stretch, shares in by_stretch.items():
            log_size = self.log_sizes[stretch] + fmean(shares) - LocalMoves.acceptance
            self.log_sizes[stretch] = min(max(log_size, -12.0), 0.0)

    def state_dict(self) -> dict[str, Any]:
        return {"log_sizes": list(self.log_sizes)}


def _stretch(t: float) -> int:
    return min(int(t * LocalMoves.stretches), LocalMoves.stretches)


class DMALA(Factorised):
    """Discrete Langevin (Zhang, Liu and Liu, 2022): a move's odds against staying are size * sqrt(p(y)/p(x)).

    The paper's step size alpha is -1 / (2 log size).
    """

    def chances(self, path: Path, chains: Chains, t: float, log_size: float) -> Tensor:
        odds = path.log_ratios(chains, t).clamp_(-LocalMoves.trusted_log_ratio, LocalMoves.trusted_log_ratio).mul_(0.5)
        odds.add_(path.sites.moves(chains.x, None), alpha=log_size)
        return path.sites.conditionals(odds, chains.x, chains.free)


class DLMC(Factorised):
    """Each site is redrawn from its conditional with probability `size` (after Sun et al., 2023).

    Unlike DMALA it is always accepted when the sites are independent, so it takes long steps near the base.
    """

    def chances(self, path: Path, chains: Chains, t: float, log_size: float) -> Tensor:
        conditionals = path.sites.conditionals(path.log_ratios(chains, t), chains.x, chains.free)
        # A few blind moves get a chain out of places where the gradient misleads.
        blind = LocalMoves.blind_moves / path.energy.space.features
        conditionals.lerp_(path.sites.moves(chains.x, chains.free).div(path.energy.space.values), blind)
        return conditionals.mul_(math.exp(log_size))
