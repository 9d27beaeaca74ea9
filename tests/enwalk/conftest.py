import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import httpx
import pytest

import enwalk
from enwalk.studies.simulation import fill_console
from enwalk.web import access
from tests.support.events import apply
from tests.support.waiting import until


@pytest.fixture
def project(watched_project):
    return watched_project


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


@pytest.fixture(scope="session")
def flagged(world, tmp_path_factory):
    """The world's home after the whole stream, with alerts and campaigns."""
    home = shutil.copytree(world[0], tmp_path_factory.mktemp("flagged") / "home")
    with enwalk.Enwalk(home) as project:
        apply(project.store, *world[1])
        fill_console(project.store, project.settings)
    return home


@pytest.fixture
def flagged_project(flagged, tmp_path):
    shutil.copytree(flagged, tmp_path / "home")
    with enwalk.Enwalk(web_port=0, monitor_port=0) as project:
        yield project


@pytest.fixture
def serve():
    """Runs roles of a project in this process, and gives a maker of clients with a token of any role."""

    def serve(project, *roles):
        stop = Event()
        running = stack.enter_context(ThreadPoolExecutor(1)).submit(project.run, ["web", *roles], stop)
        stack.callback(running.result)
        stack.callback(stop.set)
        address = until(lambda: (running.done() and running.result()) or project.store.read(access.CONSOLE_ADDRESS.get))

        def client(role=None, name=None):
            headers = {"authorization": f"Bearer {access.add(project.store, name or role, role)}"} if role else {}
            return stack.enter_context(httpx.Client(base_url=address, headers=headers, timeout=90))

        until(lambda: project.store.read(access.list_tokens))
        return client

    with ExitStack() as stack:
        yield serve


@pytest.fixture
def client(project, serve):
    return serve(project)


@pytest.fixture
def admin(client):
    return client("admin", "ann")


@pytest.fixture(params=["sqlite", "neo4j"])
def blank(request):
    """An empty project on each store."""
    if request.param == "neo4j":
        request.getfixturevalue("on_neo4j")
    with enwalk.Enwalk(web_port=0, monitor_port=0) as project:
        yield project
