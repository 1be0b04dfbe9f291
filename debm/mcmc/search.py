"""Looking for low states, from noise and from constant rows."""

from collections.abc import Iterable, Sequence

import torch
from torch import Generator, Tensor

from debm.energies import TotalEnergy
from debm.heuristics import MissedModes
from debm.mcmc.choice import Kernels
from debm.mcmc.kernel import Kernel
from debm.mcmc.path import Chains, Path
from debm.runtime.randomness import uniform
from debm.space import Space


def search_kernels(kernels: Kernels, energy: TotalEnergy) -> tuple[Kernel, Kernel]:
    """Parallel moves cross long distances, and single ones get into narrow places."""
    return kernels.for_path(energy), kernels.by_name["GWG" if energy.differentiable else "Gibbs"]


def cool(path: Path, chains: Chains, stages: Iterable[tuple[Kernel, Sequence[float]]]) -> Chains:
    """Each chain's lowest state after any stage: a kernel, and the inverse temperature of each of its moves."""
    lowest, record = chains, path.energy.base(chains.x) + chains.u
    for kernel, times in stages:
        for t in times:
            chains = kernel.run(path, chains, t, 1)
        kernel.tune()
        total = path.energy.base(chains.x) + chains.u
        lowest, record = lowest.replaced(total < record, chains), total.fmin(record)
    return lowest


def descend(energy: TotalEnergy, starts: Tensor, kernels: Kernels) -> Tensor:
    """The lowest state that each chain meets while it is cooled."""
    path, moves = Path(energy), max(MissedModes.search_moves, 0 if energy.differentiable else energy.space.sites // 2)
    stages = [(kernel, [t]) for t in MissedModes.cooling for kernel in search_kernels(kernels, energy) * moves]
    return energy.space.decode(cool(path, path.observe(energy.space.encode(starts)), stages).x)


def noise_rows(space: Space, count: int, generator: Generator) -> Tensor:
    """Rows that range from uniform noise to constant."""
    sizes = torch.tensor(space.sizes, device=generator.device)
    draws, constants = uniform((count, space.sites), generator), uniform((count, 1), generator)
    noisy = uniform(draws.shape, generator) < 1.5 * uniform((count, 1), generator)
    return (draws.where(noisy, constants) * sizes).long()


def constant_rows(space: Space, most: int, device: torch.device) -> Tensor:
    values = torch.arange(min(space.values, most), device=device)
    return values[:, None].minimum(torch.tensor(space.sizes, device=device) - 1)
