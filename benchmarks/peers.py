"""Walks and vectors beside fastnode2vec, PecanPy, GRAPE and gensim, on two threads. uv makes each peer an environment."""

import json
import subprocess
from collections import deque
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import peer_runs
from benchmarks.embedding import gensim_vectors
from benchmarks.harness import heading, measured, row, timed, watched
from benchmarks.node_classes import f1
from graphstore.snapshot import Snapshot
from walker.graph import Graph
from walker.plans import SkipGramPlan, WalkPlan
from walker.skipgram import trainer
from walker.walks.text import WalkFormatter
from walker.walks.walker import Walker

PEERS = {
    "fastnode2vec": ["fastnode2vec==0.0.7"],
    "PecanPy": ["pecanpy==2.0.9", "numpy<2"],
    "GRAPE": ["ensmallen==0.8.94"],  # 0.8.100 needs AVX-512 for second-order walks
}
PATIENCE = 25
"""A peer is stopped after so many times our time."""
TOKENS = 8_000_000


def environments(scratch):
    for peer, packages in PEERS.items():
        subprocess.run(["uv", "venv", "--quiet", "--no-project", "--python", "3.11", scratch / peer], check=True)
        subprocess.run(
            ["uv", "pip", "install", "--quiet", "--compile-bytecode", "-p", scratch / peer, *packages], check=True
        )


def by_peer(scratch, peer, *arguments, patience=None):
    return watched([scratch / peer / "bin/python", "-P", peer_runs.__file__, peer, *arguments], patience=patience)


def million_nodes(nodes=1_000_000, edges=6_000_000, communities=20):
    """Edges with heavy-tailed degrees, four in five of them within a community, and each node's community."""
    chance = np.random.default_rng(0)
    source = np.concatenate([np.arange(nodes), chance.integers(nodes, size=edges - nodes)])
    community = np.where(chance.random(edges) < 0.8, source, chance.integers(nodes, size=edges)) % communities
    target = (nodes // communities * chance.random(edges) ** 2.5).astype(int) * communities + community
    names = chance.permutation(nodes)
    table = pl.DataFrame({"source": names[source], "target": names[target]}).filter(source != target)
    return table.unique(maintain_order=True), pl.DataFrame({"node": names, "class": np.arange(nodes) % communities})


def our_rate(graph, **plan):
    walker = Walker(graph, WalkPlan(walks=1, threads=peer_runs.THREADS, **plan))
    starts = np.random.default_rng(0).integers(len(graph), size=1_000_000)
    return peer_runs.steps_per_second(lambda count: deque(walker.with_starts(starts[:count]), 0))


def walks(scratch, graphs):
    heading("million steps/s", "enwalk", *PEERS, "ratio to the fastest")
    biased = []
    for name, edges in graphs.items():
        edges.write_csv(scratch / "edges.csv", include_header=False)
        graph = Graph.from_edges(edges.cast(pl.String))
        ours = our_rate(graph, method="deepwalk"), our_rate(graph, method="node2vec", p=0.25, q=0.25)
        theirs = [json.loads(by_peer(scratch, peer, scratch / "edges.csv").output) for peer in PEERS]
        for kind, own, *others in zip(("uniform", "second order"), ours, *theirs, strict=True):
            row(f"{name}, {kind}", *(f"{rate / 1e6:.1f}" for rate in (own, *others)), f"{own / max(others):.1f}×")
        # The same edges as follows, of which a fifth are returned.
        a, b = edges.select(pl.all().cast(pl.String).cast(pl.Enum(graph.ids)).to_physical()).to_numpy().T
        follows = Graph.from_snapshot(Snapshot.from_follows(graph.ids, np.append(a, b[::5]), np.append(b, a[::5])))
        biased.append((name, our_rate(follows), our_rate(follows, method="deepwalk"), ours[0]))
    print()
    heading("as follows", "ENWalk, million steps/s", "its cost over DeepWalk's", "over uniform walks without weights")
    for name, own, *others in biased:
        row(name, f"{own / 1e6:.1f}", *(f"{other / own:.1f}×" for other in others))


def node2vec(scratch, folder):
    """From the edge list to a file of vectors, start-up included."""
    edges, out = scratch / "edges.csv", scratch / "vectors.npz"
    pl.read_csv(folder / "edges.csv.gz").write_csv(edges, include_header=False)
    heading("node2vec, p = q = 0.25", "seconds", "peak MiB", "micro / macro F1", "enwalk is faster by")
    options = "--p", 0.25, "--q", 0.25, "--threads", peer_runs.THREADS, "--out", out
    measured("embed", folder / "edges.csv.gz", *options, "--walks", 1)  # compiles the kernels, if this is the first run
    ours = measured("embed", folder / "edges.csv.gz", *options)
    for name in ("enwalk", *PEERS):
        run = by_peer(scratch, name, edges, out, patience=int(PATIENCE * ours.seconds)) if name in PEERS else ours
        if run is None:
            row(name, "stopped", "", "", f"over {PATIENCE}×")
            continue
        found = np.load(out)
        quality = "{:.3f} / {:.3f}".format(*f1(found["ids"], found["vectors"], folder / "classes.csv", splits=3))
        row(name, f"{run.seconds:.1f}", run.peak >> 20, quality, f"{run.seconds / ours.seconds:.1f}×")


def skip_gram(scratch, edges, classes):
    """The same walks for both. Ours are drawn as it trains, within its time, and gensim's are in a file beforehand."""
    graph, corpus = Graph.from_edges(edges.cast(pl.String)), scratch / "walks.txt"
    starts = np.random.default_rng(0).permutation(len(graph))[: TOKENS // peer_runs.LENGTH]
    walker = Walker(graph, WalkPlan("deepwalk", walks=1, threads=peer_runs.THREADS), starts)
    with corpus.open("wb") as file:
        file.writelines(map(WalkFormatter(graph.ids).lines, walker))
    theirs, keyed = gensim_vectors(corpus, peer_runs.THREADS, seed=0)
    ours, vectors = timed(trainer.train, walker, SkipGramPlan())
    classes.filter(pl.col("node").cast(pl.String).is_in(graph.ids.gather(starts[:5_000]).implode())).write_csv(
        scratch / "classes.csv"
    )
    heading(f"skip-gram, {TOKENS:,} tokens on a million nodes", "seconds", "micro F1", "enwalk is faster by")
    for name, seconds, found in (
        ("enwalk", ours, (graph.ids, vectors)),
        ("gensim", theirs, (keyed.index_to_key, keyed.vectors)),
    ):
        row(name, f"{seconds:.1f}", f"{f1(*found, scratch / 'classes.csv', splits=1)[0]:.3f}", f"{seconds / ours:.1f}×")


def measure(data: Path, scratch: Path):
    environments(scratch)
    large, classes = million_nodes()
    walks(scratch, {"blogcatalog": pl.read_csv(data / "blogcatalog/edges.csv.gz"), "a million nodes": large})
    print()
    node2vec(scratch, data / "blogcatalog")
    print()
    skip_gram(scratch, large, classes)
