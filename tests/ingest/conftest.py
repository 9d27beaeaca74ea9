import pytest

from enwalk import Enwalk
from graphstore.batch import Batch
from ingest.events import check_events
from ingest.formats.options import ReadOptions
from tests.ingest.helpers import read_parts
from tests.support.events import LISTS


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Enwalk() as project:
        yield project


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def checked_file(save):
    """Save a file, and return its checked events without storing them."""

    def checked_file(content, **options):
        parts = read_parts(save("file", content), ReadOptions(**options))
        return Batch.concat([Batch(), *(check_events(part, LISTS) for part in parts)])

    return checked_file
