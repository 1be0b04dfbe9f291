"""`debm.solve`."""

import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from debm.devices import choose_device
from debm.energies import Base, TotalEnergy
from debm.errors import DebmError
from debm.kernels import Kernels, Move, Path
from debm.problems.objectives import PROBLEMS
from debm.problems.reading import Format, as_graph
from debm.problems.search import cooled
from debm.randomness import seeded


@dataclass
class Solution:
    """The size of the set or the weight of the cut, and the nodes of the set or of one side."""

    value: float
    nodes: list[Hashable]


def solve(
    problem: str,
    graph: Any,
    seconds: float = 5.0,
    *,
    move: Move = "auto",
    format: Format = "auto",
    seed: int = 0,
    device: str = "auto",
) -> Solution:
    """The best answer to "mis" or "maxcut" that is found in `seconds`, for a path or a networkx graph."""
    if problem not in PROBLEMS:
        raise DebmError(f"the problem is one of {', '.join(PROBLEMS)}, not {problem!r}")
    if not 0 < seconds < float("inf"):
        raise DebmError(f"--seconds must be positive, not {seconds}")
    graph = as_graph(graph, format)
    if not graph.index:
        return Solution(0, [])
    objective, generator = PROBLEMS[problem](graph), seeded(seed, device=choose_device(device))
    energy = TotalEnergy(objective, Base.uniform(objective.space)).to(generator.device)
    deadline = time.monotonic() + (seconds if graph.edges else 0)
    states = cooled(Path(energy), Kernels(generator, move).for_path(energy), deadline)
    value, chosen = max((objective.answer(state.bool()) for state in states), key=lambda answer: answer[0])
    return Solution(value, [label for label, inside in zip(graph.index, chosen.tolist(), strict=True) if inside])
