"""Time and peak memory of loading a large CSV file: python experiments/benchmarks/loading.py [--rows N]"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from debm.data import load_dataset

LABELS = np.array(["no", "yes", "red", "green", "blue", "10", "None", "other"], object)
BLOCK_ROWS = 10_000


def write_table(path: Path, rows: int, columns: int) -> None:
    """Columns of 2 to 8 labels, with 1% of the cells missing. One block of rows is repeated."""
    rng = np.random.default_rng(0)
    cells = LABELS[rng.integers(2 + np.arange(columns) % 7, size=(BLOCK_ROWS, columns))]
    cells[rng.random(cells.shape) < 0.01] = "?"
    lines = [",".join(row) + "\n" for row in cells]
    with path.open("w") as file:
        file.write(",".join(f"q{column}" for column in range(columns)) + "\n")
        for start in range(0, rows, BLOCK_ROWS):
            file.writelines(lines[: rows - start])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        write_table(path, arguments.rows, arguments.columns)
        start = time.perf_counter()
        print(load_dataset(path).describe())
        seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts in KiB
    print(f"{seconds:.1f} s, peak memory {peak:.2f} GiB")


if __name__ == "__main__":
    main()
