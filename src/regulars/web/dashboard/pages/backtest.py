"""The backtest of the shop's recommender."""

from starlette.responses import Response

from regulars.jobs.kinds import BacktestJob
from regulars.store.database.jobs import Links
from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/backtest")
def backtest(context: RequestContext) -> Response:
    return context.results("backtest")


@routes.post("/backtest")
def run(context: RequestContext) -> Response:
    return context.start_job(BacktestJob(), Links("/backtest"))
