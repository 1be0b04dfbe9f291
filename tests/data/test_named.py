import gzip
import hashlib
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.io import savemat

from debm.data import DataOptions, load_dataset
from debm.data.download import Remote, fetch
from debm.errors import DebmError

EXAMPLES = Path(__file__).parents[2] / "datasets"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def test_digits_has_fixed_splits():
    data = load_dataset("digits")
    assert data.space.shape == (8, 8) and data.space.binary
    assert [len(rows) for rows in (data.train, data.valid, data.test)] == [1297, 200, 300]
    assert data.fingerprint() == load_dataset("digits", seed=1).fingerprint()


def test_local_files_are_read_gzipped_or_not(data_folder):
    put(data_folder / "twenty/nltcs/nltcs.train.data.gz", b"0,1,0\n1,1,0\n")
    put(data_folder / "twenty/nltcs/nltcs.valid.data", b"1,0,0\r\n")
    put(data_folder / "twenty/nltcs/nltcs.test.data", b"0,0,0")
    data = load_dataset("nltcs", test=np.array([[1, 1, 1]]))
    assert data.space.sizes == (2, 2, 2)
    assert (data.train.tolist(), data.valid.tolist()) == ([[0, 1, 0], [1, 1, 0]], [[1, 0, 0]])
    assert data.test.tolist() == [[1, 1, 1]]
    put(data_folder / "twenty/nltcs/nltcs.test.data", b"<html>")
    with pytest.raises(DebmError, match=r"nltcs\.test\.data is damaged"):
        load_dataset("nltcs")


def test_mnist_by_threshold_and_dynamically(data_folder):
    image = np.repeat(np.array([0, 51, 204, 255], np.uint8), 196).tobytes()
    for split in ("train", "t10k"):
        header = np.array([2051, 60, 28, 28], ">i4").tobytes()
        put(data_folder / f"MNIST/raw/{split}-images-idx3-ubyte.gz", header + image * 60)
    fixed = load_dataset("mnist")
    assert fixed.redraw is None and (len(fixed.train), len(fixed.valid)) == (50, 10)
    assert fixed.train.view(50, 4, 196).float().mean((0, 2)).tolist() == [0, 0, 1, 1]
    dynamic = load_dataset("mnist", options=DataOptions(binarize="dynamic"))
    shares = dynamic.redraw(5).view(50, 4, 196).float().mean((0, 2))
    assert shares.tolist() == pytest.approx([0, 0.2, 0.8, 1], abs=0.02)
    assert torch.equal(dynamic.redraw(5), dynamic.redraw(5))
    assert not torch.equal(dynamic.redraw(5), dynamic.redraw(6))


def test_silhouettes_are_inverted_and_transposed(data_folder):
    rows = np.ones((2, 784), np.uint8)
    rows[:, 1] = 0
    arrays = {f"{split}_data": rows for split in ("train", "val", "test")}
    savemat(data_folder / "caltech101_silhouettes_28_split1.mat", arrays)
    assert load_dataset("caltech_silhouettes").train[0].nonzero().tolist() == [[28]]


def test_offline_error_names_the_file_and_its_place(data_folder):
    with pytest.raises(DebmError, match="could not download") as error:
        load_dataset("plants")
    assert str(data_folder / "twenty/plants/plants.train.data") in str(error.value)


def test_download_is_checked_and_made_once(data_folder, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "torchvision.datasets.utils._urlretrieve",
        lambda url, path: calls.append(Path(path).write_text("0,1")),
    )
    with pytest.raises(DebmError, match="corrupted"):
        fetch(Remote("a.data", "http://127.0.0.1/a.data", "0" * 32))
    assert not list(data_folder.iterdir())
    remote = Remote("a.data", "http://127.0.0.1/a.data", hashlib.md5(b"0,1").hexdigest())
    assert fetch(remote) == fetch(remote) == data_folder / "a.data"
    assert len(calls) == 2


def test_mistaken_names_and_options():
    with pytest.raises(DebmError, match="Did you mean 2spirals"):
        load_dataset("2spiral")
    with pytest.raises(DebmError, match=r"--read\.drop does not apply"):
        load_dataset("digits", options=DataOptions(drop=("x1",)))


def test_example_files():
    assert load_dataset(EXAMPLES / "example.txt").space.sizes == (2,) * 16
    assert load_dataset(EXAMPLES / "example.csv").space.sizes == (3, 2, 4, 3, 2, 2, 4)
