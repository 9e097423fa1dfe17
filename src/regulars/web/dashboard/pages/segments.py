"""Segments, by the shop's own method or another, and movement between them."""

from starlette.responses import Response

from regulars.audiences.movement import LAST_IMPORT
from regulars.conditions.tree import quoted
from regulars.customers.methods import CLUSTERINGS
from regulars.customers.segmentation import NO_CUSTOMER
from regulars.jobs.kinds import MovementJob
from regulars.store.database.jobs import Links
from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.routes import Routes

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
def segments(context: RequestContext) -> Response:
    other = None
    with context.showing_errors():
        if method := context.text("method"):
            k = context.integer("k", "The number of segments", 2, 2, 12) if context.text("k") else None
            other = context.shop.segmentation(method, k=k if method in CLUSTERINGS else None)
    return context.results("segments", other=other, methods=_METHODS)


@routes.get("/segments/movement")
def movement(context: RequestContext) -> Response:
    if context.shop.contents(wait=False).movement is None:
        return context.start_job(MovementJob(), Links("/segments/movement", back="/segments"))
    since, day, moves = context.text("since"), None, None
    with context.showing_errors():
        if since := since or (LAST_IMPORT if context.shop.day_before_last_import() else ""):
            day = context.shop.movement_days(since)[0]
            since = since if since == LAST_IMPORT else str(day)
            moves = [
                {**row, "where": _moved(since, row["from_segment"], row["to_segment"])}
                for row in context.shop.movement(since).to_dicts()
                if row["from_segment"] != row["to_segment"]
            ]
    return context.results("movement", since=day or since, is_since_import=since == LAST_IMPORT, moves=moves)


def _moved(since: str, then: str, now: str) -> str | None:
    """The condition that selects who made a move. Former customers have no portrait, and so no condition."""
    condition = f"segment_on('{since}') = {quoted(then)} AND segment = {quoted(now)}"
    return None if now == NO_CUSTOMER else condition
