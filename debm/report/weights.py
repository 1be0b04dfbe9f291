"""Pictures of what a model has learned: couplings, filters and image grids."""

import torch
from einops import rearrange
from matplotlib.figure import Figure
from torch import Tensor, nn

from debm.energies import Pairwise
from debm.report.snapshot import panels
from debm.space import Space

SIDE = 8  # images along each side of a grid


def image_grids(space: Space, grids: dict[str, Tensor], side: int = SIDE) -> Figure:
    """One titled grid for each set of (N, D) images."""
    from torchvision.utils import make_grid  # slow to import, and needed for images only

    assert space.shape is not None
    figure, axes = panels(*grids, width=4.2, height=4.4)
    for axis, rows in zip(axes, grids.values(), strict=True):
        images = rearrange(rows[: side * side].float().cpu(), "n (h w) -> n 1 h w", h=space.shape[0])
        axis.imshow(make_grid(images, side, padding=1, normalize=True, pad_value=0.5)[0].numpy(), cmap="gray")
        axis.set_axis_off()
    return figure


def filters(network: nn.Module, space: Space) -> Tensor | None:
    """The first layer's strongest weight vectors, each scaled to [-1, 1], if it has one weight a site."""
    first = getattr(network, "first", None)
    if not isinstance(first, nn.Linear) or first.in_features != space.sites:
        return None
    weights = first.weight.detach()
    strongest = weights[weights.norm(dim=1).argsort(descending=True)[: SIDE * SIDE]]
    return strongest / strongest.abs().amax(1, keepdim=True).clamp(min=1e-12)


def couplings(network: nn.Module) -> Tensor | None:
    """The (D, D) couplings between sites, if the network has a pairwise term."""
    pairwise = next((module for module in network.modules() if isinstance(module, Pairwise)), None)
    return None if pairwise is None else pairwise.site_couplings()


def heat_map(title: str, matrix: Tensor, rows: str) -> Figure:
    figure, (axis,) = panels(title, width=5.2, height=4.4)
    limit = float(torch.nan_to_num(matrix).abs().max()) or 1.0
    figure.colorbar(axis.imshow(matrix.cpu().numpy(), cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto"))
    axis.set(xlabel="site", ylabel=rows)
    return figure
