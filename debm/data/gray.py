"""Points in the plane as 32 bits: for x then y, a sign bit and 15 bits of reflected Gray code."""

import torch
from einops import rearrange
from torch import Tensor

MAGNITUDE_BITS = 15
SITES = 2 * (1 + MAGNITUDE_BITS)


def encode_points(points: Tensor, scale: float) -> Tensor:
    """Points (N, 2) to int8 bits (N, 32), most significant first. Magnitudes are clipped at 32767 / scale."""
    magnitude = (points.double().abs() * scale).clamp(max=2**MAGNITUDE_BITS - 1).short()
    code = magnitude ^ (magnitude >> 1)
    bits = ((code[..., None] >> _shifts(code)) & 1).to(torch.int8)
    signed = torch.cat([(points < 0)[..., None].to(torch.int8), bits], -1)
    return rearrange(signed, "n xy bit -> n (xy bit)")


def decode_points(bits: Tensor, scale: float) -> Tensor:
    """Bits (N, 32) to the centres (N, 2) of their cells."""
    signed = rearrange(bits.long(), "n (xy bit) -> n xy bit", xy=2)
    binary = signed[..., 1:].cumsum(-1) % 2
    magnitude = (binary << _shifts(binary)).sum(-1)
    return (1 - 2 * signed[..., 0]) * (magnitude + 0.5) / scale


def _shifts(like: Tensor) -> Tensor:
    return torch.arange(MAGNITUDE_BITS - 1, -1, -1, dtype=like.dtype, device=like.device)
