"""How often DNFS exchanges, and on how long a path. It counts energy evaluations and never reads a clock."""

from dataclasses import dataclass

FEWEST_INTERVALS, MOST_INTERVALS = 2, 512
LOW_ACCEPTANCE, HIGH_ACCEPTANCE = 0.3, 0.6


@dataclass
class Pace:
    credit: float = 0.0
    intervals: int = 8

    @property
    def due(self) -> bool:
        return self.credit > 0

    def earn(self, evaluations: float) -> None:
        self.credit += evaluations

    def settle(self, evaluations: float, acceptance: float) -> None:
        """Pay for an exchange, and lengthen or shorten the path to keep its acceptance in range."""
        self.credit -= evaluations
        if acceptance < LOW_ACCEPTANCE:
            self.intervals = min(MOST_INTERVALS, self.intervals * 3 // 2)
        elif acceptance > HIGH_ACCEPTANCE:
            self.intervals = max(FEWEST_INTERVALS, self.intervals * 3 // 4)
