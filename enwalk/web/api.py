"""The JSON API. The pages show what these same functions return, and the console's buttons call these same routes."""

import io
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, HTTPException, Path, Query, Request, Response
from fastapi.security import HTTPBearer
from pydantic import StringConstraints

from detector.registry.last_training import ask_for_training
from enwalk.operations import erasure
from enwalk.output.files import write_csv
from enwalk.review import campaigns, evidence, overview, queue, verdicts
from enwalk.review.verdicts import Verdict
from enwalk.web import access
from enwalk.web.access import Token
from enwalk.web.auth import API, State, needs
from graphstore.accounts.state import states
from ingest.events import MAX_ID_BYTES, check
from ingest.formats import request_body
from ingest.loader import store_batches

MOST_EVENTS = 10_000
"""Fewer than a backlog, so that posted events are always scored live."""
MOST_SCORES = 1_000

Id = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID_BYTES, pattern=r"^[^\x00]*$")]
Key = Annotated[str, Path(max_length=64, pattern=r"^[\w.@-]+$")]
After = Annotated[str, Query(pattern="^[0-9a-f]{0,40}$", description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=500)]
InCampaign = Annotated[str, Query(pattern="^[0-9a-f]{0,40}$")]
Judging = Annotated[Token, needs("judge")]

READ, ADMINISTER = [needs("read")], [needs("administer")]

_EVENT = {"type": "object", "required": ["type"], "description": "An event, as in files."}
_EVENTS_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": {"type": "array", "items": _EVENT, "maxItems": MOST_EVENTS}},
        "application/x-ndjson": {"schema": {"type": "string"}},
    },
}


@dataclass(frozen=True)
class Problem:
    detail: str


@dataclass(frozen=True)
class Trail:
    verdicts: list[Verdict]
    next: str | None


@dataclass(frozen=True)
class Scores:
    model: str
    scores: list[evidence.Score]
    unknown: list[str]
    """Ids that no event has named."""


@dataclass(frozen=True)
class Rejected:
    position: int
    """From 1."""
    reason: str


@dataclass(frozen=True)
class Posted:
    stored: int
    dropped: int
    """Those that name an erased account."""
    rejected: list[Rejected]


@dataclass(frozen=True)
class Resent:
    alerts: int


@dataclass(frozen=True)
class Secret:
    name: str
    token: str


router = APIRouter(
    prefix=API,
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # for the description only: the gate checks it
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
    """Flagged accounts, highest score first. The first page of `waiting` also holds the day's spot checks."""
    return state.store.read(lambda tx: queue.page(tx, status, kind, campaign, after, limit))


@router.get("/search", dependencies=READ)
def search(state: State, q: Id) -> list[queue.Match]:
    """The accounts with this id or handle."""
    return state.store.read(lambda tx: queue.search(tx, q))


@router.get("/account", dependencies=READ)
def get_account(state: State, id: Id) -> evidence.Evidence:
    """Its score as of now, with the evidence."""
    return evidence.gather(state.store, state.judge(), state.lists, state.project.resolve([id]).item())


@router.post("/scores", dependencies=[needs("score")])
def score(
    state: State, accounts: Annotated[list[Id], Body(embed=True, min_length=1, max_length=MOST_SCORES)]
) -> Scores:
    """Scores as of now, most suspicious first."""
    if (judge := state.judge()) is None:
        raise HTTPException(409, "There is no model yet.")
    ids = state.project.resolve(accounts).unique(maintain_order=True)
    rows = state.store.read(lambda tx: tx.accounts(ids))
    known = rows["id"].filter(~states(rows)["erased"])
    scores = judge.scores(state.store, known) if len(known) else []
    return Scores(judge.name, scores, ids.filter(~ids.is_in(known.implode())).to_list())


@router.post("/verdicts")
def give_verdict(
    state: State,
    token: Judging,
    accounts: Annotated[list[Id], Body(min_length=1, max_length=verdicts.MOST_AT_ONCE)],
    label: Annotated[Literal["spammer", "genuine", "unknown"], Body()],
) -> verdicts.GivenVerdict:
    """One verdict on all of these accounts. The label `unknown` withdraws earlier verdicts."""
    return verdicts.judge(state.store, label, accounts, token.name)


@router.post("/verdicts/{id}/undo")
def undo_verdict(state: State, token: Judging, id: Key) -> Verdict:
    """The labels that stood before it stand again."""
    return verdicts.undo(state.store, id, token.name)


@router.get("/verdicts", dependencies=READ)
def get_verdicts(state: State, after: After = "", limit: Limit = 50) -> Trail:
    """The audit trail, newest first."""
    found = state.store.read(lambda tx: verdicts.trail(tx, after or None, limit + 1))
    return Trail(found[:limit], found[limit - 1].id if len(found) > limit else None)


@router.get("/spammers.csv", dependencies=READ, response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_spammers(state: State) -> Response:
    """The spammers that a moderator has confirmed: account, handle, time, by."""
    write_csv(file := io.BytesIO(), verdicts.confirmed(state.store))
    return Response(file.getvalue(), 200, {"content-disposition": 'attachment; filename="spammers.csv"'}, "text/csv")


@router.get("/campaigns", dependencies=READ)
def get_campaigns(state: State) -> list[campaigns.Campaign]:
    """As of the last search, those with the most members to judge first."""
    return state.store.read(campaigns.listed)


@router.get("/campaigns/{id}", dependencies=READ)
def get_campaign(state: State, id: Key) -> campaigns.Campaign:
    """To judge it, give one verdict on its members."""
    return state.store.read(lambda tx: campaigns.one(tx, id))


@router.get("/overview", dependencies=READ)
def get_overview(state: State) -> overview.Overview:
    return overview.overview(state.project, judge.model if (judge := state.judge()) else None)


@router.get("/models", dependencies=READ)
def get_models(state: State) -> overview.Models:
    return overview.models(state.project)


@router.post("/models/train", dependencies=ADMINISTER, status_code=202)
def train(state: State) -> overview.Models:
    """Ask the walker role to train now."""
    if not state.store.write(ask_for_training):
        raise HTTPException(409, "A training is under way: ask again when it has ended.")
    return get_models(state)


@router.post("/models/rollback", dependencies=ADMINISTER)
def roll_back(state: State) -> overview.Models:
    """Go back to the model that was in use before."""
    state.project.models.roll_back()
    return get_models(state)


@router.post("/models/{name}/promote", dependencies=ADMINISTER)
def promote(state: State, name: Key) -> overview.Models:
    state.project.models.promote(name)
    return get_models(state)


@router.post("/alerts/resend", dependencies=ADMINISTER)
def resend(state: State) -> Resent:
    """Put the alerts that were set aside back in the outbox, and enable any sink that had answered 410."""
    return Resent(state.project.resend())


async def _body(request: Request) -> bytes:
    return await request.body()


@router.post("/events", dependencies=[needs("post")], openapi_extra={"requestBody": _EVENTS_BODY})
def post_events(state: State, body: Annotated[bytes, Depends(_body)]) -> Posted:
    """A JSON array of events, one event, or JSON lines. They are stored when this answers, and may be sent again."""
    if len(messages := dict(islice(request_body.messages(body), MOST_EVENTS + 1))) > MOST_EVENTS:
        raise HTTPException(413, f"Post at most {MOST_EVENTS:,} events at once.")
    if not messages:
        return Posted(0, 0, [])
    batch = check(request_body.read(messages), state.lists)
    done = store_batches(state.store, [batch])
    return Posted(done.stored, done.dropped, [Rejected(each.position, each.reason) for each in batch.rejects])


@router.post("/erasures", dependencies=ADMINISTER)
def erase(
    state: State, accounts: Annotated[list[Id], Body(embed=True, min_length=1, max_length=MOST_EVENTS)]
) -> erasure.ErasureResult:
    """Remove accounts for good, from the store and from every kept model. It answers when they are gone."""
    return state.project.erase(accounts)


@router.get("/tokens", dependencies=ADMINISTER)
def get_tokens(state: State) -> list[Token]:
    return state.store.read(access.listed)


@router.post("/tokens", dependencies=ADMINISTER, status_code=201)
def add_token(state: State, name: Annotated[str, Body(max_length=64)], role: Annotated[access.Role, Body()]) -> Secret:
    """The secret is shown only here."""
    return Secret(name, access.add(state.store, name, role))


@router.delete("/tokens/{name}", dependencies=ADMINISTER, status_code=204)
def revoke_token(state: State, name: Key) -> None:
    access.revoke(state.store, name)


@router.get("/openapi.json", dependencies=[needs("score")], include_in_schema=False)
def describe(request: Request) -> Any:
    return request.app.openapi()
