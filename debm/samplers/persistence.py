"""What debm adds to the paper's sampler: kept particles, pooled with the fresh paths and renewed from them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from debm.annealing.engine import Annealing
from debm.annealing.weights import equal_weights, resample
from debm.energies import TotalEnergy
from debm.flow.learning import UnmaskingLearner
from debm.heuristics import Keeping
from debm.mcmc import Chains, Kernel, Kernels, Path
from debm.samplers.adaptation import Adaptation
from debm.samplers.interface import Sampler
from debm.samplers.particles import Particles, Weighted, acceptance, correlation, pooled
from debm.space import MISSING


@dataclass
class Persistence:
    """The particles of a `sampler`, with the settings of the same names in `DNFS`."""

    sampler: Sampler
    kernels: Kernels
    particles: int | None
    moves: int | None
    leaps: int
    largest_spread: float | None
    kept: Particles | None = None

    def move(self, energy: TotalEnergy, adaptation: Adaptation) -> dict[str, float]:
        """For every update while they carry the training, and else once for all their groups' turns."""
        kept, leads = self.kept, adaptation.leads
        if kept is None or (leads and adaptation.step % Keeping.groups):
            return {}
        (kernel, moves), before = self._local_moves(energy, leads), kept.x
        spread = Keeping.largest_spread if self.largest_spread is None else self.largest_spread
        kept.move(Path(energy), self.sampler.free(len(kept.x)), kernel, moves, 0.0 if leads else spread)
        if leads:
            adaptation.own_correlation = correlation(before, kept.x)
        return kernel.tune()

    def join(
        self,
        annealing: Annealing,
        starts: Chains,
        fresh: Weighted,
        batch: Tensor,
        adaptation: Adaptation,
        learner: UnmaskingLearner | None,
    ) -> tuple[Weighted, dict[str, float]]:
        """Run a group of particles backward, pool it with the fresh paths, and renew it from them.

        The first leg's `learner` is shown both, with the `starts` of the fresh paths' second leg.
        """
        sampler, generator, path = self.sampler, self.sampler.generator, Path(annealing.path.energy)
        kept = self.kept = self.kept or Particles.among(fresh, self.particles or max(2, len(batch)), generator)
        group = kept.group(-(-len(kept.x) // Keeping.groups) if adaptation.leads else len(kept.x))
        rows = batch[: Keeping.probed_rows if learner else 0].where(sampler.given == MISSING, sampler.given)
        x = torch.cat([kept.x[group], sampler.space.encode(rows)])
        seen = annealing.path.end(x, sampler.free(len(x)), annealing.local_fields, generator)
        held = seen.rows(slice(len(group)))
        log_backward = annealing.run(held, -1)[1]
        negatives = kept.pooled_with(fresh, log_backward)
        if learner:
            weights = pooled(-starts.u, -held.u, kept.log_weights[group]).softmax(0)
            learner.note(Chains.joined([starts, seen]), weights, len(starts.x))
        kept.exchange(path, fresh, log_backward, self.leaps, generator)

        shares = negatives.log_weights.softmax(0)
        facts = {
            "exchange_acceptance": acceptance(fresh.log_weights, log_backward),
            "path_gap": float(log_backward.mean() - fresh.log_weights.mean()),
            "fresh_share": float(shares[: len(fresh.x)].sum()),
        }
        noise = len(batch) * float(shares.square().sum().nan_to_num(0))
        adaptation.updates.append([facts["exchange_acceptance"], noise])
        return self._evened(path, negatives, len(batch)) if adaptation.moves_repay else negatives, facts

    def _evened(self, path: Path, negatives: Weighted, count: int) -> Weighted:
        """Resampled, with local moves that part the copies."""
        x = negatives.x[resample(negatives.log_weights, self.sampler.generator, count)]
        kernel, moves = self._local_moves(path.energy, leads=True)
        x = kernel.run(path, path.observe(x, self.sampler.free(count), kernel.local_fields), 1.0, moves).x
        kernel.tune()
        return Weighted(x, equal_weights(x))

    def _local_moves(self, energy: TotalEnergy, leads: bool) -> tuple[Kernel, int]:
        kernel = self.kernels.for_model(energy)
        usual = kernel.usual_moves if leads else kernel.moves_an_update(energy.space)
        return kernel, usual if self.moves is None else self.moves
