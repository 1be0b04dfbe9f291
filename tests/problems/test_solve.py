import itertools
import json

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import debm
from debm.cli import main
from debm.problems import objectives
from debm.problems.reading import read_graph


def subsets(graph):
    return (nodes for size in range(len(graph) + 1) for nodes in itertools.combinations(graph, size))


@pytest.mark.parametrize("dense_nodes", [0, 100], ids=["sparse", "dense"])
def test_small_graphs_are_solved_exactly(dense_nodes, monkeypatch):
    monkeypatch.setattr(objectives, "DENSE_NODES", dense_nodes)
    graph = nx.relabel_nodes(nx.gnp_random_graph(10, 0.35, seed=1), lambda node: f"n{node}")
    graph.add_node("alone")
    graph.add_edge("loop", "loop")
    for number, edge in enumerate(graph.edges):
        graph.edges[edge]["weight"] = 1.5 * (number % 5) - 2
    found = debm.solve("mis", graph, 0.2)
    assert not graph.subgraph(found.nodes).edges
    assert found.value == len(found.nodes) == max(len(s) for s in subsets(graph) if not graph.subgraph(s).edges)
    cut = debm.solve("maxcut", graph, 0.2)
    best = max(nx.cut_size(graph, side, weight="weight") for side in subsets(graph))
    assert cut.value == nx.cut_size(graph, cut.nodes, weight="weight") == best


def test_graphs_without_edges_or_nodes():
    assert debm.solve("mis", nx.Graph()).nodes == []
    assert debm.solve("mis", nx.empty_graph(40)).value == 40
    assert debm.solve("maxcut", nx.empty_graph(3)).value == 0


PATH_OF_THREE = {
    "dimacs": "c a comment, with a comma\np edge 4 3\ne 1 2\ne 2 3\ne 3 2\n",
    "gset": "4 2 \n1 2 1\n2 3 1\n",
    "edges": "# a comment\n1 2\n2\t3\n3 2\n4\n",
    "named columns": "Roads\nnote,weight,to,from\nx,1,2,1\ny,1,3,2\nz,,,4\n",
    "floats beside a gap": "source,target\n1,2.0\n2,3.0\n4,\n",
    "spreadsheet": "\ufeffSource;Target\r\n1; 2\r\n\r\n2;3\r\n4;\r\n",
}


@pytest.mark.parametrize("text", PATH_OF_THREE.values(), ids=PATH_OF_THREE)
def test_every_format_gives_the_same_answer_in_the_files_labels(text, tmp_path, capsys):
    (tmp_path / "graph").write_text(text, encoding="utf-8", newline="")
    assert main(["solve", "mis", str(tmp_path / "graph"), "--seconds", "0.05", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"value": 3, "nodes": [1, 3, 4]}


@settings(derandomize=True, deadline=None, database=None)
@given(
    edges=st.dictionaries(st.sampled_from([*itertools.combinations(range(1, 7), 2)]), st.integers(-9, 9), min_size=1),
    layout=st.sampled_from(["p edge 6 {}|e {} {} {}", "6 {}|{} {} {}", "from,to,weight|{},{},{}", "# {}|{}\t{}\t{}"]),
    backwards=st.booleans(),
    newline=st.sampled_from(["\n", "\r\n", " \n\n"]),
)
def test_any_weighted_graph_survives_any_format(tmp_path_factory, edges, layout, backwards, newline):
    top, line = layout.split("|")
    lines = [line.format(*sorted(ends, reverse=backwards), weight) for ends, weight in edges.items()]
    path = tmp_path_factory.getbasetemp() / "graph"
    path.write_bytes(newline.join([top.format(len(edges)), *lines]).encode())
    graph = read_graph(path)
    labels = list(graph.index)
    assert {tuple(sorted((labels[a], labels[b]))): weight for (a, b), weight in graph.edges.items()} == edges


def test_labels_may_hold_blanks(tmp_path):
    (tmp_path / "graph").write_text('New York,Rome,2\n"Bonn, DE",Rome,0.5\n')
    graph = read_graph(tmp_path / "graph")
    assert (list(graph.index), graph.edges) == (["New York", "Rome", "Bonn, DE"], {(0, 1): 2, (1, 2): 0.5})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p edge 2 1\ne 1 3", "line 2: expected two nodes from 1 to 2"),
        ("p edge 3 5\ne 1 3", "announces 5 edges, but 1 follow"),
        ("3 2\n1 2 1\n2 3 x", "line 3: the weight 'x'"),
        ("a b 1\nb a 2", "line 2: this edge was listed before"),
        ("a b\na b c d", "line 2: expected"),
        ("from,to,weight\na,b,", "line 2: the weight ''"),
        ('a,b\nc,"d\ne"', "line 2: a quotation mark"),
        ("a,b\n,c", "line 2: expected"),
        ("3 2\n1 2\n2 3", "--format"),
        ("left right\n1 2\n2 3\n3 4", "line 1 is text"),
        ("```\n1 2\n2 3\n3 4\n4 5\n5 6\n```", "line 1 is text"),
    ],
)
def test_a_malformed_line_is_named(text, message, tmp_path):
    (tmp_path / "graph").write_text(text)
    with pytest.raises(debm.DebmError, match=message):
        debm.solve("maxcut", tmp_path / "graph")
