"""A mixture of product distributions, fitted to data by online EM to serve as a proposal."""

import torch
from torch import Generator, Tensor

from debm.energies import Base
from debm.randomness import integers

PSEUDO_COUNT = 0.5  # rows drawn from the base that each component is smoothed with


def _shares(log_joint: Tensor) -> Tensor:
    """A softmax over components that stays clear of denormal numbers, which are very slow."""
    return (log_joint - log_joint.amax(1, keepdim=True)).clamp_(min=-30).softmax(1)


class Mixture:
    """Holds each component's count of rows and sum of encoded rows, with older batches fading."""

    def __init__(self, base: Base, counts: Tensor, sums: Tensor) -> None:
        self.space, self.mean = base.space, base.mean.flatten()
        self.counts, self.sums = counts, sums
        self._derive()

    @classmethod
    def around(cls, base: Base, x: Tensor, components: int, generator: Generator) -> "Mixture":
        """Start with one of the encoded rows x in each component."""
        return cls(base, x.new_ones(components), x[integers(len(x), components, generator)].flatten(1))

    def _derive(self) -> None:
        probs = torch.add(self.sums, self.mean, alpha=PSEUDO_COUNT) / (self.counts[:, None] + PSEUDO_COUNT)
        probs = probs.clamp_(1e-30, 1 - 1e-7)
        self.weights = self.counts + 0.05 * self.counts.mean()
        self.weights /= self.weights.sum()
        if self.space.binary:
            self.at_zero = (1 - probs).log_()  # each site's log-probability of the encoding 0
            self.levels = probs.log_().sub_(self.at_zero)
        else:
            self.at_zero, self.levels = probs.new_zeros(len(probs), self.space.sites), probs.log_()

    def _log_joint(self, x: Tensor, free: Tensor | None) -> Tensor:
        if free is None:
            return torch.addmm(self.at_zero.sum(1) + self.weights.log(), x.flatten(1), self.levels.T)
        x = x * free.view(*free.shape, *[1] * (x.dim() - 2))
        return torch.addmm(free @ self.at_zero.T + self.weights.log(), x.flatten(1), self.levels.T)

    def log_prob(self, x: Tensor, free: Tensor | None) -> Tensor:
        """(N,) log-probabilities of the free sites."""
        joint = self._log_joint(x, free)
        return joint.amax(1) - _shares(joint).amax(1).log_()

    def mean_levels(self, x: Tensor) -> Tensor:
        """The components' logits, weighted by their shares of each state: the gradient of log q."""
        return (_shares(self._log_joint(x, None)) @ self.levels).view_as(x)

    def draw_levels(self, count: int, generator: Generator) -> Tensor:
        """The logits of one random component for each of `count` states."""
        chosen = self.weights.multinomial(count, replacement=True, generator=generator)
        return self.levels.index_select(0, chosen).view(count, *self.space.encoded_shape)

    def learn(self, x: Tensor, memory: float) -> None:
        """One EM step, which keeps the share `memory` of the old statistics.

        The emptiest component moves to the row that fits worst, so that no isolated row stays uncovered.
        """
        joint = self._log_joint(x, None)
        worst, shares = joint.amax(1).argmin(0, keepdim=True), _shares(joint)
        self.counts = torch.add(shares.sum(0), self.counts, alpha=memory)
        self.sums = torch.addmm(self.sums, shares.T, x.flatten(1), beta=memory).clamp_(min=1e-12)
        emptiest = self.counts.argmin(0, keepdim=True)
        self.counts.index_fill_(0, emptiest, 1.0)
        self.sums.index_copy_(0, emptiest, x.flatten(1)[worst])
        self._derive()
