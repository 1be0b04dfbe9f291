"""Independent random streams, so that no seed makes training rows repeat held-out ones."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    TRAIN = 1
    VALID = 2
    TEST = 3
    SPLIT = 4


def generator(stream: Stream, seed: int = 0) -> np.random.Generator:
    return np.random.default_rng([int(stream), seed % 2**64])
