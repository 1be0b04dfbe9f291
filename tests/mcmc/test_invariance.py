import pytest
import torch
from targets import ALL_SPACES, BITS, MIXED, condition, draw, exact, fit_p_value, peaked

from debm.energies import Base, Pairwise, TotalEnergy
from debm.mcmc import Kernels, Path, sweep
from debm.mcmc.sweep import Sweep
from debm.runtime.errors import DebmError
from debm.runtime.randomness import seeded
from debm.space import MISSING, Space
from debm.space.enumeration import clamped

CHAINS = 20_000
MOVES = ["DMALA", "DLMC", "GWG", "Gibbs", "BlockGibbs"]


@pytest.mark.parametrize("clamps", [False, True], ids=["free", "clamped"])
@pytest.mark.parametrize("space", ALL_SPACES.values(), ids=ALL_SPACES)
@pytest.mark.parametrize("name", MOVES)
def test_a_move_leaves_its_target_invariant(name, space, clamps):
    energy, generator, t = peaked(space), seeded(0), 1.0 if name == "BlockGibbs" else 0.7
    given = condition(space, clamps)
    states, probabilities, _ = exact(energy, given, t)
    starts = draw(states, probabilities, CHAINS, generator)
    free = (given == MISSING).float().expand(CHAINS, -1) if clamps else None
    path = Path(energy)
    chains = Kernels(generator).by_name[name].run(path, path.observe(space.encode(starts), free), t, 4)
    ends = space.decode(chains.x)
    assert (ends != starts).any(1).float().mean() > 0.2
    assert fit_p_value(ends, states, probabilities) > 1e-3
    torch.testing.assert_close(chains.u, energy.network(chains.x), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("space", ALL_SPACES.values(), ids=ALL_SPACES)
@pytest.mark.parametrize("name", MOVES)
def test_a_fully_clamped_row_stays(name, space):
    energy, generator = peaked(space), seeded(0)
    x, path = energy.base.sample(200, generator), Path(energy)
    chains = path.observe(x, torch.zeros(200, space.sites))
    assert torch.equal(Kernels(generator).by_name[name].run(path, chains, 1.0, 3).x, x)


@pytest.mark.parametrize("clamps", [False, True], ids=["free", "clamped"])
def test_sweeps_reach_their_target_from_the_base(clamps):
    energy, generator, given = peaked(MIXED, "Pairwise"), seeded(0), condition(MIXED, clamps)
    x, free = clamped(MIXED, given.expand(CHAINS, -1))
    path, kernel = Path(energy), Kernels(generator).for_path(energy)
    ends = kernel.run(path, path.observe(energy.base.complete(x, free, generator), free), 0.7, 12)
    assert isinstance(kernel, Sweep)
    torch.testing.assert_close(ends.u, energy.network(ends.x), atol=1e-4, rtol=0)
    assert fit_p_value(MIXED.decode(ends.x), *exact(energy, given, 0.7)[:2]) > 1e-3


@pytest.mark.parametrize("clamps", [False, True], ids=["free", "clamped"])
def test_sweeps_of_bits_reach_their_target_across_blocks(clamps, monkeypatch):
    monkeypatch.setattr(sweep, "BLOCK", 3)
    energy, generator, given = peaked(BITS, "Pairwise"), seeded(0), condition(BITS, clamps)
    x, free = clamped(BITS, given.expand(CHAINS, -1))
    path, kernel = Path(energy), Kernels(generator).by_name["BitSweep"]
    ends = kernel.run(path, path.observe(energy.base.complete(x, free, generator), free), 0.7, 30)
    torch.testing.assert_close(ends.u, energy.network(ends.x), atol=1e-4, rtol=0)
    assert fit_p_value(BITS.decode(ends.x), *exact(energy, given, 0.7)[:2]) > 1e-3


def test_a_sweep_of_one_chain_leaves_its_start_as_it_was():
    path, start = Path(peaked(BITS, "Pairwise")), torch.zeros(1, BITS.sites)
    ends = Kernels(seeded(0)).by_name["BitSweep"].run(path, path.observe(start), 0.0, 1)
    assert ends.x.any() and not start.any()


@pytest.mark.parametrize("space", ALL_SPACES.values(), ids=ALL_SPACES)
@pytest.mark.parametrize("name", ["MLP", "RBM", "Pairwise"])
def test_the_energy_after_chosen_moves_is_that_of_the_moved_states(name, space):
    energy = peaked(space, name)
    x = energy.base.sample(20, seeded(0))
    owner, move = energy.sites.moves(x, None).flatten(1).nonzero().T
    true = energy.learned(energy.sites.jump(x[owner], move)[0])
    torch.testing.assert_close(energy.learned_after(x, energy.learned(x), owner, move), true, atol=1e-4, rtol=1e-5)


def test_block_gibbs_takes_more_moves_as_a_wide_model_ages_and_remembers_its_age():
    old, restored = (Kernels(seeded(0)).by_name["BlockGibbs"] for _ in range(2))
    moves = []
    for _ in range(20_000):
        moves.append(old.moves_an_update(Space.bits(513)))
        old.tune()
    restored.load_state_dict(old.state_dict())
    assert moves[:1] + moves[4999::5000] == [4, 8, 13, 16, 16]
    assert [restored.moves_an_update(Space.bits(sites)) for sites in (512, 513)] == [4, 16]


def test_gwg_mixes_where_every_flip_is_accepted():
    energy, generator = TotalEnergy(Pairwise(BITS), Base.uniform(BITS)), seeded(0)
    path = Path(energy)
    ends = Kernels(generator).by_name["GWG"].run(path, path.observe(torch.zeros(4000, 6)), 1.0, 200).x
    assert (ends.sum(1) % 2).mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("name", ["DMALA", "DLMC"])
def test_step_sizes_tune_themselves(name):
    energy, generator = peaked(Space.bits(100), "Pairwise", scale=0.15), seeded(0)
    path, kernel = Path(energy), Kernels(generator).by_name[name]
    chains, rates = path.observe(energy.base.sample(128, generator)), []
    kernel.log_sizes[-1] = -9.0
    for _ in range(80):
        chains = kernel.run(path, chains, 1.0, 2)
        rates.append(kernel.tune()["move_acceptance"])
    assert rates[0] > 0.95
    assert sum(rates[-20:]) / 20 == pytest.approx(0.574, abs=0.08)


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [("BlockGibbs", "MLP", "needs the energy RBM"), ("GWG", "Stepped", "no gradient")],
)
def test_an_unsuitable_energy_is_named(name, kind, message):
    path = Path(peaked(BITS, kind))
    with pytest.raises(DebmError, match=message):
        Kernels(seeded(0)).by_name[name].run(path, path.observe(torch.zeros(2, 6)), 1.0, 1)
