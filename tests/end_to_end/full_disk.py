"""This script fills the home's disk under each kind of work. A test runs it in a mount namespace of its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

import enwalk
from enwalk.web import access

HOME = Path(os.environ["ENWALK_HOME"])
COMMAND = sys.executable, "-m", "enwalk"


@contextmanager
def free_space(kilobytes):
    filler = HOME / "filler"
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while file.write(bytes(2**16)):
            pass
    os.truncate(filler, filler.stat().st_size - 1024 * kilobytes)
    yield
    filler.unlink()


def outcome(*arguments):
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    return done.returncode, done.stderr


def post_until_refused(project):
    """Post events until the disk is full, and return those that were acknowledged and the refusal's status."""
    headers, acknowledged = {"authorization": f"Bearer {access.add(project.store, 'site', 'ingest')}"}, []
    with subprocess.Popen([*COMMAND, "run", "--only", "web"], stderr=subprocess.PIPE, text=True) as service:
        next(line for line in service.stderr if "The console is at" in line)
        address = project.store.read(access.CONSOLE_ADDRESS.get)
        with free_space(500):
            while True:
                events = [
                    {"type": "tweet", "account": "poster", "id": str(len(acknowledged) + n), "text": "x" * 999}
                    for n in range(50)
                ]
                answer = httpx.post(f"{address}/api/v1/events", json=events, headers=headers, timeout=60)
                if answer.status_code != 200:
                    service.kill()
                    return acknowledged, answer.status_code
                acknowledged += events


if __name__ == "__main__":
    HOME.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", HOME], check=True)
    found = {}
    with free_space(1_500):
        found["consume"] = outcome("consume", "--until-idle")
    with enwalk.Enwalk() as project:
        found["stored by then"] = project.status()["follows"]
        project.consume(until_idle=True)
        found["model"] = project.train(threads=1).version.name
        with free_space(300):
            found["train"] = outcome("train")
        found["models"] = [path.name for path in (HOME / "models").iterdir()]
        found["posted"], found["refusal"] = post_until_refused(project)
        project.ingest()
        project.backup(sys.argv[1])
    print(json.dumps(found))
