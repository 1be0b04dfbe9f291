import pytest
import torch
from targets import BITS, SPACES, condition, draw, exact, fit_p_value, histogram, peaked, random_flow

from debm.completions import clamped
from debm.flow.annealing import Annealing
from debm.flow.clock import EVEN
from debm.kernels import Kernels, Path
from debm.randomness import seeded
from debm.samplers import DNFS
from debm.samplers.particles import Particles, both_ends
from debm.training.learner import likelihood_gradient
from debm.weights import equal_weights

COUNT = 30_000


def distance(x, log_weights, energy, states, probabilities):
    found = histogram(energy.space.decode(x), states, log_weights.softmax(0))
    return (found - probabilities).abs().sum() / 2


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
@pytest.mark.parametrize(("slopes", "clamps"), [("exact", False), ("exact", True), ("gradient", False)])
def test_the_exchange_leaves_the_target_invariant(space, slopes, clamps):
    energy, generator, given = peaked(space, scale=1.5), seeded(0), condition(space, clamps)
    states, probabilities, _ = exact(energy, given)
    path, free = Path(energy), clamped(space, given.expand(COUNT, -1))[1]
    x = space.encode(draw(states, probabilities, COUNT, generator))
    particles, index = Particles(path.observe(x, free), equal_weights(x)), torch.arange(COUNT)
    flow, kernel = random_flow(space, slopes=slopes, scale=0.35), Kernels(generator).for_path(energy)
    annealing = Annealing(path, EVEN.grid(2), generator, flow, kernel)
    exchange = particles.exchange(index, energy.base.complete(x, free, generator), annealing, None)

    assert 0.1 < exchange.accepted.float().mean() < 0.9
    assert fit_p_value(space.decode(exchange.fresh.x), states, probabilities) < 1e-9
    assert fit_p_value(space.decode(particles.chains.x), states, probabilities) > 1e-3
    assert distance(*both_ends(x, equal_weights(x), index, exchange), energy, states, probabilities) < 0.015


def test_reweighting_follows_a_change_of_the_energy():
    before, after, generator = peaked(BITS), peaked(BITS), seeded(0)
    with torch.no_grad():
        after.network.fields += torch.tensor([0.8, -0.8, 0.5, 0, 0, 0])
    x = BITS.encode(draw(*exact(before)[:2], COUNT, generator))
    particles = Particles(Path(before).observe(x), equal_weights(x))
    assert distance(x, particles.log_weights, after, *exact(after)[:2]) > 0.15
    particles.reweight(Path(after).observe(x), 10.0, generator)
    assert distance(particles.chains.x, particles.log_weights, after, *exact(after)[:2]) < 0.03


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
@pytest.mark.parametrize("persistent", [True, False])
def test_the_weighted_gradient_matches_the_exact_one(space, persistent):
    energy, generator = peaked(space, "MLP"), seeded(0)
    states = exact(energy)[0]
    batch, parameters = states[:5], list(energy.parameters())

    def taken_gradient():
        gradient = torch.cat([part.grad.flatten() for part in parameters])
        energy.zero_grad()
        return gradient

    (energy(space.encode(batch)).mean() + (-energy(space.encode(states))).logsumexp(0)).backward()
    expected = taken_gradient()
    sampler = DNFS(particles=4 * COUNT, persistent=persistent, intervals=2, flow_steps=1)
    sampler.setup(space, energy.base, generator)
    for _ in range(2):
        likelihood_gradient(energy, batch, sampler.sample(energy, batch))
        assert (taken_gradient() - expected).norm() < 0.03 * expected.norm()
