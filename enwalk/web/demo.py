"""The console on a home that has just been trained, for a demonstration."""

from threading import Event
from typing import TYPE_CHECKING

from enwalk import service
from enwalk.review import campaigns, suspects
from enwalk.review.watcher import Watcher
from graphstore import watchlist

if TYPE_CHECKING:
    from enwalk.project import Enwalk


def serve(project: "Enwalk", stop: Event) -> None:
    """Runs the whole service until `stop` is set. The link to sign in with is printed once the queue is full."""
    prepare(project)
    service.run(project, service.ROLES, stop)


def prepare(project: "Enwalk") -> None:
    """Leave a trained home as if the service had watched its events arrive: with alerts and campaigns."""
    found = suspects.ranked(project.models.load(), project.snapshot())["account"].to_list()
    project.store.write(watchlist.start)
    project.store.write(lambda tx: watchlist.add(tx, found, live=True))
    watcher = Watcher(project.store, project.models, project.policy())
    while watcher.step():
        pass
    campaigns.search(project)
