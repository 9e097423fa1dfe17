"""What campaigns and the widget have earned, and what followed the widget's clicks."""

from itertools import count

import polars as pl
from starlette.responses import Response

from regulars.evaluate.experiments.attribution import FOLLOWING_DAYS
from regulars.messages import counted
from regulars.metrics.sequential import MIN_HITS_FOR_MEAN
from regulars.store.database.storefront.experiments import HOLD_OUT, Experiments
from regulars.web import snippets
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.routes import Routes

routes = Routes()
_HELD_OUT = 0.2


@routes.get("/results")
def earnings(context: RequestContext) -> Response:
    is_clear = (pl.col("low") > 0) | (pl.col("high") < 0)
    *rows, total = context.shop.earnings().with_columns(is_clear=is_clear).to_dicts()
    return context.results("earnings", rows=rows, total=total, least_buyers=MIN_HITS_FOR_MEAN)


@routes.post("/results/measure", form=earnings)
def measure_widget(context: RequestContext) -> Response:
    if not context.running_experiment():
        earlier = {known.name for known in Experiments(context.state.folder.manifest).all()}
        names = (f"Widget test {number}" for number in count(1))
        name = next(name for name in names if name not in earlier)
        context.shop.start_experiment(name, {HOLD_OUT: _HELD_OUT, context.shop.status()["recommender"]: None})
    return redirect("/results", done="measuring")


@routes.get("/results/clicks")
def clicks(context: RequestContext) -> Response:
    kept = context.shop.settings().serve.anonymous_days
    periods = {str(days): f"The last {counted(days, 'day')}" for days in (30, 7, 1) if days <= max(kept, 1)}
    rows = context.shop.attribution(int(context.choice("days", periods))).to_dicts()
    return context.results(
        "attribution", rows=rows, periods=periods, lists=snippets.LISTS, following=FOLLOWING_DAYS
    )
