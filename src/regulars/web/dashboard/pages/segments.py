"""Segments, by the shop's own method or another, and movement between them."""

from starlette.responses import Response

from regulars.customers.movement import NO_CUSTOMER
from regulars.customers.segments import CLUSTERINGS
from regulars.web.dashboard.conditions import quoted
from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit

routes = Routes()
_METHODS = {
    "lifecycle": "Lifecycle stages",
    "quartile": "RFMQ quartiles",
    "kmeans": "K-means",
    "density": "K-means with density seeding",
    "genetic": "K-means with genetic seeding",
    "ensemble": "Clustering ensemble",
    "fuzzy": "Fuzzy c-means",
}


@routes.get("/segments")
def segments(visit: Visit) -> Response:
    other = None
    with visit.trying():
        if method := visit.text("method"):
            k = visit.whole("k", "The number of segments", 2, 2, 12) if visit.text("k") else None
            other = visit.shop.segmentation(method, k=k if method in CLUSTERINGS else None)
    return visit.results("segments", other=other, methods=_METHODS)


@routes.get("/segments/movement")
def movement(visit: Visit) -> Response:
    if visit.shop.contents(wait=False).movement is None:
        replay = "Working out who moved"
        return visit.work.start(
            replay, ("_replay", ["movement"], {}), then="/segments/movement", back="/segments"
        )
    since, moves = visit.text("since") or str(visit.shop.day_before_last_import() or ""), None
    with visit.trying():
        if since:
            since = str(visit.shop.movement_days(since)[0])
            moves = [
                {**row, "where": _moved(since, row["from_segment"], row["to_segment"])}
                for row in visit.shop.movement(since).to_dicts()
                if row["from_segment"] != row["to_segment"]
            ]
    return visit.results("movement", since=since, moves=moves)


def _moved(since: str, then: str, now: str) -> str | None:
    """The condition that finds them. Someone whose purchases all came back has no portrait to find."""
    return (
        None if now == NO_CUSTOMER else f"segment_on('{since}') = {quoted(then)} AND segment = {quoted(now)}"
    )
