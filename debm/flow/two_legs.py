"""The flow: two legs and one weight."""

from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Generator, Tensor, nn

from debm.annealing.engine import Annealing
from debm.annealing.schedule import EVEN
from debm.energies import Base, TotalEnergy
from debm.energies.raster import suits_raster
from debm.flow.mixture import Mixture
from debm.flow.networks import hollow_network
from debm.flow.rates import Rates
from debm.flow.tempering import Tempering
from debm.flow.unmasking import Unmasking
from debm.heuristics import SecondLeg
from debm.mcmc import Path
from debm.mcmc.path import FieldKind
from debm.runtime.randomness import built_with
from debm.space import Space


@dataclass
class Design:
    """`hidden` units in the first leg, and the second leg's hollow `network`. 0 and None leave them out."""

    hidden: int = 0
    network: str | None = None
    width: int = 32
    depth: int = 1
    local_fields: FieldKind = "exact"
    intervals: int = 0
    channels: int = 0  # for each pixel, where the first leg is the network for images

    @classmethod
    def suiting(cls, base: Base) -> "Design":
        """The first leg starts as a copy of a causal base."""
        features = base.space.features
        hidden, channels = max(16, min(256, 4 * features, 2**21 // features)), 0
        if suits_raster(base.space):
            hidden, channels = 32, 8
        if base.causal is not None:
            hidden, channels = base.causal.size.tolist()
        local_fields: FieldKind = "exact" if features <= SecondLeg.exact_features else "gradient"
        return cls(hidden, "leave_one_out", local_fields=local_fields, channels=channels)


class Flow(nn.Module):
    """The `first` leg unmasks a label and the sites. The second tempers to the model, on the `rates`.

    log w is the integral of xi_t over both, and E[w] = Z for any networks. With no mixture there is no first
    leg, and paths start from the base, as in the paper.
    """

    def __init__(self, space: Space, mixture: Mixture | None, design: Design, generator: Generator) -> None:
        super().__init__()
        self.design, self.first, self.rates = design, None, None
        if mixture is not None:
            self.first = built_with(generator, lambda: Unmasking(mixture, design.hidden, design.channels)).to(
                generator.device
            )
        if design.network:
            network = hollow_network(design.network, space, design.width, design.depth, generator)
            self.rates = Rates(network, design.local_fields, gate=0.0 if mixture is None else SecondLeg.gate)
            if mixture is not None:
                network.quieten()

    @property
    def unmasking(self) -> Unmasking:
        """The first leg, of a flow that is known to have one."""
        assert self.first is not None
        return self.first

    def path(self, energy: TotalEnergy) -> Path:
        return Path(energy) if self.first is None else Tempering(energy, self.first)

    def annealing(self, energy: TotalEnergy, generator: Generator, intervals: int | None = None) -> Annealing:
        """Raw paths, with no MCMC and no resampling."""
        intervals = self.design.intervals if intervals is None else intervals
        return Annealing(self.path(energy), EVEN.grid(intervals), generator, self.rates if intervals else None)

    def stored(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Copies of the tensors, and the description, from which `restored` builds the flow."""
        tensors = {name: value.clone() for name, value in self.state_dict().items()}
        if self.first is not None:
            tensors |= {"means": self.first.mixture.means.clone(), "shares": self.first.mixture.shares.clone()}
        return tensors, asdict(self.design)

    @classmethod
    def restored(cls, base: Base, tensors: dict[str, Tensor], design: dict[str, Any]) -> "Flow":
        device = base.log_probs.device
        tensors = {name: value.to(device, copy=True) for name, value in tensors.items()}
        mixture = Mixture(base, tensors.pop("means"), tensors.pop("shares")) if "means" in tensors else None
        flow = cls(base.space, mixture, Design(**design), torch.Generator(device))
        flow.load_state_dict(tensors)
        return flow.eval()
