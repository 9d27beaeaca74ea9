import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import httpx
import pytest

import enwalk
from enwalk.web import access, demo
from tests.events import apply
from tests.waiting import until


@pytest.fixture(scope="package")
def flagged(world, tmp_path_factory):
    """The world's home after the whole stream, with alerts and campaigns."""
    home = shutil.copytree(world[0], tmp_path_factory.mktemp("flagged") / "home")
    with enwalk.Enwalk(home) as project:
        apply(project.store, *world[1])
        demo.prepare(project)
    return home


@pytest.fixture
def project(flagged, tmp_path):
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
        address = until(lambda: (running.done() and running.result()) or project.store.read(access.noted_address))

        def client(role=None, name=None):
            headers = {"authorization": f"Bearer {access.add(project.store, name or role, role)}"} if role else {}
            return stack.enter_context(httpx.Client(base_url=address, headers=headers, timeout=90))

        until(lambda: project.store.read(access.listed))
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
