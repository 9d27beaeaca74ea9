import pytest

import enwalk
from ingest.kafka.offsets import default_group
from tests.events import everything


@pytest.fixture(params=["sqlite", "neo4j"])
def elsewhere(request, tmp_path):
    """Another home, on an empty store of each kind."""
    settings = {}
    if request.param == "neo4j":
        server, _ = (request.getfixturevalue(name) for name in ("neo4j_server", "neo4j"))
        settings = {"store": server.url, "neo4j_password": server.password}
    with enwalk.Enwalk(tmp_path / "elsewhere", **settings) as project:
        yield project


def test_a_backup_restores_the_graph_and_the_models_into_either_store(elsewhere, run, tmp_path):
    enwalk.simulate(tmp_path / "events.jsonl", accounts=200, days=10, spammer_share=0.3)
    with enwalk.Enwalk() as project:
        project.ingest(tmp_path / "events.jsonl")
        project.train(threads=1)
        group = default_group(project.store)
        run("backup", "first")
        assert "never overwrites" in run("backup", "first", code=1).stderr
        assert "not empty" in run("restore", "first", code=1).stderr
        assert "no backup" in run("restore", "nothing", code=1).stderr

        elsewhere.restore(tmp_path / "first")
        assert default_group(elsewhere.store) != group  # or else each store would get only some of the partitions
        elsewhere.backup(tmp_path / "second")
        with enwalk.Enwalk(tmp_path / "second") as again:
            for copy in (elsewhere, again):
                assert everything(copy.store) == everything(project.store)
                assert dict(copy.score()["account", "score"].rows()) == dict(project.score()["account", "score"].rows())
    assert (tmp_path / "first").stat().st_mode & 0o077 == 0
