"""Runs the web role: the server of the console and the API, and the jobs that keep what it shows current."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from socket import socket

import uvicorn

from enwalk.alerting import alerts
from enwalk.operations.scoring import search_campaigns
from enwalk.review import campaigns, overview, spot_checks
from enwalk.service.context import Job, ServiceContext
from enwalk.service.ports import address, listen
from enwalk.web import access, app
from enwalk.web.state import AppState
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError, require
from graphstore.store import Transaction

log = logging.getLogger("enwalk.web")

_URL = re.compile(r"https?://[^/?#@\s]+/?")
_STATUS_UPDATE_INTERVAL = 600_000_000


@contextmanager
def web_jobs(context: ServiceContext) -> Iterator[list[Job]]:
    """Yield the role's jobs, and hold the console's port for the length of the `with` block."""
    store, settings = context.store, context.settings
    state = AppState(store, settings)
    if url := settings.web_url:
        require(bool(_URL.fullmatch(url)), "web_url", "an address with no path, such as https://enwalk.example", url)

    def refresh_model() -> float:
        with suppress(EnwalkError):  # A request will meet the same failure, and report it.
            state.refresh_model()
        return 1

    def is_search_due(tx: Transaction) -> bool:
        return (name := state.registry.current()) is not None and campaigns.is_search_due(tx, name)

    def is_draw_due(tx: Transaction) -> bool:
        return bool(settings.spot_checks and spot_checks.is_due(tx) and state.registry.current())

    def draw() -> None:
        if model := state.model():
            spot_checks.draw(store, model, settings.spot_checks, context.stop)

    search = partial(context.in_subprocess, search_campaigns)
    with listen("The console", settings.web_host, settings.web_port, 8470) as listener:
        yield [
            partial(_serve, state, listener, url or address(listener), context.stop),
            partial(context.repeat, refresh_model),
            _status_update_job(context),
            context.periodic("Counting events", partial(store.write, overview.sample_event_count), 30),
            context.periodic("Searching for campaigns", search, 2, is_search_due),
            context.periodic("Drawing spot checks", draw, 2, is_draw_due),
        ]


def _serve(state: AppState, listener: socket, url: str, stop: threading.Event) -> None:
    """Answer requests until `stop` is set. `url` is the address that users are given."""
    config = uvicorn.Config(
        app.create(state),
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
    threading.Thread(target=lambda: setattr(server, "should_exit", stop.wait()), daemon=True).start()
    state.store.write(lambda tx: access.CONSOLE_ADDRESS.put(tx, url))
    if secret := access.add_first(state.store):
        link = access.link(url, secret)
        # This does not go through the log, which is often sent elsewhere.
        print(f"Sign in as admin, and keep this link, which is shown once:\n{link}", flush=True)
    log.info("The console is at %s. For a link to sign in with, run: enwalk tokens add NAME", url)
    server.run([listener])


def _status_update_job(context: ServiceContext) -> Job:
    """Return the job that stores the alerts' statuses whenever labels may have changed."""
    labels, updated_at = -1, 0

    def is_due(tx: Transaction) -> bool:
        # A label that only changes its value moves no total, so time counts too.
        return totals(tx)["labels"] != labels or tx.now() > updated_at + _STATUS_UPDATE_INTERVAL

    def update() -> None:
        nonlocal labels, updated_at
        before = context.store.read(lambda tx: (totals(tx)["labels"], tx.now()))
        alerts.update_all_statuses(context.store)
        labels, updated_at = before

    return context.periodic("Updating the alerts' statuses", update, 5, is_due)
