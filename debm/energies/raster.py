"""A causal network for images, which reads them row by row."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, embedding, linear, pad

from debm.energies.centred import CHUNK_FLOATS
from debm.space import Space

RADIUS = 4  # of the window of earlier pixels
FEWEST_PIXELS, MOST_PIXELS = 256, 4096  # shared weights win from the first, and paths take too long after the second


def suits_raster(space: Space) -> bool:
    return space.shape is not None and min(space.shape) > 1 and FEWEST_PIXELS <= space.sites <= MOST_PIXELS


class Raster(nn.Module):
    """An LSTM of `hidden` units sums up the rows above, as in PixelRNN (van den Oord et al., 2016).

    Each pixel adds that summary, a convolution of the earlier pixels near it, and an embedding of its position, in so
    many `channels`. One residual layer then gives its logits, which start at 0.
    """

    learning_rate = 0.02

    def __init__(self, space: Space, labels: int, hidden: int, channels: int) -> None:
        super().__init__()
        assert space.shape is not None
        (self.height, self.width), self.values = space.shape, space.features // space.sites
        row, summary = self.width * self.values, max(1, hidden // 3)
        self.cell = nn.LSTMCell(row, hidden)
        self.of_row = nn.Parameter(torch.zeros(self.height, 1, row))
        self.of_label = nn.Parameter(torch.zeros(labels, row))
        self.narrow = nn.Parameter(0.1 * torch.randn(summary, hidden))
        self.spread = nn.Parameter(0.2 * torch.randn(self.width * channels, summary))
        self.kernel = nn.Parameter(0.2 * torch.randn(channels, 2 * RADIUS * (RADIUS + 1) * self.values))
        self.position = nn.Parameter(0.1 * torch.randn(self.height, self.width * channels))
        self.mixing = nn.Parameter(torch.randn(channels, channels) * channels**-0.5)
        self.readout = nn.Parameter(torch.zeros(self.values, channels))
        self.gains = nn.Parameter(torch.ones(labels, 1))

    @property
    def preconditioned(self) -> list[Tensor]:
        """The matrices that are small enough for SOAP to repay its time."""
        return [self.cell.weight_ih, self.cell.weight_hh, self.narrow, self.kernel, self.mixing]

    @property
    def decayed(self) -> list[Tensor]:
        """The weights that can memorise whole rows."""
        return [self.cell.weight_ih, self.cell.weight_hh, self.narrow, self.spread, self.position]

    def thaw(self) -> None:
        """It keeps nothing that follows from its weights."""

    def silence(self, label: int) -> None:
        """Switch the network off for a label that it knows nothing of."""
        self.gains[label] = 0.0

    def forward(self, x: Tensor, label: Tensor, means: Tensor, learning: torch.dtype | None = None) -> Tensor:
        """The (N, features) correction to the logits of flat states. A step of `learning` names its type of float."""
        rows = (x - embedding(label, means)).view(len(x), self.height, -1).transpose(0, 1)
        inputs = pad(rows[:-1], (0, 0, 0, 0, 1, 0)) + self.of_row + embedding(label, self.of_label)
        state, outputs = None, []
        for above in inputs:
            state = self.cell(above, state)
            outputs.append(state[0])
        summaries, dtype = linear(torch.stack(outputs, 1), self.narrow), learning or x.dtype
        size = max(1, CHUNK_FLOATS // self.position.numel()) if x.is_cpu else len(x)
        kernel = self._window().permute(0, 3, 1, 2).to(dtype, memory_format=torch.channels_last)
        parts = zip(x.to(dtype).split(size), summaries.to(dtype).split(size), strict=True)
        return torch.cat([self._pixels(*part, kernel) for part in parts]).to(x.dtype) * embedding(label, self.gains)

    def _window(self) -> Tensor:
        """The kernel as (channels, rows, columns, values), with zeros from the pixel itself on."""
        padded = pad(self.kernel, (0, (RADIUS + 1) * self.values))
        return padded.view(len(padded), RADIUS + 1, 2 * RADIUS + 1, self.values)

    def _pixels(self, x: Tensor, summaries: Tensor, kernel: Tensor) -> Tensor:
        image = pad(x.view(len(x), self.height, self.width, -1), (0, 0, RADIUS, RADIUS, RADIUS, 0))
        near = conv2d(image.permute(0, 3, 1, 2), kernel).permute(0, 2, 3, 1).flatten(2) + self.position.to(x.dtype)
        channels = near.flatten(0, 1).addmm(summaries.flatten(0, 1), self.spread.T.to(x.dtype))
        channels = channels.relu_().view(-1, len(kernel))
        channels = channels + linear(channels, self.mixing.to(x.dtype)).relu_()
        return linear(channels, self.readout.to(x.dtype)).view(len(x), -1)

    def reveal(
        self, label_logits: Tensor, label: Tensor, means: Tensor, draw: Callable[[Tensor, slice, Tensor], None]
    ) -> tuple[Tensor, Tensor]:
        """Unmask pixel by pixel. Return the (features, N) states, and the logits that they were drawn from.

        `label_logits` are each label's logits. `draw(logits, features, out)` writes the values of some features.
        """
        values, count, window = self.values, len(label), self._window().flatten(2)
        logits, gains = label_logits[label].T.contiguous(), self.gains[label].T
        means, of_label = means[label].view(count, self.height, -1), self.of_label[label]
        padded = logits.new_zeros(self.height + RADIUS, (self.width + 2 * RADIUS) * values, count)
        image, left = padded[RADIUS:, RADIUS * values : -RADIUS * values], window[:, RADIUS, : RADIUS * values]
        state, above, upper = None, torch.zeros_like(of_label), window[:, :RADIUS].flatten(1)
        for row in range(self.height):
            state = self.cell(above + self.of_row[row] + of_label, state)
            sums = self.position[row, :, None].addmm(self.spread, self.narrow @ state[0].T).view(self.width, -1, count)
            windows = padded[row : row + RADIUS].unfold(1, window.shape[2], values).permute(1, 0, 3, 2).flatten(1, 2)
            sums.baddbmm_(upper.expand(self.width, -1, -1), windows)
            for column, channels in enumerate(sums):
                start, first = column * values, (row * self.width + column) * values
                now = slice(first, first + values)
                channels.addmm_(left, padded[row + RADIUS, start : start + RADIUS * values]).relu_()
                logits[now].addcmul_(self.readout @ (self.mixing @ channels).relu_().add_(channels), gains)
                draw(logits[now], now, image[row, start : start + values])
            above = image[row].T - means[:, row]
        return image.flatten(0, 1), logits
