"""Defaults that follow from the data's shape: its sites and their entropy, its rows, and whether they are images."""

from typing import Any

from debm.data import Dataset
from debm.energies import Base

ENDLESS = 10**7  # the number of rows that data drawn afresh counts as
WIDE = 1024  # features, beyond which dense couplings and deep layers cost too much


def effective_rows(dataset: Dataset) -> int:
    return ENDLESS if dataset.space.gray_scale else len(dataset.train)


def default_energy(dataset: Dataset) -> str:
    return "RBM" if dataset.space.shape or dataset.space.features > WIDE else "MLP"


def energy_settings(name: str, dataset: Dataset) -> dict[str, Any]:
    features, rows = dataset.space.features, effective_rows(dataset)
    if name == "MLP":
        return {"width": 96} if rows >= ENDLESS else {"pairwise": features <= WIDE}
    if name == "RBM":
        return {"hidden": max(32, min(1000, 2 * features))}
    return {}


def optimisation(name: str, dataset: Dataset, marginals: Base) -> dict[str, Any]:
    space, rows = dataset.space, effective_rows(dataset)
    batch_size = min(rows, 1024 if rows >= ENDLESS else 256 if space.features <= 256 else 128)
    # SOAP fits far faster than Adam. It also overfits faster, so it is for data without end.
    soap = name == "MLP" and rows >= ENDLESS
    # The more noise a row holds, the more there is to memorise.
    decay = 1000 / rows if name == "RBM" else 55 * marginals.entropy / rows
    return {
        "batch_size": batch_size,
        "optimiser": "soap" if soap else "adam",
        "learning_rate": 1e-2 if soap else _learning_rate(name, space.features),
        "weight_decay": round(min(decay, 5.0), 4),
        "sparsity": 1.0,
        # Over more passes an MLP sharpens until no sampler keeps up with it.
        "most_steps": max(12_500, (200 if name == "MLP" else 2000) * rows // batch_size),
    }


def _learning_rate(name: str, features: int) -> float:
    """Adam moves every weight about as far, so an energy with more of them in play takes smaller steps."""
    if name == "ConvNet" or (name == "Pairwise" and features > 512):
        return 1e-3
    return 2.5e-3 if features > 512 else 5e-3


def default_minutes(dataset: Dataset) -> float:
    return 2.0 if dataset.space.features <= 512 else 10.0
