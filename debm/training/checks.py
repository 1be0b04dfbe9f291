"""The callback that runs the divergence watch, and acts on its verdicts."""

from dataclasses import asdict

from debm.runtime import ranks
from debm.training.callbacks import Callback
from debm.training.likelihood import Training
from debm.training.watch import Verdict


class Checks(Callback):
    """Scores the untrained model, then the averaged one whenever the watch is due, and the last one."""

    def on_start(self, loop: Training) -> None:
        if not loop.step:
            self._check(loop)

    def on_update(self, loop: Training) -> None:
        if (
            loop.agreed and loop.step > 1 and not (loop.over or loop.base_learner)
        ):  # no model is stored before the first checkpoint
            evaluations = max(ranks.gathered(loop.energy.evaluations)[0])
            if loop.watch.due(loop.progress, evaluations):
                self._check(loop)
                loop.agree()

    def on_end(self, loop: Training) -> None:
        if loop.history[-1]["step"] < loop.step:
            self._check(loop)

    def _check(self, loop: Training) -> None:
        schedule, learner, evaluations = loop.schedule, loop.learner, loop.energy.evaluations
        learner.refresh_average()
        check = loop.watch.check(learner.average, learner.flow, loop.step, loop.progress, evaluations, loop.generator)
        spent = {"seconds": schedule.seconds, "evaluations": evaluations, "verdict": check.verdict.value}
        loop.history.append(asdict(check.score) | spent)
        loop.emit("on_check", check)
        if check.verdict is Verdict.RUINED:
            loop.recover(check.reason)
        elif check.verdict is Verdict.BEST:
            schedule.overfits = 0
        elif check.verdict is Verdict.OVERFIT and not loop.over:
            schedule.overfits += 1
            schedule.penalty *= 2
            loop.announce(f"{check.reason}, so the weight decay is doubled")
