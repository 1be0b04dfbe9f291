"""The energy's optimiser: Adam, optionally Muon for the weight matrices, and an L1 step for couplings."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from debm.precision import working_type
from debm.training.settings import Optimisation

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al., 2024


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Push all singular values towards 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Optimiser:
    def __init__(self, network: nn.Module, settings: Optimisation, rows: int) -> None:
        self.network, self.settings = network, settings
        named = [(name, value) for name, value in network.named_parameters() if value.requires_grad]
        self.couplings = [value for name, value in named if name.endswith("couplings")]
        self.matrices = [value for name, value in named if value.dim() > 1 and not name.endswith("couplings")]
        self.momenta = [torch.zeros_like(value) for value in self.matrices] if settings.orthogonalise else []
        for_adam = [value for _, value in named if value.dim() < 2] + self.couplings
        self.adam = torch.optim.Adam(
            [{"params": for_adam + ([] if self.momenta else self.matrices)}], betas=(MOMENTUM, 0.99), fused=True
        )
        # Adam divides by a batch's noise, so this is one standard error of the whole data's gradient.
        self.standard_error = math.sqrt(settings.batch_size / (2 * rows))

    @torch.no_grad()
    def step(self, rate: float, penalty: float) -> None:
        """Apply and clear the gradients, with the learning rate times `rate` and the decay times `penalty`."""
        rate *= self.settings.learning_rate
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        for matrix, momentum in zip(self.matrices, self.momenta, strict=False):
            if matrix.grad is not None:
                ahead = matrix.grad.lerp_(momentum.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
                update = _orthogonalised(ahead.to(working_type(self.network, matrix)))
                matrix.add_(update.reshape(matrix.shape), alpha=-0.2 * rate * math.sqrt(max(ahead.shape)))
        if self.settings.weight_decay:
            for matrix in self.matrices:
                matrix.mul_(math.exp(-rate * penalty * self.settings.weight_decay))
        if self.settings.sparsity:
            threshold = rate * self.settings.sparsity * self.standard_error
            for couplings in self.couplings:
                couplings.sub_(couplings.clamp(-threshold, threshold))
        self.network.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"adam": self.adam.state_dict(), "momenta": self.momenta}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.adam.load_state_dict(state["adam"])
        self.momenta = list(state["momenta"])
