"""Walks and vectors, from a store's snapshot, an edge list, a networkx graph or a scipy matrix."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import polars as pl

from enwalk.outputs import Place, created
from graphstore.columns import as_ids, rows_of
from graphstore.errors import EnwalkError, WrongCall, require
from graphstore.progress import Advance, Stage, silent
from graphstore.snapshot import Snapshot
from walker import embedding
from walker.embedding import WRITERS, Embedding
from walker.graph import Graph
from walker.plans import SkipGramPlan, WalkPlan
from walker.walks import Walker


def walk(graph: Any, *, progress: Stage = silent, **options: Any) -> Iterator[list[str]]:
    """Each walk as a list of ids. The keywords are the options of `enwalk walk`."""
    return (
        ids
        for chunk in _walks(graph, progress, lambda ids: ids, **options)
        for ids in chunk.arr.to_list().list.drop_nulls().to_list()
    )


def write_walks(graph: Any, file: IO[bytes], *, progress: Stage = silent, **options: Any) -> int:
    """Returns the number of walks."""
    written = 0
    for chunk in _walks(graph, progress, embedding.as_words, **options):
        embedding.write_walks(file, chunk)
        written += len(chunk)
    return written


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
    walks, skip_gram = _plan(graph, plan), SkipGramPlan(dimensions, window, trainer)
    suffix = Path(out).suffix.lower() if out is not None else ".npz"
    require(suffix in WRITERS, "The output's ending", ".npz, .kv, .txt or .parquet", suffix)
    with created(out) if out is not None else nullcontext() as file:
        found = graph_of(graph, directed, progress)
        walker = Walker(found, walks)
        vectors = embedding.embed(found.ids, walker, skip_gram, progress("Embedding", len(walker)))
        if file:
            WRITERS[suffix](vectors, file)
    return vectors


def _walks(
    source: Any,
    progress: Stage,
    spelled: Callable[[pl.Series], pl.Series],
    directed: bool = False,
    via: str = "snapshot",
    accounts: Iterable[str] | None = None,
    **options: Any,
) -> Iterator[pl.Series]:
    """Chunks of walks, each walk an array of ids. A wrong call fails here, before the first is asked for."""
    plan = _plan(source, options)
    require(via in ("snapshot", "cypher"), "via", "snapshot or cypher", via)
    starts = None if accounts is None else as_ids(accounts).unique(maintain_order=True)
    if via == "cypher":
        from enwalk.connections import is_neo4j
        from walker.querying import QueryingWalker

        if not hasattr(source, "settings") or not is_neo4j(source.settings.store):
            raise WrongCall(
                "Walks via cypher need the store to be Neo4j, and no edge list: set ENWALK_STORE=neo4j://host:7687."
            )
        querying = QueryingWalker(source.store, plan, directed, starts)
        total, chunks = len(querying), (embedding.named(nodes, spelled(ids)) for nodes, ids in querying)
    else:
        graph = graph_of(source, directed, progress)
        walker, words = Walker(graph, plan, None if starts is None else rows_of(starts, graph.ids)), spelled(graph.ids)
        total, chunks = len(walker), (embedding.named(nodes, words) for nodes in walker)

    def counted(advance: Advance) -> Iterator[pl.Series]:
        for chunk in chunks:
            yield chunk
            advance(len(chunk))

    return counted(progress("Walking", total))


def _plan(source: Any, options: dict[str, Any]) -> WalkPlan:
    options = {name: value for name, value in options.items() if value is not None}
    if options.keys() & {"p", "q"}:
        options.setdefault("method", "node2vec")
    plan = WalkPlan(**({"weights": source.settings.weights} if hasattr(source, "settings") else {}) | options)
    for name, method in (("p", "node2vec"), ("q", "node2vec"), ("weights", "enwalk")):
        if name in options and plan.method != method:
            raise WrongCall(f"{name} is a setting of the method {method}, and has no effect on {plan.method}.")
    return plan


def graph_of(source: Any, directed: bool, progress: Stage) -> Graph:
    source = source.snapshot() if hasattr(source, "snapshot") else source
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
