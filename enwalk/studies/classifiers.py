"""The study of classifiers on node2vec's vectors, kept on disk as it goes so that it can be resumed."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import msgspec
import polars as pl
from threadpoolctl import threadpool_limits
from xxhash import xxh3_128

from detector.evaluation import node_classes
from detector.evaluation.node_classes import GRID, Cell, ClassifierStudy, Nodes
from enwalk.operations.embeddings import graph_of
from enwalk.output import protected
from enwalk.output.files import FilePath, create_output
from enwalk.studies import reports
from graphstore.runtime.errors import require
from graphstore.runtime.progress import OnProgress, OnStage, ignore_stage
from graphstore.runtime.threads import cores
from ingest.study_tables import read_classes
from walker.graph import Graph
from walker.plans import WalkPlan


def evaluate_classifiers(
    graph: Any,
    classes: FilePath | Mapping[Any, Any],
    out: FilePath | None = None,
    *,
    p: Iterable[float] = GRID,
    q: Iterable[float] = GRID,
    walks: int = 100,
    length: int = 10,
    seed: int = 0,
    threads: int | None = None,
    progress: OnStage = ignore_stage,
) -> ClassifierStudy:
    """`graph` is anything that `embed` takes. `classes` is a table's path, or each node's class or list of classes.

    `out` names the HTML report. With it, a study that was stopped goes on where it was.
    """
    base = WalkPlan("node2vec", walks, length, seed=seed, threads=cores() if threads is None else threads)
    qs = sorted(set(q))
    # One thread for each plan, so that its figures depend on the seed alone.
    plans = [replace(base, p=float(p), q=float(q), threads=1) for p in sorted(set(p)) for q in qs]
    require(bool(plans), "Each of p and q", "at least one number", [])
    reports.check_place(out, graph, classes)
    place = None if out is None else Path(out).with_suffix(".unfinished.json")
    if place:
        protected.check(place, graph, classes)
    walked = graph_of(graph, False, progress)
    nodes = Nodes.of(walked, _memberships(classes), seed)

    done, inputs = _resumed(place), _fingerprint(walked, nodes)
    keys = {f"{inputs} {plan}": plan for plan in plans}
    left = [key for key in keys if key not in done]
    kept = f", of which {len(keys) - len(left)} are done" if len(left) < len(keys) else ""
    advance = progress(f"Classifying with {len(keys)} pairs of p and q{kept}", len(left))
    with threadpool_limits(1, "blas"), _workers(base.threads) as (pool, pulse):
        running = {pool.submit(node_classes.cells, walked, nodes, keys[key], pulse): key for key in left}
        for finished in _as_completed(running):
            done[running[finished]] = finished.result()
            if place:
                with create_output(place) as file:
                    file.write(msgspec.json.encode(done))
            advance(1)

    name = "/".join(Path(graph).absolute().parts[-2:]) if isinstance(graph, str | os.PathLike) else "the graph"
    study = node_classes.concluded(name, nodes, base, (cell for key in keys for cell in done[key]))
    if out and place:
        reports.write(out, study)
        place.unlink(missing_ok=True)
    return study


@contextmanager
def _workers(threads: int) -> Iterator[tuple[Executor, OnProgress]]:
    """A pool, and what its work must call now and then so that an interruption need not wait for all of it."""
    stopped = Event()

    def pulse(_: int) -> None:
        if stopped.is_set():
            raise CancelledError

    pool = ThreadPoolExecutor(threads)
    try:
        yield pool, pulse
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def _as_completed(futures: Iterable[Future[list[Cell]]]) -> Iterator[Future[list[Cell]]]:
    """In short waits, since under polars' signal handler Ctrl-C does not end a wait that has no timeout."""
    pending = set(futures)
    while pending:
        finished, pending = wait(pending, 0.2, FIRST_COMPLETED)
        yield from finished


def _memberships(classes: FilePath | Mapping[Any, Any]) -> pl.DataFrame:
    if isinstance(classes, str | os.PathLike):
        return read_classes(Path(classes))
    require(hasattr(classes, "items"), "classes", "a table's path, or a mapping of nodes", type(classes).__name__)
    rows = [
        (str(node), str(kind))
        for node, own in classes.items()
        for kind in (own if isinstance(own, Iterable) and not isinstance(own, str) else [own])
    ]
    return pl.DataFrame(rows, {"node": pl.String, "class": pl.String}, orient="row")


def _fingerprint(graph: Graph, nodes: Nodes) -> str:
    digest = xxh3_128()
    for part in (graph.offsets, graph.neighbours, graph.weights, nodes.rows, nodes.member):
        digest.update(part.tobytes())
    return digest.hexdigest()


def _resumed(place: Path | None) -> dict[str, list[Cell]]:
    try:
        return msgspec.json.decode(place.read_bytes(), type=dict[str, list[Cell]]) if place else {}
    except (FileNotFoundError, msgspec.DecodeError):
        return {}
