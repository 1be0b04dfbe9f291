"""Defaults that follow from the data (its sites, their entropy, its rows) and from the form of the energy."""

from typing import Any, Literal

from torch import nn

from debm.data import Dataset
from debm.energies import Base, TotalEnergy
from debm.heuristics import LocalMoves
from debm.space import Space

ENDLESS = 10**7  # the number of rows that data drawn afresh counts as
MANY_FEATURES = 512  # beyond which steps are smaller, and training takes longer
WIDE = 1024  # features, beyond which dense couplings and deep layers cost too much
MOST_DECAY = 5.0

Form = Literal["hidden units", "pairwise", "convolutional", "deep"]


def _form(network: nn.Module) -> Form:
    """What an energy is, by the moves that it declares and the layers that it has."""
    if move := getattr(network, "block_move", None):
        return "hidden units" if move == "BlockGibbs" else "pairwise"
    return "convolutional" if any(weight.dim() > 3 for weight in network.parameters()) else "deep"


def effective_rows(dataset: Dataset) -> int:
    return ENDLESS if dataset.endless else len(dataset.train)


def is_packed(space: Space) -> bool:
    """Whether padding every site to the largest would cost more than the arithmetic of packed states."""
    return not (space.binary or space.shape) and space.features > max(MANY_FEATURES, 3 * sum(space.sizes))


def default_energy(dataset: Dataset, base: Base) -> str:
    """Categories make sharp modes, between which an RBM's block moves pass easily. It also needs fewer rows."""
    space = dataset.space
    if space.shape and base.causal:
        return "ConvNet"
    small = effective_rows(dataset) < 1000 and space.sites <= 128
    return "RBM" if space.shape or space.features > WIDE or not space.binary or small else "MLP"


def energy_settings(name: str, dataset: Dataset) -> dict[str, Any]:
    features, rows = dataset.space.features, effective_rows(dataset)
    if name == "MLP":
        return {"width": 96} if rows >= ENDLESS else {"pairwise": features <= WIDE}
    if name == "RBM":
        return {"hidden": max(32, min(1000, 2 * (features if dataset.space.binary else sum(dataset.space.sizes))))}
    return {}


def optimisation(energy: TotalEnergy, dataset: Dataset, marginals: Base) -> dict[str, Any]:
    """The penalties are only where a run starts from: its validation rows then move them."""
    form = _form(energy.network)
    space, rows = dataset.space, effective_rows(dataset)
    batch_size = min(rows, 1024 if rows >= ENDLESS else 256 if space.features <= 256 else 128)
    # SOAP fits far faster than Adam. It also overfits faster, so it is for data without end.
    soap = form == "deep" and rows >= ENDLESS
    # The more noise a row holds, the more there is to memorise.
    decay = (min(2000, 7 * marginals.entropy) if form == "hidden units" else 55 * marginals.entropy) / rows
    # Over more passes an MLP overfits.
    most_steps = max(12_500, (200 if form == "deep" else 2000) * rows // batch_size)
    # A wide RBM sharpens until no sampler keeps up with it, however many rows there are.
    if form == "hidden units" and space.sites > LocalMoves.many_sites:
        decay, most_steps = max(decay, 0.07), min(most_steps, 40_000)
    return {
        "batch_size": batch_size,
        "optimiser": "soap" if soap else "adam",
        "learning_rate": 1e-2 if soap else _learning_rate(form, space),
        "weight_decay": round(min(decay, MOST_DECAY), 4),
        # With many rows for each coupling, shrinking them would only understate the covariances.
        "sparsity": round(min(1.0, 5 * space.features**2 / rows), 4),
        "most_steps": most_steps,
    }


def _learning_rate(form: Form, space: Space) -> float:
    """Adam moves every weight about as far, so an energy with more of them in play takes smaller steps."""
    if form == "hidden units":
        return round(min(0.02, max(0.001, 2 / space.sites)), 4)
    if form == "deep":  # larger steps make it jitter faster than the flow can follow
        return round(min(0.005, max(0.002, 0.8 / space.features)), 4)
    return 5e-3 if form == "pairwise" and space.features <= MANY_FEATURES else 1e-3


def base_decay(dataset: Dataset) -> float:
    """The weight decay of a causal base. As a prior does, it counts for less the more rows there are."""
    return min(MOST_DECAY, 4000 / effective_rows(dataset))


def default_minutes(dataset: Dataset) -> float:
    return 2.0 if dataset.space.features <= MANY_FEATURES else 10.0
