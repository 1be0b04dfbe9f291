"""The energy's optimiser: Adam, optionally SOAP for the weight matrices, and an L1 step for couplings."""

import math
from typing import Any

import torch
from torch import nn

from debm.training.settings import Optimisation
from debm.training.soap import MEMORY, MOMENTUM, Soap


class Optimiser:
    """Parameters named `couplings` get the L1 step, and other matrices the weight decay."""

    def __init__(self, network: nn.Module, settings: Optimisation, rows: int) -> None:
        self.network, self.settings = network, settings
        named = [(name, value) for name, value in network.named_parameters() if value.requires_grad]
        self.couplings = [value for name, value in named if name.endswith("couplings")]
        self.matrices = [value for name, value in named if value.dim() > 1 and not name.endswith("couplings")]
        self.soaps = {matrix: Soap(matrix) for matrix in self.matrices if settings.optimiser == "soap"}
        rest = [value for _, value in named if value not in self.soaps]
        self.adam = torch.optim.Adam([{"params": rest}], betas=(MOMENTUM, MEMORY), fused=True)
        # Adam divides by a batch's noise, so on its scale this is a standard error of the data's gradient.
        self.standard_error = math.sqrt(settings.batch_size / (2 * rows))

    @torch.no_grad()
    def step(self, rate: float, penalty: float) -> None:
        """Apply and clear the gradients, with the learning rate times `rate` and the decay times `penalty`."""
        rate *= self.settings.learning_rate
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        for matrix, soap in self.soaps.items():
            if matrix.grad is not None:
                matrix.sub_(soap.direction(matrix.grad.flatten(1)).reshape(matrix.shape), alpha=rate)
        if self.settings.weight_decay:
            for matrix in self.matrices:
                matrix.mul_(math.exp(-rate * penalty * self.settings.weight_decay))
        if self.settings.sparsity:
            threshold = rate * self.settings.sparsity * self.standard_error
            for couplings in self.couplings:
                couplings.sub_(couplings.clamp(-threshold, threshold))
        self.network.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"adam": self.adam.state_dict(), "soaps": [soap.state_dict() for soap in self.soaps.values()]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.adam.load_state_dict(state["adam"])
        for soap, stored in zip(self.soaps.values(), state["soaps"], strict=True):
            soap.load_state_dict(stored)
