import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from landscapes import model_of, planted, tabled

import debm
from debm.cli import main
from debm.report.shares import share_chart
from debm.space import Space

ROOT = Path(__file__).parents[2]
STORED, TABLE = ROOT / "tests/stored/1", ROOT / "datasets/example.csv"


def test_a_run_of_format_1_has_a_landscape(tmp_path, capsys):
    out = tmp_path / "assigned.csv"
    words = [
        "landscape",
        STORED,
        "--data",
        TABLE,
        "--out",
        out,
        "--figures",
        tmp_path / "drawn",
        "--depth",
        0,
        "--json",
    ]
    assert main(list(map(str, words))) == 0
    found, model, written = json.loads(capsys.readouterr().out), debm.load(STORED), pd.read_csv(out)
    basins = found["basins"]
    states = torch.tensor([basin["state"] for basin in basins])
    assert [basin["energy"] for basin in basins] == pytest.approx(model.energy(states, indices=True).tolist(), abs=1e-4)
    assert model.codec.read(pd.DataFrame([basin["labels"] for basin in basins])).rows.tolist() == states.tolist()
    assert sum(basin["model_share"] for basin in basins) == pytest.approx(1)
    assert np.diagonal(found["barriers"]).tolist() == [basin["energy"] for basin in basins]
    assert written.pop("basin").tolist() == found["assignments"]
    assert written.equals(pd.read_csv(TABLE))
    shares = np.bincount(found["assignments"], minlength=len(basins)) / len(written)
    assert shares == pytest.approx([basin["data_share"] for basin in basins])
    assert (tmp_path / "drawn" / "basins.png").exists()


def test_the_table_repeats_with_its_seed(run, capsys):
    assert main(["landscape", str(run)]) == 0
    printed = capsys.readouterr().out
    assert printed == f"{debm.landscape(run)}\n"
    assert printed.split()[:3] == ["basin", "model", "data"]
    assert printed.endswith("barriers are exact.\n")


def test_a_row_with_missing_cells_goes_to_the_basin_that_its_other_cells_imply():
    model = planted(Space.bits(16), shares=(0.7, 0.3), noise=0.01)
    first, second = model.network.patterns
    rows = model.network.patterns.repeat(20, 1).float()
    rows[:, (first != second).nonzero()[2:]] = np.nan  # zeros there would be nearer one pattern for all rows
    assert debm.landscape(model, rows.numpy()).assignments.tolist() == [0, 1] * 20


def test_a_row_counts_as_often_as_its_weight_says():
    model = planted(Space.bits(16), shares=(0.7, 0.3))
    table = pd.DataFrame(model.network.patterns.numpy(), columns=model.codec.names).assign(count=[1, 9])
    given = debm.landscape(model, table, weights="count")
    assert given.assignments.tolist() == [0, 1]
    model.held_out = model.network.patterns, torch.tensor([1.0, 9.0])
    for found in (given, debm.landscape(model)):
        assert [basin.data_share for basin in found.basins] == pytest.approx([0.1, 0.9])


def test_the_shares_of_a_large_model_are_its_own():
    model = planted(Space.bits(50), shares=(0.7, 0.3), noise=0.3)
    found = debm.landscape(model, model.network.draw(50, 0)[0].numpy(), samples=2000)
    assert [basin.model_share for basin in found.basins] == pytest.approx([0.7, 0.3], abs=0.03)


def test_samples_that_run_out_of_time_are_called_approximate(monkeypatch):
    monkeypatch.setattr("debm.heuristics.Answers.fewest_effective", 2000)
    model = planted(Space.bits(50), shares=(0.7, 0.3), noise=0.3)
    rows = model.network.draw(50, 0)[0].numpy()
    hurried = debm.landscape(model, rows, samples=500, minutes=1e-7)
    assert hurried.as_dict()["approximate"] and "paths are needed" in hurried.as_dict()["shortfall"]
    assert "rest on approximate samples" in str(hurried) and "more minutes=" in str(hurried)
    assert "approximate" in share_chart(hurried).legends[0].get_texts()[0].get_text()
    patient = debm.landscape(model, rows, samples=500, minutes=1)
    assert not patient.as_dict()["approximate"] and "approximate" not in str(patient)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--depth -1", "--depth must be 0 or more"),
        ("--depth nan", "--depth must be 0 or more"),
        ("--max_basins 0", "--max_basins must be a positive integer"),
        ("--samples -5", "--samples must be a positive integer"),
        ("--samples 1000000000000000", "--samples 1000000000000000"),
        ("--minutes 0", "--minutes must be positive"),
        ("--seed -1", "cannot be negative"),
        ("--weights count", "needs --data"),
        ("--out a.csv", "--out needs --data"),
        ("--data rows.csv --out rows.csv", "would replace the input"),
        ("--figures rows.csv", "takes a folder"),
        ("--data absent.csv", "absent.csv"),
    ],
)
def test_bad_input_gets_one_line(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TABLE, "rows.csv")
    assert main(["landscape", str(STORED), *words.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert Path("rows.csv").read_bytes() == TABLE.read_bytes()


def test_an_energy_that_is_not_finite_is_refused():
    model = model_of(tabled(Space.bits(2), torch.tensor([0, torch.inf, torch.inf, 1])))
    with pytest.raises(debm.DebmError, match="not finite"):
        debm.landscape(model, np.zeros((1, 2)))
