"""Switch off one heuristic at a time, and print validation likelihoods on a fixed panel. A star means unreliable.

Usage: python experiments/benchmarks/ablation.py TWENTY [NAME...]
TWENTY has a subfolder for each of the panel's sets. A NAME that is a number is the default with that seed.
"""

import json
import math
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import debm

STEPS = 800
PANEL = {  # smooth; few rows; hard rules that are found; hard rules and modes that the energy must learn itself
    "plants": {},
    "dna": {},
    "accidents": {},
    "mushrooms": {"base": "marginals"},
}
ABLATIONS = {
    "quadratic term": {"heuristics.Updates.stiffness": 0.0},
    "second hidden layer": {"heuristics.FirstLeg.deep_features": 0},
    "weight clipping": {"heuristics.FirstLeg.heaviest": math.inf},
    "residual loss": {"heuristics.FirstLeg.residual_range": (0.0, 0.0)},
    "flow warm-up": {"heuristics.FirstLeg.warm_up": 1},
    "energy warm-up": {"heuristics.Updates.warm_up": 1},
    "probed rows": {"heuristics.Keeping.probed_rows": 0},
    "blind moves": {"heuristics.LocalMoves.blind_moves": 0.0},
    "moves after resampling": {"samplers.adaptation.Adaptation.moves_repay": False},
    "cold scouts": {"heuristics.MissedModes.cold": 1.0},
}


def score(folder, name, seed):
    train, valid = (next((folder / name).glob(f"*.{part}.*")) for part in ("train", "valid"))
    with tempfile.TemporaryDirectory() as out:
        debm.fit(train, valid=valid, steps=STEPS, seed=seed, out=out, progress=False, **PANEL[name])
        results = json.loads((Path(out) / "results.json").read_text())
    lower = min(results["log_likelihood"], results["log_likelihood_reverse"] or math.inf)
    return f"{lower:.2f}{'' if results['reliable'] else '*'} ({results['seconds']:.0f} s)"


if __name__ == "__main__":
    for chosen in sys.argv[2:] or ["0", "1", "2", *ABLATIONS]:
        with ExitStack() as stack:
            stack.enter_context(patch("debm.report.monitor.Monitor.draw"))
            for target, value in ({} if chosen.isdigit() else ABLATIONS[chosen]).items():
                stack.enter_context(patch(f"debm.{target}", value))
            scores = [score(Path(sys.argv[1]), name, int(chosen) if chosen.isdigit() else 0) for name in PANEL]
        print(f"| {chosen} | {' | '.join(scores)} |", flush=True)
