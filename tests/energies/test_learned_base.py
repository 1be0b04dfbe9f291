"""Rules in bits, and the mixture and the causal network that an energy can build on."""

import pytest
import torch
from targets import ALL_SPACES, CPU, draw, exact, fit_p_value, histogram, peaked, randomise

from debm.annealing.weights import log_mean_estimate, normalised_ess
from debm.energies import Base, TotalEnergy
from debm.energies.rule_search import find_rules
from debm.flow.mixture import fit_mixture
from debm.flow.two_legs import Design, Flow
from debm.inference.fitting import untrained_flow
from debm.mcmc import Kernels, Path
from debm.runtime.randomness import integers, seeded, uniform
from debm.space import MISSING, Space
from debm.space.enumeration import all_states, clamped

SPACE = Space.bits(12)
ONE_HOT, AT_MOST_ONE, COPIED, NEGATED, CONSTANT = [0, 5, 9], [2, 7, 11], [1, 8], [3, 6], [4]


def table(count=1500):
    """Two kinds of row, with scattered groups."""
    generator, rows = seeded(0), torch.zeros(count, 12, dtype=torch.long)
    kind = integers(2, count, generator)

    def category(size):
        return (kind * (size - 1)).where(uniform((count,), generator) < 0.6, integers(size, count, generator))

    rows[:, ONE_HOT] = torch.eye(3).long()[category(3)]
    rows[:, AT_MOST_ONE] = torch.eye(4).long()[category(4), :3]
    rows[:, COPIED], rows[:, NEGATED] = category(2)[:, None], torch.eye(2).long()[category(2)]
    rows[:, 4], rows[:, 10] = 1, category(2)
    return rows


def ruled_energy(scale=0.5):
    rows, energy = table(), peaked(SPACE, scale=scale)
    base = Base.marginals(SPACE, rows)
    base.rules = find_rules(rows)
    mixture = fit_mixture(base, rows, seeded(0))
    base.use_mixture(mixture.means, mixture.shares)
    return TotalEnergy(energy.network, base).eval()


def members(rules):
    return sorted(rule.nonzero().flatten().tolist() for rule in rules.signs)


def test_scattered_rules_are_found_and_none_by_chance():
    rules = find_rules(table())
    assert members(rules) == sorted([ONE_HOT, AT_MOST_ONE, COPIED, NEGATED, CONSTANT])
    assert not rules(table().float()).any()
    assert find_rules((uniform((2000, 300), seeded(1)) < 0.02).long()) is None


def test_one_row_refutes_a_rule_even_with_gaps():
    rows = table()
    rows[0, ONE_HOT], rows[1, AT_MOST_ONE] = torch.tensor([1, MISSING, 1]), torch.tensor([1, MISSING, 0])
    assert members(find_rules(rows)) == sorted([AT_MOST_ONE, COPIED, NEGATED, CONSTANT])


def test_the_mixture_is_normalised_and_a_broken_rule_is_rare_but_possible():
    base, x = ruled_energy().base, all_states(SPACE, CPU).float()
    log_q, broken = -base(x) - base.refinement(x), base.rules(x) > 0
    assert log_q.logsumexp(0) == pytest.approx(0, abs=0.02)
    assert log_q.isfinite().all() and log_q[broken].logsumexp(0) < -10


@pytest.mark.parametrize("seen", [{}, {9: 1}, {9: 0, 7: 0}, {8: 1, 11: 1, 6: 0}], ids=str)
def test_paths_and_swaps_keep_the_rules_and_the_clamps(seen):
    energy, generator, given = ruled_energy(), seeded(0), torch.full((12,), MISSING)
    given[list(seen)] = torch.tensor(list(seen.values())).long()
    states, probabilities, log_z = exact(energy, given)
    blank, free = clamped(SPACE, given.expand(20_000, -1))
    ends, log_weights = untrained_flow(energy, table(), generator).annealing(energy, generator).forward(blank, free)
    estimate = log_mean_estimate(log_weights)
    assert (energy.base.rules(ends.x) == 0).float().mean() > 0.999
    assert estimate.std_error < 0.02 and estimate.value == pytest.approx(log_z, abs=4 * estimate.std_error)

    path, starts = Path(energy), draw(states, probabilities, 20_000, generator)
    moved = Kernels(generator).for_model(energy).run(path, path.observe(starts.float(), free), 1.0, 12).x.long()
    assert (moved != starts)[:, NEGATED if 6 not in seen else ONE_HOT].any(1).float().mean() > 0.05
    assert fit_p_value(moved, states, probabilities) > 1e-3


WITH_IMAGES = ALL_SPACES | {"image": Space.bits(6, (3, 2)), "grey image": Space((3,) * 4, (2, 2))}


@pytest.mark.parametrize("space", WITH_IMAGES.values(), ids=WITH_IMAGES)
def test_a_causal_base_is_normalised_and_the_first_leg_starts_as_its_copy(space):
    energy, generator = peaked(space, "MLP", scale=1e-6), seeded(0)
    energy.base.use_causal(hidden=12, channels=4)
    randomise(energy.base.causal, 0.3, generator)
    states, probabilities, log_z = exact(energy)
    assert log_z == pytest.approx(0, abs=1e-3)
    flow = Flow(space, fit_mixture(energy.base, states, generator), Design.suiting(energy.base), generator)
    drawn, log_weights = flow.annealing(energy, generator).draw_many(20_000, 4096)
    assert normalised_ess(log_weights) > 0.9999
    assert (histogram(drawn, states) / len(drawn) - probabilities).abs().sum() < 0.06


def test_a_product_takes_on_the_learned_base_of_a_stored_state():
    causal = peaked(SPACE)
    causal.base.use_causal(hidden=8, channels=0)
    randomise(causal.base.causal, 0.3, seeded(0))
    for energy in (ruled_energy(), causal):
        twin, states = peaked(SPACE, seed=1), all_states(SPACE, CPU)
        twin.load_state_dict(energy.state_dict())
        torch.testing.assert_close(twin.of_states(states), energy.of_states(states))
