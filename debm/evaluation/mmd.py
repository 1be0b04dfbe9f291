"""The maximum mean discrepancy between data and weighted model samples."""

import torch
from torch import Tensor

from debm.space import Space


def _kernel(first: Tensor, second: Tensor, bandwidth: float) -> Tensor:
    return torch.cdist(first.float(), second.float(), p=0).mul_(-bandwidth).exp_().double()


def _within(states: Tensor, weights: Tensor, bandwidth: float) -> Tensor:
    """The mean kernel over pairs of different rows."""
    same = weights.square().sum()
    return (weights @ _kernel(states, states, bandwidth) @ weights - same) / (1 - same)


def squared_mmd(space: Space, rows: Tensor, samples: Tensor, log_weights: Tensor) -> float:
    """The unbiased estimate, with the kernel exp(-3.2 Hamming distance / D): exp(-0.1 distance) on 32 bits."""
    bandwidth, weights = 3.2 / space.sites, log_weights.softmax(0)
    even = weights.new_full((len(rows),), 1 / len(rows))
    across = even @ _kernel(rows, samples, bandwidth) @ weights
    return float(_within(rows, even, bandwidth) + _within(samples, weights, bandwidth) - 2 * across)
