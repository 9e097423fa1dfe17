"""Segments, by the shop's own method or another, and movement between them."""

from collections import defaultdict
from datetime import timedelta

from starlette.responses import Response

from regulars.audiences.movement import LAST_IMPORT
from regulars.conditions.tree import quoted
from regulars.customers.segmentation import NO_CUSTOMER
from regulars.errors import require_choice
from regulars.jobs.kinds import BuildJob, MovementJob, SegmentMethodsJob
from regulars.report.summaries import summarize_movement
from regulars.store.database.jobs import Links
from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.labels import SEGMENT_METHODS
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/segments")
def segments(context: RequestContext) -> Response:
    return context.results("segments")


@routes.get("/segments/methods")
def methods(context: RequestContext) -> Response:
    found = context.shop.contents(wait=False).segments_by_method
    if found is None:
        return context.start_job(SegmentMethodsJob(), Links("/segments/methods", back="/segments"))
    rows = defaultdict(list)
    for row in found.drop("members").to_dicts():
        rows[row["method"]].append(
            row | {"where": f"segment_by('{row['method']}') = {quoted(row['segment'])}"}
        )
    return context.results("segment_methods", segments=rows)


@routes.post("/segments/method", form=methods)
def use_method(context: RequestContext) -> Response:
    require_choice("method", context.text("method"), SEGMENT_METHODS)
    context.shop.change_settings({"segments.method": context.text("method")})
    job = BuildJob(cause=str(context.shop.snapshots.wanted()))
    return context.start_job(job, Links("/segments", back="/segments"))


@routes.get("/segments/movement")
def movement(context: RequestContext) -> Response:
    shop, since, contents = context.shop, context.text("since"), context.shop.contents(wait=False)
    if not since and contents.movement is None:
        return context.start_job(MovementJob(), Links("/segments/movement", back="/segments"))
    day, table, moves = None, None, []
    with context.showing_errors():
        day, table = shop.movement_days(since or None)[0], shop.movement(since or None)
        since = since if since == LAST_IMPORT else str(day)
        moves = [
            {**row, "where": _moved(since, row["from_segment"], row["to_segment"])}
            for row in table.to_dicts()
            if row["from_segment"] != row["to_segment"]
        ]
    today = contents.status["as_of"].date()
    presets = {f"{days} days": str(today - timedelta(days)) for days in (7, 30)}
    presets[f"{contents.movement_days} days"] = ""
    if shop.day_before_last_import():
        presets["Since the last import"] = LAST_IMPORT
    shown = {"movement": table, "summary": summarize_movement(table), "moves": moves}
    return context.results("movement", day=day, presets=presets, **shown)


def _moved(since: str, then: str, now: str) -> str | None:
    """The condition that selects who made a move. Former customers have no portrait, and so no condition."""
    condition = f"segment_on('{since}') = {quoted(then)} AND segment = {quoted(now)}"
    return None if now == NO_CUSTOMER else condition
