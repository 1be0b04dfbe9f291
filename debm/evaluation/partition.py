"""log Z: by enumeration, by importance sampling from the base, or bracketed by forward and reverse AIS."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Generator, Tensor

from debm.completions import ENUMERABLE, all_states
from debm.energies import TotalEnergy
from debm.errors import DebmError
from debm.evaluation.allowance import Allowance
from debm.evaluation.ladder import Ladder
from debm.evaluation.shortcut import Shortcut
from debm.randomness import integers
from debm.weights import Estimate, effective_share, equal_weights, log_mean_estimate, resample

Method = Literal["auto", "exact", "importance", "ais"]
NARROW_BRACKET = 0.03  # nats; AIS stops here
SECOND_SHARE = 0.25  # of the allowance, for a second route
SMALL_ERROR = 0.001  # nats; importance sampling stops here
PILOT_DRAWS, USABLE_ESS = 8192, 0.03
KEPT_SAMPLES = 1024
FEWEST_CHAINS, MOST_CHAINS = 96, 256


@dataclass
class Partition:
    """Estimates of log Z, and the weighted model samples (value indices) that came with the forward one."""

    method: str
    forward: Estimate
    reverse: Estimate | None
    states: Tensor
    log_weights: Tensor

    @property
    def estimates(self) -> list[Estimate]:
        return [self.forward, self.reverse] if self.reverse else [self.forward]

    @property
    def std_error(self) -> float:
        return max(estimate.std_error for estimate in self.estimates)

    @property
    def gap(self) -> float:
        return abs(self.forward.value - self.estimates[-1].value)

    @property
    def bracket(self) -> float:
        return self.gap + 2 * self.std_error

    @property
    def interval(self) -> tuple[float, float]:
        """The hull of the estimates' 95% intervals."""
        ends = [value + side * 1.96 * error for value, error in self.estimates for side in (-1, 1)]
        return min(ends), max(ends)

    def overrules(self, other: "Partition") -> bool:
        """Whether this found mass that the other missed, or at least as much with half the bracket."""
        value, error = self.forward
        missed = value - 2 * error > other.interval[1]
        return missed or (value > other.forward.value and self.bracket < other.bracket / 2)


@torch.no_grad()
def estimate_partition(
    energy: TotalEnergy, rows: Tensor, allowance: Allowance, generator: Generator, method: Method = "auto"
) -> Partition:
    """Use the best method that the model allows. Reverse chains start from `rows`, complete held-out data."""
    if method == "exact" or (method == "auto" and energy.space.count <= ENUMERABLE):
        return _enumerate(energy, generator)
    if method == "importance" or (method == "auto" and near_base(energy, generator)):
        return _sample_base(energy, allowance, generator)
    return _anneal(energy, rows, allowance, generator)


def near_base(energy: TotalEnergy, generator: Generator, ess: float = USABLE_ESS) -> bool:
    """Whether plain draws from the base reach this ESS. A small pilot rules most models out."""
    for draws in (PILOT_DRAWS // 32, PILOT_DRAWS):
        starts = range(0, draws, energy.chunk_rows)
        batches = (energy.base.sample(min(draws, energy.chunk_rows), generator) for _ in starts)
        if not effective_share(-torch.cat([energy.learned(x) for x in batches]).double()) > ess:
            return False
    return True


def _enumerate(energy: TotalEnergy, generator: Generator) -> Partition:
    if energy.space.count > ENUMERABLE:
        raise DebmError(f"the exact method lists at most {ENUMERABLE:,} states, and this space has more")
    states = all_states(energy.space, energy.device)
    log_weights = -energy.of_states(states).double()
    kept = states[resample(log_weights, generator, KEPT_SAMPLES)].long()
    log_z = Estimate(float(log_weights.logsumexp(0)), 0.0)
    return Partition("exact", log_z, None, kept, equal_weights(kept))


def _sample_base(energy: TotalEnergy, allowance: Allowance, generator: Generator) -> Partition:
    first = energy.base.sample(max(PILOT_DRAWS // 8, min(PILOT_DRAWS, 4 * energy.chunk_rows)), generator)
    parts = [-energy.learned(x).double() for x in first.split(energy.chunk_rows)]
    kept = energy.space.decode(first[resample(torch.cat(parts), generator, KEPT_SAMPLES)])
    while True:
        for _ in range(1 + len(parts) // 8):
            parts.append(-energy.learned(energy.base.sample(energy.chunk_rows, generator)).double())
        log_weights = torch.cat(parts)
        log_z = log_mean_estimate(log_weights)
        if len(log_weights) >= PILOT_DRAWS and (allowance.left <= 0 or not log_z.std_error > SMALL_ERROR):
            return Partition("importance", log_z, None, kept, equal_weights(kept))


def _anneal(energy: TotalEnergy, rows: Tensor, allowance: Allowance, generator: Generator) -> Partition:
    """Anneal from a mixture fitted to the data if it is close to the model, and else mainly from the base.

    Paths from the base can miss a sharp mode of the data, so a rough mixture still gives a second opinion.
    """
    rows, anchors = rows.tensor_split([1 + len(rows) // 5])
    shortcut = Shortcut.fitted(energy, anchors, generator)
    if shortcut is None or shortcut.is_close(rows, generator):
        return _narrow(Ladder(energy, generator, shortcut), rows, allowance)
    second = _narrow(Ladder(energy, generator, shortcut), rows, allowance.share(SECOND_SHARE))
    main = _narrow(Ladder(energy, generator), rows, allowance)
    return second if second.overrules(main) else main


def _narrow(ladder: Ladder, rows: Tensor, allowance: Allowance) -> Partition:
    """Run ever longer paths until the bracket is narrow or the allowance is spent."""
    energy, length = ladder.warm_up().energy, FEWEST_CHAINS * 16  # chains times intervals
    while True:
        # A few long paths beat many short ones, but the standard errors need enough of them.
        chains = max(FEWEST_CHAINS, min(MOST_CHAINS, length // (2 * energy.space.sites), energy.chunk_rows // 4))
        intervals = length // chains
        before = allowance.left
        annealing = ladder.annealing(intervals)
        ends, log_forward = annealing.draw(chains, ladder)
        starts = energy.space.encode(rows[integers(len(rows), chains, ladder.generator)])
        _, log_backward = annealing.backward(ladder.settle(starts, None, intervals // 4).x, None, ladder)
        inverse = log_mean_estimate(-log_backward)
        forward, reverse = log_mean_estimate(log_forward), Estimate(-inverse.value, inverse.std_error)
        partition = Partition("ais", forward, reverse, energy.space.decode(ends.x), log_forward)
        affordable = allowance.left / max(before - allowance.left, 1e-9)
        if not partition.bracket > NARROW_BRACKET or affordable < 1.3:
            return partition
        # Grow gently while there is room, and spend nearly all that is left on the last run.
        length = int(length * (4 if affordable > 30 else 0.9 * affordable))
