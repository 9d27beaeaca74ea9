"""Defines the commands `walk` and `embed`, whose options are the keywords of the Python functions of those names."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import enwalk
from enwalk.cli.common import Home, Out, Seed, Threads, Weights, counted, note, open_output, show_progress

Edges = Annotated[Path | None, Argument(help="A table of source,target[,weight]. [default: the store's follows]")]
Method = Annotated[str | None, Option(help="enwalk, node2vec or deepwalk. [default: enwalk; node2vec with --p or --q]")]
Walks = Annotated[int, Option(help="Walks from each node.")]
Length = Annotated[int, Option(help="Nodes in a walk.")]
P = Annotated[float | None, Option("--p", help="node2vec: a step back weighs 1/p. [default: 1]")]
Q = Annotated[float | None, Option("--q", help="node2vec: a step away weighs 1/q. [default: 1]")]
Directed = Annotated[bool, Option("--directed", help="Cross an edge only from its source, or its follower.")]
Accounts = Annotated[list[str] | None, Option("--account", help="Start only from this account. May be repeated.")]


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
    accounts: Accounts = None,
    home: Home = None,
) -> None:
    """Write random walks, one a line."""
    options = dict(locals())
    from enwalk.operations import embeddings

    with open_output(options.pop("out")) as file, _arguments(**options) as arguments:
        written = embeddings.write_walks(file, **arguments)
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
    with _arguments(**locals()) as arguments:
        vectors = enwalk.embed(**arguments)
    note(f"Wrote {counted(len(vectors.ids), 'vector')} to {out}.")


@contextmanager
def _arguments(edges: Path | None, home: Path | None, **options: Any) -> Iterator[dict[str, Any]]:
    """Turn a command's options into the arguments of its Python function, opening the store if no edges are given."""
    with show_progress() as progress, nullcontext(edges) if edges else enwalk.Enwalk(home, progress=progress) as graph:
        yield {**options, "graph": graph, "progress": progress}


COMMANDS = (walk, embed)
