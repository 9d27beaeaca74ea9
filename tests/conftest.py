import os
import subprocess
import sys

import pytest

from graphstore.sqlite import SqliteStore


@pytest.fixture(autouse=True)
def _scratch_settings(tmp_path, monkeypatch):
    """No test sees the settings of whoever runs it."""
    for name in [name for name in os.environ if name.startswith("ENWALK_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ENWALK_HOME", str(tmp_path / "home"))


@pytest.fixture
def sqlite(tmp_path):
    with SqliteStore(tmp_path / "test.db") as store:
        yield store


@pytest.fixture
def reference(tmp_path):
    """A second store, for the clean run that another is compared with."""
    with SqliteStore(tmp_path / "reference.db") as store:
        yield store


@pytest.fixture(params=["sqlite"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def start(tmp_path):
    """Starts the command, as a user would. Whatever still runs after the test is killed."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "enwalk", *map(str, arguments)]
        started.append(
            subprocess.Popen(command, cwd=tmp_path, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        )
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            process.kill()
            process.communicate()


@pytest.fixture
def run(start):
    """Runs the command to its end, and checks its exit code."""

    def run(*arguments, code=0):
        process = start(*arguments)
        out, err = process.communicate(timeout=300)
        assert "Traceback" not in err, err
        assert process.returncode == code, err
        return subprocess.CompletedProcess(arguments, code, out, err)

    return run
