"""leTF, the locally equivariant transformer of Ou, Zhang and Li (2025)."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import rms_norm, scaled_dot_product_attention, silu

from debm.errors import DebmError
from debm.flow.networks.hollow import HollowNetwork, TimeEmbedding
from debm.precision import Linear, working_type
from debm.space import Space

HEADS = 4


def _normalised(tokens: Tensor) -> Tensor:
    return rms_norm(tokens, tokens.shape[-1:], eps=1e-6)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    """Attention over (N, positions, width) tokens, causal unless a mask is given."""
    queries, keys, values = (rearrange(part, "n d (h c) -> n h d c", h=HEADS) for part in (queries, keys, values))
    mixed = scaled_dot_product_attention(queries, keys, values, attn_mask=mask, is_causal=mask is None)
    return rearrange(mixed, "n h d c -> n d (h c)")


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.up, self.down = Linear(width, 4 * width), Linear(4 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.down(silu(self.up(_normalised(tokens))))


class CausalBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project, self.mix = Linear(width, 3 * width), Linear(width, width)
        self.feed = FeedForward(width)

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = self.project(_normalised(tokens)).chunk(3, -1)
        return self.feed(tokens + self.mix(_attend(queries, keys, values, None)))


class Stream(nn.Module):
    """A causal transformer behind a start token, so that output i has seen the sites before i only."""

    def __init__(self, space: Space, channels: int, width: int, depth: int) -> None:
        super().__init__()
        self.values = nn.Parameter(torch.randn(space.sites - 1, channels, width) * 0.5)
        self.positions = nn.Parameter(torch.randn(space.sites, width) * 0.5)
        self.blocks = nn.Sequential(*(CausalBlock(width) for _ in range(depth)))

    def forward(self, inputs: Tensor, time: Tensor) -> Tensor:
        tokens = nn.functional.pad(torch.einsum("ndc,dcw->ndw", inputs[:, :-1], self.values), (0, 0, 1, 0))
        return self.blocks((tokens + self.positions + time[:, None]).to(working_type(self, inputs)))


class LeTF(HollowNetwork):
    """A left-to-right and a right-to-left stream, joined by one masked attention read-out."""

    visible: Tensor

    def __init__(self, space: Space, width: int = 32, depth: int = 2) -> None:
        super().__init__(space)
        if width % HEADS:
            raise DebmError(f"the width of leTF must be a multiple of its {HEADS} heads, not {width}")
        self.time = TimeEmbedding(width)
        self.rightward, self.leftward = (Stream(space, self.channels, width, depth) for _ in range(2))
        self.query, self.memory = Linear(width, width), Linear(width, 2 * width)
        self.mix, self.feed = Linear(width, width), FeedForward(width)
        self.readout = nn.Parameter(torch.randn(width, self.outputs) * 0.01)
        before = torch.ones(space.sites, space.sites, dtype=torch.bool).tril()
        self.register_buffer("visible", torch.cat([before, before.T], 1), persistent=False)

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        inputs, time = self.by_site(x), self.time(t)
        left, right = self.rightward(inputs, time), self.leftward(inputs.flip(1), time).flip(1)
        keys, values = self.memory(_normalised(torch.cat([left, right], 1))).chunk(2, -1)
        both = left + right
        both = both + self.mix(_attend(self.query(_normalised(both)), keys, values, self.visible))
        return self.feed(both).to(x.dtype) @ self.readout
