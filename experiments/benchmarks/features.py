"""Time every feature, from Python and from the command line, on tables of several shapes.

Usage: python experiments/benchmarks/features.py [SHAPE...]
"""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from timing import milliseconds_an_update

import debm
from debm.data import DataOptions, load_dataset
from debm.runtime.components import BUILT_IN

SHAPES = {  # rows, sites, values, and the labels of the first column
    "small": (2000, 30, 2),
    "rows_x10": (20_000, 30, 2),
    "sites_7": (2000, 7, 2),
    "sites_300": (2000, 300, 2),
    "sites_3000": (2000, 3000, 2),
    "values_50": (2000, 10, 50),
    "labels_900": (5000, 31, 2, 900),
}
STEPS, SAMPLES, FLOW_STEPS, PATHS, EVALUATION_MINUTES, SOLVING_SECONDS, MINUTES = 200, 100, 50, 32, 0.02, 0.5, 0.1


def seconds(job):
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def write_inputs(folder, rows, sites, values, labels=0):
    """Noisy copies of five patterns, a tenth as many with a few cells missing, and a graph with as many sites."""
    random = np.random.default_rng(0)
    patterns = random.integers(values, size=(5, sites))[random.integers(5, size=rows)]
    cells = np.where(random.random(patterns.shape) < 0.3, random.integers(values, size=patterns.shape), patterns)
    table = pd.DataFrame(np.char.add("v", cells.astype(str)), columns=[f"c{site}" for site in range(sites)])
    if labels:
        table["c0"] = np.char.add("v", random.integers(labels, size=rows).astype(str))
    table.to_csv(folder / "table.csv", index=False)
    gaps = random.random((rows // 10, sites)).argsort(1) < (3 if values == 2 else 2)
    table[: rows // 10].mask(gaps).to_csv(folder / "gaps.csv", index=False)
    nx.write_edgelist(nx.barabasi_albert_graph(sites, 3, 0), folder / "graph.txt", data=False)


def jobs(folder):
    """Each feature as a Python call and as a command."""
    table, gaps, graph, run = (folder / name for name in ("table.csv", "gaps.csv", "graph.txt", "run"))
    flow = partial(debm.train_flow, steps=FLOW_STEPS, samples=PATHS, progress=False)
    return {
        "train": (
            lambda: debm.fit(table, steps=STEPS, out=run, progress=False),
            f"train --data {table} --steps {STEPS} --out {run}2",
        ),
        "sample": (lambda: debm.load(run).sample(SAMPLES, 0), f"sample {run} --count {SAMPLES} --out {run}/a.csv"),
        "score": (lambda: debm.load(run).score(table), f"score {run} {table} --out {run}/b.csv"),
        "impute": (lambda: debm.load(run).impute(gaps), f"impute {run} {gaps} --out {run}/c.csv"),
        "evaluate": (
            lambda: debm.load(run).evaluate(minutes=EVALUATION_MINUTES),
            f"evaluate {run} --minutes {EVALUATION_MINUTES}",
        ),
        "flow": (
            lambda: flow(run, out=folder / "flow"),
            f"flow --target {run} --steps {FLOW_STEPS} --samples {PATHS} --out {folder}/flow2",
        ),
        "solve": (lambda: debm.solve("mis", graph, SOLVING_SECONDS), f"solve mis {graph} --seconds {SOLVING_SECONDS}"),
    }


def updates(table, sites):
    """Milliseconds an update, for each sampler with an MLP, and each energy with DNFS."""
    cases = {name: ("MLP", name) for name in BUILT_IN["sampler"]} | {"BlockGibbs": ("RBM", "BlockGibbs")}
    cases |= {name: (name, "DNFS") for name in BUILT_IN["energy"] if name != "MLP"}
    plain = load_dataset(table)
    for name, (energy, sampler) in cases.items():
        try:
            dataset = load_dataset(table, options=DataOptions(shape=(1, sites))) if energy == "ConvNet" else plain
            yield f"{name} update, ms", milliseconds_an_update(dataset, energy, sampler, seconds=1)
        except debm.DebmError:  # such as Exact on a large space
            yield f"{name} update, ms", None


def timed_run(folder):
    """The seconds that a run with a time limit trains for, and those of the whole call."""
    whole = seconds(lambda: debm.fit(folder / "table.csv", minutes=MINUTES, out=folder / "timed", progress=False))
    yield f"--minutes {MINUTES}: training, s", json.loads((folder / "timed" / "results.json").read_text())["seconds"]
    yield f"--minutes {MINUTES}: in all, s", whole


def measurements(folder, shape):
    write_inputs(folder, *SHAPES[shape])
    yield "load, s", seconds(lambda: load_dataset(folder / "table.csv"))
    yield from updates(folder / "table.csv", SHAPES[shape][1])
    for name, (call, words) in jobs(folder).items():
        yield f"{name}, s", seconds(call)
        command = [sys.executable, "-m", "debm", *words.split()]
        yield f"{name} command, s", seconds(partial(subprocess.run, command, check=True, capture_output=True))
    yield from timed_run(folder)


if __name__ == "__main__":
    columns = {}
    for chosen in sys.argv[1:] or SHAPES:
        with tempfile.TemporaryDirectory() as temporary:
            columns[chosen] = dict(measurements(Path(temporary), chosen))
    print(pd.DataFrame(columns, dtype=float).round(2).to_string(na_rep=""))
