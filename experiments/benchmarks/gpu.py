"""Check and time the CUDA path: run the GPU tests, then time updates of each energy on both devices.

Usage, from the repository's root: python experiments/benchmarks/gpu.py. Without a GPU it times the CPU alone.
"""

import sys
import tempfile
import time

import pytest
import torch

from debm.assembly import assemble
from debm.config import Config
from debm.data import load_dataset
from debm.training.folder import RunFolder

SECONDS = 3
RESNET = {"class": "ConvNet", "channels": 64, "blocks": 6}
CASES = [
    ("MLP", "DNFS"),
    ("MLP", {"class": "DNFS", "network": "leTF", "persistent": False}),
    ("RBM", "DNFS"),
    ("Pairwise", "GWG"),
    (RESNET, "DMALA"),
]


def milliseconds_an_update(dataset, energy, sampler, device):
    training = assemble(
        Config(energy=energy, sampler=sampler, device=device), dataset, RunFolder(tempfile.gettempdir())
    )
    learner, stamps = training.learner, []
    while len(stamps) < 3 or stamps[-1] - stamps[0] < SECONDS:
        learner.update(training.batches.next(learner.energy), 1.0, 1.0)  # it ends by reading the loss back
        stamps.append(time.perf_counter())
    return 1000 * (stamps[-1] - stamps[0]) / (len(stamps) - 1)


if __name__ == "__main__":
    status, digits = pytest.main(["-q", "tests/training/test_devices.py"]), load_dataset("digits")
    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        for case in CASES:
            print(f"{device}: {case}: {milliseconds_an_update(digits, *case, device):.1f} ms an update")
    sys.exit(status)
