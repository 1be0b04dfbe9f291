"""How DNFS shares out its effort, from what is accepted. It counts work, and never reads a clock."""

from dataclasses import dataclass, field

from debm import ranks

FEWEST_INTERVALS, MOST_INTERVALS = 2, 512
LOW_ACCEPTANCE, HIGH_ACCEPTANCE = 0.3, 0.6


@dataclass
class Pace:
    updates: int = 0
    credit: float = 0.0  # work that exchanges may still do
    intervals: int = 8
    exchange_acceptance: float = 0.5  # this and the next are running means
    leap_acceptance: float = 0.5
    unshared: list[float] = field(default_factory=list)  # acceptances that other processes have yet to hear

    @property
    def leap_due(self) -> bool:
        """Every update while leaps are accepted, and down to one in 32 where they are not."""
        return self.updates % round(min(32, max(1, 0.03 / (self.leap_acceptance + 1e-9)))) == 0

    def moves(self, usual: int) -> int:
        """Local moves for this update. Where leaps renew most particles, a few are enough."""
        return usual if self.leap_acceptance < HIGH_ACCEPTANCE else int(self.updates % 4 == 0)

    @property
    def largest_spread(self) -> float:
        """Resampling costs variety, so particles that are seldom renewed are reweighted more gently."""
        return 0.1 + 3 * self.leap_acceptance

    def leapt(self, acceptance: float) -> None:
        self.unshared.append(acceptance)
        if len(self.unshared) >= ranks.stride():
            for shared in ranks.means(*self.unshared):
                self.leap_acceptance += 0.05 * (shared - self.leap_acceptance)
            self.unshared.clear()

    def earn(self, work: float) -> None:
        """Exchanges that are seldom accepted get a third of their budget, and a tenth once no longer path is left."""
        self.updates += 1
        least = 1 / 3 if self.intervals < MOST_INTERVALS else 1 / 10
        self.credit += work * min(1, max(least, self.exchange_acceptance / LOW_ACCEPTANCE))

    def fit_intervals(self, acceptance: float) -> None:
        """Lengthen or shorten the path to keep the exchange's acceptance in range."""
        self.exchange_acceptance += 0.5 * (acceptance - self.exchange_acceptance)
        if self.exchange_acceptance < LOW_ACCEPTANCE:
            self.intervals = min(MOST_INTERVALS, self.intervals * 3 // 2)
        elif self.exchange_acceptance > HIGH_ACCEPTANCE:
            self.intervals = max(FEWEST_INTERVALS, self.intervals * 3 // 4)
