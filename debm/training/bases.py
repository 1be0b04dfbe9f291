"""Building the base that a run asks for, or the one that suits its data."""

import copy

import torch
from torch import Tensor

from debm.data import Dataset
from debm.energies import Base
from debm.energies.raster import suits_raster
from debm.energies.rule_search import find_rules
from debm.flow.mixture import Mixture, fit_mixture
from debm.heuristics import BaseChoice, BaseFit, FirstLeg
from debm.runtime.randomness import built_with, integers, seeded
from debm.space import MISSING
from debm.training.base_learner import BaseLearner


def build_base(kind: str | None, dataset: Dataset, marginals: Base, rows: Tensor) -> Base:
    """The base of this `kind`, or else the one that suits. `rows` are complete training rows, in a random order.

    A causal base is returned untrained. The result is the same for every process and seed.
    """
    space, base, generator = dataset.space, copy.deepcopy(marginals), seeded(0)
    if kind is None and (space.shape or dataset.endless):
        kind = "causal" if suits_raster(space) and dataset.train.min() > MISSING else "marginals"
    if kind in ("marginals", "uniform"):
        return base if kind == "marginals" else Base.uniform(space)
    if kind == "causal":
        hidden = max(32, min(len(dataset.train) // BaseFit.rows_a_unit, BaseFit.most_weights // space.features, 512))
        size = BaseFit.image_network if space.shape else (hidden, 0)
        built_with(generator, lambda: base.use_causal(*size))
        return base

    if space.binary and not space.shape and space.sites <= FirstLeg.most_steps:
        base.rules = find_rules(torch.cat([dataset.train, dataset.valid]))
    if kind != "rules":
        valid = marginals.fill(dataset.valid[:: -(-len(dataset.valid) // BaseChoice.race_rows)], generator)
        x = space.encode(valid)

        def score(mixture: Mixture) -> float:
            return float(mixture.log_joint(x).logsumexp(1).mean())

        found = max((fit_mixture(base, rows, generator, price) for price in (1.0, BaseChoice.lenient)), key=score)
        product = Mixture(base, base.mean.flatten()[None], torch.ones(1))
        clustered = score(found) > (1 - BaseChoice.least_gain) * score(product)
        if kind == "mixture" or (clustered and _beats_a_network(score(found), marginals, rows, valid)):
            base.use_mixture(found.means, found.shares)
            return base
    if base.rules is None or not (base.rules.signs.abs().sum(1) > 1).any():  # the marginals see to constant columns
        return copy.deepcopy(marginals)
    base.use_mixture(base.mean[None], torch.ones(1))
    return base


def _beats_a_network(score: float, marginals: Base, rows: Tensor, valid: Tensor) -> bool:
    """Whether a mixture's validation `score` is above that of a small causal network.

    If not, the data is no set of clusters, and the mixture's ridges would only be in the energy's way.
    """
    rival, generator = copy.deepcopy(marginals), seeded(0)
    built_with(generator, lambda: rival.use_causal(BaseChoice.race_hidden, 0))
    assert rival.causal is not None
    learner = BaseLearner(rival.causal, valid, decay=0.0)
    while not learner.done and learner.score < score:
        batch = rows[integers(len(rows), BaseChoice.race_batch, generator)].long()
        learner.update(batch, (learner.updates + 1) / BaseChoice.race_steps)
    return learner.score < score


def kind_of(base: Base) -> str:
    """The setting that gives a base again, which `build_base` chose."""
    if base.mixture:
        return "mixture" if len(base.mixture.shares) > 1 else "rules"
    return "causal" if base.causal else "marginals"
