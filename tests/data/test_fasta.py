import pytest

from debm.data import load_dataset
from debm.errors import DebmError
from debm.space import MISSING

RESIDUES = "ACDEFGHIKLMNPQRSTVWY"


def fasta(sequences):
    return "".join(f">s{index}\n{sequence}\n" for index, sequence in enumerate(sequences))


def test_whole_alphabet_and_unknown_residues(save, tmp_path):
    path = save(">a\nMK\nl-\n>b\nMXE.\n", "a.fasta")
    codec = load_dataset(path).codec
    table = codec.read(path)
    assert codec.sizes == (21,) * 4
    assert table.rows.tolist() == [[11, 9, 10, 0], [11, MISSING, 4, 0]]
    codec.write(tmp_path / "out.fasta", table.rows)
    assert codec.read(tmp_path / "out.fasta").rows.tolist() == table.rows.tolist()
    codec.write(tmp_path / "out.fasta", table.rows.clamp(min=1), like=table)
    assert (tmp_path / "out.fasta").read_text() == ">a\nMKL-\n>b\nMAE-\n"


def test_nucleotides(save):
    data = load_dataset(save(fasta(["ACGN", "AAGT"]), "a.fa"))
    assert data.codec.columns[0].labels == tuple("-ACGT")
    assert data.describe().endswith("1 missing cells")


def test_copies_stay_on_one_side(save):
    data = load_dataset(save(fasta([f"M{a}{b}" for a in RESIDUES for b in "ELP"] * 3), "a.fasta"))
    assert (len(data.train), len(data.valid)) == (162, 18)
    assert not set(map(tuple, data.train.tolist())) & set(map(tuple, data.valid.tolist()))


def test_unaligned_sequences(save):
    with pytest.raises(DebmError, match=r"sequence 3 \(s2\): 2 sites"):
        load_dataset(save(fasta(["MKL", "MKE", "MK"]), "a.fasta"))
