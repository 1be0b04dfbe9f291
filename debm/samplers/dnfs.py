"""The Discrete Neural Flow Sampler, trained alongside the energy."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from debm import ranks
from debm.energies import TotalEnergy
from debm.flow.annealing import Annealing
from debm.flow.clock import EVEN
from debm.flow.networks import NetworkName, hollow_network
from debm.flow.rates import Flow
from debm.flow.residual import FlowLearner, Visits
from debm.kernels import Chains, Kernels, Move, Path
from debm.kernels.leap import Leap
from debm.kernels.mixture import Mixture
from debm.kernels.path import Slopes
from debm.randomness import permutation
from debm.samplers.interface import Negatives, Sampler
from debm.samplers.pace import Pace
from debm.samplers.particles import Particles, both_ends
from debm.weights import Estimate, effective_share, log_mean, log_mean_estimate

Several = Annotated[int, Field(ge=2)]
PATH_MOVES = 2  # in each interval
COMPONENTS, MIXTURE_ROWS, MIXTURE_MEMORY = 128, 256, 0.95


@dataclass(eq=False)
class DNFS(Sampler):
    """Weighted particles that are born from the flow, follow the energy, and are renewed by exchanges.

    With `persistent=False` it is the paper's algorithm: fresh paths for every update, and no MCMC.
    With `flow=False` the paths are plain AIS. docs/samplers.md describes every setting.
    """

    particles: Several | None = None
    persistent: bool = True
    flow: bool = True
    move: Move = "auto"
    moves: NonNegativeInt | None = None
    leaps: NonNegativeInt = 1
    largest_spread: PositiveFloat | None = None
    budget: NonNegativeFloat = 0.15
    paths: Several | None = None
    intervals: PositiveInt | None = None
    conditionals: Literal["auto", "exact", "gradient"] = "auto"
    network: NetworkName = "leave_one_out"
    width: PositiveInt = 32
    depth: NonNegativeInt = 1
    flow_steps: PositiveInt | None = None
    flow_learning_rate: PositiveFloat = 3e-3

    def reset(self) -> None:
        network = hollow_network(self.network, self.space, self.width, self.depth, self.generator)
        batch_size = max(32, min(256, 2**15 // self.space.features))
        self.learner = FlowLearner(Flow(network), batch_size, self.generator)
        self.kernels = Kernels(self.generator, self.move)
        self.pace = Pace()
        self.swarm: Particles | None = None
        self.mixture: Mixture | None = None

    @torch.no_grad()
    def sample(self, energy: TotalEnergy, batch: Tensor) -> Negatives:
        path = Path(energy)
        if self.swarm is None:
            return self._fresh_paths(path, self.particles or max(2, min(len(batch), self._most_particles)))
        swarm, pace, kernel, work = self.swarm, self.pace, self.kernels.for_model(energy), energy.work
        moves = pace.moves(kernel.moves_an_update(self.space)) if self.moves is None else self.moves
        leaping = self.leaps > 0 and pace.leap_due
        seen = path.observe(swarm.chains.x, swarm.chains.free, kernel.slopes if moves else "none")
        swarm.reweight(seen, self.largest_spread or pace.largest_spread, self.generator)
        swarm.chains = kernel.run(path, swarm.chains, 1.0, moves)
        diagnostics = kernel.tune()
        if leaping:
            diagnostics["leap_acceptance"] = self._leap(path, swarm, batch)
        if leaping or not self.leaps:
            pace.leapt(diagnostics.get("leap_acceptance", 0.0))
        pace.earn(self.budget * (energy.work - work + 4 * len(batch)))
        negatives = Negatives(self.space.decode(swarm.chains.x), swarm.log_weights, diagnostics)
        return self._exchange(path, swarm, negatives) if pace.credit > 0 else negatives

    @property
    def _most_particles(self) -> int:
        return 4096 if self.persistent else 256

    @property
    def _paths(self) -> int:
        return self.paths or max(16, min(128, 4096 // self.space.features))

    def _leap(self, path: Path, swarm: Particles, batch: Tensor) -> float:
        rows = self.space.encode(batch[:MIXTURE_ROWS])
        self.mixture = self.mixture or Mixture.around(self.base, rows, COMPONENTS, self.generator)
        self.mixture.learn(rows, MIXTURE_MEMORY)
        leap = Leap(self.generator, self.mixture)
        swarm.chains = leap.run(path, swarm.chains, 1.0, self.leaps)
        return leap.tune()["move_acceptance"]

    def _slopes(self, energy: TotalEnergy) -> Slopes:
        if self.conditionals != "auto":
            return self.conditionals
        return "exact" if energy.suits_exact_changes or not self.persistent else "gradient"

    def _annealing(self, path: Path) -> Annealing:
        self.learner.flow.slopes = self._slopes(path.energy)
        flow = self.learner.flow if self.flow else None
        kernel = self.kernels.for_path(path.energy) if self.persistent else None
        grid = EVEN.grid(self.intervals or self.pace.intervals)
        return Annealing(path, grid, self.generator, flow, kernel, PATH_MOVES)

    def _learn(self, annealing: Annealing, visits: Visits) -> dict[str, float]:
        """Adapt the flow and the step sizes, once the paths that used them have been weighed."""
        if annealing.kernel:
            annealing.kernel.tune()
        if not annealing.flow:
            return {}
        steps = self.flow_steps or 2 + len(visits.times) // 8
        return {"residual_loss": self.learner.train(annealing.path, visits, steps, self.flow_learning_rate)}

    def _fresh_paths(self, path: Path, count: int) -> Negatives:
        annealing, visits = self._annealing(path), Visits()
        with ranks.failing_together():
            chains, log_weights = annealing.forward(self.from_base(count), self.free(count), visits)
        if self.persistent:
            self.swarm = Particles(chains, log_weights)
        else:  # with no exchange to accept, the ESS takes the place of its acceptance
            self.pace.fit_intervals(*ranks.means(effective_share(log_weights)))
        diagnostics = self._learn(annealing, visits) | _describe(log_weights)
        return Negatives(self.space.decode(chains.x), log_weights, diagnostics)

    def _exchange(self, path: Path, swarm: Particles, negatives: Negatives) -> Negatives:
        annealing, visits, x = self._annealing(path), Visits(), swarm.chains.x
        index, work = permutation(len(x), self.generator)[: self._paths], path.energy.work
        with ranks.failing_together():
            exchange = swarm.exchange(index, self.from_base(len(index)), annealing, visits)
        # All processes keep one pace, since they train the flow together.
        acceptance, work_done = ranks.means(float(exchange.accepted.float().mean()), path.energy.work - work)
        # The flow's passes and training cost about as much again as the energy does.
        self.pace.credit -= work_done * (2 if self.flow else 1)
        self.pace.fit_intervals(acceptance)
        gap = swarm.log_weights[index].softmax(0) @ exchange.log_backward - exchange.log_forward.mean()
        diagnostics = negatives.diagnostics | self._learn(annealing, visits) | _describe(exchange.log_forward)
        diagnostics |= {
            "exchange_acceptance": acceptance,
            "renewed_by_flow": acceptance * len(index) / len(x),
            "path_gap": float(gap),
            "intervals": len(annealing.grid) - 1,
        }
        x, log_weights = both_ends(x, swarm.log_weights, index, exchange)
        return Negatives(self.space.decode(x), log_weights, diagnostics)

    def log_z(self, energy: TotalEnergy) -> Estimate:
        starts, free = self.from_base(2 * self._paths), self.free(2 * self._paths)
        log_weights = self._annealing(Path(energy)).forward(starts, free)[1]
        return log_mean_estimate(log_weights + self.base.log_prob(self.given))

    def state_dict(self) -> dict[str, Any]:
        swarm, mixture = self.swarm, self.mixture
        return {
            "learner": self.learner.state_dict(),
            "kernels": self.kernels.state_dict(),
            "pace": asdict(self.pace),
            "particles": swarm and (swarm.chains.x, swarm.chains.u, swarm.log_weights),
            "mixture": mixture and (mixture.counts, mixture.sums),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learner.load_state_dict(state["learner"])
        self.kernels.load_state_dict(state["kernels"])
        self.pace, self.swarm = Pace(**state["pace"]), None
        self.mixture = state["mixture"] and Mixture(self.base, *state["mixture"])
        if state["particles"]:
            x, u, log_weights = state["particles"]
            self.swarm = Particles(Chains(x, u, None, self.free(len(x)), "none"), log_weights)


def _describe(log_weights: Tensor) -> dict[str, float]:
    return {"log_z": float(log_mean(log_weights)), "path_ess": effective_share(log_weights)}
