"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.types import ASGIApp, Receive, Scope, Send

from regulars.errors import RegularsError
from regulars.web.api import customers, posting, recommending, webhooks
from regulars.web.api.auth import AuthMiddleware
from regulars.web.api.openapi import add_docs
from regulars.web.api.responses import ErrorBody, Health, JsonResponse, error_response
from regulars.web.dashboard.middleware import protected_endpoint
from regulars.web.dashboard.pages import ROUTES
from regulars.web.dashboard.routes import NOT_FOUND
from regulars.web.dashboard.slow_pages import SlowPages
from regulars.web.metrics import Metrics
from regulars.web.state import ServerState

_API_PATHS = ("/v1/", "/webhooks/", "/health", "/metrics", "/docs", "/openapi.json", "/widget.js")


class Application:
    """Sends a request to the API or to the dashboard. Each has its own checks and error handling."""

    def __init__(self, state: ServerState) -> None:
        metrics = Metrics(state)
        self.api = _api(state, metrics)
        self.dashboard = _dashboard(state)
        self._authenticated_api = AuthMiddleware(recommending.with_short_cut(self.api, state), state, metrics)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_api = scope["type"] == "lifespan" or scope["path"].startswith(_API_PATHS)
        app: ASGIApp = self._authenticated_api if is_api else self.dashboard
        await app(scope, receive, send)


def _dashboard(state: ServerState) -> FastAPI:
    app = FastAPI(openapi_url=None)
    slow_pages = SlowPages()
    for route in (*ROUTES, NOT_FOUND):
        app.router.add_route(route.path, protected_endpoint(route, state, slow_pages), [route.method])
    return app


def _api(state: ServerState, metrics: Metrics) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        state.start()
        yield
        state.stop()

    async def handle_error(request: Request, error: Exception) -> Response:
        return error_response(error)

    api = FastAPI(
        title="Regulars",
        version=version("regulars"),
        summary="Recommendations, portraits and audiences for one shop.",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        responses={status: {"model": ErrorBody} for status in (422, "4XX", 503)},
        exception_handlers=dict.fromkeys((RegularsError, RequestValidationError), handle_error),
    )
    for routes in (recommending, posting, customers, webhooks):
        routes.add_routes(api.router, state)

    @api.get("/health", tags=["running"], response_model=Health, openapi_extra={"security": []})
    async def health() -> JsonResponse:
        """Needs no key. `recommending` is false until the shop has a build."""
        return JsonResponse({"status": "ok", "recommending": state.storefront.service is not None})

    @api.get("/metrics", tags=["running"], response_class=PlainTextResponse)
    def prometheus_metrics() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @api.get("/widget.js", include_in_schema=False)
    def widget() -> FileResponse:
        headers = {"Cache-Control": "public, max-age=3600", "Cross-Origin-Resource-Policy": "cross-origin"}
        return FileResponse(
            Path(__file__).parent / "static" / "widget.js", media_type="text/javascript", headers=headers
        )

    add_docs(api)
    return api
