"""The contract between the trainer and a source of negative samples."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from torch import Generator, Tensor

from debm.completions import blank_row, clamped
from debm.components import RemembersArguments
from debm.energies import Base, TotalEnergy
from debm.space import Space
from debm.weights import Estimate


@dataclass
class Negatives:
    """(N, D) value indices with (N,) float64 log-weights, which the trainer normalises."""

    states: Tensor
    log_weights: Tensor
    diagnostics: dict[str, float] = field(default_factory=dict)


class Sampler(RemembersArguments, ABC):
    """Gives weighted samples of an energy that changes a little from call to call.

    The constructor takes typed settings only. Draw all random numbers from `self.generator`.
    """

    def setup(self, space: Space, base: Base, generator: Generator, given: Tensor | None = None) -> None:
        """Bind the sampler. With `given`, a (D,) row with -1 at the free sites, it samples the conditional."""
        self.space, self.base, self.generator = space, base, generator
        self.given = blank_row(space, generator.device) if given is None else given.to(generator.device)[None]
        self._clamped = clamped(space, self.given)
        self.reset()

    @abstractmethod
    def sample(self, energy: TotalEnergy, batch: Tensor) -> Negatives:
        """Samples of exp(-energy) / Z, given a batch of data. A learned sampler also trains itself here."""

    def reset(self) -> None:
        """Start afresh. Called by `setup`, and after a rollback."""

    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain values that a resumed run needs. The generator is saved by the trainer."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def log_z(self, energy: TotalEnergy) -> Estimate | None:
        """The sampler's own estimate of log Z, if it has one. It is shown, but never used for scoring."""
        return None

    def free(self, count: int) -> Tensor | None:
        """The (count, D) mask of free sites, or None when all are."""
        free = self._clamped[1]
        return None if free is None else free.expand(count, -1)

    def from_base(self, count: int) -> Tensor:
        """Encoded samples of the base that agree with `given`."""
        x = self._clamped[0].expand(count, *self.space.encoded_shape)
        return self.base.complete(x, self.free(count), self.generator)
