"""The decorators that give each handler its method and path."""

from collections.abc import Callable
from dataclasses import dataclass

from starlette.responses import Response

from regulars.web.dashboard.context import RequestContext

Handler = Callable[[RequestContext], Response]


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Handler
    form: Handler | None = None  # the page to show again, as filled in, when the handler raises an error
    public: bool = False
    takes_files: bool = False
    is_download: bool = False  # the browser stays on its page, so there is none to show progress in
    in_server: bool = False  # never in the second process: it is quick, or needs what only the server knows


NOT_FOUND = Route(
    "GET",
    "/{path:path}",
    lambda context: context.notice(404, "Not found", "There is no page at this address."),
    in_server=True,
)


class Routes(list[Route]):
    def get(self, path: str, **options: bool) -> Callable[[Handler], Handler]:
        return lambda handler: self._add(Route("GET", path, handler, None, **options))

    def post(
        self, path: str, *, form: Handler | None = None, **options: bool
    ) -> Callable[[Handler], Handler]:
        return lambda handler: self._add(Route("POST", path, handler, form, **options))

    def _add(self, route: Route) -> Handler:
        self.append(route)
        return route.handler
