"""Choosing a kernel by name, or to suit the energy."""

from typing import Any, Literal, cast

from torch import Generator

from debm.energies import TotalEnergy
from debm.heuristics import LocalMoves
from debm.mcmc.block_gibbs import BlockGibbs
from debm.mcmc.factorised import DLMC, DMALA
from debm.mcmc.gibbs import Gibbs
from debm.mcmc.gwg import GWG
from debm.mcmc.kernel import Kernel
from debm.mcmc.swap import Swap
from debm.mcmc.sweep import BitSweep, Sweep

Move = Literal["auto", "DLMC", "DMALA", "GWG", "Gibbs", "BlockGibbs"]


class Kernels:
    """One kernel of each kind, so that tuned step sizes last from call to call."""

    def __init__(self, generator: Generator, move: Move = "auto") -> None:
        self.move = move
        kinds = (DLMC, DMALA, GWG, Gibbs, BlockGibbs, Sweep, BitSweep)
        self.by_name: dict[str, Kernel] = {kind.__name__: kind(generator) for kind in kinds}
        self.by_name["Swap"] = Swap(cast(DLMC, self.by_name["DLMC"]))

    def for_path(self, energy: TotalEnergy) -> Kernel:
        """The kernel for any t. Block Gibbs exists only at t = 1, so the automatic choice stands in for it."""
        if self.move == "auto" and energy.block_move == "Sweep":
            if len(energy.space.encoded_shape) == 2:
                return self.by_name["Sweep"]
            if energy.space.binary and energy.space.sites > LocalMoves.many_sites:
                return self.by_name["BitSweep"]
        if self.move in ("auto", "BlockGibbs"):
            return self.guided(energy) if energy.differentiable else self.by_name["Gibbs"]
        return self.by_name[self.move]

    def guided(self, energy: TotalEnergy) -> Kernel:
        """The kernel that follows the local fields of any path."""
        return self.by_name["Swap" if energy.base.rules and energy.differentiable else "DLMC"]

    def for_model(self, energy: TotalEnergy) -> Kernel:
        """The kernel for t = 1."""
        if self.move == "BlockGibbs" or (self.move == "auto" and energy.block_move == "BlockGibbs"):
            return self.by_name["BlockGibbs"]
        return self.for_path(energy)

    def state_dict(self) -> dict[str, Any]:
        return {name: kernel.state_dict() for name, kernel in self.by_name.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, stored in state.items():
            self.by_name[name].load_state_dict(stored)
