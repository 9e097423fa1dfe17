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


NOT_FOUND = Route(
    "GET",
    "/{path:path}",
    lambda context: context.notice(404, "Not found", "There is no page at this address."),
)


class Routes(list[Route]):
    def get(self, path: str, *, public: bool = False) -> Callable[[Handler], Handler]:
        return lambda handler: self._add(Route("GET", path, handler, public=public))

    def post(
        self, path: str, *, form: Handler | None = None, takes_files: bool = False
    ) -> Callable[[Handler], Handler]:
        return lambda handler: self._add(Route("POST", path, handler, form, takes_files=takes_files))

    def _add(self, route: Route) -> Handler:
        self.append(route)
        return route.handler
