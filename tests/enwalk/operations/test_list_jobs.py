from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Event

import pytest

import enwalk
from enwalk.operations import list_jobs
from tests.support.events import follow, tweet, write_lines
from tests.support.waiting import until


def test_ingest_and_the_service_keep_the_graph_true_to_the_lists(tmp_path, monkeypatch):
    monkeypatch.setattr(list_jobs, "_POLL_SECONDS", 0.02)
    posts = write_lines(tmp_path / "a.jsonl", [tweet("ann", "1", "http://bad.test"), follow("ann", "bob")])
    (bad := tmp_path / "bad.txt").write_text("bad.test")
    with enwalk.Enwalk() as plain, enwalk.Enwalk(blocklists=[bad]) as listed, ThreadPoolExecutor(1) as pool:

        def likeness():
            return plain.export("follows")["fr"].item()

        plain.ingest(posts)
        listed.ingest(write_lines(tmp_path / "b.jsonl", [tweet("cat", "1")]))
        assert likeness() == 0
        plain.ingest(posts)
        assert likeness() == 0
        running = pool.submit(listed.run, ["consumer"], stop := Event())
        try:
            bad.write_text("other.test")
            until(lambda: running.done() or likeness() == 1)
        finally:
            stop.set()
        running.result()


def test_a_failed_download_does_not_clear_the_marks(tmp_path):
    posts = write_lines(tmp_path / "a.jsonl", [tweet("ann", "1", "http://bad.test")])
    marks = []
    for text in ("bad.test", "", "# nothing today"):
        (tmp_path / "bad.txt").write_text(text)
        with enwalk.Enwalk(blocklists=[tmp_path / "bad.txt"]) as project:
            with nullcontext() if text else pytest.raises(enwalk.EnwalkError, match="is empty"):
                project.ingest(posts)
            marks.append(project.export("accounts")["fraud_tweets"].item())
    assert marks == [1, 1, 0]
