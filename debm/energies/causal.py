"""A causal network: the logits of a site depend on the label and on earlier sites alone."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear

from debm.energies.raster import Raster
from debm.heuristics import FirstLeg
from debm.space import Space

BLOCK = 16  # steps whose input from all earlier blocks is one matrix product


class Causal(nn.Module):
    """A triangular linear term and masked hidden layers (MADE: Germain et al., 2015).

    Both read the state less its label's mean. The output starts at 0, or at what `fixed` triangular weights give.
    """

    fixed: Tensor | None

    def __init__(self, space: Space, labels: int, hidden: int, fixed: Tensor | None = None) -> None:
        super().__init__()
        features, self.learning_rate = space.features, min(0.02, 1.5 / space.features)
        together = -(-space.sites // FirstLeg.most_steps)
        step = space.site_of_features(torch.device("cpu")) // together
        steps = int(step[-1]) + 1
        last_seen = torch.arange(hidden) * (steps - 1) // hidden  # the last step that each hidden unit reads
        self.feature_starts = torch.searchsorted(step, torch.arange(steps + 1)).tolist()
        self.unit_starts = torch.searchsorted(last_seen, torch.arange(steps + 1)).tolist()

        self.frozen: dict[str, Tensor] = {}
        self.register_buffer("fixed", fixed, persistent=False)
        self.register_load_state_dict_post_hook(Causal.thaw)
        self.masks = nn.Module()
        self.weights = nn.ParameterDict()
        fan_in = (last_seen[:, None] + 1.0) * together
        self._add("inputs", torch.randn(hidden, features) * fan_in.rsqrt(), last_seen[:, None] >= step)
        self._add("outputs", torch.zeros(features, hidden), step[:, None] > last_seen)
        if features <= FirstLeg.linear_features and not space.shape:
            self._add("linear", torch.zeros(features, features), step[:, None] > step)
        if features <= FirstLeg.deep_features:
            scale = (torch.arange(hidden)[:, None] + 4.0).rsqrt()
            self._add("middle", torch.randn(hidden, hidden) * scale, last_seen[:, None] >= last_seen)
        self.biases = nn.Parameter(0.3 * torch.randn(1 + ("middle" in self.weights), labels, hidden))

    @property
    def preconditioned(self) -> list[Tensor]:
        """None of its matrices, as SOAP would mix the masked entries in."""
        return []

    @property
    def decayed(self) -> list[Tensor]:
        return list(self.weights.values())

    def _add(self, name: str, weight: Tensor, mask: Tensor) -> None:
        self.weights[name] = nn.Parameter(weight * mask)
        self.masks.register_buffer(name, mask.float(), persistent=False)

    def thaw(self, *_: object) -> None:
        """Forget the masked matrices, after the weights have changed."""
        self.frozen = {}

    def silence(self, label: int) -> None:
        """Switch the hidden units off for a label that they know nothing of."""
        self.biases[:, label] = -10.0

    def _masked(self, learning: torch.dtype | None = None) -> dict[str, Tensor]:
        """The matrices as they act. They are kept from one step of `learning` to the next."""
        if self.frozen and not learning and self.frozen["inputs"].device == self.biases.device:
            return self.frozen
        with torch.set_grad_enabled(bool(learning)):
            weights = {name: weight * self.masks.get_buffer(name) for name, weight in self.weights.items()}
            if (direct := weights.get("linear")) is not None:
                weights["linear"] = torch.addcmul(direct, direct * direct, direct, value=FirstLeg.growth)
                if self.fixed is not None:
                    weights["linear"] += self.fixed
        self.frozen = {} if learning else weights
        return {name: weight.to(learning) for name, weight in weights.items()} if learning else weights

    def forward(self, x: Tensor, label: Tensor, means: Tensor, learning: torch.dtype | None = None) -> Tensor:
        """The (N, features) correction to the logits of flat states. A step of `learning` names its type of float."""
        if learning and self.fixed is not None:
            learning = x.dtype  # the fixed weights are too large to be rounded
        dtype = learning or x.dtype
        weights, centred = self._masked(learning), (x - embedding(label, means)).to(dtype)
        biases = [embedding(label, each).to(dtype) for each in self.biases]
        hidden = torch.addmm(biases[0], centred, weights["inputs"].T).relu_()
        if "middle" in weights:
            hidden = hidden + torch.addmm(biases[1], hidden, weights["middle"].T).relu_()
        logits = linear(hidden, weights["outputs"])
        if "linear" in weights:
            logits = torch.addmm(logits, centred, weights["linear"].T)
        return logits.to(x.dtype)

    def reveal(
        self, label_logits: Tensor, label: Tensor, means: Tensor, draw: Callable[[Tensor, slice, Tensor], None]
    ) -> tuple[Tensor, Tensor]:
        """Unmask step by step. Return the (features, N) states, and the logits that they were drawn from.

        `label_logits` are each label's logits. `draw(logits, features, out)` writes the values of some features.
        """
        weights = self._masked()
        inputs, outputs = weights["inputs"], weights["outputs"]
        direct, middle = weights.get("linear"), weights.get("middle")
        # The labels' means go into the biases.
        logits = (label_logits if direct is None else label_logits - means @ direct.T)[label].T.contiguous()
        hidden = (self.biases[0] - means @ inputs.T)[label].T.contiguous()
        top = hidden if middle is None else self.biases[1, label].T.contiguous()
        x = torch.zeros_like(logits)
        features, units = self.feature_starts, self.unit_starts

        def add(sums: Tensor, weight: Tensor | None, sources: Tensor, rows: slice, start: int, stop: int) -> None:
            if weight is not None and start < stop:
                sums[rows].addmm_(weight[rows, start:stop], sources[start:stop])

        for first in range(0, len(features) - 1, BLOCK):
            last = min(first + BLOCK, len(features) - 1)
            add(logits, direct, x, slice(features[first], features[last]), 0, features[first])
            add(logits, outputs, top, slice(features[first], features[last]), 0, units[first])
            add(hidden, inputs, x, slice(units[first], units[last]), 0, features[first])
            add(top, middle, hidden, slice(units[first], units[last]), 0, units[first])
            for step in range(first, last):
                now, ready = slice(features[step], features[step + 1]), slice(units[step], units[step + 1])
                add(logits, direct, x, now, features[first], now.start)
                add(logits, outputs, top, now, units[first], ready.start)
                draw(logits[now], now, x[now])
                if ready.start < ready.stop:
                    add(hidden, inputs, x, ready, features[first], now.stop)
                    hidden[ready].relu_()
                    if middle is not None:
                        add(top, middle, hidden, ready, units[first], ready.stop)
                        top[ready].relu_().add_(hidden[ready])
        return x, logits


def causal_network(
    space: Space, labels: int, hidden: int, channels: int, fixed: Tensor | None = None
) -> Causal | Raster:
    """The network for images if they are given `channels`, and else the general one."""
    return Raster(space, labels, hidden, channels) if channels and space.shape else Causal(space, labels, hidden, fixed)
