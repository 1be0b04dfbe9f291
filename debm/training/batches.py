"""The stream of training batches, with a persistent completion for each row that has missing cells."""

from typing import Any

import torch
from torch import Generator, Tensor

from debm.data import Dataset
from debm.data.weights import copies
from debm.energies import Base, TotalEnergy
from debm.flow.two_legs import Flow
from debm.heuristics import Updates
from debm.inference.missing import exchanged
from debm.mcmc import Kernels, Path
from debm.runtime.randomness import draw_seed, permutation, seeded, uniform
from debm.space import MISSING
from debm.training.learner import Learner


class Batches:
    """Shuffled passes over the rows. A pass is a function of its seed, which is all that a resume needs.

    A weighted row comes as often in a pass as its weight says, on average.
    """

    def __init__(self, dataset: Dataset, size: int, base: Base, generator: Generator) -> None:
        self.dataset, self.size, self.generator = dataset, min(size, dataset.count), generator
        self.kernels = Kernels(generator)
        self.completed: Tensor | None = None
        if dataset.train.min() == MISSING:
            chunks = (base.fill(rows.to(generator.device), generator) for rows in dataset.train.split(1024))
            self.completed = torch.cat([chunk.to(dataset.train) for chunk in chunks])
        self._begin_pass(draw_seed(generator))

    def _begin_pass(self, seed: int) -> None:
        self.seed, self.position = seed, 0
        self.rows = self.dataset.redraw(seed) if self.dataset.redraw else self.dataset.train
        order = torch.arange(len(self.rows), device="cpu")
        if (weights := self.dataset.weights.get("train")) is not None:
            order = copies(weights, self.dataset.space.sites, float(uniform((), seeded(seed))))
        self.order = order[permutation(len(order), Generator().manual_seed(seed))]

    def next(self, learner: Learner) -> Tensor:
        """(size, D) complete rows on the energy's device."""
        energy = learner.energy
        if self.position + self.size > len(self.order):
            self._begin_pass(draw_seed(self.generator))
        index = self.order[self.position : self.position + self.size]
        self.position += self.size
        if self.completed is not None:
            return self._complete(energy, learner.flow, self.completed, index)
        return self.rows.index_select(0, index).to(energy.device).long()

    def _complete(self, energy: TotalEnergy, flow: Flow, completed: Tensor, index: Tensor) -> Tensor:
        """Offer each row a fresh completion from the flow, and then move it under p(missing | observed)."""
        batch = completed[index].to(energy.device).long()
        free = (self.rows[index] == MISSING).to(energy.device)
        open_rows = free.any(1)
        if open_rows.any():
            path, kernel = Path(energy), self.kernels.for_model(energy)
            x, free = energy.space.encode(batch[open_rows]), free[open_rows].float()
            chains = path.observe(exchanged(energy, flow.unmasking, x, free, self.generator), free, kernel.local_fields)
            batch[open_rows] = energy.space.decode(kernel.run(path, chains, 1.0, Updates.completion_moves).x)
            kernel.tune()
            completed[index] = batch.to(completed)
        return batch

    def state_dict(self) -> dict[str, Any]:
        filled = None if self.completed is None else self.completed[self.dataset.train == MISSING]
        return {
            "seed": self.seed,
            "position": self.position,
            "filled": filled,
            "kernels": self.kernels.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._begin_pass(state["seed"])
        self.position = state["position"]
        self.kernels.load_state_dict(state["kernels"])
        if self.completed is not None:
            self.completed[self.dataset.train == MISSING] = state["filled"].cpu()
