"""Landscapes of small spaces, against a flood of the states that is written without the library's graphs."""

from itertools import pairwise, product

import numpy as np
import pytest
import torch
from landscapes import model_of, tabled
from targets import BITS, MIXED, peaked

import debm
from debm.basins.descent import descend, steepest_descent
from debm.basins.landscape import find_basins
from debm.basins.paths import direct_paths
from debm.basins.sampled import Effort
from debm.energies import Base, Pairwise, TotalEnergy
from debm.runtime.randomness import seeded, uniform
from debm.space import Space
from debm.space.enumeration import all_states

RUGGED = Space((3, 2, 4, 1, 2, 3))


def one_hot_groups():
    """Two groups of four bits, of which one each should be on."""
    states = all_states(Space.bits(8), "cpu").float()
    penalties = (states.view(-1, 2, 4).sum(2) - 1).abs().sum(1)
    return tabled(Space.bits(8), 6 * penalties + uniform((256,), seeded(0)))


ENERGIES = {
    "rugged bits": lambda: tabled(Space.bits(7), 6 * uniform((128,), seeded(1))),
    "rugged categories": lambda: tabled(RUGGED, 9 * uniform((RUGGED.count,), seeded(2)) ** 0.5),
    "plateaus": lambda: tabled(Space.bits(7), (3 * uniform((128,), seeded(3)) ** 0.4).floor() * 1.5),
    "flat": lambda: tabled(BITS, torch.zeros(64)),
    "one-hot groups": one_hot_groups,
    "one site": lambda: tabled(Space((4,)), torch.tensor([2.0, 0.0, 5.0, 0.0])),
    "constant sites": lambda: tabled(Space((1, 2, 1)), torch.tensor([1.0, 0.0])),
    "RBM": lambda: peaked(Space.bits(8), "RBM", scale=2.0),
    "Potts": lambda: peaked(RUGGED, "Pairwise", scale=1.0),
    "MLP": lambda: peaked(MIXED, "MLP"),
}


class Flood:
    def __init__(self, energy):
        sizes = self.sizes = energy.space.sizes
        self.states = list(product(*map(range, sizes)))
        self.energy = dict(zip(self.states, energy.of_states(torch.tensor(self.states)).tolist(), strict=True))

    def neighbours(self, x):
        return [(*x[:i], value, *x[i + 1 :]) for i, size in enumerate(self.sizes) for value in range(size)]

    def height(self, x):
        return self.energy[x], x

    def minimum(self, x):
        lowest = min(self.neighbours(x), key=self.height)
        return x if lowest == x else self.minimum(lowest)

    def barriers(self, start):
        """The water's level when it reaches each state."""
        levels, shore, level = {}, {start}, -np.inf
        while shore:
            x = min(shore, key=self.height)
            levels[x] = level = max(level, self.energy[x])
            shore = (shore | set(self.neighbours(x))) - levels.keys()
        return levels

    def depth(self, x):
        lower = [level for y, level in self.barriers(x).items() if self.height(y) < self.height(x)]
        return min(lower, default=np.inf) - self.energy[x]


@pytest.mark.parametrize("depth", [0.0, 1.0])
@pytest.mark.parametrize("name", ENERGIES)
def test_minima_shares_and_barriers_equal_brute_force(name, depth):
    model = model_of(ENERGIES[name]())
    flood = Flood(model.total_energy)
    found = debm.landscape(model, np.array(flood.states), depth=depth, max_basins=1000, samples=10)
    minima = {flood.minimum(x) for x in flood.states}
    assert found.exact
    assert {basin.state for basin in found.basins} == {x for x in minima if flood.depth(x) > depth}
    assert sum(basin.minima for basin in found.basins) == len(minima)

    basin_of = dict(zip(flood.states, found.assignments.tolist(), strict=True))
    assert all(basin_of[x] == basin_of[flood.minimum(x)] for x in flood.states)
    for x in minima:  # a shallow minimum goes where the water first leaves it for lower ground
        lowest = found.basins[basin_of[x]].state
        assert flood.height(lowest) <= flood.height(x)
        assert flood.barriers(x)[lowest] <= flood.energy[x] + depth
    for number, basin in enumerate(found.basins):
        members = [x for x in flood.states if basin_of[x] == number]
        assert basin.model_share == pytest.approx(sum(np.exp(-flood.energy[x] - model.log_z) for x in members))
        assert basin.data_share == pytest.approx(len(members) / len(flood.states))
        levels = flood.barriers(basin.state)
        assert found.barriers[number].tolist() == pytest.approx([levels[other.state] for other in found.basins])
    assert all(a.model_share >= b.model_share for a, b in pairwise(found.basins))


@pytest.mark.parametrize("name", ["rugged bits", "rugged categories", "one-hot groups"])
def test_a_path_moves_one_site_at_a_time_and_peaks_at_the_barrier(name, monkeypatch):
    model = model_of(ENERGIES[name]())
    flood = Flood(model.total_energy)
    state_at = {round(energy, 6): np.array(x) for x, energy in flood.energy.items()}
    assert len(state_at) == len(flood.states)
    for enumerable in (2**20, 0):
        monkeypatch.setattr("debm.basins.landscape.ENUMERABLE", enumerable)
        found = debm.landscape(model, np.array(flood.states), depth=0, samples=100)
        assert len(found.basins) > 3
        for start, end in product(range(4), repeat=2):
            path = found.path(start, end)
            states = np.array([state_at[round(energy, 6)] for energy in path.tolist()])
            assert (tuple(states[0]), tuple(states[-1])) == (found.basins[start].state, found.basins[end].state)
            assert ((states[1:] != states[:-1]).sum(1) == 1).all()
            assert path.max() == found.barriers[start, end]


def test_light_basins_join_across_their_lowest_saddle_unless_the_data_is_there():
    energies = torch.full((4, 4), 30.0)
    energies[0, 0], energies[1, 1], energies[2, 2], energies[3, 3] = 0, 1, 8, 9
    energies[2, 1], energies[2, 0], energies[3, 0] = 12, 14, 15
    model = model_of(tabled(Space((4, 4)), energies.flatten()))
    found = debm.landscape(model, np.array([[3, 3]]), max_basins=3)
    assert [(basin.state, basin.minima) for basin in found.basins] == [((0, 0), 1), ((1, 1), 2), ((3, 3), 1)]
    assert found.barriers.tolist() == [[0, 14, 15], [14, 1, 15], [15, 15, 9]]


@pytest.mark.parametrize(("minima", "basins"), [(20, 20), (60, 12)])
def test_by_default_twelve_basins_are_left_unless_more_are_heavy(minima, basins):
    energies = 20 * (1 - torch.eye(minima))
    energies[0] -= 5 * (1 - torch.eye(minima)[0])  # the lowest way out of every minimum leads to the first
    model = model_of(tabled(Space((minima, minima)), energies.flatten()))
    assert len(debm.landscape(model, np.arange(minima).repeat(2).reshape(-1, 2)).basins) == basins


@pytest.mark.parametrize("name", ENERGIES)
def test_a_search_finds_true_minima_and_bounds_their_barriers(name, monkeypatch):
    monkeypatch.setattr("debm.basins.landscape.ENUMERABLE", 0)
    model = model_of(ENERGIES[name]())
    flood = Flood(model.total_energy)
    found = debm.landscape(model, np.array(flood.states), max_basins=1000)
    assert found.as_dict()["barriers_are"] == "upper bounds" and "upper bounds" in str(found)
    excess = []
    for basin, barriers in zip(found.basins, found.barriers, strict=True):
        assert min(flood.energy[x] for x in flood.neighbours(basin.state)) >= basin.energy - 1e-4
        levels = flood.barriers(basin.state)
        excess += [barrier - levels[other.state] for barrier, other in zip(barriers, found.basins, strict=True)]
    assert min(excess) > -1e-4 and np.mean(excess) < 0.5


@pytest.mark.parametrize("kind", ["RBM", "MLP", "Pairwise", "Plain", "Stepped"])
@pytest.mark.parametrize("space", [Space.bits(8), RUGGED])
def test_descent_is_the_steepest(space, kind):
    energy = peaked(space, kind)
    flood = Flood(energy)
    ends = descend(energy, torch.tensor(flood.states)).tolist()
    assert [flood.energy[tuple(x)] for x in ends] == pytest.approx(
        [flood.energy[flood.minimum(x)] for x in flood.states], abs=1e-3
    )


@pytest.mark.parametrize("space", [Space.bits(300), Space((5, 2, 3, 1) * 10)])
def test_minima_that_the_gradient_overlooks_are_deepened_with_their_paths(space):
    energy = peaked(space, "Plain", scale=1.0)
    states = space.decode(energy.base.sample(60, seeded(0))).short()
    ends = descend(energy, states)
    assert (steepest_descent(energy, ends) != ends).any()
    found = find_basins(model_of(energy, log_z=0.0), states, states, Effort(60, 40, 500, True), depth=0, max_basins=40)
    minima = torch.tensor([basin.state for basin in found.basins]).short()
    assert len(minima) > 1 and (steepest_descent(energy, minima) == minima).all()
    assert len(minima.unique(dim=0)) == len(minima)
    assert found.barriers.diagonal() == pytest.approx(energy.of_states(minima).numpy(), abs=1e-3)
    for end in range(1, len(minima)):
        path = found.path(0, end)
        assert len(path) > (minima[0] != minima[end]).sum()
        assert [path[0], path.max(), path[-1]] == found.barriers[[0, 0, end], [0, end, end]].tolist()


@pytest.mark.parametrize("space", [Space.bits(600), Space((3,) * 600)], ids=["bits", "categories"])
def test_a_long_path_lists_the_energy_after_every_move(space):
    """The energy is the number of sites that are 1, so any direct path from zeros to ones counts up."""
    energy = TotalEnergy(Pairwise(space), Base.uniform(space))
    energy.network.fields.data.copy_(-space.encode(torch.ones(1, 600).long()).flatten())
    ends = torch.stack([torch.arange(600) < count for count in (0, 600, 400, 0, 0, 30)]).long().view(3, 2, -1)
    for path, steps in zip(direct_paths(energy, ends, trials=1), ([1] * 600, [-1] * 400, [1] * 30), strict=True):
        assert np.diff(path) == pytest.approx(steps, abs=0.01)


def test_a_direct_path_takes_the_low_road():
    energy = tabled(Space.bits(3), torch.tensor([0.0, 9, 3, 9, 9, 9, 4, 1]))
    (path,) = direct_paths(energy, torch.tensor([[[0, 0, 0], [1, 1, 1]]]), trials=1)
    assert path - path[0] == pytest.approx([0, 3, 4, 1], abs=1e-5)
