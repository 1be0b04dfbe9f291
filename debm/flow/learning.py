"""Training the first leg, in rounds: draw many paths from it as it is, use them, and then learn from them."""

from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from debm.energies import TotalEnergy
from debm.flow.coverage import missed_mode
from debm.flow.unmasking import Unmasking
from debm.heuristics import FirstLeg
from debm.mcmc import Chains
from debm.runtime import ranks
from debm.runtime.precision import working_type
from debm.runtime.randomness import permutation
from debm.runtime.soap import SoapAdam

ROUND_CELLS = 2**21


class Lesson(NamedTuple):
    """End points with their labels, their weights in an estimate of the model, and what log q should be there."""

    x: Tensor
    label: Tensor
    weight: Tensor  # with a mean of 1 for each fresh path
    log_weight: Tensor  # the first leg's, less its median over the fresh paths
    log_q: Tensor
    fresh: Tensor


class UnmaskingLearner:
    """Maximum likelihood on the weighted end points, plus a Huber loss on log w less its median.

    The second term is the Kolmogorov residual, integrated over the leg. Both are centred within each label, so
    that a rare label learns its shape whatever its mass. The masses themselves are running means of the weights.
    """

    def __init__(self, first: Unmasking, generator: Generator) -> None:
        self.first, self.generator = first, generator
        ranks.copy_first(first)
        self.optimiser = SoapAdam(first.parameters())
        features = first.space.features
        self.rate = min(0.01, 0.5 / features + 0.0005)
        if first.mixture.base.causal:  # it starts as a fitted copy, which larger steps would only blur
            self.rate /= 5
        self.round = max(64, ROUND_CELLS // features)
        self.pace = 1.0  # a factor on that rate
        self.steps = FirstLeg.steps
        self.stock: list[Tensor] = []  # the unused paths of this round: states, labels and log q
        self.lessons: list[Lesson] = []

    def has(self, count: int) -> bool:
        return bool(self.stock) and len(self.stock[0]) >= count

    def take(self, blank: Tensor, free: Tensor | None) -> list[Tensor]:
        """One path for each row of `blank`, whose rows all hold the same clamped sites."""
        count = len(blank)
        if not self.has(count):
            size = count * max(1, min(self.round // count, FirstLeg.updates_a_round))
            free = None if free is None else free[:1].expand(size, -1)
            self.stock = list(self.first.draw(blank[:1].expand(size, *blank.shape[1:]), free, self.generator))
        taken, self.stock = [part[:count] for part in self.stock], [part[count:] for part in self.stock]
        return taken

    def note(self, chains: Chains, weights: Tensor, fresh: int) -> None:
        """Keep chains, of which the first are `fresh` draws, and weights that sum to 1."""
        assert chains.label is not None and chains.log_start is not None
        weights = pad(weights.float() * len(weights), (0, len(chains.x) - len(weights)))
        is_fresh = torch.arange(len(weights), device=weights.device) < fresh
        log_weights = chains.u[:fresh].median() - chains.u
        lesson = Lesson(chains.x, chains.label, weights, log_weights, chains.log_start, is_fresh)
        self.lessons.append(lesson)

    @torch.enable_grad()
    def train(self, free: Tensor | None) -> None:
        """One pass over the round's lessons."""
        if not self.lessons:
            return
        first, lesson = self.first, Lesson(*map(torch.cat, zip(*self.lessons, strict=True)))
        steps = -(-len(self.lessons) * self.steps // FirstLeg.updates_a_round)
        self.stock, self.lessons = [], []
        x, label, labels = lesson.x, lesson.label, len(first.masses)
        free = None if free is None else free[:1]
        weights = lesson.weight.clamp(max=FirstLeg.heaviest)
        masses = weights.new_zeros(labels).index_add_(0, label, weights)
        draws = weights.new_zeros(labels).index_add_(0, label, lesson.fresh.float())
        # The score of fresh draws has mean 0, so their label's mean weight is a control variate.
        of_fresh = weights.new_zeros(labels).index_add_(0, label, weights * lesson.fresh)
        pulls = weights - lesson.fresh * (of_fresh / draws.clamp(min=1))[label]
        centres = _medians(lesson.log_weight[lesson.fresh], label[lesson.fresh], labels)
        log_label = first.log_label(x, label, None if free is None else free.expand(len(x), -1))
        goals = lesson.log_q - log_label + lesson.log_weight - centres[label]
        for rows in permutation(len(x), self.generator)[: steps * FirstLeg.batch].tensor_split(min(len(x), steps)):
            log_q = first.log_prob(x[rows], label[rows], free, working_type(x))
            residuals = (goals[rows] - log_q.detach()).clamp(*FirstLeg.residual_range)
            first.zero_grad()
            (-(pulls[rows] + residuals).nan_to_num(0) * log_q).mean().backward()
            ranks.average([weight.grad for weight in first.parameters()])
            torch.nn.utils.clip_grad_norm_(first.parameters(), 1.0)
            self.optimiser.step(self.rate * self.pace)
        masses /= masses.sum()
        ranks.average([masses])
        if free is None:
            step = (1 - FirstLeg.mass_memory) * max(self.pace, 0.1)
            first.masses.lerp_(masses.where(masses.isfinite(), first.masses), step)

    def cover(self, energy: TotalEnergy, states: Tensor, typical_sets: list[Tensor]) -> bool:
        """Give a label to a mode around the `states` that is missed, as `missed_mode` judges it."""
        found = missed_mode(self.first, energy, states, typical_sets, self.generator) if ranks.is_first() else None
        if found := ranks.from_first(found):
            self.first.add_label(*found)
            self.stock = []
        return found is not None

    def state_dict(self) -> dict[str, Any]:
        stock, lessons = [part.clone() for part in self.stock], [tuple(lesson) for lesson in self.lessons]
        return {"optimiser": self.optimiser.state_dict(), "stock": stock, "lessons": lessons}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimiser.load_state_dict(state["optimiser"])
        self.stock, self.lessons = state["stock"], [Lesson(*lesson) for lesson in state["lessons"]]


def _medians(values: Tensor, label: Tensor, labels: int) -> Tensor:
    """The median of the values that have each label."""
    values, order = values.sort()
    counts = label.bincount(minlength=labels)
    middle = counts.cumsum(0) - counts // 2 - 1
    return values[label[order].argsort(stable=True)][middle.clamp(min=0)]
