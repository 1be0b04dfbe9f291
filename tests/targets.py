"""Small peaked targets, and exact answers about them."""

import torch
from scipy.stats import chisquare
from torch import nn

from debm.completions import all_states, completions
from debm.energies import MLP, RBM, Base, Pairwise, TotalEnergy
from debm.flow.networks import hollow_network
from debm.flow.rates import Flow
from debm.randomness import built_with, seeded, uniform
from debm.space import MISSING, Space

CPU = torch.device("cpu")
BITS = Space.bits(6, shape=(2, 3))
MIXED = Space((3, 2, 4, 1), shape=(2, 2))
SPACES = {"bits": BITS, "mixed": MIXED}


class Plain(nn.Module):
    """A user's energy, with no fast methods."""

    def __init__(self, space, width: int = 8):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(space.features, width), nn.Tanh(), nn.Linear(width, 1))

    def forward(self, x):
        return self.layers(x.flatten(1)).squeeze(1)


class Stepped(Plain):
    """An energy without input gradients."""

    def forward(self, x):
        return super().forward((x > 0.5).float())


BUILDERS = {
    "MLP": lambda space: MLP(space, width=16, depth=2, pairwise=True),
    "RBM": lambda space: RBM(space, hidden=5),
    "Pairwise": Pairwise,
    "Plain": Plain,
    "Stepped": Stepped,
}


@torch.no_grad()
def randomise(module, scale, generator):
    for parameter in module.parameters():
        parameter.normal_(std=scale, generator=generator)
    for part in module.modules():
        if isinstance(part, Pairwise):
            part.couplings.copy_((part.couplings + part.couplings.T) * part.between_sites / 2)
    return module


def peaked(space, kind="RBM", seed=0, scale=None):
    """A coupled energy over a skewed base."""
    generator = seeded(seed)
    network = built_with(generator, lambda: BUILDERS[kind](space))
    randomise(network, scale or (0.45 if kind in ("MLP", "Pairwise") else 1.0), generator)
    return TotalEnergy(network, Base(space, 0.3 + uniform((space.sites, space.values), generator))).eval()


def random_flow(space, network="leave_one_out", slopes="exact", scale=0.25):
    return Flow(randomise(hollow_network(network, space, 8, 1, seeded(2)), scale, seeded(3)), slopes).eval()


def condition(space, clamps):
    """A row that is all free, or whose second site is clamped to 1."""
    given = torch.full((space.sites,), MISSING)
    if clamps:
        given[1] = 1
    return given


def exact(energy, given=None, t=1.0):
    """The states, their probabilities under p_t, and the log of the normaliser."""
    space = energy.space
    states = (all_states(space, CPU) if given is None else completions(space, given[None])[0]).long()
    with torch.no_grad():
        x = space.encode(states)
        logits = -(energy.base(x) + t * energy.network(x)).double()
    return states, logits.softmax(0), float(logits.logsumexp(0))


def draw(states, probabilities, count, generator):
    return states[probabilities.multinomial(count, replacement=True, generator=generator)]


def histogram(samples, states, weights=None):
    matches = (samples[:, None] == states).all(-1).double()
    assert matches.sum() == len(samples), "a sample is outside the space"
    return matches.sum(0) if weights is None else weights @ matches


def fit_p_value(samples, states, probabilities):
    """The chi-square test, with rare states pooled."""
    counts, expected = histogram(samples, states), probabilities * len(samples)
    rare = expected < 10
    if rare.any():
        counts, expected = (torch.cat([part[~rare], part[rare].sum()[None]]) for part in (counts, expected))
    return chisquare(counts, expected).pvalue
