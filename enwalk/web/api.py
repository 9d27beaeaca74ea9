"""Defines the JSON API.

The pages show what these same functions return, and the console's buttons call these same routes.
"""

import io
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, HTTPException, Path, Query, Request, Response
from fastapi.security import HTTPBearer
from pydantic import StringConstraints

from detector.registry.last_training import ask_for_training
from enwalk.alerting import outbox
from enwalk.alerting.policy import AlertPolicy
from enwalk.operations import erasure, stores
from enwalk.output.files import write_csv
from enwalk.review import campaigns, evidence, overview, queue, verdicts
from enwalk.review.accounts import Identity, identities, resolve, search as search_accounts
from enwalk.review.active_model import Score
from enwalk.review.verdicts import Verdict
from enwalk.settings.kafka import lag
from enwalk.web import access
from enwalk.web.access import Token
from enwalk.web.auth import API, State, needs
from ingest.events import MAX_ID_BYTES, check_events
from ingest.formats import request_body
from ingest.loader import store_batches

MAX_EVENTS = 10_000
"""This is fewer than a backlog, so that posted events are always scored live."""
MAX_SCORES = 1_000

Id = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID_BYTES, pattern=r"^[^\x00]*$")]
Key = Annotated[str, Path(max_length=64, pattern=r"^[\w.@-]+$")]
After = Annotated[str, Query(pattern="^[0-9a-f]{0,40}$", description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=500)]
InCampaign = Annotated[str, Query(pattern="^[0-9a-f]{0,40}$")]
Reviewer = Annotated[Token, needs("judge")]

READ, ADMINISTER = [needs("read")], [needs("administer")]

_EVENT = {"type": "object", "required": ["type"], "description": "An event, as in files."}
_EVENTS_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": {"type": "array", "items": _EVENT, "maxItems": MAX_EVENTS}},
        "application/x-ndjson": {"schema": {"type": "string"}},
    },
}


@dataclass(frozen=True)
class Problem:
    """Says what is wrong with a request, in a sentence."""

    detail: str


@dataclass(frozen=True)
class Trail:
    """Describes a page of the audit trail."""

    verdicts: list[Verdict]
    next: str | None


@dataclass(frozen=True)
class Scores:
    """The scores that a model gives some accounts."""

    model: str
    scores: list[Score]
    unknown: list[str]
    """The ids that no event has named."""


@dataclass(frozen=True)
class Rejected:
    """Describes a posted event that could not be stored."""

    position: int
    """Counted from 1."""
    reason: str


@dataclass(frozen=True)
class Posted:
    """Says what became of the posted events."""

    stored: int
    dropped: int
    """The number of events that name an erased account."""
    rejected: list[Rejected]


@dataclass(frozen=True)
class Resent:
    """Holds the number of alerts that were put back in the outbox."""

    alerts: int


@dataclass(frozen=True)
class Secret:
    """Holds a new token and its secret."""

    name: str
    token: str


router = APIRouter(
    prefix=API,
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # This only describes it. The middleware checks it.
    responses={"4XX": {"model": Problem, "description": "What is wrong, in a sentence"}},
    generate_unique_id_function=lambda route: route.name,
)


@router.get("/queue", dependencies=READ)
def get_queue(
    state: State,
    status: queue.View = "waiting",
    kind: queue.Kind | None = None,
    campaign: InCampaign = "",
    after: After = "",
    limit: Limit = 50,
) -> queue.Page:
    """List the flagged accounts, highest score first. The first page of `waiting` also holds the day's spot checks."""
    return state.store.read(lambda tx: queue.page(tx, status, kind, campaign, after, limit))


@router.get("/search", dependencies=READ)
def search(state: State, q: Id) -> list[Identity]:
    """Find the accounts with this id or handle."""
    return search_accounts(state.store, q)


@router.get("/account", dependencies=READ)
def get_account(state: State, id: Id) -> evidence.Evidence:
    """Score an account now, and give the evidence."""
    return evidence.gather(state.store, state.model(), state.lists, resolve(state.store, [id]).item())


@router.post("/scores", dependencies=[needs("score")])
def score(state: State, accounts: Annotated[list[Id], Body(embed=True, min_length=1, max_length=MAX_SCORES)]) -> Scores:
    """Score some accounts now, most suspicious first."""
    if (model := state.model()) is None:
        raise HTTPException(409, "There is no model yet.")
    ids = resolve(state.store, accounts).unique(maintain_order=True)
    known = ids.is_in(list(state.store.read(lambda tx: identities(tx, ids))))
    return Scores(model.name, model.scores(state.store, ids.filter(known)), ids.filter(~known).to_list())


@router.post("/verdicts")
def give_verdict(
    state: State,
    token: Reviewer,
    accounts: Annotated[list[Id], Body(min_length=1, max_length=verdicts.MAX_ACCOUNTS)],
    label: Annotated[Literal["spammer", "genuine", "unknown"], Body()],
) -> verdicts.GivenVerdict:
    """Give one verdict on all of these accounts. The label `unknown` withdraws earlier verdicts."""
    return verdicts.judge(state.store, label, resolve(state.store, accounts), token.name)


@router.post("/verdicts/{id}/undo")
def undo_verdict(state: State, token: Reviewer, id: Key) -> Verdict:
    """Undo a verdict, so that the labels that stood before it stand again."""
    return verdicts.undo(state.store, id, token.name)


@router.get("/verdicts", dependencies=READ)
def get_verdicts(state: State, after: After = "", limit: Limit = 50) -> Trail:
    """List the audit trail, newest first."""
    found = list(state.store.read(lambda tx: verdicts.VERDICTS.scan(tx, after=after or None, limit=limit + 1)).values())
    return Trail(found[:limit], found[limit - 1].id if len(found) > limit else None)


@router.get("/spammers.csv", dependencies=READ, response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_spammers(state: State) -> Response:
    """Export the spammers that a moderator has confirmed, with the columns account, handle, time and by."""
    write_csv(file := io.BytesIO(), verdicts.confirmed_spammers(state.store))
    return Response(file.getvalue(), 200, {"content-disposition": 'attachment; filename="spammers.csv"'}, "text/csv")


@router.get("/campaigns", dependencies=READ)
def get_campaigns(state: State) -> list[campaigns.Campaign]:
    """List the campaigns of the last search, those with the most members to judge first."""
    return state.store.read(campaigns.list_all)


@router.get("/campaigns/{id}", dependencies=READ)
def get_campaign(state: State, id: Key) -> campaigns.Campaign:
    """Show one campaign. To judge it, give one verdict on its members."""
    return state.store.read(lambda tx: campaigns.get(tx, id))


@router.get("/overview", dependencies=READ)
def get_overview(state: State) -> overview.Overview:
    """Show what comes in, what is flagged, and how right that turns out to be."""
    model = active.model if (active := state.model()) else None
    status = stores.status(state.store, state.settings, lag(state.store, state.settings))
    threshold = AlertPolicy.from_settings(state.settings).threshold(model) if model else None
    return state.store.read(lambda tx: overview.overview(tx, status, model, threshold))


@router.get("/models", dependencies=READ)
def get_models(state: State) -> overview.Models:
    """List the kept models, newest first, and say whether a training is under way."""
    return overview.models(state.store, state.registry)


@router.post("/models/train", dependencies=ADMINISTER, status_code=202)
def train(state: State) -> overview.Models:
    """Ask the walker role to train now."""
    if not state.store.write(ask_for_training):
        raise HTTPException(409, "A training is under way: ask again when it has ended.")
    return get_models(state)


@router.post("/models/rollback", dependencies=ADMINISTER)
def roll_back(state: State) -> overview.Models:
    """Go back to the model that was in use before."""
    state.registry.roll_back()
    return get_models(state)


@router.post("/models/{name}/promote", dependencies=ADMINISTER)
def promote(state: State, name: Key) -> overview.Models:
    """Put a model in use."""
    state.registry.promote(name)
    return get_models(state)


@router.post("/alerts/resend", dependencies=ADMINISTER)
def resend(state: State) -> Resent:
    """Put the alerts that were set aside back in the outbox, and enable any sink that had answered 410."""
    return Resent(outbox.resend(state.store))


async def _body(request: Request) -> bytes:
    return await request.body()


@router.post("/events", dependencies=[needs("post")], openapi_extra={"requestBody": _EVENTS_BODY})
def post_events(state: State, body: Annotated[bytes, Depends(_body)]) -> Posted:
    """Store a JSON array of events, one event, or JSON lines. They are stored when this answers, and may be sent again."""
    if len(messages := dict(islice(request_body.split_body(body), MAX_EVENTS + 1))) > MAX_EVENTS:
        raise HTTPException(413, f"Post at most {MAX_EVENTS:,} events at once.")
    if not messages:
        return Posted(0, 0, [])
    batch = check_events(request_body.read(messages), state.lists)
    done = store_batches(state.store, [batch])
    return Posted(done.stored, done.dropped, [Rejected(each.position, each.reason) for each in batch.rejects])


@router.post("/erasures", dependencies=ADMINISTER)
def erase(
    state: State, accounts: Annotated[list[Id], Body(embed=True, min_length=1, max_length=MAX_EVENTS)]
) -> erasure.ErasureResult:
    """Remove accounts for good, from the store and from every kept model. It answers when they are gone."""
    return erasure.erase(state.store, state.settings, accounts)


@router.get("/tokens", dependencies=ADMINISTER)
def get_tokens(state: State) -> list[Token]:
    """List the tokens, without their secrets."""
    return state.store.read(access.list_tokens)


@router.post("/tokens", dependencies=ADMINISTER, status_code=201)
def add_token(state: State, name: Annotated[str, Body(max_length=64)], role: Annotated[access.Role, Body()]) -> Secret:
    """Make a token. Its secret is shown only here."""
    return Secret(name, access.add(state.store, name, role))


@router.delete("/tokens/{name}", dependencies=ADMINISTER, status_code=204)
def revoke_token(state: State, name: Key) -> None:
    """End a token and its sessions at once."""
    access.revoke(state.store, name)


@router.get("/openapi.json", dependencies=[needs("score")], include_in_schema=False)
def describe(request: Request) -> Any:
    """Return the OpenAPI description of these routes."""
    return request.app.openapi()
