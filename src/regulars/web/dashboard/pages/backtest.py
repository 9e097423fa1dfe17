"""Would the recommendations have worked?"""

from starlette.responses import Response

from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/backtest")
def backtest(context: RequestContext) -> Response:
    return context.results("backtest")


@routes.post("/backtest")
def run(context: RequestContext) -> Response:
    return context.work.start(
        "Running the backtest", ("_replay", ["backtest"], {}), then="/backtest", back="/"
    )
