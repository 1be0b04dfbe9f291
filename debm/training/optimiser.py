"""The energy's optimiser: Adam, optionally SOAP for the weight matrices, and an L1 step for couplings."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from debm.config.optimisation import Optimisation
from debm.runtime.soap import SoapAdam
from debm.training.recipe import OwnOptimiser

CACHED_ROWS = 128  # of the couplings at a time, so that the temporary stays in the cache


class Optimiser:
    """Parameters named `couplings` get the L1 step, and other matrices the weight decay.

    With `own`, which builds a torch optimiser from the parameters, that takes the place of Adam and SOAP.
    """

    def __init__(
        self, network: nn.Module, settings: Optimisation, rows: int, own: Callable[[Any], Any] | None = None
    ) -> None:
        self.network, self.settings, self.rows = network, settings, rows
        named = [(name, value) for name, value in network.named_parameters() if value.requires_grad]
        self.parameters = [value for _, value in named]
        self.couplings = [value for name, value in named if name.endswith("couplings")]
        self.matrices = [value for name, value in named if value.dim() > 1 and not name.endswith("couplings")]
        self.penalised = {"weight_decay": self.matrices, "sparsity": self.couplings}
        self.stepper = OwnOptimiser(own, self.parameters) if own else self._adam()
        self.scheduled = isinstance(self.stepper, OwnOptimiser) and bool(self.stepper.schedulers)
        # Adam divides by a batch's noise, so on its scale this is a standard error of the data's gradient.
        self.standard_error = math.sqrt(settings.batch_size / (2 * rows))

    def _adam(self) -> SoapAdam:
        return SoapAdam(self.parameters, self.matrices if self.settings.optimiser == "soap" else ())

    def forget(self) -> None:
        """Drop the running moments."""
        if isinstance(self.stepper, OwnOptimiser):
            self.stepper.optimiser.state.clear()
        else:
            self.stepper = self._adam()

    def strengths(self, noise: float, factors: Mapping[str, float]) -> dict[str, float]:
        """The decay and the L1 threshold for a learning rate of 1, times any `factors` of the same names.

        Adam's steps shrink with the `noise` of the negatives, so the penalties do too, and keep their balance.
        """
        own = {"weight_decay": self.settings.weight_decay, "sparsity": self.settings.sparsity * self.standard_error}
        return {name: value * factors.get(name, 1.0) * math.sqrt(2 / (1 + noise)) for name, value in own.items()}

    @torch.no_grad()
    def pulls(self, strengths: Mapping[str, float]) -> dict[str, float]:
        """For each penalty, w . g, where g is the gradient that would balance its step under Adam."""
        assert isinstance(self.stepper, SoapAdam)
        size = self.stepper.gradient_size
        return {
            "weight_decay": strengths["weight_decay"] * sum(float((w.square() * size(w)).sum()) for w in self.matrices),
            "sparsity": strengths["sparsity"] * sum(float((w.abs() * size(w)).sum()) for w in self.couplings),
        }

    @torch.no_grad()
    def update(self, rate: float, strengths: Mapping[str, float], noise: float) -> None:
        """Apply and clear the gradients, with the learning rate times `rate`."""
        if isinstance(self.stepper, OwnOptimiser):
            rate = self.stepper.step(rate)
        else:
            rate *= self.settings.learning_rate
            self.stepper.step(rate)
        for matrix in self.matrices if strengths["weight_decay"] else ():
            matrix.mul_(math.exp(-rate * strengths["weight_decay"]))
        threshold = rate * strengths["sparsity"]
        for couplings in self.couplings if threshold else ():
            if self.settings.refit:
                couplings.sub_(couplings.clamp(-threshold, threshold).masked_fill_(self._clear(couplings, noise), 0))
            else:
                for part in couplings.split(CACHED_ROWS if couplings.is_cpu else len(couplings)):
                    part.sub_(part.clamp(-threshold, threshold))
        self.network.zero_grad()

    def _clear(self, couplings: Tensor, noise: float) -> Tensor:
        """Which couplings are larger than chance would make any of so many.

        Adam's mean squared gradient, of a batch and its negatives, gives the information in the rows.
        """
        assert isinstance(self.stepper, SoapAdam)
        information = self.stepper.gradient_size(couplings).square_() * (
            self.rows * self.settings.batch_size / (1 + noise)
        )
        return (2 * couplings).square_() * information > 2 * math.log(couplings.numel() / 2)

    def state_dict(self) -> dict[str, Any]:
        return self.stepper.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.stepper.load_state_dict(state)
