"""Choosing the figures that suit a run's data and energy."""

from matplotlib.figure import Figure
from torch import Generator, Tensor

from debm.energies import Base
from debm.randomness import permutation
from debm.report.landscape import Landscape
from debm.report.plane import plane_landscape
from debm.report.snapshot import Snapshot
from debm.report.weights import couplings, filters, heat_map, image_grids

SHOWN_ROWS = 1500


class Gallery:
    def __init__(self, base: Base, rows: Tensor, generator: Generator) -> None:
        self.space = base.space
        self.data = base.fill(rows[permutation(len(rows), generator)[:SHOWN_ROWS]], generator)
        self.landscape = Landscape(base, self.data, generator)

    def figures(self, snapshot: Snapshot) -> dict[str, Figure]:
        space, network = self.space, snapshot.energy.network
        figures = {"energy": self.landscape.figure(snapshot)}
        if space.gray_scale:
            figures["landscape"] = plane_landscape(snapshot, self.data)
        if space.shape:
            grids = {"data": self.data, "samples": snapshot.samples, "negatives": snapshot.negatives}
            figures["samples"] = image_grids(space, grids)
        if (matrix := couplings(network)) is not None:
            figures["couplings"] = heat_map("couplings", matrix, "site")
        elif (weights := filters(network, space)) is not None and not space.gray_scale:
            if space.shape:
                figures["filters"] = image_grids(space, {"filters": weights})
            else:
                figures["filters"] = heat_map("filters", weights, "hidden unit")
        return figures
