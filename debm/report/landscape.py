"""Views of the energy for any data. The probed states and the axes are fixed once, from the data alone."""

import numpy as np
import torch
from einops import rearrange, repeat
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Generator, Tensor

from debm.energies import Base
from debm.randomness import uniform
from debm.report.snapshot import DATA_COLOUR, MODEL_COLOUR, Snapshot, panels
from debm.sites import sites_of

GRID, DRAWS, WALKS, POINTS = 20, 4, 48, 400


class Landscape:
    """The energy over the data's two principal components, along walks away from data, and as histograms."""

    def __init__(self, base: Base, data: Tensor, generator: Generator) -> None:
        self.space, self.data = base.space, data
        flat = self.space.encode(data).flatten(1)
        self.mean = flat.mean(0)
        centred, directions = flat - self.mean, uniform((flat.shape[1], 2), generator) - 0.5
        for _ in range(30):  # power iteration, since a full decomposition is slow on wide data
            directions = torch.linalg.qr(centred.T @ (centred @ directions)).Q
        self.directions = torch.nn.functional.pad(directions, (0, 2 - directions.shape[1]))
        points = self.project(data)
        low, high = points.min(0) - 0.3, points.max(0) + 0.3
        self.box = (float(low[0]), float(high[0]), float(low[1]), float(high[1]))
        self.plane_states = self._states_on_plane(generator)
        self.distances, self.walk_states = self._walks(generator)
        # The scale of the axes: the data's surprise under independent sites.
        self.ceiling = 1.5 * float((-base.log_prob(data)).quantile(0.9)) + 1

    def project(self, states: Tensor) -> np.ndarray:
        return ((self.space.encode(states).flatten(1) - self.mean) @ self.directions).cpu().numpy()

    def _states_on_plane(self, generator: Generator) -> Tensor:
        """A few states for each grid point, drawn so that their mean is near that point."""
        ticks = (torch.linspace(*ends, GRID, device=self.mean.device) for ends in (self.box[:2], self.box[2:]))
        means = (self.mean + torch.cartesian_prod(*ticks) @ self.directions.T).clamp(1e-4, 1 - 1e-4)
        means = repeat(means, "point f -> (point draw) f", draw=DRAWS).reshape(-1, *self.space.encoded_shape)
        logits = 2 * (means.logit() if self.space.binary else means.log())
        x = self.space.encode(self.data[:1]).expand_as(means)
        return self.space.decode(sites_of(self.space, x.device).draw(logits, x, None, generator))

    def _walks(self, generator: Generator) -> tuple[np.ndarray, Tensor]:
        """Data rows with more and more of their sites changed."""
        starts = self.data[:WALKS].long()
        sizes = torch.tensor(self.space.sizes, device=starts.device)
        changed = (starts + 1 + (uniform(starts.shape, generator) * (sizes - 1)).long()) % sizes
        order = (uniform(starts.shape, generator) + (sizes == 1)).argsort(1).argsort(1)
        distances = np.unique(np.linspace(0, max(1, self.space.sites // 4), 13).round().astype(int))
        return distances, torch.cat([changed.where(order < int(distance), starts) for distance in distances])

    def figures(self, snapshot: Snapshot) -> dict[str, Figure]:
        """One figure a view, since TensorBoard shrinks a wide one until it cannot be read."""
        views = {"histograms": ("data and negatives", self._draw_histograms)}
        if not self.space.gray_scale:  # the toys have a true plane
            views["projection"] = ("energy + log Z on the principal plane", self._draw_plane)
        views["walks"] = ("away from the data", self._draw_walks)
        figures = {}
        for name, (title, draw) in views.items():
            figures[name], (axis,) = panels(title, width=4.4)
            figures[name].subplots_adjust(right=0.85)
            draw(axis, snapshot)
        return figures

    def _draw_plane(self, axis: Axes, snapshot: Snapshot) -> None:
        surprise = rearrange(snapshot.surprise(self.plane_states), "(a b draw) -> b a draw", a=GRID, b=GRID)
        image = axis.imshow(surprise.mean(-1), origin="lower", extent=self.box, cmap="bone", aspect="auto")
        image.set(clim=(0, self.ceiling), interpolation="bilinear")
        axis.figure.colorbar(image, cax=axis.inset_axes((1.02, 0, 0.04, 1)))
        for states, colour in ((self.data, DATA_COLOUR), (snapshot.negatives, MODEL_COLOUR)):
            axis.plot(*self.project(states[:POINTS]).T, ".", markersize=3, color=colour)
        axis.set(xlim=self.box[:2], ylim=self.box[2:], xticks=[], yticks=[])

    def _draw_walks(self, axis: Axes, snapshot: Snapshot) -> None:
        surprise = snapshot.surprise(self.walk_states).reshape(len(self.distances), -1)
        low, middle, high = np.quantile(surprise, [0.1, 0.5, 0.9], axis=1)
        axis.fill_between(self.distances, low, high, alpha=0.3, color=DATA_COLOUR)
        axis.plot(self.distances, middle, color=DATA_COLOUR)
        axis.set(xlabel="Hamming distance", ylabel="energy + log Z", ylim=(0, 2.5 * self.ceiling))

    def _draw_histograms(self, axis: Axes, snapshot: Snapshot) -> None:
        edges = np.linspace(0, self.ceiling, 61)
        sets = (("data", self.data, DATA_COLOUR), ("negatives", snapshot.negatives, MODEL_COLOUR))
        for label, states, colour in sets:
            counts, _ = np.histogram(snapshot.surprise(states).clip(0, self.ceiling), edges)
            axis.stairs(counts / len(states), edges, fill=True, alpha=0.5, color=colour, label=label)
        axis.set(xlabel="energy + log Z", xlim=(0, self.ceiling), yticks=[])
        axis.legend(loc="upper right")
