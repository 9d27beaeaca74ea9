import pytest

import enwalk


@pytest.fixture(scope="session")
def events(tmp_path_factory):
    path = tmp_path_factory.mktemp("studies") / "events.jsonl"
    enwalk.simulate(path, accounts=300, days=20, spammer_share=0.2, labelled_genuine=1)
    return path


@pytest.fixture
def project(events, tmp_path):
    with enwalk.Enwalk(tmp_path / "home") as project:
        project.ingest(events)
        yield project
