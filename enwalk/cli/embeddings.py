"""Commands that walk a graph and embed it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from enwalk.cli import progress
from enwalk.cli.common import Home, Out, Seed, Threads, Weights, counted, four_numbers, note, output
from graphstore.runtime.progress import OnStage

Edges = Annotated[Path | None, Argument(help="A table of source,target[,weight]. [default: the store's follows]")]
Method = Annotated[str | None, Option(help="enwalk, node2vec or deepwalk. [default: enwalk; node2vec with --p or --q]")]
Walks = Annotated[int, Option(help="Walks from each node.")]
Length = Annotated[int, Option(help="Nodes in a walk.")]
P = Annotated[float | None, Option("--p", help="node2vec: a step back weighs 1/p. [default: 1]")]
Q = Annotated[float | None, Option("--q", help="node2vec: a step away weighs 1/q. [default: 1]")]
Directed = Annotated[bool, Option("--directed", help="Cross an edge only from its source, or its follower.")]


def walk(
    edges: Edges = None,
    out: Out = None,
    method: Method = None,
    walks: Walks = 10,
    length: Length = 80,
    weights: Weights = None,
    p: P = None,
    q: Q = None,
    directed: Directed = False,
    seed: Seed = 0,
    threads: Threads = None,
    via: Annotated[str, Option(help="snapshot exports the graph first; cypher queries Neo4j as it goes.")] = "snapshot",
    account: Annotated[list[str] | None, Option(help="Start only from this account. May be repeated.")] = None,
    home: Home = None,
) -> None:
    """Write random walks, one a line."""
    from enwalk.operations.embeddings import write_walks

    plan = _plan(locals())
    with output(out) as file, _source(edges, home) as (graph, stage):
        written = write_walks(graph, file, progress=stage, via=via, accounts=account, **plan)
    if out:
        note(f"Wrote {counted(written, 'walk')} to {out}.")


def embed(
    out: Annotated[Path, Option(help="The file to write: .npz, .kv (gensim), .txt (word2vec) or .parquet.")],
    edges: Edges = None,
    method: Method = None,
    walks: Walks = 10,
    length: Length = 80,
    weights: Weights = None,
    p: P = None,
    q: Q = None,
    directed: Directed = False,
    dimensions: Annotated[int, Option(help="Of each vector.")] = 128,
    window: Annotated[int, Option(help="Nodes on either side that count as context.")] = 10,
    trainer: Annotated[str, Option(help="numba, or gensim, the slower reference.")] = "numba",
    seed: Seed = 0,
    threads: Threads = None,
    home: Home = None,
) -> None:
    """Write a vector for each node."""
    from enwalk.operations import embeddings

    plan = _plan(locals())
    with _source(edges, home) as (graph, stage):
        found = embeddings.embed(
            graph, out, dimensions=dimensions, window=window, trainer=trainer, progress=stage, **plan
        )
    note(f"Wrote {counted(len(found.ids), 'vector')} to {out}.")


def _plan(options: dict[str, Any]) -> dict[str, Any]:
    names = ("method", "walks", "length", "p", "q", "directed", "seed", "threads")
    return {name: options[name] for name in names} | {"weights": four_numbers(options["weights"])}


@contextmanager
def _source(edges: Path | None, home: Path | None) -> Iterator[tuple[Any, OnStage]]:
    with progress.shown() as stage:
        if edges is not None:
            yield edges, stage
            return
        from enwalk.project import Enwalk

        with Enwalk(home, progress=stage) as project:
            yield project, stage


COMMANDS = (walk, embed)
