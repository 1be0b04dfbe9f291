"""The training of an energy by maximum likelihood. It knows the sampler interface, and no sampler by name."""

import math
from dataclasses import replace
from typing import Any

from torch import Generator, Tensor

from debm.config.optimisation import Settings
from debm.energies import TotalEnergy
from debm.flow.two_legs import Flow
from debm.heuristics import BaseFit, Closing
from debm.inference.budget import Budget
from debm.inference.likelihood import Evaluation
from debm.model import Model
from debm.runtime import ranks
from debm.runtime.console import say
from debm.runtime.errors import DebmError
from debm.runtime.randomness import seeded
from debm.samplers import Negatives
from debm.training.base_learner import BaseLearner
from debm.training.batches import Batches
from debm.training.closing import close
from debm.training.learner import Learner
from debm.training.loop import Loop
from debm.training.watch import Watch


class Training(Loop):
    """The loop that `fit` hands to callbacks.

    Attributes:
        energy: The energy that is being trained. `energy.network` holds its weights.
        batch: The (N, D) rows of the last update.
        negatives: The weighted model samples of the last update.
        history: One entry for each check, as in results.json.
    """

    command = "train"

    def __init__(
        self,
        averaged: Model,
        learner: Learner,
        batches: Batches,
        watch: Watch,
        settings: Settings,
        generator: Generator,
        identity: dict[str, Any],
        base_learner: BaseLearner | None = None,
    ) -> None:
        """`averaged` wraps the learner's averaged weights, and has no log Z. A `base_learner` goes first."""
        super().__init__(settings, generator, identity)
        self.averaged, self.learner, self.batches, self.watch = averaged, learner, batches, watch
        self.base_learner = base_learner
        self.history: list[dict[str, Any]] = []
        self.events: list[str] = []
        self.batch: Tensor | None = None

    @property
    def energy(self) -> TotalEnergy:
        return self.learner.energy

    @property
    def negatives(self) -> Negatives | None:
        return self.learner.negatives

    def update(self) -> dict[str, float]:
        learner, schedule = self.learner, self.schedule
        self.batch = self.batches.next(learner)
        if self.base_learner:
            return self._update_base(self.base_learner, self.batch)
        progress = max(0.0, self.progress - schedule.base_ended) / (1 - schedule.base_ended)
        metrics = learner.update(self.batch, schedule.caution * learner.pace(progress), schedule.penalty)
        schedule.step += 1
        return metrics

    def _update_base(self, fitting: BaseLearner, batch: Tensor) -> dict[str, float]:
        """The model and its flow take on each new best base."""
        self.schedule.step += 1
        before, metrics = fitting.score, fitting.update(batch, self.progress / BaseFit.share)
        if fitting.score > before:
            best = {f"base.causal.{name}": value for name, value in fitting.best.items()}
            self.learner.restart_from(self.energy.state_dict() | best)
        if fitting.done:
            self.base_learner, self.schedule.base_ended = None, min(self.progress, BaseFit.share)
            self.watch.overrun = 0.0  # so that the base alone is checked now
        return metrics

    def recover(self, reason: str) -> None:
        """Roll back to the best model."""
        if not self.step:
            raise DebmError(f"training cannot start: {reason}")
        assert self.watch.best is not None
        self.learner.restart_from(self.watch.best_weights)
        self.schedule.rollbacks += 1
        self.schedule.caution /= 2
        self.schedule.penalty *= 2
        self.announce(
            f"{reason}; rolled back to step {self.watch.best.step}, with half the learning rate and twice the decay"
        )

    def announce(self, event: str) -> None:
        self.events.append(f"step {self.step}: {event}")
        say(self.events[-1])

    def best_model(self) -> Model:
        """A copy of the model that has scored best so far."""
        best = self.watch.best
        assert best is not None
        energy = self.learner.frozen(self.watch.best_weights)
        flow = Flow.restored(energy.base, *(self.watch.best_flow or self.learner.flow.stored()))
        facts: dict[str, Any] = {"log_z": best.log_z, "step": best.step, "doubt": best.doubt}
        return replace(self.averaged, total_energy=energy, flow=flow, **facts)

    def conclude(self) -> tuple[Model, Evaluation, Tensor | None]:
        """The best model with a fitted flow and a careful log Z, its score, and in the first process its samples."""
        model, schedule, duration = self.best_model(), self.schedule, self.duration
        if schedule.early_stop or self.stopped:
            self.announce(f"stopped early, as {schedule.early_stop or 'a callback asked'}")
        elif duration.steps is None and self.step >= (duration.most_steps or math.inf):
            self.announce("ended before the minutes were spent, at most_steps, which suits this number of rows")
        if model.step == 0:
            self.announce("no trained model beat the one that the run started from, which is kept")
        if duration.steps is None:
            budget = Budget.of_seconds(max(Closing.seconds, Closing.share * schedule.seconds))
        else:
            budget = Budget.of_evaluations(model.total_energy, Closing.share * self.energy.evaluations)
        evaluation, samples = None, None
        if ranks.is_first():
            generator = seeded(self.identity["config"]["seed"], self.step, device=self.energy.device)
            evaluation, samples = close(
                model, self.learner.some, self.watch.valid, self.batches.dataset, budget, generator
            )
        evaluation = ranks.from_first(evaluation)
        assert evaluation is not None and model.flow is not None
        model.adopt(evaluation)
        tensors, design = model.flow.stored()  # the first process has fitted it
        stored = ranks.from_first(({name: value.cpu() for name, value in tensors.items()}, design))
        model.flow = Flow.restored(model.total_energy.base, *stored)
        return model, evaluation, samples

    def state_dict(self) -> dict[str, Any]:
        own = {"learner": self.learner.state_dict(), "batches": self.batches.state_dict()}
        shared: dict[str, Any] = {"watch": self.watch.state_dict(), "history": self.history, "events": self.events}
        shared["base"] = self.base_learner and self.base_learner.state_dict()
        own_states = ranks.collected(own | {"generator": self.generator.get_state()})
        return super().state_dict() | shared | {"ranks": own_states}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        own = state["ranks"][ranks.rank() % len(state["ranks"])]
        self.learner.load_state_dict(own["learner"])
        self.batches.load_state_dict(own["batches"])
        self.watch.load_state_dict(state["watch"])
        self.history, self.events = state["history"], state["events"]
        if self.base_learner and state["base"]:
            self.base_learner.load_state_dict(state["base"])
        else:
            self.base_learner = None
        super().load_state_dict(state)
        # A longer budget moves the progress back, and the checks go on from there.
        self.watch.checked_at = min(self.watch.checked_at, self.progress)
