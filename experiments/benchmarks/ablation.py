"""Switch off one heuristic at a time, on a fixed panel.

Each cell is the validation likelihood, and then the flow's quality: the acceptance of exchanges in the second half.

Usage: python experiments/benchmarks/ablation.py TWENTY [NAME...]
TWENTY has a subfolder for each of the panel's sets. A NAME that is a number is the default with that seed.
"""

import math
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from debm.api.assembly import assemble
from debm.config.run import Config
from debm.data import load_dataset
from debm.inference.budget import Budget
from debm.inference.likelihood import Audit

STEPS, SCORING_EVALUATIONS = 600, 40_000
PANEL = ("plants", "accidents")  # the two on which the flow has most to learn
ABLATIONS = {
    "quadratic term": {"heuristics.Updates.stiffness": 0.0},
    "cubic growth": {"heuristics.FirstLeg.growth": 0.0},
    "second hidden layer": {"heuristics.FirstLeg.deep_features": 0},
    "weight clipping": {"heuristics.FirstLeg.heaviest": math.inf},
    "residual loss": {"heuristics.FirstLeg.residual_range": (0.0, 0.0)},
    "energy warm-up": {"heuristics.Updates.warm_up": 1},
    "probed rows": {"heuristics.Keeping.probed_rows": 0},
    "blind moves": {"heuristics.LocalMoves.blind_moves": 0.0},
    "moves after resampling": {"samplers.adaptation.Adaptation.moves_repay": False},
    "cold scouts": {"heuristics.MissedModes.cold": 1.0},
}


def score(folder, name, seed):
    dataset = load_dataset(*(next((folder / name).glob(f"*.{part}.*")) for part in ("train", "valid")))
    training = assemble(Config(steps=STEPS, seed=seed), dataset, None)
    facts = [training.update() for _ in range(STEPS)]
    acceptance = fmean(each.get("exchange_acceptance", 0) for each in facts[STEPS // 2 :])
    energy, first = training.learner.average, training.learner.flow.eval().unmasking
    budget = Budget.of_evaluations(energy, SCORING_EVALUATIONS)
    audit = Audit.of(energy, lambda: first, dataset.valid, budget, training.generator, "importance", thorough=False)
    return f"{-float(energy.of_states(dataset.valid).mean()) - audit.partition.forward.value:.2f}, {acceptance:.3f}"


if __name__ == "__main__":
    for chosen in sys.argv[2:] or ["0", "1", "2", *ABLATIONS]:
        with ExitStack() as stack:
            for target, value in ({} if chosen.isdigit() else ABLATIONS[chosen]).items():
                stack.enter_context(patch(f"debm.{target}", value))
            scores = [score(Path(sys.argv[1]), name, int(chosen) if chosen.isdigit() else 0) for name in PANEL]
        print(f"| {chosen} | {' | '.join(scores)} |", flush=True)
