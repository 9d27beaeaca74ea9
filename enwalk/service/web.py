"""The web role: the HTTP server of the console and the API, and the jobs that keep what it shows current."""

import logging
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self

import uvicorn

from enwalk.alerting import alerts
from enwalk.operations.detection import search_campaigns
from enwalk.review import campaigns, overview, spot_checks
from enwalk.service.context import ServiceContext
from enwalk.service.ports import address, listen
from enwalk.web import access, app
from enwalk.web.state import AppState
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError, require
from graphstore.store import Transaction

log = logging.getLogger("enwalk.web")

_URL = re.compile(r"https?://[^/?#@\s]+/?")
_STATUS_UPDATE_INTERVAL = 600_000_000


class WebRole:
    """Holds the console's port for the length of a `with` block."""

    def __init__(self, context: ServiceContext) -> None:
        self._context, self._store, self._stop = context, context.store, context.stop
        self._state = AppState(context.store, context.settings)
        self._labels_at_update, self._time_of_update = -1, 0

    def __enter__(self) -> Self:
        settings = self._context.settings
        if url := settings.web_url:
            require(
                bool(_URL.fullmatch(url)), "web_url", "an address with no path, such as https://enwalk.example", url
            )
        self._listener = listen("The console", settings.web_host, settings.web_port, 8470)
        self._address = url or address(self._listener)
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.close()

    def jobs(self) -> list[Callable[[], object]]:
        """Return the role's jobs."""
        periodic, search = self._context.periodic, partial(self._context.in_subprocess, search_campaigns)
        return [
            self._serve,
            self._keep_model_fresh,
            periodic("Counting events", partial(self._store.write, overview.sample_event_count), 30),
            periodic("Updating the alerts' statuses", self._update_statuses, 5, self._is_update_due),
            periodic("Searching for campaigns", search, 2, self._is_search_due),
            periodic("Drawing spot checks", self._draw, 2, self._is_draw_due),
        ]

    def _serve(self) -> None:
        config = uvicorn.Config(
            app.create(self._state),
            log_config=None,
            access_log=False,  # An address may hold a token or an account's id.
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=75,  # Clients and proxies keep a connection for less, so they close it first.
            timeout_graceful_shutdown=10,
        )
        server = uvicorn.Server(config)
        logging.getLogger("uvicorn.error").parent = log
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
        threading.Thread(target=lambda: setattr(server, "should_exit", self._stop.wait()), daemon=True).start()
        self._store.write(lambda tx: access.CONSOLE_ADDRESS.put(tx, self._address))
        if secret := access.add_first(self._store):
            link = access.link(self._address, secret)
            # This does not go through the log, which is often sent elsewhere.
            print(f"Sign in as admin, and keep this link, which is shown once:\n{link}", flush=True)
        log.info("The console is at %s. For a link to sign in with, run: enwalk tokens add NAME", self._address)
        server.run([self._listener])

    def _keep_model_fresh(self) -> None:
        while not self._stop.is_set():
            with suppress(EnwalkError):  # A request will meet the same failure, and report it.
                self._state.refresh_model()
            self._stop.wait(1)

    def _is_update_due(self, tx: Transaction) -> bool:
        """Return whether labels may have changed. One that only changes its value moves no total, so time counts too."""
        return (
            totals(tx)["labels"] != self._labels_at_update or tx.now() > self._time_of_update + _STATUS_UPDATE_INTERVAL
        )

    def _update_statuses(self) -> None:
        before = self._store.read(lambda tx: (totals(tx)["labels"], tx.now()))
        alerts.update_all_statuses(self._store)
        self._labels_at_update, self._time_of_update = before

    def _is_draw_due(self, tx: Transaction) -> bool:
        return bool(self._context.settings.spot_checks and spot_checks.is_due(tx) and self._state.registry.current())

    def _draw(self) -> None:
        if model := self._state.model():
            spot_checks.draw(self._store, model, self._context.settings.spot_checks, self._stop)

    def _is_search_due(self, tx: Transaction) -> bool:
        return (name := self._state.registry.current()) is not None and campaigns.is_search_due(tx, name)
