import shutil

import pytest

import enwalk


@pytest.fixture(scope="session")
def ingested(tmp_path_factory):
    home = tmp_path_factory.mktemp("studies")
    enwalk.simulate(home / "events.jsonl", accounts=300, days=20, spammer_share=0.2, labelled_genuine=1)
    with enwalk.Enwalk(home) as project:
        project.ingest(home / "events.jsonl")
    return home


@pytest.fixture
def project(ingested, tmp_path):
    with enwalk.Enwalk(shutil.copytree(ingested, tmp_path / "home")) as project:
        yield project
