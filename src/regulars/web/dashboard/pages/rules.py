"""What is bought together."""

from starlette.responses import Response

from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.routes import Routes

routes = Routes()
_SHOWN = 50


@routes.get("/rules")
def rules(context: RequestContext) -> Response:
    contents, found = context.shop.contents(wait=False), []
    if contents.recommends:
        with context.showing_errors():
            found = context.shop.rules(
                context.text("layer", "product"),
                segment=context.text("segment") or None,
                country=context.text("country") or None,
                per=context.text("per", "order"),
                crisp=not context.text("fuzzy"),
                confidence=context.number("confidence", "The least confidence", 10, 0, 100) / 100,
                n=_SHOWN,
            ).to_dicts()
    return context.results("rules", rules=found, most=_SHOWN)
