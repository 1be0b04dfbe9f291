"""The check that a network keeps the energy contract."""

import torch
from torch import Generator, Tensor

from debm.energies.pairwise import Pairwise
from debm.energies.total import TotalEnergy
from debm.errors import DebmError
from debm.sites import at_move

ROWS = 7


@torch.no_grad()
def check_energy(energy: TotalEnergy, generator: Generator) -> None:
    """Raise unless the network maps N states to N finite energies, repeatably and row by row."""
    name = f"the energy {type(energy.network).__name__}"
    x = energy.base.sample(2 * ROWS, generator)
    rows = x[:ROWS]
    try:
        value = energy.network(rows)
    except (RuntimeError, TypeError, IndexError, ValueError) as error:
        raise DebmError(f"{name} fails on an input of shape {tuple(rows.shape)}: {error}") from error
    if not isinstance(value, Tensor) or value.shape != (ROWS,):
        found = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
        raise DebmError(f"{name} must return shape ({ROWS},) for {ROWS} rows, but returned {found}")
    if not value.isfinite().all():
        raise DebmError(f"{name} returns NaN or infinity; write a constraint as a finite penalty")
    if not torch.allclose(value, energy.network(rows), rtol=1e-5, atol=1e-6):
        raise DebmError(f"{name} gives different values for the same input; remove dropout or noise")
    among_others = energy.network(torch.cat([rows[:2], x[ROWS + 2 :]]))
    if not torch.allclose(value[:2], among_others[:2], rtol=1e-4, atol=1e-5):
        raise DebmError(f"{name} lets the rows of a batch affect each other; remove batch normalisation")
    for part in energy.network.modules():
        if isinstance(part, Pairwise) and not part.well_formed:
            raise DebmError(f"{name} needs couplings that are symmetric, and zero within a site")
    if not type(energy.network).__module__.startswith("debm."):
        _check_fast_methods(energy, rows, value, name)


def _check_fast_methods(energy: TotalEnergy, rows: Tensor, value: Tensor, name: str) -> None:
    """A subclass that changes `forward` alone would be sampled and scored by the methods that it inherits."""
    network, sites = energy.network, energy.sites
    pairs = {}
    if hasattr(network, "value_and_gradient"):
        pairs["value_and_gradient"] = energy.learned_with_gradient(rows)[0], value
    if hasattr(network, "one_site_changes") and energy.space.values > 1:
        move = sites.moves(rows, None).flatten(1).argmax(1)
        pairs["one_site_changes"] = (
            at_move(energy.learned_changes(rows), move),
            network(sites.jump(rows, move)[0]) - value,
        )
    for method, (fast, plain) in pairs.items():
        if not torch.allclose(fast, plain, rtol=1e-3, atol=0.05):  # bfloat16 layers round this much
            raise DebmError(f"{name} has a {method} that disagrees with its forward; override them together")
