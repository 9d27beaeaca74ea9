import json
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

import enwalk
from graphstore import watchlist
from tests.events import at, label, write_lines


@pytest.fixture(scope="package")
def world(tmp_path_factory):
    """A home that was trained on the first 35 days of a stream, the rest of the stream, and the true spammers."""
    home = tmp_path_factory.mktemp("world")
    truth = enwalk.simulate(home / "all.jsonl", accounts=1500, days=60, spammer_share=0.25)
    events = [json.loads(line) for line in (home / "all.jsonl").read_text().splitlines()]
    early, later = (
        [e for e in events if e["time"] < at(35)],
        [e for e in events if e["time"] >= at(35) and e["type"] != "label"],
    )
    present = truth.filter(truth["account"].is_in([event["account"] for event in early]))
    early += [label(account, said, day=34) for account, said in present["account", "label"][::2].rows()]
    write_lines(home / "early.jsonl", early)
    write_lines(home / "all.jsonl", early + later)
    truth["account", "label"].write_csv(home / "truth.csv")
    with enwalk.Enwalk(home / "home") as project:
        project.ingest(home / "early.jsonl")
        assert project.train(threads=1).report.verified
        project.store.write(watchlist.start)
    return home / "home", later, set(truth.filter(label="spammer")["account"])


@pytest.fixture
def project(world, tmp_path):
    shutil.copytree(world[0], tmp_path / "home")
    with enwalk.Enwalk() as project:
        project.store.write(watchlist.note_reader)  # as a running detector does
        yield project


@pytest.fixture
def receiver():
    """A webhook on loopback, which can be told to be down."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, up = self.rfile.read(int(self.headers["content-length"])).decode(), server.up
            (server.taken if up else server.refused).append((body, dict(self.headers)))
            self.send_response(204 if up else 503)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.up, server.taken, server.refused, server.url = True, [], [], f"http://127.0.0.1:{server.server_port}/"
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
