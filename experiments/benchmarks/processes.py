"""Particles a second with one and with two one-thread processes.

Usage: python experiments/benchmarks/processes.py DATA MINUTES [OPTION...], where the options go to `debm train`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml


def particles_per_second(processes, data, minutes, *options):
    """Over the whole of training, checks and checkpoints included."""
    with tempfile.TemporaryDirectory() as out:
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", str(processes)]
        loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
        command = ["-m", "debm", "train", "--data", data, "--minutes", minutes, "--device", "cpu", "--out", out]
        subprocess.run(
            [*launcher, *loopback, *command, *options], env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True
        )
        results = json.loads(Path(out, "results.json").read_text())
        particles = yaml.safe_load(Path(out, "config.yaml").read_text())["batch_size"]
    return processes * particles * results["steps"] / results["seconds"]


if __name__ == "__main__":
    one, two = (particles_per_second(processes, *sys.argv[1:]) for processes in (1, 2))
    print(f"{one:,.0f} and {two:,.0f} particles a second: {two / one:.2f} times")
