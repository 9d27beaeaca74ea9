"""The web role: the HTTP server, and the chores that keep what it shows current."""

import logging
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, Self

import uvicorn

from enwalk.alerting import alerts
from enwalk.review import campaigns, overview, spot_checks
from enwalk.service.periodic_jobs import PeriodicJob
from enwalk.service.ports import address, listen
from enwalk.service.subprocesses import run_in_subprocess
from enwalk.web import access, app
from enwalk.web.state import AppState
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError, require
from graphstore.store import Transaction

if TYPE_CHECKING:
    from enwalk.project import Enwalk

log = logging.getLogger("enwalk.web")

_ADDRESS = re.compile(r"https?://[^/?#@\s]+/?")
_REFILE_EVERY = 600_000_000


class Server:
    def __init__(self, project: "Enwalk", stop: Event) -> None:
        self._project, self._stop, self._state = project, stop, AppState(project)
        self._refiled = -1, 0

    def __enter__(self) -> Self:
        settings = self._project.settings
        if url := settings.web_url:
            require(
                bool(_ADDRESS.fullmatch(url)), "web_url", "an address with no path, such as https://enwalk.example", url
            )
        self._listener = listen("The console", settings.web_host, settings.web_port, 8470)
        self.address = url or address(self._listener)
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.close()

    def jobs(self) -> list[Callable[[], object]]:
        store = self._project.store
        chores = [
            PeriodicJob("Counting events", partial(store.write, overview.beat), 30),
            PeriodicJob("Filing alerts", self._refile, 5, self._labels_moved),
            PeriodicJob(
                "Searching for campaigns",
                partial(run_in_subprocess, campaigns.search, self._project.settings, self._stop),
                2,
                self._search_is_due,
            ),
        ]
        if self._project.settings.spot_checks:
            chores.append(PeriodicJob("Drawing spot checks", self._draw, 2, self._draw_is_due))
        return [self._serve, self._freshen, *(partial(chore.repeat, store, self._stop) for chore in chores)]

    def _serve(self) -> None:
        config = uvicorn.Config(
            app.create(self._state),
            log_config=None,
            access_log=False,  # an address may hold a token or an account's id
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=75,  # longer than clients and proxies keep a connection, so that they close it first
            timeout_graceful_shutdown=10,
        )
        server = uvicorn.Server(config)
        logging.getLogger("uvicorn.error").parent = log
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
        threading.Thread(target=lambda: setattr(server, "should_exit", self._stop.wait()), daemon=True).start()
        self._announce()
        server.run([self._listener])

    def _announce(self) -> None:
        self._project.store.write(partial(access.note_address, address=self.address))
        if secret := access.add_first(self._project.store):
            # Not through the log, which is often sent elsewhere.
            print(
                f"Sign in as admin, and keep this link, which is shown once:\n{access.link(self.address, secret)}",
                flush=True,
            )
        log.info("The console is at %s. For a link to sign in with, run: enwalk tokens add NAME", self.address)

    def _freshen(self) -> None:
        while not self._stop.is_set():
            with suppress(EnwalkError):  # a request will meet it too, and tell of it
                self._state.freshen()
            self._stop.wait(1)

    def _labels_moved(self, tx: Transaction) -> bool:
        """A label that only changes its value moves no total, so there is a pass now and then anyway."""
        return totals(tx)["labels"] != self._refiled[0] or tx.now() > self._refiled[1] + _REFILE_EVERY

    def _refile(self) -> None:
        began = self._project.store.read(lambda tx: (totals(tx)["labels"], tx.now()))
        alerts.refile_all(self._project.store)
        self._refiled = began

    def _draw_is_due(self, tx: Transaction) -> bool:
        return spot_checks.is_due(tx) and self._project.models.current() is not None

    def _draw(self) -> None:
        if judge := self._state.judge():
            spot_checks.draw(self._project.store, judge, self._project.settings.spot_checks, self._stop)

    def _search_is_due(self, tx: Transaction) -> bool:
        return (name := self._project.models.current()) is not None and campaigns.is_due(tx, name)
