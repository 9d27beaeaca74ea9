"""Takes walks and trains vectors on a store's follows, an edge list, a networkx graph or a scipy matrix."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import fields
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from enwalk.output.files import FilePath, create_output
from graphstore.columns import Array, as_ids, checked_positions
from graphstore.runtime.errors import EnwalkError, UsageError, require
from graphstore.runtime.keywords import checked_keywords
from graphstore.runtime.progress import OnProgress, OnStage, ignore_stage
from graphstore.runtime.threads import Result, map_in_threads
from graphstore.snapshot import Snapshot
from ingest.edge_lists import read_edges
from walker import embedding
from walker.embedding import Embedding
from walker.graph import Graph
from walker.plans import SkipGramPlan, WalkPlan
from walker.walks import cypher_walker
from walker.walks.steps import END
from walker.walks.text import WalkFormatter
from walker.walks.walker import Walker, chunks

if TYPE_CHECKING:  # The settings import pydantic, which would slow the embedding of a small edge list.
    from enwalk.operations.project import Project

log = logging.getLogger("enwalk")

GraphSource: TypeAlias = "Project | Snapshot | FilePath | Any"
"""A graph can be given as any of these. `Any` stands for a networkx graph or a scipy matrix, which have no types."""


class Walks(NamedTuple):
    """Holds a chunk of walks as numbers, with the ids that the numbers stand for.

    Attributes:
        nodes: An int32 array with a row for each walk. A number is an index into `ids`, and -1 fills the rest of a
            walk after a dead end.
        ids: The nodes' ids, as a polars series.
    """

    nodes: Array
    ids: pl.Series


@checked_keywords
def walk(
    graph: GraphSource,
    *,
    method: str | None = None,
    walks: int = WalkPlan.walks,
    length: int = WalkPlan.length,
    weights: Sequence[float] | None = None,
    p: float | None = None,
    q: float | None = None,
    directed: bool = False,
    seed: int = 0,
    threads: int | None = None,
    via: str = "snapshot",
    accounts: Iterable[str] | None = None,
    progress: OnStage = ignore_stage,
) -> Iterator[list[str]]:
    """Take random walks over a graph.

    Args:
        graph: An `Enwalk` or its snapshot, whose follows are walked; the path of an edge list; a networkx graph; or
            a square scipy sparse matrix of weights.
        method: "enwalk", "node2vec" or "deepwalk". The default is "enwalk", or "node2vec" if `p` or `q` is given.
        walks: The number of walks from each node.
        length: The number of nodes in a walk.
        weights: ENWalk's weights of common days, success, fraud and mentions. The default is an `Enwalk`'s setting
            `weights`, or else all 1.
        p: node2vec weighs a step back by 1/p. The default is 1.
        q: node2vec weighs a step away from the previous node by 1/q. The default is 1.
        directed: Whether an edge is crossed only from its source, or its follower. A walk then stops at a dead end.
        seed: The same seed gives the same walks, on any number of threads.
        threads: The number of threads. The default is all cores.
        via: "snapshot" reads the whole graph first. "cypher" asks an `Enwalk`'s Neo4j store for edges as it goes.
        accounts: The ids from which walks start. The default is every node.
        progress: Called with the name and the size of each stage. It returns a function that is called with each
            number of units done.

    Returns:
        An iterator over the walks, each a list of ids.

    Example:
        >>> import enwalk, networkx
        >>> next(enwalk.walk(networkx.path_graph(2), length=4, accounts=["0"]))
        ['0', '1', '0', '1']
    """
    _, lists = _walk_chunks(_to_lists, **locals())
    return chain.from_iterable(lists)


@checked_keywords
def walk_arrays(
    graph: GraphSource,
    *,
    method: str | None = None,
    walks: int = WalkPlan.walks,
    length: int = WalkPlan.length,
    weights: Sequence[float] | None = None,
    p: float | None = None,
    q: float | None = None,
    directed: bool = False,
    seed: int = 0,
    threads: int | None = None,
    via: str = "snapshot",
    accounts: Iterable[str] | None = None,
    progress: OnStage = ignore_stage,
) -> Iterator[Walks]:
    """Take the same walks as `walk`, but return them in arrays of numbers, which is many times faster.

    Args:
        graph: An `Enwalk` or its snapshot, whose follows are walked; the path of an edge list; a networkx graph; or
            a square scipy sparse matrix of weights.
        method: "enwalk", "node2vec" or "deepwalk". The default is "enwalk", or "node2vec" if `p` or `q` is given.
        walks: The number of walks from each node.
        length: The number of nodes in a walk.
        weights: ENWalk's weights of common days, success, fraud and mentions. The default is an `Enwalk`'s setting
            `weights`, or else all 1.
        p: node2vec weighs a step back by 1/p. The default is 1.
        q: node2vec weighs a step away from the previous node by 1/q. The default is 1.
        directed: Whether an edge is crossed only from its source, or its follower. A walk then stops at a dead end.
        seed: The same seed gives the same walks, on any number of threads.
        threads: The number of threads. The default is all cores.
        via: "snapshot" reads the whole graph first. "cypher" asks an `Enwalk`'s Neo4j store for edges as it goes.
        accounts: The ids from which walks start. The default is every node.
        progress: Called with the name and the size of each stage. It returns a function that is called with each
            number of units done.

    Returns:
        An iterator over chunks of walks, each a `Walks`.

    Example:
        >>> import enwalk, networkx
        >>> nodes, ids = next(enwalk.walk_arrays(networkx.path_graph(3), walks=2, length=5))
        >>> nodes.shape, ids.to_list()
        ((6, 5), ['0', '1', '2'])
    """
    _, arrays = _walk_chunks(lambda ids: partial(Walks, ids=ids), **locals())
    return arrays


@checked_keywords
def embed(
    graph: GraphSource,
    out: FilePath | None = None,
    *,
    method: str | None = None,
    walks: int = WalkPlan.walks,
    length: int = WalkPlan.length,
    weights: Sequence[float] | None = None,
    p: float | None = None,
    q: float | None = None,
    directed: bool = False,
    dimensions: int = SkipGramPlan.dimensions,
    window: int = SkipGramPlan.window,
    trainer: str = SkipGramPlan.trainer,
    seed: int = 0,
    threads: int | None = None,
    progress: OnStage = ignore_stage,
) -> Embedding:
    """Train a vector for each node of a graph, by skip-gram on random walks.

    Args:
        graph: An `Enwalk` or its snapshot, whose follows are walked; the path of an edge list; a networkx graph; or
            a square scipy sparse matrix of weights.
        out: A file to write the vectors to, ending in .npz, .kv (gensim), .txt (word2vec) or .parquet.
        method: "enwalk", "node2vec" or "deepwalk". The default is "enwalk", or "node2vec" if `p` or `q` is given.
        walks: The number of walks from each node.
        length: The number of nodes in a walk.
        weights: ENWalk's weights of common days, success, fraud and mentions. The default is an `Enwalk`'s setting
            `weights`, or else all 1.
        p: node2vec weighs a step back by 1/p. The default is 1.
        q: node2vec weighs a step away from the previous node by 1/q. The default is 1.
        directed: Whether an edge is crossed only from its source, or its follower. A walk then stops at a dead end.
        dimensions: The length of each vector.
        window: The number of nodes on either side of a node that count as its context.
        trainer: "numba", or "gensim", the slower reference.
        seed: The same seed gives the same vectors on one thread.
        threads: The number of threads. The default is all cores.
        progress: Called with the name and the size of each stage. It returns a function that is called with each
            number of units done.

    Returns:
        An `Embedding`, with the nodes' ids and their vectors.

    Example:
        >>> import enwalk, networkx
        >>> enwalk.embed(networkx.karate_club_graph(), p=0.5, dimensions=16).vectors.shape
        (34, 16)
    """
    plan, skip_gram = _walk_plan(graph, locals()), SkipGramPlan(dimensions, window, trainer)
    suffix = Path(out).suffix.lower() if out is not None else ".npz"
    embedding.check_suffix(suffix)
    with create_output(out) if out is not None else nullcontext() as file:
        loaded = load_graph(graph, directed, progress)
        walker = Walker(loaded, plan)
        vectors = embedding.embed(loaded.ids, walker, skip_gram, progress("Embedding", len(walker)))
        if file:
            vectors.write(file, suffix)
    if isolated := _count_isolated(loaded):
        subject = f"{isolated:,} of {len(loaded):,} accounts {'has' if isolated == 1 else 'have'}"
        log.warning("%s no edge, and the vector of such an account says nothing about it.", subject)
    return vectors


def write_walks(file: IO[bytes], **arguments: Any) -> int:
    """Write a line for each walk that `walk` would take with these arguments, and return the number of walks."""
    count, lines = _walk_chunks(lambda ids: WalkFormatter(ids).lines, **arguments)
    file.writelines(lines)
    return count


def load_graph(source: GraphSource, directed: bool, progress: OnStage) -> Graph:
    """Build the graph that walks cross from any of the sources that `walk` takes."""
    source = source.snapshot() if hasattr(source, "snapshot") else source
    if isinstance(source, Snapshot):
        if not len(source.follower):
            raise EnwalkError("The store has no follows to walk along.")
        return Graph.from_snapshot(source, directed)
    if isinstance(source, str | os.PathLike):
        progress(f"Reading {Path(source).name}", 0)
        edge_list = read_edges(Path(source))
        return Graph.from_edges(edge_list.edges, directed, edge_list.are_follows)
    if hasattr(source, "tocoo"):
        return Graph.from_matrix(source, directed)
    allowed = "an Enwalk, a snapshot, the path of an edge list, a networkx graph or a scipy sparse matrix"
    require(hasattr(source, "adjacency"), "The graph", allowed, type(source).__name__)
    return Graph.from_networkx(source, directed)


def _walk_plan(graph: Any, arguments: dict[str, Any]) -> WalkPlan:
    """Build a plan from those arguments that are its fields. One that is missing or None takes its default."""
    given = {field.name: arguments[field.name] for field in fields(WalkPlan) if arguments.get(field.name) is not None}
    if given.keys() & {"p", "q"}:
        given.setdefault("method", "node2vec")
    defaults = {"weights": graph.settings.weights} if hasattr(graph, "settings") else {}
    plan = WalkPlan(**defaults | given)
    for name, method in (("p", "node2vec"), ("q", "node2vec"), ("weights", "enwalk")):
        if name in given and plan.method != method:
            raise UsageError(f"{name} is a setting of the method {method}, and has no effect on {plan.method}.")
    return plan


def _walk_chunks(
    converter_for: Callable[[pl.Series], Callable[[Array], Result]],
    graph: Any,
    directed: bool = False,
    via: str = "snapshot",
    accounts: Iterable[str] | None = None,
    progress: OnStage = ignore_stage,
    **arguments: Any,
) -> tuple[int, Iterator[Result]]:
    """Return the number of walks, and an iterator over chunks of them. A wrong argument fails here, at once.

    `converter_for(ids)` returns the function that converts each chunk, which runs on the thread that took its walks.
    """
    plan = _walk_plan(graph, arguments)
    require(via in ("snapshot", "cypher"), "via", "snapshot or cypher", via)
    starts = None if accounts is None else as_ids(accounts).unique(maintain_order=True)
    converted: Iterator[tuple[int, Result]]
    if via == "cypher":
        if not hasattr(graph, "settings") or not graph.store.remote:
            raise UsageError(
                "Walks via cypher need the store to be Neo4j, and no edge list: set ENWALK_STORE=neo4j://host:7687."
            )
        starts = cypher_walker.start_accounts(graph.store, starts)
        queried = cypher_walker.walk(graph.store, plan, directed, starts)
        total, converted = len(starts) * plan.walks, ((len(nodes), converter_for(ids)(nodes)) for nodes, ids in queried)
    else:
        loaded = load_graph(graph, directed, progress)
        walker = Walker(loaded, plan, None if starts is None else checked_positions(starts, loaded.ids))
        total, convert = len(walker), converter_for(loaded.ids)
        todo = chunks(walker.starts, plan)
        converted = map_in_threads(lambda chunk: (len(chunk.starts), convert(walker.walk(chunk))), todo, plan.threads)
    return total, _with_progress(converted, progress("Walking", total))


def _with_progress(counted: Iterable[tuple[int, Result]], advance: OnProgress) -> Iterator[Result]:
    """Yield each chunk, and then report its number of walks."""
    for count, chunk in counted:
        yield chunk
        advance(count)


def _to_lists(ids: pl.Series) -> Callable[[Array], list[list[str]]]:
    """Return a function that turns a chunk of walks into lists of these ids."""
    names = np.array([*ids.to_list(), None], object)

    def convert(nodes: Array) -> list[list[str]]:
        lengths = (nodes != END).sum(axis=1).tolist()
        return [walk[:length] for walk, length in zip(names[nodes].tolist(), lengths, strict=True)]

    return convert


def _count_isolated(graph: Graph) -> int:
    """Count the nodes that no edge leaves or reaches."""
    has_edge = np.diff(graph.offsets) > 0
    if graph.directed:
        has_edge[graph.neighbours] = True
    return int((~has_edge).sum())
