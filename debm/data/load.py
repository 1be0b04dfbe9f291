"""From a name, a file or an array to a Dataset."""

from functools import partial
from typing import Any

import numpy as np
import torch

from debm.data import gray, toys
from debm.data.codec import Codec
from debm.data.dataset import Dataset
from debm.data.named import PUBLISHED
from debm.data.options import DataOptions
from debm.data.seeding import Stream
from debm.space import Space


def load_dataset(
    source: Any, valid: Any = None, test: Any = None, options: DataOptions | None = None, seed: int = 0
) -> Dataset:
    if source in toys.TOYS:
        redraw = partial(toys.draw_toy, source, toys.POOL_ROWS, Stream.TRAIN)
        valid, test = (toys.draw_toy(source, toys.HELD_OUT_ROWS, s) for s in (Stream.VALID, Stream.TEST))
        space = Space((2,) * gray.SITES, gray_scale=toys.TOYS[source][1])
        return Dataset(space, Codec.bits(gray.SITES), redraw(seed), valid, test, redraw)
    splits = PUBLISHED[source]()
    shape = splits[0].shape[1:] if splits[0].ndim == 3 else None
    train, valid, test = (torch.from_numpy(s.reshape(len(s), -1).astype(np.int8)) for s in splits)
    return Dataset(Space.bits(train.shape[1], shape), Codec.bits(train.shape[1], shape), train, valid, test)
