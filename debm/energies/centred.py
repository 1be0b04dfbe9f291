"""What the built-in learned energies share."""

import torch
from torch import Tensor, nn

from debm.components import RemembersArguments
from debm.space import Space

CHUNK_FLOATS = 2**19  # temporaries of this size stay in the cache


class CentredEnergy(RemembersArguments, nn.Module):
    """An energy of the flat input less its mean under the base, which decouples weights from biases."""

    centre: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space = space
        self.fields = nn.Parameter(torch.zeros(space.features))
        self.register_buffer("centre", torch.full((space.features,), 1 / space.values))

    def centre_on(self, mean: Tensor) -> None:
        self.centre.copy_(mean.flatten())

    def centred(self, x: Tensor) -> Tensor:
        return x.flatten(1) - self.centre

    def after_moves(self, activations: Tensor, columns: Tensor, x: Tensor) -> Tensor:
        """A first layer's (N, H) output after each move, (N, *moves, H), from its (features, H) weights."""
        if self.space.binary:
            return torch.addcmul(activations[:, None], (1 - 2 * x)[..., None], columns)
        columns = columns.view(*self.space.encoded_shape, -1)
        without_site = activations[:, None] - torch.einsum("nds,dsh->ndh", x, columns)
        return without_site[:, :, None] + columns

    def chunks(self, x: Tensor, width: int) -> tuple[Tensor, ...]:
        """Split rows so that (rows, features, width) temporaries stay small."""
        floats = CHUNK_FLOATS if x.is_cpu else 256 * CHUNK_FLOATS
        return x.split(max(1, floats // (self.space.features * width)))
