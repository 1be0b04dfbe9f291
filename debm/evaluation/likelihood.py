"""The likelihood of held-out rows, and whether it can be trusted."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Generator, Tensor

from debm.energies import TotalEnergy
from debm.evaluation.allowance import Allowance
from debm.evaluation.missing import log_marginals
from debm.evaluation.mmd import squared_mmd
from debm.evaluation.partition import Method, Partition, estimate_partition
from debm.evaluation.wells import Well, find_well
from debm.randomness import permutation
from debm.space import MISSING

MMD_ROWS = 1000
START_ROWS = 2400


@dataclass
class Evaluation:
    """Likelihoods are in nats a row. docs/evaluation.md explains each field."""

    log_likelihood: float
    log_likelihood_reverse: float | None
    std_error: float | None
    log_z: float
    log_z_interval: tuple[float, float]
    bracket: float
    method: str
    independent_baseline: float
    reliable: bool
    reason: str | None
    rows: int
    mmd: float | None
    sampler_log_z: float | None = None

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def lower(self) -> float:
        """The more cautious of the two likelihoods."""
        reverse = self.log_likelihood_reverse
        return self.log_likelihood if reverse is None else min(self.log_likelihood, reverse)

    def __str__(self) -> str:
        error = "" if self.std_error is None else f" +- {self.std_error:.3f}"
        reverse = self.log_likelihood_reverse
        own = "" if self.sampler_log_z is None else f"; the sampler's own: {self.sampler_log_z:.3f}"
        low, high = self.log_z_interval
        lines = [
            f"log-likelihood     {self.log_likelihood:.3f}{error} nats a row, on {self.rows:,} rows",
            *([] if reverse is None else [f"  by reverse AIS   {reverse:.3f} (bracket {self.bracket:.3f})"]),
            f"independent sites  {self.independent_baseline:.3f}",
            f"log Z              {self.log_z:.3f} ({self.method}, 95% in {low:.3f} to {high:.3f}){own}",
            *([] if self.mmd is None else [f"squared MMD        {self.mmd:.2e}"]),
            f"reliable           {'yes' if self.reliable else f'NO: {self.reason}'}",
        ]
        return "\n".join(lines)


@dataclass
class Audit:
    """log Z of one model, and the result of the search for mass that it missed."""

    energy: TotalEnergy
    partition: Partition
    well: Well | None

    @classmethod
    @torch.no_grad()
    def of(
        cls,
        energy: TotalEnergy,
        rows: Tensor,
        allowance: Allowance,
        generator: Generator,
        method: Method = "auto",
        suspects: Tensor | None = None,
    ) -> "Audit":
        """Spend about the allowance. Reverse chains and part of the search start from held-out `rows`.

        `suspects` are states where an earlier search found a well.
        """
        starts = energy.base.fill(rows[permutation(len(rows), generator)[:START_ROWS]], generator)
        partition = estimate_partition(energy, starts, allowance.share(0.85), generator, method)
        well = None
        if partition.method != "exact" and math.isfinite(partition.bracket):
            well = find_well(energy, starts, partition, allowance, generator, suspects)
        return cls(energy, partition, well)

    def doubt(self, log_likelihood: float) -> str | None:
        """Why the likelihood should not be trusted, if there is a reason."""
        partition, tolerance = self.partition, max(0.25, 0.015 * abs(log_likelihood))
        if not math.isfinite(log_likelihood + partition.bracket):
            return "the energy is not finite everywhere"
        if self.well:
            return str(self.well)
        if partition.gap > tolerance + 2 * partition.std_error:
            return f"forward and reverse AIS disagree by {partition.gap:.2f} nats; allow more minutes"
        if partition.std_error > tolerance:
            return f"log Z has a standard error of {partition.std_error:.2f} nats; allow more minutes"
        return None

    def score(self, rows: Tensor, generator: Generator, chains: int = 64) -> Evaluation:
        """Evaluate rows, whose missing cells are summed over with `chains` chains where they are many."""
        energy, partition = self.energy, self.partition
        marginals = log_marginals(energy, rows, generator, chains)
        mean = float(marginals.mean())
        reason = self.doubt(mean - partition.forward.value)
        some = rows[permutation(len(rows), generator)[:MMD_ROWS]]
        complete = some[(some != MISSING).all(1)]
        mmd = math.nan
        if len(complete) > 1:
            mmd = squared_mmd(energy.space, complete, partition.states, partition.log_weights)
        baseline = torch.cat([energy.marginals.log_prob(chunk) for chunk in rows.split(energy.chunk_rows)])
        return Evaluation(
            log_likelihood=mean - partition.forward.value,
            log_likelihood_reverse=mean - partition.reverse.value if partition.reverse else None,
            std_error=float(marginals.std()) / math.sqrt(len(rows)) if len(rows) > 1 else None,
            log_z=partition.forward.value,
            log_z_interval=partition.interval,
            bracket=partition.bracket,
            method=partition.method,
            independent_baseline=float(baseline.double().mean()),
            reliable=reason is None,
            reason=reason,
            rows=len(rows),
            mmd=mmd if math.isfinite(mmd) else None,
        )
