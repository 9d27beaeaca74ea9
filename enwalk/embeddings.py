"""Walks and vectors, from a store's snapshot, an edge list, a networkx graph or a scipy matrix."""

import os
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np

from enwalk.outputs import Place, created
from graphstore.errors import EnwalkError, WrongCall, require
from graphstore.progress import Stage, silent
from graphstore.snapshot import Snapshot
from walker import embedding
from walker.embedding import WRITERS, Embedding
from walker.graph import Graph
from walker.plans import SkipGramPlan, WalkPlan
from walker.walks import END, Walker


def walk(graph: Any, *, directed: bool = False, progress: Stage = silent, **plan: Any) -> Iterator[list[str]]:
    """Each walk as a list of ids. The other keywords are the options of `enwalk walk`."""
    walker = _walker(graph, directed, progress, plan)
    ids = np.array(walker.graph.ids.to_list(), object)
    return (ids[steps[steps != END]].tolist() for chunk in walker for steps in chunk)


def write_walks(graph: Any, file: IO[bytes], *, directed: bool = False, progress: Stage = silent, **plan: Any) -> int:
    """Returns the number of walks."""
    walker = _walker(graph, directed, progress, plan)
    words, advance = embedding.as_words(walker.graph.ids), progress("Walking", len(walker))
    for chunk in walker:
        embedding.write_walks(file, chunk, words)
        advance(len(chunk))
    return len(walker)


def embed(
    graph: Any,
    out: Place | None = None,
    *,
    directed: bool = False,
    dimensions: int = 128,
    window: int = 10,
    trainer: str = "numba",
    progress: Stage = silent,
    **plan: Any,
) -> Embedding:
    """A vector for each node, also written to `out` if that is given. The keywords are those of `enwalk embed`."""
    skip_gram = SkipGramPlan(dimensions, window, trainer)
    suffix = Path(out).suffix.lower() if out is not None else ".npz"
    require(suffix in WRITERS, "The output's ending", ".npz, .kv, .txt or .parquet", suffix)
    with created(out) if out is not None else nullcontext() as file:
        walker = _walker(graph, directed, progress, plan)
        vectors = embedding.embed(walker, skip_gram, progress("Embedding", len(walker)))
        if file:
            WRITERS[suffix](vectors, file)
    return vectors


def _walker(source: Any, directed: bool, progress: Stage, options: dict[str, Any]) -> Walker:
    options = {name: value for name, value in options.items() if value is not None}
    if options.keys() & {"p", "q"}:
        options.setdefault("method", "node2vec")
    plan = WalkPlan(**options)
    for name, method in (("p", "node2vec"), ("q", "node2vec"), ("weights", "enwalk")):
        if name in options and plan.method != method:
            raise WrongCall(f"{name} is a setting of the method {method}, and has no effect on {plan.method}.")
    if hasattr(source, "snapshot"):
        if plan.method == "enwalk":
            plan = WalkPlan(**{"weights": source.settings.weights, **options})
        source = source.snapshot()
    return Walker(_graph(source, directed, progress), plan)


def _graph(source: Any, directed: bool, progress: Stage) -> Graph:
    if isinstance(source, Snapshot):
        if not len(source.follower):
            raise EnwalkError("The store has no follows to walk along.")
        return Graph.of_snapshot(source, directed)
    if isinstance(source, str | os.PathLike):
        from ingest.edge_lists import read_edges

        progress(f"Reading {Path(source).name}", 0)
        found = read_edges(Path(source))
        return Graph.of_edges(found.edges, directed, found.are_follows)
    if hasattr(source, "tocoo"):
        return Graph.of_matrix(source, directed)
    allowed = "an Enwalk, a snapshot, the path of an edge list, a networkx graph or a scipy sparse matrix"
    require(hasattr(source, "adjacency"), "The graph", allowed, type(source).__name__)
    return Graph.of_networkx(source, directed)
