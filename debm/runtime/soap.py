"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of a weight matrix's gradient covariance."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM, MEMORY = 0.9, 0.99
REFRESH = 40  # steps between updates of the bases
LONGEST_SIDE = 1200  # a longer side of a matrix is not rotated


class Soap:
    """The state for one weight matrix. The likelihood is badly conditioned, and this undoes much of that."""

    def __init__(self, weight: Tensor) -> None:
        shape = weight.flatten(1).shape
        self.steps = 0
        self.momentum, self.variance = weight.new_zeros(shape), weight.new_zeros(shape)
        self.covariances = {side: weight.new_zeros(n, n) for side, n in enumerate(shape) if n <= LONGEST_SIDE}
        self.bases: dict[int, Tensor] = {}

    def direction(self, gradient: Tensor) -> Tensor:
        """The step for this (rows, columns) gradient, with entries of about 1 at most."""
        self.steps += 1
        if self.steps < REFRESH or self.steps % 2:
            for side, covariance in self.covariances.items():
                matrix = gradient.T if side else gradient
                covariance.addmm_(matrix, matrix.T, beta=MEMORY)
        if self.steps % REFRESH == 0 or self.steps in (1, 4, 16):
            self._refresh()
        rotated = self._rotated(gradient)
        self.momentum.lerp_(rotated, 1 - MOMENTUM)
        self.variance.lerp_(rotated.square().add_(1e-20), max(1 - MEMORY, 1 / self.steps))
        return self._rotated(self.momentum / self.variance.sqrt().add_(1e-8), back=True)

    def _rotated(self, matrix: Tensor, back: bool = False) -> Tensor:
        for side, basis in self.bases.items():
            basis = basis.T if back else basis
            matrix = matrix @ basis if side else basis.T @ matrix
        return matrix

    def _refresh(self) -> None:
        """One step of power iteration, so that each direction keeps its identity and its variance."""
        momentum = self._rotated(self.momentum, back=True)
        for side, covariance in self.covariances.items():
            ridge = torch.eye(len(covariance), device=covariance.device)
            covariance = covariance / (covariance.trace() + 1e-30) + 1e-8 * ridge
            basis = self.bases.get(side, ridge)
            moved = covariance @ basis
            order = (basis * moved).sum(0).argsort(descending=True)
            self.variance = self.variance.index_select(side, order)
            self.bases[side] = torch.linalg.qr(moved[:, order]).Q.contiguous()
        self.momentum = self._rotated(momentum)

    def state_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class SoapAdam:
    """Adam, except for the `matrices`, which get SOAP."""

    def __init__(self, parameters: Iterable[Tensor], matrices: Iterable[Tensor] = ()) -> None:
        self.soaps = {matrix: Soap(matrix) for matrix in matrices}
        rest = [value for value in parameters if value not in self.soaps]
        self.adam = torch.optim.Adam([{"params": rest}], betas=(MOMENTUM, MEMORY), fused=True)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        for matrix, soap in self.soaps.items():
            if matrix.grad is not None:
                matrix.sub_(soap.direction(matrix.grad.flatten(1)).reshape(matrix.shape), alpha=rate)

    def gradient_size(self, weight: Tensor) -> Tensor:
        """The root mean square of a weight's recent gradients, which its steps are divided by. For SOAP, their mean."""
        if weight in self.soaps:
            return self.soaps[weight].variance.sqrt().mean()
        return self.adam.state[weight].get("exp_avg_sq", weight.new_zeros(())).sqrt()

    def state_dict(self) -> dict[str, Any]:
        return {"adam": self.adam.state_dict(), "soaps": [soap.state_dict() for soap in self.soaps.values()]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.adam.load_state_dict(state["adam"])
        for soap, stored in zip(self.soaps.values(), state["soaps"], strict=True):
            soap.load_state_dict(stored)
