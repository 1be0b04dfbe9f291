"""The file of a stored model: safetensors, with a JSON description. Reading one executes nothing."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from debm.errors import DebmError
from debm.files import replacing

FORMAT_VERSION = 1
FLOW = "flow.safetensors"
BEST, LATEST, HELD_OUT = "best.safetensors", "latest.safetensors", "held_out.safetensors"


def check_version(path: Path, version: Any) -> None:
    if version != FORMAT_VERSION:
        raise DebmError(f"{path} has format version {version}, and this debm reads {FORMAT_VERSION}: upgrade it")


def write_tensors(path: Path, tensors: Mapping[str, Tensor], description: Mapping[str, Any]) -> None:
    metadata = {"debm": json.dumps({"format": FORMAT_VERSION, **description}, default=repr)}
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(save(copies, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    if not path.is_file():
        raise DebmError(f"{path.parent} is not a debm run: it has no {path.name}")
    try:
        with safe_open(path, "pt") as file:
            description = json.loads(file.metadata()["debm"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DebmError(f"{path} is damaged, or not from debm: {error}") from error
    check_version(path, description.get("format"))
    return tensors, description
