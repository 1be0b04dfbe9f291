"""Finding the files of the named sets, and downloading those that are absent."""

import gzip
import os
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from debm.errors import DebmError
from debm.files import replacing


@dataclass(frozen=True)
class Remote:
    """A published file. `path` is its place in the data folder, and `md5` is checked after a download."""

    path: str
    url: str
    md5: str | None = None
    system_copy: Path | None = None


def fetch(remote: Remote) -> Path:
    """The local copy of a file, gzipped or not. It is downloaded only if there is none."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "debm"
    folder = Path(os.environ.get("DEBM_DATA") or cache).expanduser()
    plain = remote.path.removesuffix(".gz")
    places = [root / name for root in (folder, cache) for name in (plain, f"{plain}.gz")]
    for place in [*places, remote.system_copy]:
        if place is not None and place.is_file():
            return place

    from torchvision.datasets.utils import download_url

    read_only = folder.exists() and not os.access(folder, os.W_OK)
    target = (cache if read_only else folder) / remote.path
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as partial:
            download_url(remote.url, partial.parent, partial.name, remote.md5)
    except (OSError, HTTPException, RuntimeError) as error:  # torchvision's error for a wrong checksum
        raise DebmError(
            f"could not download {remote.url} ({error}). "
            f"Save it as {target}, or set DEBM_DATA to a folder that holds {remote.path}"
        ) from error
    return target


def read_bytes(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
