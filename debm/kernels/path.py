"""The annealing path p_t, proportional to exp(-E_0 - t U), and chains on it."""

from typing import Literal, NamedTuple

import torch
from torch import Generator, Tensor

from debm.energies import TotalEnergy

Slopes = Literal["none", "gradient", "exact"]


class Chains(NamedTuple):
    """Encoded states with what is known of them. Valid at every t, but for one energy only."""

    x: Tensor
    u: Tensor  # U(x)
    slopes: Tensor | None  # U's levels (see `debm.sites`), exact or from the gradient
    free: Tensor | None  # 0 at clamped sites
    kind: Slopes

    def rows(self, index: Tensor | slice) -> "Chains":
        x, u, slopes, free = (None if part is None else part[index] for part in self[:4])
        assert x is not None and u is not None
        return Chains(x, u, slopes, free, self.kind)

    def updated(self, index: Tensor, other: "Chains") -> "Chains":
        """A copy whose rows at `index` are those of `other`."""
        slopes = None
        if self.slopes is not None and other.slopes is not None:
            slopes = self.slopes.index_copy(0, index, other.slopes)
        x, u = self.x.index_copy(0, index, other.x), self.u.index_copy(0, index, other.u)
        return Chains(x, u, slopes, self.free, self.kind)

    def replaced(self, mask: Tensor, other: "Chains") -> "Chains":
        """The rows of `other` where `mask` holds, and of these chains elsewhere."""
        wide = mask.view(-1, *[1] * (self.x.dim() - 1))
        slopes = None
        if self.slopes is not None and other.slopes is not None:
            slopes = other.slopes.where(wide, self.slopes)
        return Chains(other.x.where(wide, self.x), other.u.where(mask, self.u), slopes, self.free, self.kind)


class Path:
    """The distributions from the base (t = 0) to the model (t = 1)."""

    def __init__(self, energy: TotalEnergy) -> None:
        self.energy = energy
        self.sites = energy.sites
        self.base_levels = energy.base.levels

    def start(self, count: int, generator: Generator) -> Tensor:
        """Exact samples of p_0."""
        return self.energy.base.sample(count, generator)

    @torch.no_grad()
    def observe(self, x: Tensor, free: Tensor | None = None, kind: Slopes = "none") -> Chains:
        """Evaluate the energy at x, with the slopes asked for."""
        if kind == "none":
            return Chains(x, self.energy.learned(x), None, free, kind)
        if kind == "exact" and not self.energy.exact_gradient:
            slopes = self.sites.levels(self.energy.learned_changes(x), x)
            return Chains(x, self.energy.learned(x), slopes, free, kind)
        return Chains(x, *self.energy.learned_with_gradient(x), free, kind)

    def enter(self, x: Tensor, free: Tensor | None, kind: Slopes, t: float) -> Chains:
        """Begin a run from states that follow p_t."""
        return self.observe(x, free, kind)

    def with_slopes(self, chains: Chains, kind: Slopes) -> Chains:
        """The same chains with slopes of this kind, evaluated again only if they are not at hand."""
        if kind == "none":
            return Chains(chains.x, chains.u, None, chains.free, kind)
        if chains.kind == kind or (chains.slopes is not None and self.energy.exact_gradient):
            return chains._replace(kind=kind)
        return self.observe(chains.x, chains.free, kind)

    def log_ratios(self, chains: Chains, t: float | Tensor) -> Tensor:
        """log p_t(y) / p_t(x) for each move, as exact as the chains' slopes."""
        assert chains.slopes is not None
        if isinstance(t, Tensor):
            return self.sites.changes(self.base_levels - t * chains.slopes, chains.x)
        return self.sites.changes(self.base_levels.sub(chains.slopes, alpha=t), chains.x)

    def log_gain(self, start: Chains, end: Chains, t: float) -> Tensor:
        """log p_t(end) / p_t(start), exactly."""
        return ((end.x - start.x).flatten(1) @ self.base_levels.flatten()).sub_(end.u - start.u, alpha=t)
