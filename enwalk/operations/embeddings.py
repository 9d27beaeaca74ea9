"""Walks and vectors, from a store's snapshot, an edge list, a networkx graph or a scipy matrix."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from enwalk.output.files import FilePath, create_output
from graphstore.columns import Array, as_ids, rows_of
from graphstore.runtime.errors import EnwalkError, UsageError, require
from graphstore.runtime.progress import OnProgress, OnStage, ignore_stage
from graphstore.runtime.threads import Result, in_threads
from graphstore.snapshot import Snapshot
from walker import embedding
from walker.embedding import WRITERS, Embedding
from walker.graph import Graph
from walker.plans import SkipGramPlan, WalkPlan
from walker.walks.steps import END
from walker.walks.text import Spelling
from walker.walks.walker import Walker

log = logging.getLogger("enwalk")


class Walks(NamedTuple):
    nodes: Array
    """A row for each walk, of places in `ids`, with -1 after a dead end."""
    ids: pl.Series


def walk(graph: Any, *, progress: OnStage = ignore_stage, **options: Any) -> Iterator[list[str]]:
    """Each walk as a list of ids. The keywords are the options of `enwalk walk`."""

    def listing(ids: pl.Series) -> Callable[[Array], list[list[str]]]:
        names = np.array([*ids.to_list(), None], object)

        def lists(nodes: Array) -> list[list[str]]:
            lengths = (nodes != END).sum(axis=1).tolist()
            return [walk[:length] for walk, length in zip(names[nodes].tolist(), lengths, strict=True)]

        return lists

    return chain.from_iterable(_walks(graph, progress, listing, **options))


def walk_arrays(graph: Any, *, progress: OnStage = ignore_stage, **options: Any) -> Iterator[Walks]:
    """The same walks in chunks of numbers, which is many times faster."""
    return _walks(graph, progress, lambda ids: partial(Walks, ids=ids), **options)


def write_walks(graph: Any, file: IO[bytes], *, progress: OnStage = ignore_stage, **options: Any) -> int:
    """Returns the number of walks."""

    def spelling(ids: pl.Series) -> Callable[[Array], tuple[int, memoryview]]:
        words = Spelling.of(ids)
        return lambda nodes: (len(nodes), words.lines(nodes))

    written = 0
    for count, lines in _walks(graph, progress, spelling, **options):
        file.write(lines)
        written += count
    return written


def embed(
    graph: Any,
    out: FilePath | None = None,
    *,
    directed: bool = False,
    dimensions: int = 128,
    window: int = 10,
    trainer: str = "numba",
    progress: OnStage = ignore_stage,
    **plan: Any,
) -> Embedding:
    """A vector for each node, also written to `out` if that is given. The keywords are those of `enwalk embed`."""
    walks, skip_gram = _plan(graph, plan), SkipGramPlan(dimensions, window, trainer)
    suffix = Path(out).suffix.lower() if out is not None else ".npz"
    require(suffix in WRITERS, "The output's ending", ".npz, .kv, .txt or .parquet", suffix)
    with create_output(out) if out is not None else nullcontext() as file:
        found = graph_of(graph, directed, progress)
        walker = Walker(found, walks)
        vectors = embedding.embed(found.ids, walker, skip_gram, progress("Embedding", len(walker)))
        if file:
            WRITERS[suffix](vectors, file)
    if isolated := _count_isolated(found):
        log.warning(
            "%s of %s accounts %s no edge, and the vector of such an account says nothing about it.",
            f"{isolated:,}",
            f"{len(found):,}",
            "has" if isolated == 1 else "have",
        )
    return vectors


def _count_isolated(graph: Graph) -> int:
    """Count the nodes that no edge leaves or reaches."""
    has_edge = np.diff(graph.offsets) > 0
    if graph.directed:
        has_edge[graph.neighbours] = True
    return int((~has_edge).sum())


def _walks(
    source: Any,
    progress: OnStage,
    form: Callable[[pl.Series], Callable[[Array], Result]],
    directed: bool = False,
    via: str = "snapshot",
    accounts: Iterable[str] | None = None,
    **options: Any,
) -> Iterator[Result]:
    """Chunks of walks, in a form that is made for the nodes' ids. A wrong call fails here, before the first is asked for."""
    plan = _plan(source, options)
    require(via in ("snapshot", "cypher"), "via", "snapshot or cypher", via)
    starts = None if accounts is None else as_ids(accounts).unique(maintain_order=True)
    chunks: Iterator[tuple[int, Result]]
    if via == "cypher":
        from enwalk.settings.connections import is_neo4j
        from walker.walks.cypher_walker import QueryingWalker

        if not hasattr(source, "settings") or not is_neo4j(source.settings.store):
            raise UsageError(
                "Walks via cypher need the store to be Neo4j, and no edge list: set ENWALK_STORE=neo4j://host:7687."
            )
        querying = QueryingWalker(source.store, plan, directed, starts)
        total, chunks = len(querying), ((len(nodes), form(ids)(nodes)) for nodes, ids in querying)
    else:
        graph = graph_of(source, directed, progress)
        walker, formed = Walker(graph, plan, None if starts is None else rows_of(starts, graph.ids)), form(graph.ids)
        total = len(walker)
        chunks = in_threads(
            lambda chunk: (len(chunk.starts), formed(walker.walk(chunk))), walker.chunks(), plan.threads
        )

    def counted(advance: OnProgress) -> Iterator[Result]:
        for count, chunk in chunks:
            yield chunk
            advance(count)

    return counted(progress("Walking", total))


def _plan(source: Any, options: dict[str, Any]) -> WalkPlan:
    options = {name: value for name, value in options.items() if value is not None}
    if options.keys() & {"p", "q"}:
        options.setdefault("method", "node2vec")
    plan = WalkPlan(**({"weights": source.settings.weights} if hasattr(source, "settings") else {}) | options)
    for name, method in (("p", "node2vec"), ("q", "node2vec"), ("weights", "enwalk")):
        if name in options and plan.method != method:
            raise UsageError(f"{name} is a setting of the method {method}, and has no effect on {plan.method}.")
    return plan


def graph_of(source: Any, directed: bool, progress: OnStage) -> Graph:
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
