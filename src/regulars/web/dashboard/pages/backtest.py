"""Would the recommendations have worked?"""

from starlette.responses import Response

from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit

routes = Routes()


@routes.get("/backtest")
def backtest(visit: Visit) -> Response:
    return visit.results("backtest")


@routes.post("/backtest")
def run(visit: Visit) -> Response:
    return visit.work.start("Running the backtest", ("_replay", ["backtest"], {}), then="/backtest", back="/")
