"""Experiments: the list, the form that starts one, and a readout."""

from starlette.responses import Response

from regulars.errors import RegularsError
from regulars.evaluate.experiments.assignment import MAILED
from regulars.recommend.methods import NAMES
from regulars.store.database.storefront.experiments import HOLD_OUT
from regulars.store.database.storefront.merchandising import RuleStore
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.labels import RECOMMENDERS
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/experiments")
def experiments(context: RequestContext) -> Response:
    arms = _plain_arms(context)
    return context.results(
        "experiments",
        experiments=context.shop.experiments().to_dicts(),
        arms=arms,
        names=_arm_names(context),
        advanced={name: RECOMMENDERS.get(name, name) for name in NAMES if name not in arms},
    )


@routes.post("/experiments", form=experiments)
def start(context: RequestContext) -> Response:
    control, challenger = context.text("control"), context.text("challenger")
    if control == challenger:
        raise RegularsError("Choose two different things to compare.")
    share = context.number("share", "The challenger's share", 50, 1, 99) / 100
    started = context.shop.start_experiment(context.text("name"), {control: None, challenger: share})
    return redirect("/experiment", name=started.name)


@routes.get("/experiment")
def experiment(context: RequestContext) -> Response:
    readout = context.shop.experiment(context.text("name"))
    return context.results("experiment", readout=readout, arms=_arm_names(context)[readout.kind])


@routes.post("/experiment/stop", form=experiment)
def stop(context: RequestContext) -> Response:
    context.shop.stop_experiment(context.text("name"))
    return redirect("/experiment", name=context.text("name"))


def _arm_names(context: RequestContext) -> dict[str, dict[str, str]]:
    """For each kind of experiment."""
    return {
        "storefront": RECOMMENDERS | _plain_arms(context),
        "audience": {HOLD_OUT: "Held out", MAILED: "Mailed"},
    }


def _plain_arms(context: RequestContext) -> dict[str, str]:
    own = context.shop.status()["recommender"]
    plain = {
        **{name: RECOMMENDERS[name] for name in ("trending", "best-sellers", "most-bought")},
        HOLD_OUT: "No recommendations",
    }
    rules = {
        f"{switch} {rule.name}": f"Your recommendations, {switch} the rule “{rule.name}”"
        for rule in RuleStore(context.state.folder.manifest).rules()
        for switch in ("with", "without")
    }
    return (
        {own: "Your recommendations"} | {name: label for name, label in plain.items() if name != own} | rules
    )
