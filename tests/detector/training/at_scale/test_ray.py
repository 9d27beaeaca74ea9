import json
import socket

import numpy as np
import pytest

from tests.support.ray_cluster import local_cluster
from walker.graph import Graph
from walker.skipgram import shards

pytestmark = pytest.mark.slow


def test_the_core_is_best_connected_and_every_other_node_is_in_one_shard(project):
    graph = Graph.of_snapshot(project.snapshot())
    nodes, strength = np.flatnonzero(np.diff(graph.offsets)), graph.strength()
    core, others = shards.split(graph, nodes, strength, 3)
    assert sorted(np.concatenate([core, *others])) == list(nodes)
    assert strength[core].min() >= strength[np.concatenate(others)].max()
    assert np.ptp([len(each) for each in (core, *others)]) <= 1


def test_a_cluster_that_loses_a_worker_trains_and_scores_as_one_machine_does(project, start, run, auprc):
    alone = project.score()
    with local_cluster() as cluster:
        run("score", "--ray", cluster.address, "--out", "on-ray.csv")
        assert run("score").stdout == (project.settings.home.parent / "on-ray.csv").read_text()

        training = start("train", "--fresh", "--json", "--ray", cluster.address)
        next(line for line in training.stderr if line.startswith("Learning"))
        cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
        out, said = training.communicate(timeout=200)
    assert training.returncode == 0, said
    assert json.loads(out)["walked"]["way"] == "sharded"
    project.models.promote(json.loads(out)["model"])
    assert auprc(project.score()) == pytest.approx(auprc(alone), abs=0.02)


def test_an_address_with_no_cluster_is_refused_at_once(project, run):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert "refused" in run("train", "--ray", f"127.0.0.1:{unheard.getsockname()[1]}", code=1).stderr
    assert "HOST:PORT" in run("train", "--ray", "somewhere", code=2).stderr
