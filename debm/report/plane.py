"""The landscape of a Gray-coded toy set, in the plane that its bits encode."""

import torch
from matplotlib.figure import Figure
from torch import Tensor

from debm.data.gray import decode_points, encode_points
from debm.report.snapshot import DATA_COLOUR, MODEL_COLOUR, Snapshot, panels

EXTENT, PIXELS = 4.5, 160
NATS = (18.0, 26.0)  # a uniform model has 22.2


def plane_landscape(snapshot: Snapshot, data: Tensor) -> Figure:
    scale = snapshot.energy.space.gray_scale
    assert scale is not None
    figure, (left, middle, right) = panels("data", "energy + log Z (nats)", "samples", height=3.8)
    ticks = torch.linspace(-EXTENT, EXTENT, PIXELS, device=data.device)
    surprise = snapshot.surprise(encode_points(torch.cartesian_prod(ticks, ticks), scale))
    box = (-EXTENT, EXTENT, -EXTENT, EXTENT)
    image = middle.imshow(surprise.reshape(PIXELS, PIXELS).T, origin="lower", extent=box, cmap="magma_r")
    image.set_clim(*NATS)
    figure.colorbar(image, cax=middle.inset_axes((0, -0.06, 1, 0.04)), orientation="horizontal")
    for axis, states, colour in ((left, data, DATA_COLOUR), (right, snapshot.samples, MODEL_COLOUR)):
        axis.plot(*decode_points(states, scale).cpu().numpy().T, ".", markersize=2, color=colour)
    for axis in (left, middle, right):
        axis.set(xlim=box[:2], ylim=box[2:], xticks=[], yticks=[], aspect="equal")
    return figure
