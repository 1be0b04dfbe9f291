"""Unweighted samples, each from its own fresh chain."""

import torch
from torch import Generator, Tensor

from debm.completions import ENUMERABLE, clamped, completions, count_completions
from debm.energies import TotalEnergy
from debm.evaluation.ladder import Ladder
from debm.evaluation.partition import near_base
from debm.flow.annealing import Annealing
from debm.flow.clock import EVEN
from debm.kernels import Path
from debm.kernels.sweep import Sweep
from debm.randomness import accepts
from debm.space import MISSING

PILOT_CHAINS = 64
GOOD_SPREAD = 0.8  # of log w; most proposed paths are then accepted
LONGEST_PATH = 512
PATHS, BASE_DRAWS = 4, 256  # candidates for each sample, with and without annealing


@torch.no_grad()
def fresh_samples(energy: TotalEnergy, given: Tensor, generator: Generator) -> Tensor:
    """One sample of p(. | observed cells) for each row of `given`, which is MISSING at the free sites."""
    samples = given.long().clone()
    if (given == MISSING).all():
        conditions, owner = given[:1], samples.new_zeros(len(given))
    else:
        conditions, owner = given.unique(dim=0, return_inverse=True)
    # Listing a condition's states pays when there are few of them for each sample asked for.
    counts, uses = count_completions(energy.space, conditions), owner.bincount()
    listed = (counts <= ENUMERABLE) & ((counts <= 1024 * uses) | (len(conditions) == 1))
    users = owner.argsort(stable=True).split(uses.tolist())
    for index in (listed & (counts > 1)).nonzero().flatten().tolist():
        states = completions(energy.space, conditions[index, None])[0]
        weights = (-energy.of_states(states).double()).softmax(0)
        drawn = weights.multinomial(len(users[index]), replacement=True, generator=generator)
        samples[users[index]] = states[drawn].long()
    rest = ~listed[owner]
    if rest.any():
        samples[rest] = _annealed(energy.rounded(), given[rest], generator)
    return samples


def _annealed(energy: TotalEnergy, given: Tensor, generator: Generator) -> Tensor:
    """Independence Metropolis over annealing paths, which corrects the weights of the modes, then moves."""
    space, ladder = energy.space, Ladder(energy, generator).warm_up()
    if (given == MISSING).all() and near_base(energy, generator, ess=0.1):
        annealing, paths = Annealing(Path(energy), EVEN.grid(1), generator), BASE_DRAWS
    else:
        annealing, paths = _long_enough(ladder, given), PATHS
    parts = []
    for chunk in given.split(energy.chunk_rows):
        x, free = clamped(space, chunk)
        kept, log_kept = annealing.complete(x, free)
        for _ in range(paths - 1):
            fresh, log_fresh = annealing.complete(x, free)
            accepted = accepts(log_fresh - log_kept, generator)
            kept, log_kept = kept.replaced(accepted, fresh), log_fresh.where(accepted, log_kept)
        parts.append(space.decode(ladder.settle(kept.x, free, 8 + len(annealing.grid) // 2).x))
    return torch.cat(parts)


def _long_enough(ladder: Ladder, given: Tensor) -> Annealing:
    """Lengthen the path until the weights for the least observed row are nearly even."""
    hardest = given[(given == MISSING).sum(1).argmax()].expand(PILOT_CHAINS, -1)
    intervals, longest = 16, LONGEST_PATH // (8 if isinstance(ladder.kernel, Sweep) else 1)  # a sweep does much more
    while intervals < longest:
        spread = float(ladder.annealing(intervals).complete(*clamped(ladder.energy.space, hardest))[1].std())
        if spread < GOOD_SPREAD:
            break
        # The variance of log w falls no faster than the path grows.
        intervals = int(min(longest, intervals * max(2, (spread / GOOD_SPREAD) ** 2)))
    return ladder.annealing(intervals)
