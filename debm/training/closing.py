"""What makes a trained energy a model: a flow that fits it, its log Z, and its score."""

from torch import Generator, Tensor

from debm.annealing.weights import log_mean
from debm.data import Dataset
from debm.heuristics import Closing
from debm.inference.budget import Budget
from debm.inference.fitting import fitted_flow
from debm.inference.likelihood import Audit, Evaluation
from debm.inference.weighted import scored
from debm.model import Model

RAW_PATHS = 4096


def close(
    model: Model, rows: Tensor, valid: Tensor, dataset: Dataset, budget: Budget, generator: Generator
) -> tuple[Evaluation, Tensor]:
    """Fit the model's flow near the training `rows`, estimate log Z with care, and only then look at test rows.

    Return the evaluation, and the samples that it drew.
    """
    energy = model.total_energy
    flow = model.flow = fitted_flow(energy, model.fitted_flow(), rows, budget.share(Closing.fitting_share), generator)
    audit = Audit.of(energy, lambda: flow.unmasking, valid, budget.share(Closing.log_z_share), generator)
    evaluation, samples = scored(audit, dataset.held_out, dataset.held_out_weights, budget, generator)
    raw = flow.annealing(energy, generator, 0).draw_many(RAW_PATHS, energy.chunk_rows)[1]
    evaluation.sampler_log_z = float(log_mean(raw))
    return evaluation, samples
