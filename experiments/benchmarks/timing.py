"""Timing, for the other scripts."""

import tempfile
import time
from statistics import median

import torch

from debm.api.assembly import assemble
from debm.config.run import Config
from debm.training.folder import RunFolder


def milliseconds(jobs, rounds):
    """The median time of each job, with the jobs taking turns. The first round is a warm-up."""
    times = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: median(each[1:]) for name, each in times.items()}


def milliseconds_an_update(dataset, energy, sampler, seconds):
    """The mean over some updates of a run, after the first few."""
    training = assemble(Config(energy=energy, sampler=sampler), dataset, RunFolder(tempfile.gettempdir()))
    learner, stamps = training.learner, []
    while len(stamps) < 12 or stamps[-1] - stamps[3] < seconds:
        learner.update(training.batches.next(learner), 1.0, 1.0)  # it ends by reading the loss back
        stamps.append(time.perf_counter())
    return 1000 * (stamps[-1] - stamps[3]) / (len(stamps) - 4)
