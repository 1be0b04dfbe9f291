"""Weighted particles that follow a changing energy."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from debm.flow.annealing import Annealing, Visitor
from debm.kernels import Chains
from debm.randomness import accepts
from debm.weights import effective_share, equal_weights, resample

RESAMPLE_BELOW = 0.5


@dataclass
class Exchange:
    """What an exchange saw: the fresh end points, both sets of path weights, and which were kept."""

    fresh: Chains
    log_forward: Tensor
    log_backward: Tensor
    accepted: Tensor

    @property
    def log_odds(self) -> Tensor:
        return self.log_forward - self.log_backward


@dataclass
class Particles:
    chains: Chains
    log_weights: Tensor

    def reweight(self, chains: Chains, largest_spread: float, generator: Generator) -> None:
        """Move on to a new energy, given the same states as it sees them.

        log w gains -(U_new - U_old), scaled down if its standard deviation passes `largest_spread`.
        """
        gain = (self.chains.u - chains.u).double()
        gain *= (largest_spread / gain.std(correction=0)).clamp(max=1).nan_to_num(1.0)
        self.chains, self.log_weights = chains, (self.log_weights + gain).log_softmax(0)
        if effective_share(self.log_weights) < RESAMPLE_BELOW:
            self.chains = chains.rows(resample(self.log_weights, generator))
            self.log_weights = equal_weights(chains.x).log_softmax(0)

    def exchange(self, index: Tensor, starts: Tensor, annealing: Annealing, visit: Visitor | None) -> Exchange:
        """A Metropolis move on paths, for the particles at `index`. Each keeps its weight either way.

        A fresh path runs forward from `starts`, the particle runs backward, and the fresh end point
        replaces the particle with probability min(1, w_f / w_b).
        """
        old = self.chains.rows(index)
        fresh, log_forward = annealing.forward(starts, old.free, visit)
        _, log_backward = annealing.backward(old.x, old.free, visit)
        accepted = accepts(log_forward - log_backward, annealing.generator)
        self.chains = annealing.path.with_slopes(self.chains, "none").updated(index, old.replaced(accepted, fresh))
        return Exchange(fresh, log_forward, log_backward, accepted)


def both_ends(x: Tensor, log_weights: Tensor, index: Tensor, exchange: Exchange) -> tuple[Tensor, Tensor]:
    """Add the fresh end points to the old particles. Each pair shares its weight in the ratio w_f : w_b."""
    share = torch.nn.functional.logsigmoid
    fresh_weights = log_weights[index] + share(exchange.log_odds)
    old_weights = log_weights.index_add(0, index, share(-exchange.log_odds))
    return torch.cat([x, exchange.fresh.x]), torch.cat([old_weights, fresh_weights])
