"""Writing a run's curves and figures."""

import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from debm.files import replacing


class Board:
    """Curves go to FOLDER/tensorboard. Figures go there too, and the latest of each to FOLDER/figures."""

    def __init__(self, folder: Path, resumed_at: int | None = None) -> None:
        self.figures = folder / "figures"
        self.pending: dict[str, list[float]] = defaultdict(list)
        # SummaryWriter writes from a thread, in which a full disk ends in a traceback.
        (folder / "tensorboard").mkdir(exist_ok=True)
        self.writer = RecordWriter((folder / "tensorboard" / f"events.out.tfevents.{time.time_ns()}").open("wb"))
        self._record(file_version="brain.Event:2")
        if resumed_at is not None:  # this purges the events after the checkpoint, so that curves never double back
            self._record(step=resumed_at + 1, session_log=SessionLog(status=SessionLog.START))

    def _record(self, **fields: Any) -> None:
        self.writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self.writer.flush()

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
                self._record(step=step, summary=summary.scalar(f"{group}/{name}", value))

    def show(self, figures: Mapping[str, Figure], step: int) -> None:
        self.figures.mkdir(exist_ok=True)
        for name, figure in figures.items():
            canvas = FigureCanvasAgg(figure)
            canvas.draw()
            pixels = np.asarray(canvas.buffer_rgba())[..., :3]
            self._record(step=step, summary=summary.image(f"figures/{name}", pixels, dataformats="HWC"))
            with replacing(self.figures / f"{name}.png") as partial:
                Image.fromarray(pixels).save(partial, compress_level=1)

    def close(self) -> None:
        self.writer.close()
