"""The Discrete Neural Flow Sampler, trained alongside the energy."""

from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from debm.energies import TotalEnergy
from debm.flow.annealing import Annealing, even_grid
from debm.flow.networks import NetworkName, hollow_network
from debm.flow.rates import Flow
from debm.flow.residual import FlowLearner, Visits
from debm.kernels import Chains, Kernels, Move, Path
from debm.kernels.leap import Leap
from debm.kernels.mixture import Mixture
from debm.randomness import permutation
from debm.samplers.interface import Negatives, Sampler
from debm.samplers.pace import Pace
from debm.samplers.particles import Particles, both_ends
from debm.weights import Estimate, effective_share, log_mean, log_mean_estimate

FLOW_BATCH = 256


class DNFS(Sampler):
    """Weighted particles that are born from the flow, follow the energy, and are renewed by exchanges.

    With `persistent=False` it is the paper's algorithm: fresh paths for every update, and no MCMC.
    With `flow=False` the paths are plain AIS. docs/samplers.md describes every setting.
    """

    def __init__(
        self,
        particles: Annotated[int, Field(ge=2)] | None = None,
        persistent: bool = True,
        flow: bool = True,
        move: Move = "auto",
        moves: NonNegativeInt = 2,
        network: NetworkName = "leave_one_out",
        width: PositiveInt = 32,
        depth: NonNegativeInt = 1,
        conditionals: Literal["auto", "exact", "gradient"] = "auto",
        intervals: PositiveInt | None = None,
        paths: Annotated[int, Field(ge=2)] = 128,
        budget: Annotated[float, Field(ge=0)] = 0.25,
        flow_steps: PositiveInt = 4,
        flow_learning_rate: PositiveFloat = 3e-3,
        largest_spread: PositiveFloat = 0.1,
        leap_every: int = 0, comps: int = 128, leaps: int = 1, mem: float = 0.95,
    ) -> None:
        self.leap_every, self.calls = leap_every, 0
        self.mixture, self.comps, self.leaps, self.mem = None, comps, leaps, mem
        self.particles, self.persistent, self.use_flow = particles, persistent, flow
        self.move, self.moves, self.conditionals = move, moves, conditionals
        self.network, self.width, self.depth = network, width, depth
        self.intervals, self.paths, self.budget = intervals, paths, budget
        self.flow_steps, self.flow_learning_rate = flow_steps, flow_learning_rate
        self.largest_spread = largest_spread

    def reset(self) -> None:
        network = hollow_network(self.network, self.space, self.width, self.depth, self.generator)
        self.learner = FlowLearner(Flow(network), self.flow_learning_rate, FLOW_BATCH, self.generator)
        self.kernels = Kernels(self.generator, self.move)
        self.pace = Pace()
        self.swarm: Particles | None = None

    @torch.no_grad()
    def sample(self, energy: TotalEnergy, batch: Tensor) -> Negatives:
        path = Path(energy)
        if self.swarm is None:
            return self._fresh_paths(path, self.particles or max(2, len(batch)))
        swarm, kernel, spent = self.swarm, self.kernels.for_model(energy), energy.evaluations
        self.calls += 1
        leaping = self.leap_every and self.calls % self.leap_every == 0
        seen = path.observe(swarm.chains.x, self.free(len(swarm.log_weights)), "none" if leaping else kernel.slopes)
        swarm.reweight(seen, self.largest_spread, self.generator)
        extra = {}
        if leaping:
            x = self.space.encode(batch[:256])
            self.mixture = self.mixture or Mixture.around(self.base, x, self.comps, self.generator)
            self.mixture.learn(x, self.mem)
            leap = Leap(self.generator, self.mixture)
            swarm.chains = leap.run(path, swarm.chains, 1.0, self.leaps)
            extra = {"leap_acceptance": leap.tune()["move_acceptance"]}
        swarm.chains = kernel.run(path, swarm.chains, 1.0, self.moves)
        self.pace.earn(self.budget * (energy.evaluations - spent + 4 * len(batch)))
        negatives = Negatives(self.space.decode(swarm.chains.x), swarm.log_weights, kernel.tune() | extra)
        return self._exchange(path, swarm, negatives) if self.pace.due else negatives

    def _annealing(self, path: Path) -> Annealing:
        flow, energy = self.learner.flow, path.energy
        exact = energy.exact_gradient or not (self.persistent and energy.differentiable)
        flow.slopes = self.conditionals if self.conditionals != "auto" else "exact" if exact else "gradient"
        grid = even_grid(self.intervals or self.pace.intervals)
        kernel = self.kernels.for_path(energy) if self.persistent else None
        return Annealing(path, grid, self.generator, flow if self.use_flow else None, kernel, self.moves)

    def _learn(self, annealing: Annealing, visits: Visits) -> dict[str, float]:
        """Adapt the flow and the step sizes, once the paths that used them have been weighed."""
        if annealing.kernel:
            annealing.kernel.tune()
        if not annealing.flow:
            return {}
        return {"residual_loss": self.learner.train(annealing.path, visits, self.flow_steps)}

    def _fresh_paths(self, path: Path, count: int) -> Negatives:
        annealing, visits = self._annealing(path), Visits()
        chains, log_weights = annealing.forward(self.from_base(count), self.free(count), visits)
        if self.persistent:
            self.swarm = Particles(chains, log_weights)
        diagnostics = self._learn(annealing, visits) | _describe(log_weights)
        return Negatives(self.space.decode(chains.x), log_weights, diagnostics)

    def _exchange(self, path: Path, swarm: Particles, negatives: Negatives) -> Negatives:
        annealing, visits, x = self._annealing(path), Visits(), swarm.chains.x
        index, spent = permutation(len(x), self.generator)[: self.paths], path.energy.evaluations
        exchange = swarm.exchange(index, self.from_base(len(index)), annealing, visits)
        acceptance = float(exchange.accepted.mean(dtype=torch.float32))
        cost = path.energy.evaluations - spent
        if annealing.flow:
            cost += 4 * len(visits.times) * len(index) + 4 * self.flow_steps * FLOW_BATCH
        self.pace.settle(cost, acceptance)
        gap = swarm.log_weights[index].softmax(0) @ exchange.log_backward - exchange.log_forward.mean()
        diagnostics = negatives.diagnostics | self._learn(annealing, visits) | _describe(exchange.log_forward)
        diagnostics |= {
            "exchange_acceptance": acceptance,
            "path_gap": float(gap),
            "intervals": len(annealing.grid) - 1,
        }
        x, log_weights = both_ends(x, swarm.log_weights, index, exchange)
        return Negatives(self.space.decode(x), log_weights, diagnostics)

    def log_z(self, energy: TotalEnergy) -> Estimate:
        annealing = self._annealing(Path(energy))
        return log_mean_estimate(annealing.forward(self.from_base(self.paths), self.free(self.paths))[1])

    def state_dict(self) -> dict[str, Any]:
        swarm = self.swarm
        return {
            "flow": self.learner.flow.state_dict(),
            "optimiser": self.learner.optimiser.state_dict(),
            "kernels": self.kernels.state_dict(),
            "pace": dict(vars(self.pace)),
            "particles": swarm and (swarm.chains.x, swarm.chains.u, swarm.log_weights),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learner.flow.load_state_dict(state["flow"])
        self.learner.optimiser.load_state_dict(state["optimiser"])
        self.kernels.load_state_dict(state["kernels"])
        self.pace, self.swarm = Pace(**state["pace"]), None
        if state["particles"]:
            x, u, log_weights = state["particles"]
            self.swarm = Particles(Chains(x, u, None, self.free(len(x)), "none"), log_weights)


def _describe(log_weights: Tensor) -> dict[str, float]:
    return {"log_z": float(log_mean(log_weights)), "path_ess": effective_share(log_weights)}
