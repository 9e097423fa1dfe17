"""Experiments: the list, the form that starts one, and a readout."""

from starlette.responses import Response

from regulars.errors import RegularsError
from regulars.recommend.methods import NAMES
from regulars.store.database.experiments import HOLD_OUT
from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit, redirect

routes = Routes()


@routes.get("/experiments")
def experiments(visit: Visit) -> Response:
    arms = _plain_arms(visit)
    return visit.results(
        "experiments",
        experiments=visit.shop.experiments().to_dicts(),
        arms=arms,
        advanced={name: name for name in NAMES if name not in arms},
    )


@routes.post("/experiments", form=experiments)
def start(visit: Visit) -> Response:
    control, challenger = visit.text("control"), visit.text("challenger")
    if control == challenger:
        raise RegularsError("Choose two different things to compare.")
    share = visit.number("share", "The challenger's share", 50, 1, 99) / 100
    started = visit.shop.start_experiment(visit.text("name"), {control: None, challenger: share})
    return redirect("/experiment", name=started.name)


@routes.get("/experiment")
def experiment(visit: Visit) -> Response:
    readout = visit.shop.experiment(visit.text("name"))
    return visit.results(
        "experiment", readout=readout, arms=_plain_arms(visit) if readout.kind == "storefront" else {}
    )


@routes.post("/experiment/stop", form=experiment)
def stop(visit: Visit) -> Response:
    visit.shop.stop_experiment(visit.text("name"))
    return redirect("/experiment", name=visit.text("name"))


def _plain_arms(visit: Visit) -> dict[str, str]:
    own = visit.shop.status()["recommender"]
    plain = {
        "trending": "What sells now",
        "best-sellers": "All-time best sellers",
        "most-bought": "Each customer's most-bought",
        HOLD_OUT: "No recommendations",
    }
    return {own: "Your recommendations"} | {name: label for name, label in plain.items() if name != own}
