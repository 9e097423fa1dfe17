"""Checks each request's Host, session, body size and CSRF token, and turns errors into pages."""

import ipaddress
import logging
import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Scope

from regulars.errors import NotFoundError, NotReadyError, RegularsError, StorageError
from regulars.store.database.keys import SESSION
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.form_parsing import read_files, read_form
from regulars.web.dashboard.rendering import templates
from regulars.web.dashboard.routes import Route
from regulars.web.dashboard.slow_pages import SlowPages
from regulars.web.state import ServerState

log = logging.getLogger("regulars")

_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::[0-9]{1,5})?")
# Plotly and the bars set styles on elements. No script is inline.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_OF_THE_SCOPE = ("type", "method", "scheme", "server", "path", "path_params", "query_string", "headers")


def protected_endpoint(
    route: Route, state: ServerState, slow_pages: SlowPages
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        context = RequestContext(request, state)
        try:
            response = await run_in_threadpool(_check_host_and_session, route, context)
            if response is None:
                if route.method == "POST":
                    await (read_files if route.takes_files else read_form)(context)
                response = await _respond(route, context, slow_pages)
        except HTTPException as error:
            response = context.notice(error.status_code, "That was not accepted", error.detail)
        except RegularsError as error:
            response = context.notice(_status_of(error), "That cannot be done", error.message)
        except ClientDisconnect:
            response = Response(status_code=400)
        except Exception:
            log.exception("%s %s failed.", route.method, route.path)
            response = context.notice(500, "Something went wrong", "The server's log has the details.")
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return endpoint


def prepare_pages(state: ServerState, routes: Iterable[Route]) -> None:
    """Works out the overview's figures, and compiles every template, before anyone waits for them."""
    overview = next(route for route in routes if (route.method, route.path) == ("GET", "/"))
    scope = {
        "type": "http",
        "method": "GET",
        "path": "/",
        "query_string": b"",
        "headers": [(b"host", b"localhost")],
    }
    _handle(state, overview, scope, [], None)
    for name in templates().list_templates(["html"]):
        templates().get_template(name)


async def _respond(route: Route, context: RequestContext, slow_pages: SlowPages) -> Response:
    request, state = context.request, context.state
    if route.in_server or route.public or route.takes_files:
        return await run_in_threadpool(_call_handler, route, context)
    scope = {name: request.scope.get(name) for name in _OF_THE_SCOPE}
    fields = context.fields.multi_items()

    async def respond() -> Response:
        return await run_in_threadpool(lambda: state.analyse(_handle, route, scope, fields, context.session))

    if route.method == "POST":
        try:
            return await respond()
        finally:
            slow_pages.clear()
    is_shown = "text/html" in request.headers.get("accept", "") and request.method == "GET"
    if not (state.is_large and is_shown) or route.is_download or context.text("download"):
        return await respond()
    if page := await slow_pages.page((context.session, str(request.url)), respond):
        return page
    progress = await run_in_threadpool(context.page, "working", 202)
    query = request.scope["query_string"].decode("latin-1")
    # With no URL, a browser whose address ends in a #fragment may only scroll.
    progress.headers["Refresh"] = f"0; url={route.path}{'?' * bool(query)}{query}"
    return progress


def _handle(
    state: ServerState, route: Route, scope: Scope, fields: list[tuple[str, str]], session: str | None
) -> Response:
    """Takes only what can be sent to another process."""
    context = RequestContext(Request(scope), state)
    context.fields, context.session = ImmutableMultiDict(fields), session
    return _call_handler(route, context)


def _status_of(error: RegularsError) -> int:
    return 404 if isinstance(error, NotFoundError) else 503 if isinstance(error, StorageError) else 400


def _check_host_and_session(route: Route, context: RequestContext) -> Response | None:
    if not _is_allowed_host(context.request.headers.get("host", ""), context.state):
        return PlainTextResponse(
            "The dashboard does not answer to this name. Add it to `hosts` under [serve] in regulars.toml.",
            400,
        )
    token = context.request.cookies.get(context.cookie_name)
    key = context.state.keys.find(token) if token else None
    if key and key.kind == SESSION:
        context.session = token
        with suppress(StorageError):  # a full disk must not lock the owner out
            context.state.keys.renew(key)
    return None if context.session or route.public else context.page("login", 401)


def _is_allowed_host(host: str, state: ServerState) -> bool:
    """Stops DNS rebinding: another site can point its name at this address, but cannot send our name."""
    found = _HOST.fullmatch(host.lower())
    if not found:
        return False
    name = found["v6"] or found["name"]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost" or name in state.settings.hosts
    return True


def _call_handler(route: Route, context: RequestContext) -> Response:
    try:
        if route.form is None:
            return route.handler(context)
        with context.showing_errors():
            return route.handler(context)
        return route.form(context)
    except RegularsError as error:
        needs_orders = not route.path.startswith(("/data", "/storefront", "/settings"))
        if needs_orders and not context.shop.accounts():
            return redirect("/data")
        if isinstance(error, NotReadyError):
            if context.request.method == "POST":  # a page of progress would ask for this address again
                return context.notice(
                    503,
                    "Not saved yet",
                    "Your results are being prepared. Go back, and try again in a moment.",
                )
            return context.page("preparing", job=context.state.jobs.latest())
        raise
