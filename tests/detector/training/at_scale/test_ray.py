import json
import socket

import pytest

from tests.support.ray_cluster import local_cluster

pytestmark = pytest.mark.slow


def test_a_cluster_that_loses_a_worker_trains_and_scores_as_one_machine_does(project, start, run, auprc):
    alone = project.score()
    with local_cluster() as cluster:
        run("score", "--ray", cluster.address, "--out", "on-ray.csv")
        assert run("score").stdout == (project.settings.home.parent / "on-ray.csv").read_text()

        training = start("train", "--fresh", "--json", "--ray", cluster.address)
        next(line for line in training.stderr if line.startswith("Learning"))
        cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
        out, stderr = training.communicate(timeout=200)
    assert training.returncode == 0, stderr
    assert json.loads(out)["walked"]["way"] == "sharded"
    project.models.promote(json.loads(out)["model"])
    assert auprc(project.score()) == pytest.approx(auprc(alone), abs=0.02)


def test_an_address_with_no_cluster_is_refused_at_once(project, run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "refused" in run("train", "--ray", f"127.0.0.1:{closed.getsockname()[1]}", code=1).stderr
    assert "HOST:PORT" in run("train", "--ray", "somewhere", code=2).stderr
