"""Writing a run's curves and figures."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from torch.utils.tensorboard import SummaryWriter

from debm.files import replacing


class Board:
    """Curves go to FOLDER/tensorboard. Figures go there too, and the latest of each to FOLDER/figures."""

    def __init__(self, folder: Path, resumed_at: int | None = None) -> None:
        self.figures = folder / "figures"
        # Events after the checkpoint that a run resumes from are purged, so that curves never double back.
        purge_step = None if resumed_at is None else resumed_at + 1
        self.writer = SummaryWriter(str(folder / "tensorboard"), purge_step=purge_step, flush_secs=5)
        self.pending: dict[str, list[float]] = defaultdict(list)

    def gather(self, values: Mapping[str, float]) -> None:
        """Keep values until `write_means`."""
        for name, value in values.items():
            self.pending[name].append(value)

    def write_means(self, group: str, step: int) -> None:
        self.write(group, {name: fmean(values) for name, values in self.pending.items()}, step)
        self.pending.clear()

    def write(self, group: str, values: Mapping[str, float | None], step: int) -> None:
        for name, value in values.items():
            if value is not None:
                self.writer.add_scalar(f"{group}/{name}", value, step)

    def show(self, figures: Mapping[str, Figure], step: int) -> None:
        self.figures.mkdir(exist_ok=True)
        for name, figure in figures.items():
            canvas = FigureCanvasAgg(figure)
            canvas.draw()
            pixels = np.asarray(canvas.buffer_rgba())[..., :3]
            self.writer.add_image(f"figures/{name}", pixels, step, dataformats="HWC")
            with replacing(self.figures / f"{name}.png") as partial:
                Image.fromarray(pixels).save(partial, compress_level=1)

    def close(self) -> None:
        self.writer.close()
