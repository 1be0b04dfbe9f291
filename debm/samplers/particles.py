"""Model samples that are kept between updates. They remove the bias of fresh paths, and guard against missed modes."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Generator, Tensor
from torch.nn.functional import logsigmoid

from debm.annealing.weights import equal_weights, normalised_ess, resample
from debm.heuristics import Keeping
from debm.mcmc import Kernel, Path
from debm.runtime.randomness import accepts, permutation


class Weighted(NamedTuple):
    x: Tensor
    log_weights: Tensor


def pooled(log_forward: Tensor, log_backward: Tensor, log_shares: Tensor) -> Tensor:
    """The log-weights of fresh paths, and then of particles, in an estimate that is unbiased for any number of paths.

    Particle j, with the share W_j and the backward weight b_j, is one more candidate beside the fresh weights f_n.
    Path n gets sum_j W_j f_n / (b_j + sum f), and particle j keeps W_j b_j / (b_j + sum f).
    """
    scale = log_shares - log_backward.logaddexp(log_forward.logsumexp(0))
    return torch.cat([log_forward + scale.logsumexp(0), log_backward + scale])


def correlation(before: Tensor, after: Tensor) -> float:
    """How much of their features chains remember: 1 if they did not move, and 0 if they were drawn anew."""
    variance = before.var(0)
    scale = variance + 1 / len(before)
    forgotten = ((after - before).square().mean(0) / scale).sum() / (2 * (variance / scale).sum())
    return float((1 - forgotten).nan_to_num(1.0).clamp(0, 1))


@dataclass
class Particles:
    """Encoded states with log-weights, and the learned energy that they had at the last update, if it is known."""

    x: Tensor
    log_weights: Tensor
    u: Tensor | None = None
    turn: int = 0  # the first particle of the next group

    @classmethod
    def among(cls, fresh: Weighted, count: int, generator: Generator) -> "Particles":
        x = fresh.x[resample(fresh.log_weights, generator, count)]
        return cls(x, equal_weights(x))

    def group(self, size: int) -> Tensor:
        """The indices of so many particles, whose turn it is."""
        return torch.arange(self.turn, self.turn + size, device=self.x.device) % len(self.x)

    def move(self, path: Path, free: Tensor | None, kernel: Kernel, moves: int, largest_spread: float) -> None:
        """Follow the energy by weights, whose change is scaled down to `largest_spread`, and then by local moves."""
        chains = path.observe(self.x, free, kernel.local_fields if moves else "none")
        if self.u is not None and largest_spread:
            gain = (self.u - chains.u).double()
            gain *= (largest_spread / gain.std()).clamp(max=1).nan_to_num(1.0)
            self.log_weights = (self.log_weights + gain).log_softmax(0)
            if normalised_ess(self.log_weights) < Keeping.resample_below:
                chains = chains.rows(resample(self.log_weights, kernel.generator))
                self.log_weights = equal_weights(self.x)
        chains = kernel.run(path, chains, 1.0, moves)
        self.x, self.u = chains.x, chains.u if largest_spread else None

    def pooled_with(self, fresh: Weighted, log_backward: Tensor) -> Weighted:
        """The fresh paths, and the group that has these backward weights."""
        group = self.group(len(log_backward))
        log_weights = pooled(fresh.log_weights, log_backward, self.log_weights[group].log_softmax(0))
        return Weighted(torch.cat([fresh.x, self.x[group]]), log_weights)

    def exchange(self, path: Path, fresh: Weighted, log_backward: Tensor, times: int, generator: Generator) -> None:
        """Renew the group, if `times` is not 0, and give the next particles their turn.

        Particle j takes the end of path n with probability f_n / (b_j + sum f), and keeps its own weight. That
        leaves the model invariant, and a rare heavy path is then remembered for as long as it stays heavy.
        """
        group = self.group(len(log_backward))
        self.turn = (self.turn + len(group)) % len(self.x)
        if times:
            leaving = accepts(logsigmoid(fresh.log_weights.logsumexp(0) - log_backward), generator)
            chosen = resample(fresh.log_weights, generator, len(group))[permutation(len(group), generator)]
            x = fresh.x[chosen].where(leaving.view(-1, *[1] * (self.x.dim() - 1)), self.x[group])
            self.x = self.x.index_copy(0, group, x)
            self.u = None if self.u is None else self.u.index_copy(0, group, path.observe(x).u)


def acceptance(log_forward: Tensor, log_backward: Tensor) -> float:
    """How often independence Metropolis would take one fresh path for one particle: 1 for a perfect flow."""
    count = min(len(log_forward), len(log_backward))
    return float((log_forward[:count] - log_backward[:count]).clamp(max=0).exp().nan_to_num(0).mean())
