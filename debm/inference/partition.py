"""log Z: by enumeration, or from the flow's paths, checked by a search and by AIS from the base."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Generator, Tensor

from debm.annealing.weights import Estimate, log_mean_estimate, normalised_ess, resample
from debm.energies import TotalEnergy
from debm.flow.coverage import cover, search
from debm.flow.unmasking import Unmasking
from debm.heuristics import LogZ
from debm.inference.adaptive_ais import AdaptiveAIS
from debm.inference.budget import Budget
from debm.runtime.errors import DebmError
from debm.runtime.randomness import draw_seed, integers, seeded
from debm.space.enumeration import ENUMERABLE, all_states

Method = Literal["auto", "exact", "importance", "ais"]
MOST_CHAINS = 4096
SEARCH_EVALUATIONS = 6000


@dataclass
class Partition:
    """Estimates of log Z, and the value indices at which some forward paths ended."""

    method: str
    forward: Estimate
    reverse: Estimate | None = None
    states: Tensor | None = None
    unshared: float = 0.0  # nats by which log Z is higher, if another route's mass is not part of this one's

    @property
    def estimates(self) -> list[Estimate]:
        return [self.forward, self.reverse] if self.reverse else [self.forward]

    @property
    def std_error(self) -> float:
        return max(estimate.std_error for estimate in self.estimates)

    @property
    def gap(self) -> float:
        return abs(self.forward.value - self.estimates[-1].value) + self.unshared

    @property
    def bracket(self) -> float:
        return self.gap + 2 * self.std_error

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%. A mean weight is seldom too high, so the forward estimate alone sets the lower end."""
        high = max(value + 1.96 * error for value, error in self.estimates)
        return self.forward.value - 1.96 * self.forward.std_error, high + self.unshared

    def exceeds(self, other: "Partition") -> bool:
        """Whether this found mass that the other missed."""
        return self.forward.value - 3 * self.forward.std_error > other.interval[1]


def listable(energy: TotalEnergy, method: Method) -> bool:
    if method == "exact" and energy.space.count > ENUMERABLE:
        raise DebmError(f"the exact method lists at most {ENUMERABLE:,} states, and this space has more")
    return method in ("auto", "exact") and energy.space.count <= ENUMERABLE


def enumerated(energy: TotalEnergy) -> Partition:
    log_z = (-energy.of_states(all_states(energy.space, energy.device)).double()).logsumexp(0)
    return Partition("exact", Estimate(float(log_z), 0.0))


@torch.no_grad()
def estimate_partition(
    energy: TotalEnergy,
    first: Unmasking,
    rows: Tensor,
    budget: Budget,
    generator: Generator,
    method: Method,
    thorough: bool = True,
) -> Partition:
    """The first leg gains a label for each mode that it turns out to miss, so that its paths count that mass.

    The search for those starts from noise and from complete `rows`, which have no other part in the estimate.
    Unless it is `thorough`, a small budget goes without the search, and a good flow without the second opinion.
    Block moves anneal far more cheaply than a poor flow, which then gets little of the budget, or none in a hurry.
    """
    searcher, searching = seeded(draw_seed(generator), device=energy.device), budget.share(0.1)
    found, reserve = [rows], 0 if thorough else SEARCH_EVALUATIONS / 4
    while (thorough and len(found) == 1) or (len(found) <= LogZ.most_searches and searching.left > reserve):
        found.append(search(energy, rows, searcher))
    cover(first, energy, torch.cat(found), searcher)

    ais = AdaptiveAIS(energy, generator, first)
    by_flow = _by_flow(ais, budget.share(0.45), method, may_anneal=energy.block_move is None)
    if by_flow.method == "pilot":
        if not thorough:
            return _annealed(AdaptiveAIS(energy, generator), by_flow.states, budget, LogZ.checking_bracket)
        by_flow = _annealed(ais, None, budget.share(0.2), LogZ.narrow_bracket)
    if not math.isfinite(by_flow.bracket) or (not thorough and by_flow.method == "importance"):
        return by_flow
    # If the flow leaves a wide bracket, plain AIS may do better. Else it is only a check.
    wide = by_flow.bracket > LogZ.checking_bracket
    goal, share = (LogZ.narrow_bracket, 0.9) if wide else (LogZ.checking_bracket, 0.3)
    by_base = _annealed(AdaptiveAIS(energy, generator), by_flow.states, budget.share(share), goal)
    assert by_base.states is not None
    if cover(first, energy, by_base.states, searcher):
        by_flow = _by_flow(AdaptiveAIS(energy, generator, first), budget, method)
    if by_base.exceeds(by_flow):
        return replace(by_base, unshared=math.log1p(math.exp(by_flow.forward.value - by_base.forward.value)))
    return by_base if by_base.bracket < by_flow.bracket / 2 and not by_flow.exceeds(by_base) else by_flow


def _estimate(log_weights: Tensor) -> Estimate:
    """The delta method misses a heavy tail, so the heaviest weight's lead over an even share is added."""
    value, error = log_mean_estimate(log_weights)
    return Estimate(value, error + float(log_weights.softmax(0).max() - 1 / len(log_weights)) / 2)


def _as_samples(states: Tensor, log_weights: Tensor, generator: Generator) -> Tensor:
    """Resampled. If only a few would be left, the heaviest."""
    if normalised_ess(log_weights) * len(log_weights) > LogZ.fewest_starts:
        return states[resample(log_weights, generator, 1024)]
    return states[log_weights.topk(LogZ.fewest_starts).indices]


def _by_flow(ais: AdaptiveAIS, budget: Budget, method: Method, may_anneal: bool = True) -> Partition:
    """Plain importance sampling if that is usable, and else AIS from the end of the first leg, or only the pilot."""
    energy, raw = ais.energy, ais.annealing(0)
    states, log_weights = raw.draw_many(LogZ.pilot, energy.chunk_rows)
    usable = method == "importance" or (method == "auto" and normalised_ess(log_weights) > LogZ.usable_ess)
    if not usable and may_anneal:
        return _annealed(ais, None, budget, LogZ.narrow_bracket)
    states = _as_samples(states, log_weights, ais.generator)
    if not usable:
        return Partition("pilot", _estimate(log_weights), None, states)
    while budget.left > 0 and _estimate(log_weights).std_error > LogZ.small_error:
        more = raw.draw_many(max(energy.chunk_rows, len(log_weights) // 8), energy.chunk_rows)[1]
        log_weights = torch.cat([log_weights, more])
    return Partition("importance", _estimate(log_weights), None, states)


def _annealed(ais: AdaptiveAIS, samples: Tensor | None, budget: Budget, goal: float) -> Partition:
    """Run ever longer or more paths, until the bracket is under the goal or the budget is spent.

    Reverse paths start from model `samples`, or else from the forward paths' ends, after some moves.
    """
    energy, generator = ais.warm_up().energy, ais.generator
    chains, intervals = LogZ.fewest_chains, 16
    while True:
        before, annealing = budget.left, ais.annealing(intervals)
        ends, log_forward = annealing.draw(chains, ais)
        states = energy.space.decode(ends.x)
        evened = _as_samples(states, log_forward, generator)
        starts = evened if samples is None else samples
        x = energy.space.encode(starts[integers(len(starts), chains, generator)])
        inverse = _estimate(-annealing.backward(ais.settle(x, None, intervals // 4).x, None, ais)[1])
        reverse = Estimate(-inverse.value, inverse.std_error)
        partition = Partition("ais", _estimate(log_forward), reverse, evened)
        affordable = budget.left / max(before - budget.left, 1e-9)
        if not partition.bracket > goal or affordable < 1.3:
            return partition
        # Grow gently while there is room, and spend nearly all that is left on the last run.
        growth = 4 if affordable > 30 else 0.9 * affordable
        # A few long paths beat many short ones, until their weights are fairly even.
        wider = 1.0 if normalised_ess(log_forward) < 0.3 else min(growth, min(MOST_CHAINS, energy.chunk_rows) / chains)
        chains, intervals = int(chains * max(wider, 1)), int(intervals * growth / max(wider, 1))
