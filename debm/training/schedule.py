"""How far a run has come, and what the watch has changed about it."""

from dataclasses import dataclass

from debm.config.optimisation import Duration
from debm.heuristics import Watching


@dataclass
class Schedule:
    step: int = 0
    seconds: float = 0.0
    caution: float = 1.0  # a factor on the learning rate
    penalty: float = 1.0  # a factor on the weight decay
    overfits: int = 0
    rollbacks: int = 0
    base_ended: float = 0.0  # the progress at which a causal base was fitted

    def progress(self, duration: Duration) -> float:
        """From 0 to 1. With a number of steps it does not depend on the clock."""
        if duration.steps is not None:
            return self.step / duration.steps
        assert duration.minutes is not None
        return max(self.seconds / (60 * duration.minutes), self.step / (duration.most_steps or float("inf")))

    def rate(self, duration: Duration) -> float:
        """The factor on the learning rate, which falls linearly to 0."""
        return self.caution * (1 - self.progress(duration))

    @property
    def early_stop(self) -> str | None:
        if self.overfits >= Watching.patience:
            return "the validation likelihood no longer improves"
        return "training keeps diverging" if self.rollbacks >= Watching.most_rollbacks else None
