"""Defaults that follow from the data's shape: its sites, its rows, and whether they are images."""

from typing import Any

from debm.data import Dataset

ENDLESS = 10**7  # the number of rows that data drawn afresh counts as


def effective_rows(dataset: Dataset) -> int:
    return ENDLESS if dataset.space.gray_scale else len(dataset.train)


def default_energy(dataset: Dataset) -> str:
    return "RBM" if dataset.space.shape or dataset.space.features > 1024 else "MLP"


def energy_settings(name: str, dataset: Dataset) -> dict[str, Any]:
    features, rows = dataset.space.features, effective_rows(dataset)
    if name == "MLP" and rows >= ENDLESS:
        return {"width": 96, "depth": 3}
    if name == "MLP":
        return {"width": 128, "depth": 3, "pairwise": features <= 1024}
    if name == "RBM":
        return {"hidden": max(32, min(500, 2 * features))}
    return {}


def optimisation(name: str, dataset: Dataset) -> dict[str, Any]:
    features, rows = dataset.space.features, effective_rows(dataset)
    batch_size = min(rows, 1024 if rows >= ENDLESS else 256 if features <= 256 else 128)
    return {
        "batch_size": batch_size,
        "learning_rate": 1e-2 if rows >= ENDLESS else 5e-3,
        "optimiser": "soap" if name == "MLP" and rows >= ENDLESS else "adam",
        "weight_decay": round(1500 / rows, 4),
        "sparsity": 1.0,
        "most_steps": max(5000, 2000 * rows // batch_size),
    }


def default_minutes(dataset: Dataset) -> float:
    return 2.0 if dataset.space.features <= 256 else 10.0
