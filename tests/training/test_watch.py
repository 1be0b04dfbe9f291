from types import SimpleNamespace

import pytest
import torch

from debm.evaluation.wells import Well
from debm.training.watch import Score, Verdict, Watch


@pytest.mark.parametrize(
    ("log_likelihood", "margin", "log_mass", "verdict"),
    [
        (-1200, 70, 4, Verdict.BEST),
        (-1200, 70, 90, Verdict.RUINED),
        (-1200, 0.5, 0, Verdict.RUINED),
        (-1800, 70, 4, Verdict.RUINED),
    ],
    ids=["within the margin", "beyond it", "a narrow margin", "a small gain"],
)
def test_a_well_ruins_a_model_unless_it_hides_in_the_margin_of_a_large_gain(log_likelihood, margin, log_mass, verdict):
    rows = torch.zeros(10)
    watch = Watch(rows, rows, best=Score(0, -1900, 0, 0, 0, None), best_rows=rows, bar=-1900)
    audit = SimpleNamespace(well=Well(rows, 1, "the data", log_mass, seen=0))
    assert watch._judge(audit, Score(90, log_likelihood, margin, 0, 0, "a doubt"), rows)[0] is verdict
