import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import enwalk
from tests.support.events import everything, ingest

UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]


def test_a_full_disk_stops_each_job_cleanly_and_loses_nothing_acknowledged(topics, reference, tmp_path, monkeypatch):
    if sys.platform != "linux" or subprocess.run([*UNSHARE, "true"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("a disk of its own needs Linux's user namespaces")
    enwalk.simulate(tmp_path / "events.jsonl", accounts=600, days=20, spammer_share=0.2)
    enwalk.Enwalk().publish(tmp_path / "events.jsonl")
    monkeypatch.setenv("ENWALK_BATCH_EVENTS", "1000")
    script = [*UNSHARE, sys.executable, Path(__file__).with_name("full_disk.py"), tmp_path / "kept"]
    done = subprocess.run(script, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)

    for code, stderr in (found["consume"], found["train"]):
        assert (code, "Traceback" in stderr) == (1, False), stderr
        assert "disk is full" in stderr.splitlines()[-1]
    assert found["models"] == [found["model"]]
    assert (found["refusal"], bool(found["posted"])) == (507, True)
    ingest(reference, *(tmp_path / "events.jsonl").read_bytes().splitlines(), *found["posted"])
    with enwalk.Enwalk(tmp_path / "kept") as kept:
        assert 0 < found["stored by then"] < kept.status()["follows"]
        assert everything(kept.store) == everything(reference)
        assert kept.models.current() == found["model"]
