"""Assembles the routes and the middleware into one application, and turns failures into responses."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from enwalk.web import api, pages
from enwalk.web.auth import API, AuthMiddleware
from enwalk.web.state import AppState
from graphstore.runtime.errors import DiskFull, EnwalkError, NotFound, Unavailable, UsageError

_CODES: dict[type, int] = {NotFound: 404, UsageError: 422, Unavailable: 503, DiskFull: 507}


def create(state: AppState) -> FastAPI:
    """Return the application that serves the console and the API."""
    app = FastAPI(
        title="enwalk",
        summary="Review, verdicts, events and scores. enwalk itself never suspends anyone.",
        version=version("enwalk"),
        openapi_url=None,
        redirect_slashes=False,
    )
    app.state.state = state
    app.include_router(api.router)
    app.include_router(pages.router)
    app.mount("/static", StaticFiles(packages=[("enwalk.web", "static")]))
    app.add_middleware(AuthMiddleware, state=state, error_response=_error_response)
    for failure in (HTTPException, RequestValidationError, EnwalkError):
        app.add_exception_handler(failure, _error_response)
    return app


def _error_response(request: Request, error: Exception) -> Response:
    """Describe a failure in a sentence: as JSON for the API, and as a page for the console."""
    code, detail, headers = _CODES.get(type(error), 409), str(error), None
    if isinstance(error, HTTPException):
        code, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        code, detail = 422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
    detail = detail.encode(errors="replace").decode()
    if request.scope["path"].startswith(API):
        return JSONResponse({"detail": detail}, code, headers)
    return pages.page(request, "problem", code, detail=detail)
