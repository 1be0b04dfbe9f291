"""Aligned sequences in FASTA format."""

from collections import Counter
from pathlib import Path

import numpy as np

from debm.data.cells import Cells
from debm.data.limits import check_sites
from debm.data.options import DataOptions
from debm.data.readers.files import open_text
from debm.data.schema import Schema
from debm.errors import DebmError

FASTA_SUFFIXES = (".fasta", ".fa", ".faa", ".fna", ".fas", ".afa", ".a2m")

# Each alphabet, and its codes for an uncertain or unusual residue, which are read as missing.
DNA = ("-ACGT", "NRYSWKMBDHV")
RNA = ("-ACGU", "NRYSWKMBDHV")
PROTEIN = ("-ACDEFGHIKLMNPQRSTVWY", "XBZJUO")


def read_fasta(path: Path, options: DataOptions, known: Schema | None) -> Cells:
    ids: list[str] = []
    pieces: list[list[str]] = []
    with open_text(path) as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if line.startswith(">"):
                ids.append(line[1:].strip())
                pieces.append([])
            elif line and not line.startswith((";", "#")):
                if not pieces or not line.isascii():
                    raise DebmError(f"{path}, line {number}: this is neither a >name nor its sequence")
                pieces[-1] += line.split()
    sequences = ["".join(piece).upper().replace(".", "-").removesuffix("*") for piece in pieces]
    if not any(sequences):
        raise DebmError(f"{path} holds no sequences")
    length = Counter(map(len, sequences)).most_common(1)[0][0]
    check_sites(str(path), length)
    for row, (name, sequence) in enumerate(zip(ids, sequences, strict=True), 1):
        if len(sequence) != length:
            raise DebmError(
                f"{path}, sequence {row} ({name}): {len(sequence)} sites, where most have {length}. "
                "The sequences must be aligned"
            )
    codes = np.frombuffer("".join(sequences).encode(), np.uint8).reshape(len(sequences), length)
    return Cells(str(path), codes, [chr(code) for code in range(128)], ids=ids, sequences=True)


def find_alphabet(cells: Cells) -> tuple[str, str]:
    """Nucleotides where they make up nine tenths of the residues, and else amino acids."""
    counts = sum(np.bincount(column, minlength=128) for column in cells.codes.T)

    def total(symbols: str) -> int:
        return int(np.take(counts, list(symbols.encode())).sum())

    residues = cells.codes.size - total("-?N")
    symbols, uncertain = RNA if total("U") > total("T") else DNA
    mostly = total(symbols[1:]) >= 0.9 * residues
    return (symbols, uncertain) if mostly and not total("EFILPQ") else PROTEIN
