"""Defines the console's pages. They only show: whatever changes something goes through the API."""

from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from enwalk.output.terminal import printable
from enwalk.review import campaigns, queue
from enwalk.web import access, api, charts, formatting
from enwalk.web.api import ADMINISTER, READ
from enwalk.web.auth import State, cookie_name
from graphstore.columns import as_ids

router = APIRouter(include_in_schema=False)

_templates = Environment(
    loader=PackageLoader("enwalk.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"plain": printable, **formatting.FILTERS}
_templates.globals |= {"url": formatting.url, "name": formatting.name, "charts": charts}


def page(request: Request, template: str, code: int = 200, **values: Any) -> HTMLResponse:
    """Render a template for the caller of this request."""
    caller = {"token": getattr(request.state, "token", None), "csrf": getattr(request.state, "csrf", "")}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(**caller, **values), code)


@router.get("/", dependencies=READ)
def show_queue(
    request: Request,
    state: State,
    status: queue.View = "waiting",
    kind: queue.Kind | Literal[""] = "",
    campaign: api.InCampaign = "",
    after: api.After = "",
) -> Response:
    """Show a page of the review queue."""
    found = api.get_queue(state, status, kind or None, campaign, after)
    filters = {"status": status, "kind": kind, "campaign": campaign}
    waiting, has_model = state.store.read(queue.count_waiting), bool(state.registry.current())
    return page(request, "queue", page=found, filters=filters, after=after, has_model=has_model, waiting=waiting)


@router.get("/search", dependencies=READ)
def show_matches(request: Request, state: State, q: api.Id) -> Response:
    """Show the accounts that match a search, or go straight to the only one."""
    if len(matches := api.search(state, q)) == 1:
        return RedirectResponse(formatting.url("/account", id=matches[0].account), 303)
    return page(request, "search", matches=matches, q=q)


@router.get("/account", dependencies=READ)
def show_account(request: Request, state: State, id: api.Id, beside_queue: bool = False) -> Response:
    """Show an account's evidence, as a page or as the panel beside the queue."""
    return page(request, "evidence" if beside_queue else "account", a=api.get_account(state, id), panel=beside_queue)


@router.get("/campaigns", dependencies=READ)
def show_campaigns(request: Request, state: State) -> Response:
    """List the campaigns."""
    searched = state.store.read(campaigns.last_search_time)
    return page(request, "campaigns", campaigns=api.get_campaigns(state), searched=searched)


@router.get("/campaigns/{id}", dependencies=READ)
def show_campaign(request: Request, state: State, id: api.Key) -> Response:
    """Show one campaign."""
    basis = active.model.report.basis if (active := state.model()) else "rank"
    return page(request, "campaign", campaign=api.get_campaign(state, id), basis=basis)


@router.get("/verdicts", dependencies=READ)
def show_verdicts(request: Request, state: State, after: api.After = "") -> Response:
    """Show a page of the audit trail."""
    trail = api.get_verdicts(state, after)
    shown = as_ids(account for verdict in trail.verdicts for account in verdict.accounts[:3])
    handles = dict(state.store.read(lambda tx: tx.accounts(shown))["id", "handle"].iter_rows())
    return page(request, "verdicts", trail=trail, handles=handles)


@router.get("/overview", dependencies=READ)
def show_overview(request: Request, state: State) -> Response:
    """Show how the service is doing, and the models."""
    kafka = bool(state.settings.kafka)
    return page(request, "overview", o=api.get_overview(state), models=api.get_models(state), kafka=kafka)


@router.get("/access", dependencies=ADMINISTER)
def show_tokens(request: Request, state: State) -> Response:
    """List the tokens, with the form to add one."""
    return page(request, "access", tokens=api.get_tokens(state), roles=get_args(access.Role))


@router.get("/login")
def follow_link(request: Request, state: State, token: str = "", next: str = "/") -> Response:
    """Sign in with the token of a link, or show the form to sign in."""
    return sign_in(request, state, token, next) if token else page(request, "login", problem=None, next=next)


@router.post("/login")
def sign_in(
    request: Request, state: State, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
) -> Response:
    """Open a session for a token, and go on to the page that was asked for."""
    secret = token.rpartition("token=")[2].strip()  # A whole link may be pasted.
    found = state.store.read(lambda tx: access.token_for_secret(tx, secret))
    if found is None:
        return page(request, "login", 401, problem="That token is wrong, or has been revoked.", next=next)
    if not found.may("read"):
        return page(request, "login", 403, problem="An ingest token is for programs, and opens no page.", next=next)
    is_here = next.startswith("/") and not next.startswith(("//", "/\\")) and next.isprintable()
    answer = RedirectResponse(next if is_here else "/", 303)
    answer.set_cookie(
        cookie_name(request),
        state.store.write(lambda tx: access.open_session(tx, secret)),
        max_age=access.SESSION_DAYS * 86_400,
        httponly=True,
        secure=(state.settings.web_url or "").startswith("https:"),
    )
    return answer


@router.post("/logout", dependencies=READ)
def sign_out(request: Request, state: State) -> Response:
    """End the session."""
    state.store.write(lambda tx: access.close_session(tx, request.cookies.get(cookie_name(request), "")))
    answer = Response(status_code=204)
    answer.delete_cookie(cookie_name(request))
    return answer
