"""Fitting a causal base to the data by maximum likelihood, before the energy builds on it."""

import copy
import math
from typing import Any

import torch
from torch import Tensor

from debm.energies.learned_base import CausalBase
from debm.heuristics import BaseFit
from debm.runtime import ranks
from debm.runtime.precision import rounding
from debm.runtime.soap import SoapAdam


class BaseLearner:
    """Keeps the running average of the weights that has scored best on the validation rows.

    It is `done` when its time is up, or when that score has clearly fallen.
    """

    def __init__(self, base: CausalBase, valid: Tensor, decay: float) -> None:
        """`valid` are complete rows, and `decay` is the weight decay."""
        self.current, self.average = copy.deepcopy(base).requires_grad_(), copy.deepcopy(base)
        self.best, self.valid = copy.deepcopy(base.state_dict()), valid[:: -(-len(valid) // BaseFit.checked_rows)]
        self.optimiser = SoapAdam(self.current.parameters(), self.current.network.preconditioned)
        self.score, self.decay = -math.inf, decay
        self.updates = self.checked_at = self.failures = 0
        self.done = False

    def update(self, batch: Tensor, progress: float) -> dict[str, float]:
        """`progress` runs from 0 to 1 over this phase."""
        with torch.enable_grad(), rounding():
            log_likelihood = self.current(self.current.space.encode(batch), learning=True).mean()
            self.current.zero_grad()
            (-log_likelihood).backward()
        ranks.average([weight.grad for weight in self.current.parameters()])
        self.updates += 1
        rate = max(0.02, 1 - progress) * min(1, self.updates / BaseFit.warm_up) * self.current.network.learning_rate
        self.optimiser.step(rate)
        with torch.no_grad():
            for matrix in self.current.network.decayed:
                matrix.mul_(math.exp(-rate * self.decay))
            for averaged, current in zip(self.average.parameters(), self.current.parameters(), strict=True):
                averaged.lerp_(current, 1 / (1 + BaseFit.averaging * self.updates))
        facts = {"base_log_likelihood": log_likelihood.item()}
        unchecked = self.updates - self.checked_at
        affordable = unchecked * len(batch) >= BaseFit.rows_between * len(self.valid)
        if progress >= 1 or (affordable and unchecked >= BaseFit.growth * self.updates):
            facts["base_validation"], self.checked_at = self._check(), self.updates
            self.done = progress >= 1 or self.failures >= BaseFit.patience
        return facts

    @torch.no_grad()
    def _check(self) -> float:
        self.average.network.thaw()
        total = sum(float(self.average(self.average.space.encode(rows)).sum()) for rows in self.valid.split(128))
        score = ranks.from_first(total / len(self.valid))
        if score > self.score:
            self.score, self.failures, self.best = score, 0, copy.deepcopy(self.average.state_dict())
        elif score < self.score - BaseFit.clear_fall * abs(self.score):
            self.failures += 1
        return score

    def state_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in ("current", "average", "optimiser")}
        facts = ("best", "score", "updates", "checked_at", "failures")
        return {"parts": parts, "facts": {name: getattr(self, name) for name in facts}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in state["parts"].items():
            getattr(self, name).load_state_dict(part)
        vars(self).update(state["facts"])
