import pytest

import enwalk
from graphstore.columns import positions


@pytest.fixture(scope="package")
def simulated(tmp_path_factory):
    """A snapshot, and the truth about each of its accounts."""
    home = tmp_path_factory.mktemp("simulated")
    truth = enwalk.simulate(home / "events.jsonl", accounts=1500, days=90, spammer_share=0.15)
    with enwalk.Enwalk(home) as project:
        project.ingest(home / "events.jsonl")
        snapshot = project.snapshot()
    return snapshot, truth[positions(snapshot.accounts.ids, truth["account"])]
