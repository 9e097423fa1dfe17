"""Styles and scripts. They hold nothing of the shop."""

from mimetypes import guess_type

from starlette.responses import Response

from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.rendering import STATIC_NAMES, static_file
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/static/{name}", public=True)
def static(context: RequestContext) -> Response:
    name = context.request.path_params["name"]
    if name not in STATIC_NAMES:
        return context.notice(404, "Not found", "There is no such file.")
    kind = "text/javascript" if name.endswith(".js") else guess_type(name)[0]
    return Response(
        static_file(name), headers={"Cache-Control": "max-age=31536000, immutable"}, media_type=kind
    )
