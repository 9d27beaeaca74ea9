import doctest
import inspect
import io

import networkx as nx
import pytest

import enwalk
from enwalk.operations.embeddings import write_walks


def test_lists_arrays_and_text_hold_the_same_walks():
    graph = nx.DiGraph([("a", "é" * 70), ("é" * 70, "b c"), ("b c", "a"), ("a", "end")])
    options, text = {"directed": True, "walks": 50, "length": 9}, io.BytesIO()
    walks = list(enwalk.walk(graph, **options))
    chunks = enwalk.walk_arrays(graph, **options)
    assert [[ids[node] for node in row if node >= 0] for nodes, ids in chunks for row in nodes.tolist()] == walks
    assert write_walks(text, graph=graph, **options) == 200
    spelled = "".join(" ".join(name.replace("b c", '"b\\u0020c"') for name in walk) + "\n" for walk in walks)
    assert text.getvalue().decode() == spelled


@pytest.mark.parametrize("name", ["walk", "walk_arrays", "embed"])
def test_a_misspelt_keyword_names_the_right_one(name):
    with pytest.raises(enwalk.EnwalkError, match=r'no keyword "lenght" \(did you mean length'):
        getattr(enwalk, name)(nx.path_graph(3), lenght=5)


@pytest.mark.parametrize("name", ["walk", "walk_arrays", "embed"])
def test_a_docstring_describes_every_parameter_and_its_example_runs(name):
    function = getattr(enwalk, name)
    assert all(f" {parameter}: " in function.__doc__ for parameter in inspect.signature(function).parameters)
    example = doctest.DocTestParser().get_doctest(function.__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0 < attempted


def test_walks_via_cypher_are_refused_without_neo4j():
    with enwalk.Enwalk() as project:
        for graph in (project, nx.path_graph(3)):
            with pytest.raises(enwalk.EnwalkError, match="need the store to be Neo4j"):
                enwalk.walk(graph, via="cypher")
