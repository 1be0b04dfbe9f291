"""The published data sets, by name."""

import io
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from einops import rearrange

from debm.data.download import Remote, fetch, read_bytes
from debm.data.seeding import Stream, generator
from debm.errors import DebmError

T = TypeVar("T")
Splits = Sequence[np.ndarray]  # train, valid and test, each (N, D) or (N, H, W)

SPLITS = ("train", "valid", "test")
TWENTY = (
    *("accidents", "ad", "baudio", "bbc", "bnetflix", "book", "c20ng", "cr52", "cwebkb", "dna"),
    *("jester", "kdd", "kosarek", "msnbc", "msweb", "nltcs", "plants", "pumsb_star", "tmovie", "tretail"),
)
GREY = ("mnist", "fashion_mnist")  # the sets with pixels from 0 to 255; the rest hold bits

DENSITY_URL = "https://raw.githubusercontent.com/UCLA-StarAI/Density-Estimation-Datasets/master/datasets"
CALTECH_URL = "https://people.cs.umass.edu/~marlin/data"
MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist"
FASHION_URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")
MD5 = {
    "baudio.train": "c385da28221180da7b75ff982910f9c6",
    "baudio.valid": "51eabe3d8811a4232bf5c329c7b61148",
    "baudio.test": "264b1b37e24287e3c122b8befa242782",
    "binarized_mnist.train": "db28b1a6ae0fe70cbd3da91acf46e477",
    "binarized_mnist.valid": "bf37822a04e94123630de6a7dfd9c9ef",
    "binarized_mnist.test": "14e41ae11040adba6ab8cb291eda0dd8",
    "caltech_silhouettes": "4483e9c14b188fd09937f9ea6f9ea777",
    "dna.train": "a28e62a8fd74971bef0046a88c691125",
    "dna.valid": "b4119fa7b1089b53dd160e1d815a09f1",
    "dna.test": "70c66c26177b7844795feb70ed37785e",
    "FashionMNIST.train": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
    "FashionMNIST.t10k": "bef4ecab320f06d8554ea6380940ec79",
    "MNIST.train": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "MNIST.t10k": "9fb629c4189551a2d022fa330f9573f3",
    "nltcs.train": "e54d75263bca86a11e31518ea6f1d74e",
    "nltcs.valid": "287ad8aeaab332c60b02772aacf87715",
    "nltcs.test": "24044df99e9e94c2fb2d1db010de3473",
    "plants.train": "5a3eb1d9011baed9964a43f877210af7",
    "plants.valid": "f31cd83416b338a7a6730496c495e9d2",
    "plants.test": "a0027897a693e7eef2c3b8f4a8339ee4",
}


def _load(remote: Remote, parse: Callable[[bytes], T]) -> T:
    path = fetch(remote)
    try:
        return parse(read_bytes(path))
    except (OSError, EOFError, ValueError, KeyError, zlib.error) as error:
        raise DebmError(f"{path} is damaged ({error}). Delete it to download it again") from error


def _parse_bits(raw: bytes) -> np.ndarray:
    lines = raw.translate(None, b" ,\r").split()
    bits = np.frombuffer(b"".join(lines), np.uint8) - ord("0")
    if len(set(map(len, lines))) != 1 or bits.max() > 1:
        raise ValueError("it should hold equally long rows of 0 and 1")
    return bits.reshape(len(lines), -1)


def _parse_idx(raw: bytes) -> np.ndarray:
    return np.frombuffer(raw, np.uint8, offset=16).reshape(int.from_bytes(raw[4:8]), 28, 28)


def _parse_silhouettes(raw: bytes) -> Splits:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        arrays = loadmat(io.BytesIO(raw))
    except MatReadError as error:
        raise ValueError(error) from error
    # The file holds black shapes on white, column by column.
    return [rearrange(1 - arrays[f"{s}_data"], "n (w h) -> n h w", h=28) for s in ("train", "val", "test")]


def _density_set(name: str, path: str) -> Splits:
    remotes = [
        Remote(path.format(split), f"{DENSITY_URL}/{name}/{name}.{split}.data", MD5.get(f"{name}.{split}"))
        for split in SPLITS
    ]
    return [_load(remote, _parse_bits) for remote in remotes]


def _binarized_mnist() -> Splits:
    splits = _density_set("binarized_mnist", "binarized_mnist/binarized_mnist_{}.amat")
    return [rearrange(rows, "n (h w) -> n h w", h=28) for rows in splits]


def _idx_set(folder: str, url: str, system_folder: Path | None = None) -> Splits:
    def images(split: str) -> np.ndarray:
        file = f"{split}-images-idx3-ubyte.gz"
        copy = system_folder / file if system_folder else None
        remote = Remote(f"{folder}/raw/{file}", f"{url}/{file}", MD5[f"{folder}.{split}"], copy)
        return _load(remote, _parse_idx)

    train = images("train")
    return [*np.split(train, [len(train) * 5 // 6]), images("t10k")]


def _silhouettes() -> Splits:
    file = "caltech101_silhouettes_28_split1.mat"
    return _load(Remote(file, f"{CALTECH_URL}/{file}", MD5["caltech_silhouettes"]), _parse_silhouettes)


def _digits() -> Splits:
    from sklearn.datasets import load_digits

    images = load_digits().images >= 8
    return np.split(images[generator(Stream.SPLIT).permutation(len(images))], [1297, 1497])


PUBLISHED: dict[str, Callable[[], Splits]] = {
    "digits": _digits,
    "binarized_mnist": _binarized_mnist,
    "mnist": partial(_idx_set, "MNIST", MNIST_URL),
    "fashion_mnist": partial(_idx_set, "FashionMNIST", FASHION_URL, DEBIAN_FASHION),
    "caltech_silhouettes": _silhouettes,
    **{name: partial(_density_set, name, f"twenty/{name}/{name}.{{}}.data") for name in TWENTY},
}
