import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.special import digamma

from debm.data import load_dataset
from debm.data.gray import decode_points, encode_points
from debm.data.seeding import Stream
from debm.data.toys import TOYS, draw_toy

ENTROPIES = {
    "2spirals": 20.036,
    "8gaussians": 19.977,
    "circles": 20.551,
    "moons": 19.717,
    "pinwheel": 19.544,
    "swissroll": 20.141,
    "checkerboard": 20.677,
}


def test_gray_code_layout():
    bits = encode_points(torch.tensor([[-6.5, 1e9]]), 1.0)
    assert bits.dtype == torch.int8
    assert "".join(map(str, bits[0].tolist())) == "1000000000000101" + "0100000000000000"


def test_neighbouring_cells_differ_in_one_bit():
    line = torch.arange(-32767, 32768) + 0.5
    bits = encode_points(torch.stack([line, torch.zeros_like(line)], 1), 1.0)
    assert ((bits[1:] != bits[:-1]).sum(1) == 1).all()


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(-5, 5), st.floats(-5, 5))
def test_decoding_gives_the_centre_of_the_cell(x, y):
    points = torch.tensor([[x, y]], dtype=torch.float64)
    assert (decode_points(encode_points(points, 6000.0), 6000.0) - points).abs().max() < 0.51 / 6000


@pytest.mark.parametrize("name", TOYS)
def test_entropy_is_that_of_the_benchmark(name):
    rows, neighbour = 30_000, 4
    cells = decode_points(draw_toy(name, rows, Stream.TEST), 1.0).numpy()
    radius = KDTree(cells).query(cells, neighbour + 1)[0][:, -1]
    entropy = digamma(rows) - digamma(neighbour) + np.log(np.pi * radius**2).mean()
    assert entropy == pytest.approx(ENTROPIES[name], abs=0.03)


def test_only_training_rows_follow_the_seed():
    first, second = load_dataset("moons", seed=0), load_dataset("moons", seed=2)
    assert (first.train.shape, first.valid.shape) == ((500_000, 32), (100_000, 32))
    assert first.space.gray_scale == 5779.756
    assert torch.equal(first.valid, second.valid) and torch.equal(first.test, second.test)
    assert torch.equal(first.redraw(2), second.train)
    assert len({rows[0].numpy().tobytes() for rows in (first.train, second.train, first.valid, first.test)}) == 4
