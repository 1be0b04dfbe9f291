"""The training loop. It knows the sampler interface, and no sampler by name."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from torch import Generator

from debm.errors import DebmError
from debm.evaluation.allowance import Allowance
from debm.evaluation.likelihood import Audit, Evaluation
from debm.model import Model
from debm.randomness import seeded
from debm.report.console import progress_bar, say
from debm.report.monitor import Monitor
from debm.storage import write_tensors
from debm.training.batches import Batches
from debm.training.folder import RunFolder
from debm.training.learner import Learner
from debm.training.schedule import Schedule
from debm.training.settings import Settings
from debm.training.signals import Interrupted, deferred_signals
from debm.training.watch import Check, Verdict, Watch

CHECKPOINT_SECONDS = 30
CLOSING_SHARE, CLOSING_SECONDS = 0.12, 3  # for log Z of the best model: of the training, and at least


@dataclass
class Training:
    """`model` wraps the learner's averaged weights. `identity` says which config and data a resume needs."""

    model: Model
    learner: Learner
    batches: Batches
    watch: Watch
    settings: Settings
    generator: Generator
    folder: RunFolder
    identity: dict[str, Any]
    schedule: Schedule = field(default_factory=Schedule)
    history: list[dict[str, Any]] = field(default_factory=list)  # one entry for each check
    events: list[str] = field(default_factory=list)

    def run(self, show_progress: bool) -> Evaluation:
        """Train to the end of the budget, then score and store the best model."""
        schedule = self.schedule
        started = time.monotonic() - schedule.seconds

        def clock() -> float:
            return time.monotonic() - started

        resumed_at = schedule.step
        opening = None if resumed_at else self._open()
        bar = progress_bar(show_progress, min(1.0, schedule.progress(self.settings)))
        monitor = Monitor(self.folder.path, self.learner.average, self.watch.valid, resumed_at, bar)
        with closing(monitor):
            with deferred_signals() as signals:
                self._save(with_description=True)
                if opening:
                    self._report(opening, monitor)
                self._train(monitor, clock, signals)
            return self._finish(monitor)

    def _open(self) -> Check:
        """Score the untrained model and make one update, so that a faulty plug-in leaves no run behind."""
        check = self._check()
        try:
            self._update()
        except FloatingPointError as error:
            raise DebmError(f"training cannot start: {error}") from error
        return check

    def _train(self, monitor: Monitor, clock: Callable[[], float], signals: list[int]) -> None:
        schedule, saved_at = self.schedule, clock()
        schedule.seconds = clock()
        while schedule.progress(self.settings) < 1 and not schedule.early_stop:
            try:
                diagnostics = self._update()
            except FloatingPointError as error:
                self._roll_back(str(error))
                continue
            schedule.seconds = clock()
            progress = schedule.progress(self.settings)
            monitor.updated(schedule.step, progress, diagnostics)
            if progress < 1 and self.watch.due(progress, self.learner.energy.evaluations):
                self._check_and_act(monitor)
            schedule.seconds = clock()
            if signals or schedule.seconds - saved_at > CHECKPOINT_SECONDS:
                monitor.write_curves(schedule.step)
                self._save()
                saved_at = clock()
            if signals:
                command = f"debm train --resume --out {self.folder.path}"
                raise Interrupted(f"stopped and saved at step {schedule.step}; go on with: {command}", signals[0])
        monitor.write_curves(schedule.step)
        if self.history[-1]["step"] < schedule.step:
            self._check_and_act(monitor, last=True)
        self._save()

    def _update(self) -> dict[str, float]:
        batch = self.batches.next(self.learner.energy)
        diagnostics = self.learner.update(batch, self.schedule.rate(self.settings), self.schedule.penalty)
        self.schedule.step += 1
        return diagnostics

    def _check(self) -> Check:
        schedule, evaluations = self.schedule, self.learner.energy.evaluations
        progress = schedule.progress(self.settings)
        check = self.watch.check(self.learner.average, schedule.step, progress, evaluations, self.generator)
        spent = {"seconds": schedule.seconds, "evaluations": evaluations, "verdict": check.verdict.value}
        self.history.append(asdict(check.score) | spent)
        return check

    def _check_and_act(self, monitor: Monitor, last: bool = False) -> None:
        check, schedule = self._check(), self.schedule
        if check.verdict is Verdict.RUINED:
            self._roll_back(check.reason)
            return
        score = check.score
        model = replace(self.model, log_z=score.log_z, step=score.step, doubt=score.doubt)
        model.save(self.folder.latest)
        self._report(check, monitor, figures=not last)
        if check.verdict is Verdict.BEST:
            schedule.overfits = 0
            model.save(self.folder.best)
        elif check.verdict is Verdict.OVERFIT and not last:
            schedule.overfits += 1
            schedule.penalty *= 2
            self._announce(f"{check.reason}, so the weight decay is doubled")

    def _report(self, check: Check, monitor: Monitor, figures: bool = True) -> None:
        score = check.score
        values = {name: getattr(score, name) for name in ("log_likelihood", "margin", "log_z", "train_lead")}
        monitor.checked(score.step, values)
        if figures and score.step and monitor.can_afford_figures:
            monitor.draw(score.step, check.audit, self.learner.negatives)

    def _roll_back(self, reason: str) -> None:
        assert self.watch.best is not None
        self.learner.restart_from(self.watch.best_weights)
        self.schedule.rollbacks += 1
        self.schedule.caution /= 2
        self._announce(f"{reason}; rolled back to step {self.watch.best.step}, at half the learning rate")

    def _announce(self, event: str) -> None:
        self.events.append(f"step {self.schedule.step}: {event}")
        say(self.events[-1])

    def _best_model(self) -> Model:
        best = self.watch.best
        assert best is not None
        energy = self.learner.frozen(self.watch.best_weights)
        return replace(self.model, total_energy=energy, log_z=best.log_z, step=best.step, doubt=best.doubt)

    def _finish(self, monitor: Monitor) -> Evaluation:
        """Estimate the best model's log Z with care, on validation rows, and only then look at test rows."""
        model, dataset = self._best_model(), self.batches.dataset
        energy = model.total_energy
        if self.settings.steps is None:
            allowance = Allowance.of_seconds(max(CLOSING_SECONDS, CLOSING_SHARE * self.schedule.seconds))
        else:
            allowance = Allowance.of_evaluations(energy, CLOSING_SHARE * self.learner.energy.evaluations)
        generator = seeded(self.identity["config"]["seed"], self.schedule.step, device=energy.device)
        audit = Audit.of(energy, self.watch.valid, allowance, generator)
        evaluation = audit.score(dataset.held_out.to(energy.device), generator)
        own = self.learner.sampler.log_z(energy)
        model.sampler_log_z = evaluation.sampler_log_z = own.value if own else None
        model.log_z, model.doubt = evaluation.log_z, evaluation.reason
        model.save(self.folder.best)
        if self.schedule.early_stop:
            self._announce(f"stopped early, as {self.schedule.early_stop}")
        if model.step == 0:
            self._announce("no trained model beat the untrained one, which is kept")
        if evaluation.reason is None or audit.partition.log_weights.isfinite().all():
            monitor.draw(self.schedule.step, audit, self.learner.negatives)
        facts: dict[str, Any] = {"split": "validation" if dataset.test is None else "test", "best_step": model.step}
        facts |= {
            "steps": self.schedule.step,
            "seconds": self.schedule.seconds,
            "rollbacks": self.schedule.rollbacks,
        }
        self.folder.write_results(evaluation.as_dict() | facts | {"events": self.events, "checks": self.history})
        self.model = model
        return evaluation

    def _save(self, with_description: bool = False) -> None:
        """The checkpoint holds everything. The other files follow from it, so it is written first."""
        self.folder.write_checkpoint(self.state_dict())
        if with_description:
            self.folder.write_config(self.identity["config"])
            write_tensors(self.folder.held_out, {"rows": self.batches.dataset.held_out}, {})
            self._best_model().save(self.folder.best)

    def state_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in ("learner", "batches", "watch")}
        random = {"device": self.generator.device.type, "generator": self.generator.get_state()}
        records = {"schedule": asdict(self.schedule), "history": self.history, "events": self.events}
        return self.identity | parts | random | records

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in ("learner", "batches", "watch"):
            getattr(self, name).load_state_dict(state[name])
        self.schedule, self.history, self.events = (
            Schedule(**state["schedule"]),
            state["history"],
            state["events"],
        )
        if state["device"] == self.generator.device.type:
            self.generator.set_state(state["generator"].cpu())
        else:  # one kind of device cannot go on with another's stream
            self.generator.manual_seed(self.generator.initial_seed() + self.schedule.step)
