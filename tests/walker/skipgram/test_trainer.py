import networkx as nx
import numpy as np
import pytest

import enwalk
from walker.graph import Graph
from walker.plans import MIN_STEPS, WalkPlan
from walker.skipgram.trainer import Parameters, Trainer
from walker.walks.walker import Walker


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


def trainer_of(walks, **options):
    walker = Walker(Graph.from_networkx(nx.gnm_random_graph(5_000, 50_000, seed=0)), WalkPlan(walks=walks, threads=1))
    return Trainer(Parameters.random(walker.node_count, 16, 0), walker, 10, **options)


def test_a_training_ends_when_its_time_does_but_not_before_the_minimum_of_steps():
    trainer, counts = trainer_of(1_000_000, seconds=0.2), []
    trainer.run(counts.append)
    assert MIN_STEPS * 5_000 / 80 <= sum(counts) < len(trainer.walker) / 1_000
    assert trainer.done == pytest.approx(sum(counts) / len(trainer.walker))


def test_a_resumed_training_takes_only_the_walks_that_are_left():
    trainer, counts = trainer_of(2, done=0.5), []
    trainer.run(counts.append)
    assert sum(counts) == 5_000
    assert trainer.done == pytest.approx(1)
