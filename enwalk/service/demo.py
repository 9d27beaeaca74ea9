"""The console on a home that has just been trained, for a demonstration."""

from threading import Event
from typing import TYPE_CHECKING

from enwalk.alerting import suspects
from enwalk.alerting.watcher import LiveScorer
from enwalk.review import campaigns
from enwalk.service import runner
from graphstore.records import watchlist

if TYPE_CHECKING:
    from enwalk.project import Enwalk


def serve(project: "Enwalk", stop: Event) -> None:
    """Runs the whole service until `stop` is set. The link to sign in with is printed once the queue is full."""
    prepare(project)
    runner.run(project, runner.ROLES, stop)


def prepare(project: "Enwalk") -> None:
    """Leave a trained home as if the service had watched its events arrive: with alerts and campaigns."""
    found = suspects.ranked(project.models.load(), project.snapshot())["account"].to_list()
    project.store.write(watchlist.start)
    project.store.write(lambda tx: watchlist.add(tx, found, live=True))
    watcher = LiveScorer(project.store, project.models, project.policy())
    while watcher.step():
        pass
    campaigns.search(project)
