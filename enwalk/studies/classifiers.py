"""Runs the study of classifiers on node2vec's vectors, with a checkpoint so that it can be resumed."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import msgspec
import polars as pl
from threadpoolctl import threadpool_limits
from xxhash import xxh3_128

from detector.evaluation import node_classes
from detector.evaluation.node_classes import ClassifierResult, ClassifierStudy, LabelledNodes, evaluate_plan
from enwalk.operations.embeddings import load_graph
from enwalk.output import protected
from enwalk.output.files import FilePath, create_output
from enwalk.studies.reports.files import check_report_path, write_report
from graphstore.runtime.errors import require
from graphstore.runtime.keywords import checked_keywords
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.runtime.threads import cpu_count
from ingest.study_tables import read_classes
from walker.graph import Graph
from walker.plans import WalkPlan

_GRID = (0.1, 0.25, 0.5, 0.75, 1.0)


@checked_keywords
def evaluate_classifiers(
    graph: Any,
    classes: FilePath | Mapping[Any, Any],
    out: FilePath | None = None,
    *,
    p: Iterable[float] = _GRID,
    q: Iterable[float] = _GRID,
    walks: int = 100,
    length: int = 10,
    seed: int = 0,
    threads: int | None = None,
    progress: OnStage = ignore_stage,
) -> ClassifierStudy:
    """Compare six classifiers on node2vec's vectors over a grid of p and q, as Pozek et al. did.

    Args:
        graph: Anything that `embed` takes, such as the path of an edge list or a networkx graph.
        classes: The path of a table of node,class, or a mapping from each node to its class or its list of classes.
        out: The HTML report to write, with its figures in a JSON file beside it. With a report, a study that was
            stopped goes on where it was. By default nothing is written.
        p: The values of node2vec's p to try. A step back weighs 1/p.
        q: The values of node2vec's q to try. A step away weighs 1/q.
        walks: The number of walks from each node.
        length: The number of nodes in a walk.
        seed: The seed of the walks and of the split into a training half and a test half.
        threads: How many pairs of p and q to work on at once, by default one for each core. It changes no figure.
        progress: A function that is called with each stage's name and size, and returns one that counts its steps.

    Returns:
        The figures of every classifier at every p and q, and each classifier's best pair.

    Example:
        >>> import enwalk, networkx
        >>> graph = networkx.karate_club_graph()
        >>> study = enwalk.evaluate_classifiers(graph, dict(graph.nodes("club")), p=[0.5, 1], q=[1])
        >>> study.chosen_on_training[0].classifier
        'ridge'
    """
    base = WalkPlan("node2vec", walks, length, seed=seed, threads=cpu_count() if threads is None else threads)
    qs = sorted(set(q))
    # Each plan has one thread, so that its figures depend on the seed alone.
    grid = [replace(base, p=float(p), q=float(q), threads=1) for p in sorted(set(p)) for q in qs]
    require(bool(grid), "Each of p and q", "at least one number", [])
    check_report_path(out, graph, classes)
    checkpoint = None if out is None else Path(out).with_suffix(".unfinished.json")
    if checkpoint:
        protected.check(checkpoint, graph, classes)
    name = "/".join(Path(graph).absolute().parts[-2:]) if isinstance(graph, str | os.PathLike) else "the graph"
    graph = load_graph(graph, False, progress)
    nodes = node_classes.sample_nodes(graph, _memberships(classes), seed)

    with threadpool_limits(1, "blas"):
        results = _evaluate_grid(graph, nodes, grid, base.threads, checkpoint, progress)
    study = node_classes.summarise(name, nodes, base, results)
    if out and checkpoint:
        write_report(out, study)
        checkpoint.unlink(missing_ok=True)
    return study


def _evaluate_grid(
    graph: Graph, nodes: LabelledNodes, grid: list[WalkPlan], threads: int, checkpoint: Path | None, progress: OnStage
) -> list[ClassifierResult]:
    """Return the results of every plan. Those that the checkpoint lacks are computed in threads, and added to it."""
    done, fingerprint = _read_checkpoint(checkpoint), _fingerprint(graph, nodes)
    plans = {f"{fingerprint} {plan}": plan for plan in grid}
    todo = [key for key in plans if key not in done]
    resumed = f", of which {len(plans) - len(todo)} are done" if len(todo) < len(plans) else ""
    advance = progress(f"Classifying with {len(plans)} pairs of p and q{resumed}", len(todo))
    pool, stopped = ThreadPoolExecutor(threads), Event()

    def raise_if_stopped(_: int) -> None:
        """End a worker's plan early, so that an interruption need not wait for it."""
        if stopped.is_set():
            raise CancelledError

    try:
        running = {pool.submit(evaluate_plan, graph, nodes, plans[key], raise_if_stopped): key for key in todo}
        while running:
            # Under polars' signal handler, Ctrl-C does not end a wait that has no timeout.
            for future in wait(running, 0.2, FIRST_COMPLETED).done:
                done[running.pop(future)] = future.result()
                if checkpoint:
                    with create_output(checkpoint) as file:
                        file.write(msgspec.json.encode(done))
                advance(1)
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
    return [result for key in plans for result in done[key]]


def _memberships(classes: FilePath | Mapping[Any, Any]) -> pl.DataFrame:
    """Return the classes as a table of `node` and `class`, with a row for each class of a node."""
    if isinstance(classes, str | os.PathLike):
        return read_classes(Path(classes))
    require(hasattr(classes, "items"), "classes", "a table's path, or a mapping of nodes", type(classes).__name__)
    rows = [
        (str(node), str(name))
        for node, names in classes.items()
        for name in (names if isinstance(names, Iterable) and not isinstance(names, str) else [names])
    ]
    return pl.DataFrame(rows, {"node": pl.String, "class": pl.String}, orient="row")


def _fingerprint(graph: Graph, nodes: LabelledNodes) -> str:
    """Return a hash of the study's data, so that a checkpoint of other data is not resumed."""
    digest = xxh3_128()
    for array in (graph.offsets, graph.neighbours, graph.weights, nodes.rows, nodes.y):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _read_checkpoint(path: Path | None) -> dict[str, list[ClassifierResult]]:
    """Return the results that an earlier run saved, or none if its file is missing or damaged."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, list[ClassifierResult]]) if path else {}
    except (FileNotFoundError, msgspec.DecodeError):
        return {}
