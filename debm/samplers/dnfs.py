"""The Discrete Neural Flow Sampler (Ou, Zhang and Li, 2025), trained alongside the energy."""

import math
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from debm.annealing.engine import Annealing
from debm.annealing.weights import log_mean, normalised_ess
from debm.energies import TotalEnergy
from debm.flow.learning import UnmaskingLearner
from debm.flow.mixture import Mixture, fit_mixture
from debm.flow.networks import NetworkName
from debm.flow.residual import RateLearner, Visits
from debm.flow.tempering import Tempering
from debm.flow.two_legs import Design, Flow
from debm.heuristics import SecondLeg
from debm.mcmc import Chains, Kernels, Move
from debm.runtime import ranks
from debm.samplers.adaptation import Adaptation
from debm.samplers.interface import Negatives, Sampler
from debm.samplers.particles import Particles, Weighted
from debm.samplers.persistence import Persistence

Several = Annotated[int, Field(ge=2)]


@dataclass(eq=False)
class DNFS(Sampler):
    """Fresh paths of a learned flow, with kept particles as further candidates (Ou, Zhang and Li, 2025).

    A path's log-weight is the integral of xi_t along it, so that E[w] = Z for any networks. The weights give the
    self-normalised estimate sum_n w_n grad E(x_n) / sum_n w_n of E_p[grad E].

    Args:
        particles: Model samples that are kept between updates. By default as many as a batch has rows.
        persistent: False is the paper's algorithm: tempering from the base, with no particles and no MCMC.
        flow: False leaves out the neural networks, so that paths are draws from a mixture.
        move: The kernel of the particles' local moves.
        moves: How many of those they make at a time.
        leaps: 0 stops fresh paths from replacing particles.
        largest_spread: The cap, in nats, on the spread of one reweighting of the particles, while they carry the
            updates. 0 switches that off.
        budget: Work for trials of a second leg that does not repay its time, as a share of the rest.
        paths: Fresh paths for each update. By default as many as there are particles.
        intervals: Time steps of the second leg. By default they adapt.
        conditionals: Whether the rates use exact one-site changes of the energy, or those of its gradient.
        network: The hollow network of the rates.
        width: Of that network.
        depth: Of that network.
        flow_steps: Updates of the rates after each set of paths.
        flow_learning_rate: Of the rates.
        first_leg: False starts the paths from the base.
    """

    particles: Several | None = None
    persistent: bool = True
    flow: bool = True
    move: Move = "auto"
    moves: NonNegativeInt | None = None
    leaps: NonNegativeInt = 1
    largest_spread: NonNegativeFloat | None = None
    budget: NonNegativeFloat = 0.05
    paths: Several | None = None
    intervals: NonNegativeInt | None = None
    conditionals: Literal["auto", "exact", "gradient"] = "auto"
    network: NetworkName = "leave_one_out"
    width: PositiveInt = 32
    depth: NonNegativeInt = 1
    flow_steps: PositiveInt | None = None
    flow_learning_rate: PositiveFloat = 3e-3
    first_leg: bool = True

    @torch.no_grad()
    def sample(self, energy: TotalEnergy, batch: Tensor) -> Negatives:
        if self.legs is None:
            self.prepare(batch)
        facts = self.persistence.move(energy, self.adaptation)
        if self.kept and not self.adaptation.paths_are_due():
            return Negatives(self.space.decode(self.kept.x), self.kept.log_weights, facts | {"fresh_share": 0.0})
        count, intervals = self._plan(len(batch))
        annealing, visits, work = self._annealing(energy, intervals), Visits(), energy.work
        with ranks.failing_together() if intervals else nullcontext():
            starts = self._first_leg(annealing, count)
            ends, log_weights = annealing.run(starts, 1, visits)  # the second leg; log w is the integral of xi_t
            negatives = Weighted(ends.x, log_weights)
            if self.persistent:
                negatives, pooling = self.persistence.join(
                    annealing, starts, negatives, batch, self.adaptation, self.unmasking
                )
                facts |= pooling
        if self.persistent and not self.unmasking:
            self.adaptation.end_round()
        if intervals:
            facts |= self._learn_rates(annealing, visits)
            self._measure(starts, log_weights, energy.work - work)
        elif self.rates and self.intervals is None and self.adaptation.trial_is_due(self.budget * 4 * len(batch)):
            facts |= self._try_second_leg(energy, starts.rows(slice(SecondLeg.trial_paths)))
        facts = {"fresh_share": 1.0, "intervals": intervals} | facts
        facts |= {"path_ess": normalised_ess(log_weights), "log_z": float(log_mean(log_weights))}
        return Negatives(self.space.decode(negatives.x), negatives.log_weights, facts, self.adaptation.noise)

    @property
    def kept(self) -> Particles | None:
        return self.persistence.kept

    def setup(self, *arguments: Any, **keywords: Any) -> None:
        self.rows: Tensor | None = None
        super().setup(*arguments, **keywords)

    def prepare(self, rows: Tensor) -> None:
        self.rows, design, mixture = rows, Design.suiting(self.base), None
        design = replace(design, network=self.network, width=self.width, depth=self.depth)
        if self.persistent and self.first_leg:
            mixture = fit_mixture(self.base, rows, self.generator)
            shared = ranks.from_first([mixture.means.cpu(), mixture.shares.cpu()])
            mixture = Mixture(self.base, *(part.to(self.generator.device) for part in shared))
        if not self.flow:
            design = Design()
        self.adopt(Flow(self.space, mixture, design, self.generator))

    def adopt(self, legs: Flow) -> None:
        """Go on with this flow."""
        self.legs: Flow | None = legs.train()
        self.trained_flow = legs if legs.first else None
        self.unmasking = UnmaskingLearner(legs.first, self.generator) if legs.first else None
        batch_size = max(32, min(256, 2**15 // self.space.features))
        self.rates = RateLearner(legs.rates, batch_size, self.generator) if legs.rates else None

    def reset(self) -> None:
        self.kernels, self.adaptation = Kernels(self.generator, self.move), Adaptation()
        self.persistence = Persistence(self, self.kernels, self.particles, self.moves, self.leaps, self.largest_spread)
        self.legs = self.trained_flow = self.unmasking = self.rates = None
        if self.rows is not None:
            self.prepare(self.rows)

    def cover(self, energy: TotalEnergy, states: Tensor, batch: Tensor) -> bool | None:
        if self.unmasking and self.kept and self.free(1) is None:
            states = torch.cat([states, batch, self.space.decode(self.kept.x)])
            typical_sets = [x[:: -(-len(x) // 64)] for x in (self.kept.x, self.space.encode(batch))]
            if (changed := self.unmasking.cover(energy, states, typical_sets)) or self.adaptation.leads:
                return changed
        return None

    def _plan(self, batch_size: int) -> tuple[int, int]:
        """The paths and the intervals of this update. When a round of paths is used up, the first leg learns."""
        adaptation, usual = self.adaptation, self.paths or self.particles or max(2, min(batch_size, 4096))
        if not self.unmasking:
            usual = self.particles or min(usual, 256) if not self.persistent else usual
            return usual, self.intervals or adaptation.intervals
        few = max(2, usual // 4)
        if not self.unmasking.has(usual if adaptation.leads else few):
            self.unmasking.train(self.free(1))
            adaptation.end_round()
        count = usual if adaptation.leads else few
        if not self.rates or self.intervals is not None:
            return count, (self.intervals or 0) if self.rates else 0
        return count, SecondLeg.intervals if adaptation.second_leg_repays else 0

    def _annealing(self, energy: TotalEnergy, intervals: int) -> Annealing:
        assert self.legs is not None
        if self.legs.rates and self.conditionals != "auto":
            self.legs.design.local_fields = self.legs.rates.local_fields = self.conditionals
        elif self.legs.rates and not self.legs.first:
            self.legs.rates.local_fields = "exact" if energy.suits_exact_changes or not self.persistent else "gradient"
        annealing = self.legs.annealing(energy, self.generator, intervals)
        if self.persistent and not self.legs.first:
            annealing.kernel, annealing.moves = self.kernels.for_path(energy), SecondLeg.moves_alone
        return annealing

    def _first_leg(self, annealing: Annealing, count: int) -> Chains:
        path, blank, free = annealing.path, self.blank(count), self.free(count)
        if not (self.unmasking and isinstance(path, Tempering)):
            return path.begin(blank, free, annealing.local_fields, self.generator)
        x, label, log_q = self.unmasking.take(blank, free)
        return path.at(x, label, free, annealing.local_fields, log_q)

    def _learn_rates(self, annealing: Annealing, visits: Visits) -> dict[str, float]:
        """Adapt the rates and the step sizes, once the paths that used them have been weighed."""
        if annealing.kernel:
            annealing.kernel.tune()
        if not self.rates:
            return {}
        steps = self.flow_steps or 2 + len(visits.times) // 8
        return {"residual_loss": self.rates.train(annealing.path, visits, steps, self.flow_learning_rate)}

    def _try_second_leg(self, energy: TotalEnergy, starts: Chains) -> dict[str, float]:
        """While the rates do not repay their work, a few paths go on through them, to train and to measure them."""
        annealing, visits, work = self._annealing(energy, SecondLeg.intervals), Visits(), energy.work
        with ranks.failing_together():
            log_weights = annealing.run(annealing.path.with_fields(starts, annealing.local_fields), 1, visits)[1]
        self._measure(starts, log_weights, energy.work - work)
        return self._learn_rates(annealing, visits)

    def _measure(self, starts: Chains, log_weights: Tensor, work: int) -> None:
        ess = normalised_ess(log_weights)
        if self.unmasking:
            gain = ess / normalised_ess(-starts.u.double())
            self.adaptation.judge_second_leg(math.log(gain * 2 * len(log_weights) / work), work)
        else:
            self.adaptation.fit_intervals(ess)

    def state_dict(self) -> dict[str, Any]:
        return {
            "flow": self.legs and self.legs.stored(),
            "unmasking": self.unmasking and self.unmasking.state_dict(),
            "rates": self.rates and self.rates.state_dict(),
            "kernels": self.kernels.state_dict(),
            "adaptation": asdict(self.adaptation),
            "particles": self.kept and dict(vars(self.kept)),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state["flow"]:
            self.adopt(Flow.restored(self.base, *state["flow"]))
        for learner, stored in ((self.unmasking, state["unmasking"]), (self.rates, state["rates"])):
            if learner and stored:
                learner.load_state_dict(stored)
        self.kernels.load_state_dict(state["kernels"])
        self.adaptation = Adaptation(**state["adaptation"])
        self.persistence.kept = state["particles"] and Particles(**state["particles"])
