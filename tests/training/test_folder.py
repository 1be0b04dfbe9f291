import shutil

import pytest
import torch
from safetensors.torch import save_file

import debm
from debm import DebmError
from debm.files import replacing
from debm.training.folder import RunFolder

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "moved")


def test_a_run_holds_its_config_models_and_figures(run):
    names = {path.relative_to(run).as_posix() for path in run.rglob("*")}
    assert {"config.yaml", "best.safetensors", "latest.safetensors", "figures/histograms.png"} <= names
    assert debm.load(run, latest=True).step == 60


def test_a_moved_run_evaluates_and_trains_on(copy, rows):
    model = debm.load(copy)
    assert model.evaluate().log_z == pytest.approx(model.log_z)
    assert debm.fit(rows, out=copy, resume=True, steps=90, progress=False).step > 60


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "already holds a run"),
        ({"resume": True, "learning_rate": 1.0}, "cannot change learning_rate"),
        ({"resume": True, "valid": torch.zeros(4, 6)}, "data differs"),
    ],
)
def test_a_run_is_not_overwritten(copy, rows, settings, message):
    before = (copy / "resume.pt").read_bytes()
    with pytest.raises(DebmError, match=message):
        debm.fit(rows, out=copy, steps=90, progress=False, **settings)
    assert (copy / "resume.pt").read_bytes() == before


def test_a_users_own_config_is_not_overwritten(rows, tmp_path):
    (tmp_path / "config.yaml").write_text("steps: 3  # mine")
    with pytest.raises(DebmError, match="would be overwritten"):
        debm.fit(rows, out=tmp_path, config=tmp_path / "config.yaml", progress=False)


def test_a_folder_in_use_is_refused(copy, rows):
    with RunFolder(copy).claimed(resume=True), pytest.raises(DebmError, match="another process"):
        debm.fit(rows, out=copy, resume=True, progress=False)


def test_truncated_files_are_named(copy, rows):
    for name in ("resume.pt", "best.safetensors"):
        (copy / name).write_bytes((copy / name).read_bytes()[:5000])
    with pytest.raises(DebmError, match=r"resume\.pt is damaged"):
        debm.fit(rows, out=copy, resume=True, progress=False)
    with pytest.raises(DebmError, match=r"best\.safetensors is damaged"):
        debm.load(copy)


def test_a_later_format_is_refused(copy):
    save_file({}, copy / "best.safetensors", {"debm": '{"format": 99}'})
    with pytest.raises(DebmError, match="format version 99"):
        debm.load(copy)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("whole")
    with pytest.raises(OSError, match="full"), replacing(path) as partial:
        partial.write_text("ha")
        raise OSError("the disk is full")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["whole"]
