"""The seven toy distributions in the plane, as Gray codes.

Circles, moons and the swiss roll are scikit-learn's, with random angles where it uses a grid.
"""

from collections.abc import Callable

import numpy as np
import torch
from numpy import cos, pi, sin
from numpy.random import Generator
from torch import Tensor

from debm.data.gray import encode_points
from debm.data.seeding import Stream, generator

POOL_ROWS = 500_000
HELD_OUT_ROWS = 100_000

# Each function draws n points as an array (2, n).


def _spirals(rng: Generator, n: int) -> np.ndarray:
    r = 3 * pi * np.sqrt(rng.random(n))
    arm = (np.stack([-r * cos(r), r * sin(r)]) + rng.random((2, n)) / 2) / 3
    return arm * rng.choice([-1, 1], n) + rng.normal(0, 0.1, (2, n))


def _gaussians(rng: Generator, n: int) -> np.ndarray:
    angle = rng.integers(8, size=n) * pi / 4
    return (4 * np.stack([cos(angle), sin(angle)]) + rng.normal(0, 0.5, (2, n))) / 1.414


def _circles(rng: Generator, n: int) -> np.ndarray:
    angle = 2 * pi * rng.random(n)
    return 3 * (rng.choice([0.5, 1], n) * np.stack([cos(angle), sin(angle)]) + rng.normal(0, 0.08, (2, n)))


def _moons(rng: Generator, n: int) -> np.ndarray:
    angle = pi * rng.random(n)
    upper = np.stack([cos(angle), sin(angle)])
    moons = np.where(rng.random(n) < 0.5, upper, np.array([[1], [0.5]]) - upper)
    return 2 * (moons + rng.normal(0, 0.1, (2, n))) - np.array([[1], [0.2]])


def _pinwheel(rng: Generator, n: int) -> np.ndarray:
    a, b = rng.normal(1, 0.3, n), rng.normal(0, 0.1, n)
    angle = 2 * pi * rng.integers(5, size=n) / 5 + np.exp(a) / 4
    return 2 * np.stack([a * cos(angle) + b * sin(angle), b * cos(angle) - a * sin(angle)])


def _swissroll(rng: Generator, n: int) -> np.ndarray:
    t = 1.5 * pi * (1 + 2 * rng.random(n))
    return (np.stack([t * cos(t), t * sin(t)]) + rng.normal(0, 1, (2, n))) / 5


def _checkerboard(rng: Generator, n: int) -> np.ndarray:
    column = rng.integers(-2, 2, n)
    row = 2 * rng.integers(-1, 1, n) + column % 2
    return 2 * (np.stack([column, row]) + rng.random((2, n)))


# The scales are those of the published benchmark.
TOYS: dict[str, tuple[Callable[[Generator, int], np.ndarray], float]] = {
    "2spirals": (_spirals, 5978.486),
    "8gaussians": (_gaussians, 5289.618),
    "circles": (_circles, 5668.638),
    "moons": (_moons, 5779.756),
    "pinwheel": (_pinwheel, 5510.877),
    "swissroll": (_swissroll, 6222.632),
    "checkerboard": (_checkerboard, 5461.865),
}


def draw_toy(name: str, rows: int, stream: Stream, seed: int = 0) -> Tensor:
    points, scale = TOYS[name]
    return encode_points(torch.from_numpy(points(generator(stream, seed), rows)).T.contiguous(), scale)
