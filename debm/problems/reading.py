"""Graph files: DIMACS, Gset and plain edge lists."""

import csv
import re
import unicodedata
from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from debm.errors import DebmError
from debm.problems.graph import Graph

Format = Literal["auto", "dimacs", "gset", "edges"]
Line = tuple[str, list[str]]  # where it is, and its fields
MOST_NODES = 1_000_000
WHOLE = re.compile(r"(0|-?[1-9]\d*)(\.0+)?")  # a column with gaps is often saved as 1.0, 2.0
HEADERS = [("source", "target"), ("from", "to"), ("src", "dst"), ("node1", "node2")]


def as_graph(source: Any, format: Format = "auto") -> Graph:
    """From a path or a networkx graph."""
    if isinstance(source, str | PathLike):
        return read_graph(Path(source).expanduser(), format)
    if not hasattr(source, "is_multigraph"):
        raise DebmError(f"expected a path or a networkx graph, not {type(source).__name__}")
    return Graph.from_networkx(source)


def read_graph(path: Path, format: Format = "auto") -> Graph:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise DebmError(f"cannot read the graph {path}: {error}") from error
    numbered = enumerate(unicodedata.normalize("NFC", text).splitlines(), 1)
    kept = {f"{path}, line {number}": line for number, line in numbered if line.strip()[:1] not in "#%"}
    words = [(where, line.split()) for where, line in kept.items()]
    if not words:
        return Graph()
    format = _recognise(words) if format == "auto" else format
    if format != "edges":
        return _dimacs(words) if format == "dimacs" else _gset(words)
    for separator in ("\t", ";", ","):
        if 2 * sum(separator in line.strip() for line in kept.values()) > len(kept):
            return _edge_list([(where, _cells(where, line, separator)) for where, line in kept.items()])
    return _edge_list(words)


def _cells(where: str, line: str, separator: str) -> list[str]:
    if line.count('"') % 2:
        raise DebmError(f"{where}: a quotation mark is not closed on its line")
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _recognise(lines: list[Line]) -> Format:
    if any(fields[0] == "p" and len(fields) == 4 for _, fields in lines):
        return "dimacs"
    (where, first), rest = lines[0], [fields for _, fields in lines[1:]]
    if len(first) != 2 or not all(map(str.isdecimal, first)):
        return "edges"
    if any(len(fields) == 3 for fields in rest):
        return "gset"
    nodes, edges = map(int, first)
    if edges == len(rest) and all(end.isdecimal() and 0 < int(end) <= nodes for fields in rest for end in fields):
        raise DebmError(f"{where} is either an edge or the counts of nodes and edges: pass --format edges or gset")
    return "edges"


def _dimacs(lines: list[Line]) -> Graph:
    (where, header), *rest = [line for line in lines if line[1][0] != "c"] or lines
    if header[0] != "p":
        raise DebmError(f"{where}: expected `p edge NODES EDGES` before any edge")
    for place, fields in rest:
        if fields[0] != "e":
            raise DebmError(f"{place}: expected `e NODE NODE`, not {' '.join(fields)!r}")
    return _gset([(where, header[2:]), *((place, fields[1:]) for place, fields in rest)])


def _gset(lines: list[Line]) -> Graph:
    """The counts of nodes and edges, then edges between nodes that are numbered from 1."""
    (where, header), *rest = lines
    if len(header) != 2 or not all(map(str.isdecimal, header)) or int(header[0]) > MOST_NODES:
        raise DebmError(f"{where}: expected the counts of nodes (at most {MOST_NODES:,}) and edges")
    nodes, edges = map(int, header)
    graph = Graph({node + 1: node for node in range(nodes)})
    for place, fields in rest:
        if len(fields) not in (2, 3) or not all(end.isdecimal() and int(end) in graph.index for end in fields[:2]):
            raise DebmError(f"{place}: expected two nodes from 1 to {nodes}, not {' '.join(fields)!r}")
        graph.add_edge(int(fields[0]), int(fields[1]), fields[2] if fields[2:] else 1, place)
    if edges not in (len(rest), len(graph.edges), 2 * len(rest)):  # some files count each direction
        raise DebmError(f"{where} announces {edges:,} edges, but {len(rest):,} follow")
    return graph


def _by_header(lines: list[Line]) -> list[Line]:
    """Below a header that names the two ends, keep those columns and the weight. Titles above it go."""
    for position, (_, fields) in enumerate(lines[:10]):
        names = [field.lower() for field in fields]
        for ends in HEADERS:
            if set(ends) <= set(names):
                if len(names) > 2 and "weight" not in names:
                    raise DebmError(f"{lines[position][0]}: name the column of weights `weight`, or keep two columns")
                columns = [names.index(name) for name in (*ends, "weight") if name in names]
                rows = [(where, [*cells, *[""] * len(names)]) for where, cells in lines[position + 1 :]]
                return [(where, [cells[column] for column in columns]) for where, cells in rows]
    return lines


def _edge_list(lines: list[Line]) -> Graph:
    """`NODE NODE [WEIGHT]` for an edge, and a lone `NODE` for one that may have none."""
    lines = _by_header([line for line in lines if any(line[1])])
    worded = [where for where, fields in lines if not all(WHOLE.fullmatch(end) for end in fields[:2] if end)]
    lone = {where for where, fields in lines if len(fields) == 1}
    if worded and len(lines) > 3 * len(worded) and (len(worded) == 1 or lone.issuperset(worded)):
        raise DebmError(f"{worded[0]} is text among numbered nodes; if it is a title or a note, put # before it")
    graph = Graph()
    for where, fields in lines:
        if len(fields) > 3 or not fields[0] or (any(fields[2:]) and not fields[1]):
            raise DebmError(f"{where}: expected `NODE NODE [WEIGHT]`, not {fields}")
        ends: list[Hashable] = [end if worded else int(end.partition(".")[0]) for end in fields[:2] if end]
        if len(ends) == 1:
            graph.add_node(ends[0])
        else:
            graph.add_edge(ends[0], ends[1], fields[2] if fields[2:] else 1, where)
    return graph
