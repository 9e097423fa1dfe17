"""What is bought together."""

from starlette.responses import Response

from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit

routes = Routes()
_SHOWN = 50


@routes.get("/rules")
def rules(visit: Visit) -> Response:
    contents, found = visit.shop.contents(wait=False), []
    if contents.recommends:
        with visit.trying():
            found = visit.shop.rules(
                visit.text("layer", "product"),
                segment=visit.text("segment") or None,
                country=visit.text("country") or None,
                per=visit.text("per", "order"),
                crisp=not visit.text("fuzzy"),
                confidence=visit.number("confidence", "The least confidence", 10, 0, 100) / 100,
                n=_SHOWN,
            ).to_dicts()
    return visit.results("rules", rules=found, most=_SHOWN)
