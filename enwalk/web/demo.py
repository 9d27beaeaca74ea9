"""The console on a home that has just been trained, for a demonstration."""

from threading import Event
from typing import TYPE_CHECKING

from detector.retraining import review_suspects
from enwalk import service
from enwalk.review import campaigns
from enwalk.review.watcher import Watcher
from enwalk.service.schedule import LastRun
from graphstore import watchlist

if TYPE_CHECKING:
    from enwalk.project import Enwalk


def serve(project: "Enwalk", stop: Event) -> None:
    """Runs the whole service until `stop` is set. The link to sign in with is printed once the queue is full."""
    prepare(project)
    service.run(project, service.ROLES, stop)


def prepare(project: "Enwalk") -> None:
    """Leave the home as if the service had trained its model: with alerts and campaigns, and no training due."""
    project.store.write(lambda tx: LastRun.now(tx).note(tx))
    project.store.write(watchlist.start)
    review_suspects(project.store, project.models.load(), project.snapshot())
    watcher = Watcher(project.store, project.models, project.policy())
    while watcher.step():
        pass
    campaigns.search(project)
