"""Training a flow on the Kolmogorov residual."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Generator, Tensor

from debm import ranks
from debm.flow.rates import Flow
from debm.kernels import Chains, Path
from debm.randomness import integers, permutation

GROUPS = 8  # times in a batch


@dataclass
class Visits:
    """The states at which paths rested, kept with their energies and slopes to train on."""

    times: list[float] = field(default_factory=list)
    chains: list[Chains] = field(default_factory=list)

    def __call__(self, t: float, chains: Chains) -> None:
        self.times.append(t)
        self.chains.append(chains)

    def batch(self, size: int, generator: Generator) -> tuple[Chains, Tensor]:
        """About `size` states in equal groups that share a time, with their (groups, rows) times."""
        groups = integers(len(self.times), GROUPS, generator).tolist()
        rows = permutation(len(self.chains[0].x), generator)[: max(2, size // GROUPS)]
        picked = [self.chains[group].rows(rows) for group in groups]
        x, u, slopes = (torch.cat([part[column] for part in picked]) for column in range(3))
        times = torch.tensor([self.times[group] for group in groups], device=x.device)
        return Chains(x, u, slopes, None, picked[0].kind), times[:, None].expand(-1, len(rows))


def residual_loss(flow: Flow, path: Path, chains: Chains, times: Tensor, control_variate: bool = True) -> Tensor:
    """The mean of (xi_t(x) - c_t)^2. c_t is the mean of xi_t in the group at time t, or else that of -U alone."""
    xi = flow.xi(path, chains, times.flatten()).view(times.shape)
    if control_variate:
        return xi.var(1).mean()
    return (xi + chains.u.view(times.shape).mean(1, keepdim=True)).square().mean()


class FlowLearner:
    """A flow with its optimiser."""

    def __init__(
        self, flow: Flow, learning_rate: float, batch_size: int, generator: Generator, control_variate: bool = True
    ) -> None:
        self.control_variate = control_variate
        self.flow, self.batch_size, self.generator = flow, batch_size, generator
        ranks.copy_first(flow)
        self.optimiser = torch.optim.Adam(flow.parameters(), learning_rate, betas=(0.9, 0.99), fused=True)

    @torch.enable_grad()
    def train(self, path: Path, visits: Visits, steps: int) -> float:
        """Make `steps` updates, and return their mean loss."""
        losses = []
        for _ in range(steps):
            loss = residual_loss(self.flow, path, *visits.batch(self.batch_size, self.generator), self.control_variate)
            self.optimiser.zero_grad()
            loss.backward()
            ranks.average([weight.grad for weight in self.flow.parameters()])
            torch.nn.utils.clip_grad_norm_(self.flow.parameters(), 10.0)
            self.optimiser.step()
            losses.append(loss.detach())
        return float(torch.stack(losses).mean())

    def state_dict(self) -> dict[str, Any]:
        return {"flow": self.flow.state_dict(), "optimiser": self.optimiser.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.flow.load_state_dict(state["flow"])
        self.optimiser.load_state_dict(state["optimiser"])
