"""A search for probability mass that an estimate of log Z missed."""

import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from debm.energies import TotalEnergy
from debm.evaluation.allowance import Allowance
from debm.evaluation.partition import Partition
from debm.kernels import Kernel, Kernels, Path
from debm.randomness import integers, uniform
from debm.space import Space
from debm.weights import log_mean

COOLING = (1.0, 1.5, 3.0)  # inverse temperatures of U
CHAINS, MOVES, MOST_SEARCHES = 48, 10, 32
CANDIDATES = 4  # for each kind of start
GROUPS, DRAWS = 3, 32  # a well's mass is the median of GROUPS estimates
NOTABLE_MASS = 0.2


@dataclass
class Well:
    """A ball of states that holds exp(log_mass) times the estimated Z, yet had `seen` of the samples."""

    centre: Tensor
    radius: int
    origin: str
    log_mass: float
    seen: float

    @property
    def missed(self) -> bool:
        return math.exp(min(self.log_mass, 10.0)) > min(NOTABLE_MASS + 2 * self.seen, 1.5)

    def __str__(self) -> str:
        return (
            f"a search from {self.origin} found a well that holds about exp({self.log_mass:.1f}) times the "
            f"estimated Z, but only {self.seen:.0%} of the samples"
        )


@torch.no_grad()
def find_well(
    energy: TotalEnergy,
    rows: Tensor,
    partition: Partition,
    allowance: Allowance,
    generator: Generator,
    suspects: Tensor | None,
) -> Well | None:
    """Search from many starts, again while the allowance lasts, and weigh the lowest states' surroundings."""
    path, rounded, kernels = Path(energy), Path(energy.rounded()), Kernels(generator)
    found = [rows[energy.of_states(rows).argmin(0, keepdim=True)].long(), rows[:0] if suspects is None else suspects]
    origins = ["the data"] + ["an earlier find"] * len(found[1])
    for _ in range(MOST_SEARCHES):
        before = allowance.left
        starts = _starts(energy, rows, generator)
        origins += [origin for origin, states in starts.items() for _ in states]
        found.append(_descend(rounded, torch.cat(list(starts.values())), kernels))
        if allowance.left < before - allowance.left:
            break
    states, wells = torch.cat(found), []
    energies = energy.of_states(states)
    # The lowest states overall are often the data's own modes, so each kind of start gets its turn.
    for origin in list(dict.fromkeys(origins)) * CANDIDATES:
        eligible = torch.tensor([name == origin for name in origins], device=states.device)
        lowest, best = energies.masked_fill(~eligible, torch.inf).min(0)
        if lowest < torch.inf:
            well = _weigh(path, states[best], origin, partition, DRAWS, generator)
            if well.missed:  # among many small estimates, one is high by chance
                well = _weigh(path, states[best], origin, partition, 16 * DRAWS, generator)
            energies[((states != well.centre).sum(1) <= well.radius) & (energies >= lowest)] = torch.inf
            wells.append(well)
    return max((well for well in wells if well.missed), key=lambda well: well.log_mass, default=None)


def search_kernels(kernels: Kernels, energy: TotalEnergy) -> tuple[Kernel, Kernel]:
    """Parallel moves cross long distances, and single ones get into narrow places."""
    return kernels.for_path(energy), kernels.by_name["GWG" if energy.differentiable else "Gibbs"]


def _descend(path: Path, starts: Tensor, kernels: Kernels) -> Tensor:
    """The lowest state that each chain meets while it is cooled."""
    energy = path.energy
    chains = lowest = path.observe(energy.space.encode(starts))
    record = energy.base(chains.x) + chains.u
    pair = search_kernels(kernels, energy)
    for t in COOLING:
        for kernel in pair * (MOVES if energy.differentiable else max(MOVES, energy.space.sites // 2)):
            chains = kernel.run(path, chains, t, 1)
            kernel.tune()
            total = energy.base(chains.x) + chains.u
            lowest, record = lowest.replaced(total < record, chains), total.fmin(record)
    return energy.space.decode(lowest.x)


def noise_rows(space: Space, count: int, generator: Generator) -> Tensor:
    """Rows that range from uniform noise to nearly constant."""
    sizes = torch.tensor(space.sizes, device=generator.device)
    draws, constants = uniform((count, space.sites), generator), uniform((count, 1), generator)
    noisy = uniform(draws.shape, generator) < 1.5 * uniform((count, 1), generator)
    return (draws.where(noisy, constants) * sizes).long()


def _starts(energy: TotalEnergy, rows: Tensor, generator: Generator) -> dict[str, Tensor]:
    sizes = torch.tensor(energy.space.sizes, device=energy.device)
    constants = torch.arange(min(energy.space.values, CHAINS), device=energy.device)
    return {
        "noise": noise_rows(energy.space, CHAINS, generator),
        "a constant row": constants[:, None].minimum(sizes - 1),
        "the data": rows[integers(len(rows), CHAINS, generator)].long(),
    }


def _weigh(path: Path, centre: Tensor, origin: str, partition: Partition, draws: int, generator: Generator) -> Well:
    """Sum exp(-E) over a Hamming ball, by importance sampling from the conditionals at its centre."""
    energy, sites, space = path.energy, path.sites, path.energy.space
    cheap = space.features <= 1024 or not energy.differentiable
    chain = path.observe(space.encode(centre[None]), None, "exact" if cheap else "gradient")
    chances = sites.conditionals(path.log_ratios(chain, 1.0), chain.x, None)
    x, chances = (part.expand(GROUPS * draws, *part.shape[1:]) for part in (chain.x, chances))
    y = sites.redraw(x, chances, generator)
    states = space.decode(y)
    distance = (states != centre).sum(1)
    radius = int(distance.float().quantile(0.9, interpolation="higher"))
    log_weights = (-energy.of_states(states) - sites.transition(x, y, chances).log().sum(1)).double()
    masses = log_mean(log_weights.masked_fill(distance > radius, -torch.inf).view(GROUPS, draws), 1)
    log_mass = max(float(masses.median()), -float(energy(chain.x)))
    seen = partition.log_weights.softmax(0) @ ((partition.states != centre).sum(1) <= radius).double()
    return Well(centre, radius, origin, log_mass - partition.interval[1], float(seen))
