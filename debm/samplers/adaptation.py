"""How DNFS shares out its work, by what it measures. It never reads a clock, and all processes decide alike."""

import math
from dataclasses import dataclass, field
from statistics import fmean

from debm.heuristics import Keeping, SecondLeg
from debm.runtime import ranks


@dataclass
class Adaptation:
    acceptance: float = 1.0  # of the last round's exchanges
    step: int = 0
    longest_pause: int = 16  # updates between fresh paths, where these are of no use
    weight_noise: float = 1.0  # the batch size over the effective number of the last round's weighted paths
    correlation: float = 1.0  # of a particle before and after its local moves
    own_correlation: float = 1.0  # the same, as this process last saw it
    updates: list[list[float]] = field(default_factory=list)  # this round's acceptances and noises
    credit: float = 0.0  # work that the second leg may still take without repaying it
    log_return: float = 0.0  # of the second leg: the log of its gain in ESS less that of its cost, as a running mean
    intervals: int = 8  # of paths from the base

    @property
    def leads(self) -> bool:
        """Whether the fresh paths carry the updates, and not the particles."""
        return self.acceptance > Keeping.leading_acceptance

    @property
    def moves_repay(self) -> bool:
        """Whether resampling the paths' ends and moving them locally halves the noise of an update."""
        return self.leads and self._noise_after_moves < self.weight_noise / 2

    @property
    def _noise_after_moves(self) -> float:
        return 1 + (self.weight_noise - 1) * self.correlation**2

    @property
    def noise(self) -> float:
        return self._noise_after_moves if self.moves_repay else self.weight_noise if self.leads else 1.0

    def paths_are_due(self) -> bool:
        """For each update while they lead, and else the less often the less they are accepted."""
        self.step += 1
        pause = min(self.longest_pause, Keeping.leading_acceptance / (self.acceptance + 1e-9))
        return self.step % math.ceil(pause) == 0

    @property
    def second_leg_repays(self) -> bool:
        return self.log_return >= 0

    def end_round(self) -> None:
        if self.updates:
            own = *map(fmean, zip(*self.updates, strict=True)), self.own_correlation
            self.acceptance, self.weight_noise, self.correlation = ranks.means(*own)
        self.updates = []

    def trial_is_due(self, earned: float) -> bool:
        """Whether the second leg has earned enough work for another trial."""
        self.credit += earned
        return self.credit > 0

    def judge_second_leg(self, log_return: float, work: float) -> None:
        log_return, work = ranks.means(log_return, work)
        self.log_return += 0.5 * (log_return - self.log_return)
        self.credit = min(self.credit, 0.0) - (0.0 if self.second_leg_repays else work)

    def fit_intervals(self, ess: float) -> None:
        """Lengthen or shorten paths from the base, to keep their ESS in range."""
        (ess,) = ranks.means(ess)
        if ess < SecondLeg.low_ess:
            self.intervals = min(SecondLeg.most_intervals, self.intervals * 3 // 2)
        elif ess > SecondLeg.high_ess:
            self.intervals = max(2, self.intervals * 3 // 4)
