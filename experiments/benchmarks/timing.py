"""Side-by-side timing, for the other scripts."""

import time
from statistics import median

import torch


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
