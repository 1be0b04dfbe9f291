"""The total energy E = E_0 + U, which is all that samplers and estimators see of a model."""

import copy
from dataclasses import dataclass
from functools import cached_property

import torch
from einops import repeat
from torch import Tensor, nn

from debm.energies.base import Base
from debm.energies.centred import CentredEnergy
from debm.errors import DebmError
from debm.sites import Sites, sites_of
from debm.space import Space

CHUNK_FLOATS = 2**19
CHUNK_ROWS = 2048
EXACT_FEATURES = 64  # up to here exact one-site changes repay their cost
CALL_OVERHEAD = 128  # evaluations


@dataclass
class Tally:
    evaluations: int = 0
    calls: int = 0

    def add(self, evaluations: int) -> None:
        self.evaluations += evaluations
        self.calls += 1


class TotalEnergy(nn.Module):
    """The base's energy E_0 plus a network U. Calling it maps encoded states to (N,).

    Any `nn.Module` can be the network. The methods here use its `value_and_gradient` and
    `one_site_changes` where it has them. `evaluations` counts the states that it was run on.
    `marginals` are the data's, for a baseline, where the base is something else.
    """

    def __init__(self, network: nn.Module, base: Base, marginals: Base | None = None) -> None:
        super().__init__()
        self.network = network
        self.base = base
        self.marginals = copy.deepcopy(base if marginals is None else marginals)
        self.tally = Tally()

    @property
    def evaluations(self) -> int:
        return self.tally.evaluations

    @property
    def work(self) -> int:
        """The evaluations, plus an allowance for the overhead of each call."""
        return self.tally.evaluations + CALL_OVERHEAD * self.tally.calls

    @property
    def space(self) -> Space:
        return self.base.space

    @property
    def device(self) -> torch.device:
        return self.base.log_probs.device

    @property
    def sites(self) -> Sites:
        return sites_of(self.space, self.device)

    @property
    def chunk_rows(self) -> int:
        """How many states to evaluate at a time."""
        rows = max(1, min(CHUNK_ROWS, CHUNK_FLOATS // self.space.features))
        return rows if self.device.type == "cpu" else 16 * rows

    @property
    def exact_gradient(self) -> bool:
        """Whether the gradient gives the exact one-site changes."""
        return getattr(self.network, "exact_gradient", False)

    @property
    def suits_exact_changes(self) -> bool:
        """Whether a flow is better off with exact one-site changes than with the gradient's."""
        return self.exact_gradient or self.space.features <= EXACT_FEATURES or not self.differentiable

    @cached_property
    def differentiable(self) -> bool:
        return self._autograd(self.space.encode(self.base.log_probs.new_zeros(2, self.space.sites))) is not None

    def rounded(self) -> "TotalEnergy":
        """The same weights and tally, with a built-in network's products in bfloat16. It is never used to score."""
        if not isinstance(self.network, CentredEnergy):
            return self
        energy = TotalEnergy(copy.copy(self.network), self.base)
        energy.network.training, energy.tally = True, self.tally
        return energy

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + self.learned(x)

    @torch.no_grad()
    def of_states(self, states: Tensor) -> Tensor:
        """E for any number of rows of value indices."""
        chunks = states.split(self.chunk_rows)
        return torch.cat([self(self.space.encode(chunk.to(self.device))) for chunk in chunks])

    def learned(self, x: Tensor) -> Tensor:
        """U(x)."""
        self.tally.add(len(x))
        return self.network(x)

    @torch.no_grad()
    def learned_with_gradient(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """U(x) and its gradient in x."""
        self.tally.add(len(x))
        result = getattr(self.network, "value_and_gradient", self._autograd)(x)
        if result is None:
            raise DebmError(
                f"the energy {type(self.network).__name__} has no gradient in its input, which this "
                "move needs: use the sampler Gibbs, or DNFS with its default move"
            )
        return result

    def _autograd(self, x: Tensor) -> tuple[Tensor, Tensor] | None:
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            value = self.network(x)
            if not value.requires_grad:
                return None
            (gradient,) = torch.autograd.grad(value, x, torch.ones_like(value), allow_unused=True)
        return None if gradient is None else (value.detach(), gradient)

    @torch.no_grad()
    def learned_changes(self, x: Tensor) -> Tensor:
        """U(y) - U(x) for each move from x to y, in the shape of x."""
        self.tally.add(len(x) * self.space.features)
        return getattr(self.network, "one_site_changes", self._changes_by_trial)(x)

    def _changes_by_trial(self, x: Tensor) -> Tensor:
        sites, features = self.sites, self.space.features
        allowed = sites.moves(x, None).flatten().nonzero().squeeze(1)
        changes = x.new_zeros(x.numel())
        value = repeat(self.network(x), "n -> (n moves)", moves=features)
        for chunk in allowed.split(self.chunk_rows):
            moved, _ = sites.jump(x[chunk // features], chunk % features)
            changes[chunk] = self.network(moved) - value[chunk]
        return changes.view_as(x)
