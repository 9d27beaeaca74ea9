from collections import Counter

import networkx as nx
import numpy as np
import polars as pl
import pytest
from gensim.models import KeyedVectors
from scipy.special import expit

import enwalk
from walker.sampling import GOLDEN, alias_table, draw, mix
from walker.skipgram import blocks


def slow_twin(vectors, contexts, tokens, places, window, table, state, rate, moving):
    """Block by block: sum each pair's gradient at the block's start, and move each node by its mean."""
    draws = 0
    for first in range(0, len(tokens), 16):
        centres = range(first, min(first + 16, len(tokens)))
        near = [j for j in range(len(tokens)) if places[first] - window <= places[j] <= places[centres[-1]] + window]
        states = [np.uint64((state + int(GOLDEN) * (draws + n + 1)) % 2**64) for n in range(blocks.SHARED_NEGATIVES)]
        negatives = [draw(table, np.uint64(mix(each))) for each in states]
        draws += len(negatives)
        as_centre, as_row = Counter(tokens[list(centres)]), Counter([*tokens[near], *negatives])
        moved, moved_contexts = vectors.copy(), contexts.copy()
        for i in centres:
            pairs = [(tokens[j], 1, max(0, window + 1 - abs(places[i] - places[j])) / window) for j in near if j != i]
            each = 5 * sum(weight for *_, weight in pairs) / len(negatives)
            for other, truth, weight in pairs + [(node, 0, each) for node in negatives]:
                gradient = rate * weight * (truth - expit(vectors[tokens[i]] @ contexts[other]))
                moved[tokens[i]] += gradient * contexts[other] / as_centre[tokens[i]]
                moved_contexts[other] += gradient * vectors[tokens[i]] / as_row[other]
        free = moving[:, None] if len(moving) else True
        vectors, contexts = np.where(free, moved, vectors), np.where(free, moved_contexts, contexts)
    return vectors, contexts


@pytest.mark.parametrize("moving", [np.zeros(0, bool), np.arange(41) % 5 == 0])
def test_the_kernel_does_what_its_slow_twin_does(moving):
    chance, nodes, width, window = np.random.default_rng(0), 40, 32, 3
    vectors, contexts = chance.normal(0, 0.4, (2, nodes + 1, width)).astype(np.float32)
    contexts[-1] = 0
    tokens = chance.integers(nodes, size=43).astype(np.int32)
    places = np.arange(43) + window * (np.arange(43) // 12)
    table = alias_table(chance.random(nodes))
    expected = slow_twin(vectors, contexts, tokens, places, window, table, 5, 0.05, moving)

    block = blocks.Block.of(width, window)
    flat = vectors.ravel(), contexts.ravel()
    blocks.learn(*flat, width, tokens, places, window, table, np.uint64(5), 0.05, 0.05, moving, block)
    np.testing.assert_allclose([vectors, contexts], expected, atol=2e-4)


@pytest.mark.parametrize("trainer", ["numba", "gensim"])
def test_nodes_lie_nearest_to_their_own_community(trainer):
    found = enwalk.embed(nx.planted_partition_graph(4, 50, 0.25, 0.01, seed=0), dimensions=20, trainer=trainer)
    unit = found.vectors / np.linalg.norm(found.vectors, axis=1, keepdims=True)
    nearest = (unit @ unit.T - 2 * np.eye(200)).argmax(axis=1)
    assert np.mean(nearest // 50 == np.arange(200) // 50) > 0.97


@pytest.mark.parametrize("graph", [nx.star_graph(300), nx.path_graph(2), nx.path_graph(400), nx.complete_graph(300)])
@pytest.mark.parametrize("options", [{}, {"window": 80}, {"dimensions": 1}, {"length": 1}, {"directed": True}])
def test_vectors_stay_bounded_on_awkward_graphs(graph, options):
    assert np.abs(enwalk.embed(graph, **options).vectors).max() < 20


def test_a_seed_gives_the_same_vectors_on_one_thread():
    one, again, other = (enwalk.embed(nx.karate_club_graph(), seed=seed, threads=1).vectors for seed in (1, 1, 2))
    assert (one == again).all()
    assert (one != other).any()


def test_every_output_holds_the_same_ids_and_vectors(tmp_path):
    graph = nx.path_graph(["007", "NA", "a b"])
    for ending in ("npz", "kv", "txt", "parquet"):
        vectors = enwalk.embed(graph, tmp_path / f"v.{ending}", dimensions=3, threads=1).vectors.tolist()
    npz, table = np.load(tmp_path / "v.npz"), pl.read_parquet(tmp_path / "v.parquet")
    kv, text = KeyedVectors.load(str(tmp_path / "v.kv")), KeyedVectors.load_word2vec_format(str(tmp_path / "v.txt"))
    assert npz["ids"].tolist() == table["id"].to_list() == kv.index_to_key == ["007", "NA", "a b"]
    assert text.index_to_key == ["007", "NA", '"a\\u0020b"']
    assert (
        npz["vectors"].tolist() == table["vector"].to_list() == kv.vectors.tolist() == text.vectors.tolist() == vectors
    )
