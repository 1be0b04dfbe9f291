"""The residual convolutional energy for images."""

import torch
from einops import rearrange
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import silu

from debm.energies.centred import CHUNK_FLOATS, CentredEnergy
from debm.runtime.errors import DebmError
from debm.runtime.precision import Conv, working_type
from debm.space import Space


class Block(nn.Module):
    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.first, self.second = Conv(channels, channels, 3, stride, 1), Conv(channels, channels, 3, 1, 1)
        self.shortcut = Conv(channels, channels, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        return silu(self.second(silu(self.first(features))) + self.shortcut(features))


class ConvNet(CentredEnergy):
    """A 3x3 layer, two residual blocks that halve the image, `blocks` more, and a mean over positions.

    `channels=64, blocks=6` is the ResNet-64 of Grathwohl et al. (2021).

    Args:
        space: It must have the `shape` of an image.
        channels: Of every layer.
        blocks: Further residual blocks.
    """

    def __init__(self, space: Space, channels: PositiveInt = 16, blocks: NonNegativeInt = 1) -> None:
        super().__init__(space)
        if space.shape is None:
            raise DebmError("ConvNet needs images: give rows of shape (N, H, W), or --read.shape")
        self.height = space.shape[0]
        self.first = Conv(space.features // space.sites, channels, 3, 1, 1)
        self.blocks = nn.Sequential(*(Block(channels, stride) for stride in [2, 2] + [1] * blocks))
        self.readout = nn.Parameter(torch.randn(channels) * 0.1)
        self.to(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        rows = max(32, CHUNK_FLOATS // (self.space.sites * len(self.readout))) if x.is_cpu else max(1, len(x))
        return torch.cat([self._convolved(part) for part in x.split(rows)]) - self.centred(x) @ self.fields

    def _convolved(self, x: Tensor) -> Tensor:
        pixels = x.reshape(len(x), self.space.sites, -1).to(working_type(x))
        features = self.blocks(self.first(rearrange(pixels, "n (h w) c -> n c h w", h=self.height)))
        # The scale lets the energy reach tens of nats without large weights.
        pooled = features.mean((2, 3), dtype=x.dtype) * self.space.sites**0.5
        return pooled @ self.readout
