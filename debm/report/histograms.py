"""Histograms of weighted samples."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from torch import Tensor

from debm.report.snapshot import DATA_COLOUR, MODEL_COLOUR, panels

BINS = 40


def weighted_histograms(quantities: Mapping[str, Tensor], log_weights: Tensor | None) -> Figure:
    """Each quantity, with and without the weights if there are any. The two agree when the flow is good."""
    figure, axes = panels(*quantities, width=4.5)
    weights = None if log_weights is None else log_weights.softmax(0).numpy()
    for axis, tensor in zip(axes, quantities.values(), strict=True):
        values = tensor.double().numpy().round(3)
        edges = _edges(np.unique(values))
        axis.hist(values, edges, weights=weights, density=True, color=DATA_COLOUR, label="weighted")
        if weights is not None:
            axis.hist(values, edges, density=True, histtype="step", color=MODEL_COLOUR, label="raw")
            axis.legend()
    return figure


def _edges(levels: np.ndarray) -> list[float]:
    """Bins that each hold a whole number of a lattice's levels, which would otherwise draw a comb."""
    gap = float(np.median(np.diff(levels))) if len(levels) > 1 else 1.0
    width = gap * max(1, round((levels[-1] - levels[0]) / BINS / gap))
    return np.arange(levels[0] - gap / 2, levels[-1] + width, width).tolist()
