"""The dashboard: pages rendered on the server, behind a login."""

from typing import TYPE_CHECKING

from fastapi import FastAPI
from starlette.responses import Response

from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.middleware import protected_endpoint
from regulars.web.dashboard.pages import ROUTES
from regulars.web.dashboard.routes import Route
from regulars.web.dashboard.work import Work

if TYPE_CHECKING:
    from regulars.web.state import ServerState


def install(app: FastAPI, state: "ServerState") -> None:
    work = Work(state)
    for route in (*ROUTES, Route("GET", "/{path:path}", _not_found)):
        app.router.add_route(
            route.path, protected_endpoint(route, state, work), [route.method], include_in_schema=False
        )


def _not_found(context: RequestContext) -> Response:
    return context.notice(404, "Not found", "There is no page at this address.")
