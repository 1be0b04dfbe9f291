"""Summarise `debm compare` over seeds: who is ruined, and who gets how far how soon.

Usage: python experiments/benchmarks/race.py FOLDER..., with one folder for each seed.
"""

import json
import math
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

NEAR = 0.03  # nats


def lower(result):
    return min(result["log_likelihood"], result["log_likelihood_reverse"] or math.inf)


def final_validation(result):
    return next(check["log_likelihood"] for check in result["checks"] if check["step"] == result["best_step"])


def seconds_to_reach(result, goal):
    sound = (check for check in result["checks"] if check["verdict"] != "ruined")
    return next((check["seconds"] for check in sound if check["log_likelihood"] >= goal), math.inf)


if __name__ == "__main__":
    runs = defaultdict(list)
    for path in sorted(path for folder in sys.argv[1:] for path in Path(folder).glob("*/results.json")):
        runs[path.parent.name].append(json.loads(path.read_text()))
    goal = max(median(map(final_validation, each)) for name, each in runs.items() if name != "DNFS") - NEAR
    for name, each in runs.items():
        ruined = sum(not result["reliable"] or lower(result) < result["independent_baseline"] for result in each)
        print(
            f"{name}: {len(each)} seeds, test {median(map(lower, each)):.3f} (worst {min(map(lower, each)):.3f}), "
            f"{ruined} ruined, {sum(result['rollbacks'] for result in each)} rollbacks, "
            f"{median(seconds_to_reach(result, goal) for result in each):.1f} s to reach {goal:.3f}"
        )
