"""Summing over missing cells: exactly where a row has few completions, else by clamped AIS."""

import math
from collections.abc import Iterator

import torch
from torch import Generator, Tensor

from debm.completions import clamped, completions, count_completions
from debm.energies import TotalEnergy
from debm.evaluation.ladder import Ladder
from debm.space import MISSING

CHUNK_CELLS = 2**21


def _weighted_completions(
    energy: TotalEnergy, rows: Tensor, generator: Generator, chains: int
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield (row index, state, log-weight) for whole rows at a time. A row's weights sum to its Z_c."""
    space = energy.space
    counts = count_completions(space, rows)
    listed = counts <= 64 * chains
    index = listed.nonzero().flatten()
    sizes = (counts[index].cumsum(0) * space.sites // CHUNK_CELLS).unique_consecutive(return_counts=True)[1]
    for part in index.split(sizes.tolist()) if len(index) else ():
        states, owner = completions(space, rows[part])
        yield part[owner], states.long(), -energy.of_states(states).double()
    if listed.all():
        return
    ladder = Ladder(energy, generator).warm_up()
    for part in (~listed).nonzero().flatten().split(max(1, energy.chunk_rows // chains)):
        owner = part.repeat_interleave(chains)
        intervals = 16 + 2 * int((rows[part] == MISSING).sum(1).max())
        ends, log_weights = ladder.annealing(intervals).complete(*clamped(space, rows[owner]))
        yield owner, space.decode(ends.x), log_weights + energy.base.log_prob(rows[owner]) - math.log(chains)


def _log_sums(owner: Tensor, log_weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rows that occur in the sorted `owner`, the log of each one's total weight, and the shares."""
    rows, group = owner.unique_consecutive(return_inverse=True)
    top = log_weights.new_full(rows.shape, -torch.inf).scatter_reduce_(0, group, log_weights, "amax")
    weights = (log_weights - top[group]).exp()
    totals = torch.zeros_like(top).index_add_(0, group, weights)
    return rows, top + totals.log(), weights / totals[group]


@torch.no_grad()
def log_marginals(energy: TotalEnergy, rows: Tensor, generator: Generator, chains: int = 64) -> Tensor:
    """(N,) log of the sum of exp(-E) over the states that agree with each row."""
    if not len(rows) or rows.min() > MISSING:
        return -energy.of_states(rows).double()
    result = rows.new_zeros(len(rows), dtype=torch.float64)
    for owner, _, log_weights in _weighted_completions(energy, rows, generator, chains):
        index, log_totals, _ = _log_sums(owner, log_weights)
        result[index] = log_totals
    return result


@torch.no_grad()
def likeliest_values(
    energy: TotalEnergy, rows: Tensor, generator: Generator, chains: int = 256
) -> tuple[Tensor, Tensor]:
    """For each cell, its most probable value given the row's observed cells, and that probability."""
    values, probabilities = rows.long().clone(), torch.ones_like(rows, dtype=torch.float32)
    incomplete = (rows == MISSING).any(1).nonzero().flatten()
    sites = torch.arange(rows.shape[1], device=rows.device)
    for owner, states, log_weights in _weighted_completions(energy, rows[incomplete], generator, chains):
        index, _, shares = _log_sums(owner, log_weights)
        table = shares.new_zeros(len(index), len(sites), energy.space.values)
        table.index_put_((torch.searchsorted(index, owner)[:, None], sites, states), shares[:, None], True)
        best = table.max(-1)
        values[incomplete[index]], probabilities[incomplete[index]] = best.indices, best.values.float()
    return values, probabilities
