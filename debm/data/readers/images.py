"""A folder of images, or one image."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from debm.data.cells import Cells
from debm.data.limits import check_sites
from debm.data.options import DataOptions
from debm.data.readers.arrays import WHITE, read_array
from debm.data.schema import Schema
from debm.errors import DebmError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pbm", ".pgm", ".ppm")


def read_images(path: Path, options: DataOptions, known: Schema | None) -> Cells:
    """Every image under a folder, in the order of their paths, as grey levels."""
    root = path if path.is_dir() else path.parent
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    names = [file.relative_to(root) for file in found if file.suffix.lower() in IMAGE_SUFFIXES]
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if not names:
        raise DebmError(f"the folder {path} holds no images. For a table, give the file itself")
    images: list[np.ndarray] = []
    for name in names:
        images.append(_read_grey(root / name, options.shape))
        if images[-1].shape != images[0].shape:
            raise DebmError(
                f"{root / name} has the shape {images[-1].shape}, and {names[0]} has {images[0].shape}. "
                "Resize all with --read.shape"
            )
    pixels = np.stack(images)
    if all(((image == 0) | (image == WHITE)).all() for image in images):
        pixels //= WHITE
    return replace(read_array(str(path), pixels, options, known), ids=[name.as_posix() for name in names])


def _read_grey(file: Path, shape: tuple[int, int] | None) -> np.ndarray:
    from PIL import Image, ImageOps

    try:
        with Image.open(file) as stored:
            height, width = shape or (stored.height, stored.width)
            check_sites(f"{file} (see --read.shape)", height * width)
            image = ImageOps.exif_transpose(stored)
    except (OSError, Image.DecompressionBombError) as error:
        raise DebmError(f"cannot read the image {file}: {error}") from error
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    grey = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("L")
    return np.asarray(grey.resize((width, height), Image.Resampling.BOX) if shape else grey)
