"""The lists that the storefront would get, what is bought together, and the recommender's backtest."""

from operator import itemgetter
from typing import Any

import pycountry
from starlette.responses import JSONResponse, Response

from regulars.errors import RegularsError
from regulars.jobs.kinds import BacktestJob
from regulars.recommend.methods import NAMES
from regulars.report.formatting import country_name
from regulars.serving.service import service_of
from regulars.store.database.jobs import Links
from regulars.store.database.storefront.experiments import HOLD_OUT, Treatment
from regulars.store.database.storefront.merchandising import RuleStore
from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.labels import RECOMMENDERS
from regulars.web.dashboard.routes import Routes

routes = Routes()
_MOST_IN_A_CART = 20
_RULES_SHOWN = 50


@routes.get("/recommendations")
def recommendations(context: RequestContext) -> Response:
    shop, offers, customer, arm, treatment = context.shop, None, None, None, Treatment(None)
    chosen: dict[str, list[dict[str, str]]] = {"product": [], "viewed": []}
    if shop.contents(wait=False).recommends:
        with context.showing_errors():
            for name in chosen:
                chosen[name] = [_product(context, text) for text in context.texts(name)[:_MOST_IN_A_CART]]
            customer = _customer(context) if context.text("customer") else None
            if context.text("method"):
                treatment = Treatment(context.text("method"))
            elif customer and (joined := context.state.storefront.arm_of(context.text("customer"))):
                arm, treatment = (joined[0].name, joined[1]), joined[0].treatment(joined[1])
            offers = [] if treatment.method == HOLD_OUT else _offers(context, chosen, treatment)
    return context.results(
        "recommendations",
        offers=offers,
        chosen=chosen,
        customer=customer,
        arm=arm,
        examples=shop.search_customers(by="frequency", n=3)[0].to_dicts(),
        methods={name: RECOMMENDERS.get(name, name) for name in NAMES},
        countries=dict(
            sorted(
                ((each.alpha_2, country_name(each.alpha_2)) for each in pycountry.countries),
                key=itemgetter(1),
            )
        ),
    )


def _offers(
    context: RequestContext, chosen: dict[str, list[dict[str, str]]], treatment: Treatment
) -> list[dict[str, Any]]:
    existing = {rule.name for rule in RuleStore(context.state.folder.manifest).rules()}
    return context.shop.recommend(
        context.text("customer") or None,
        basket=[product["product_id"] for product in chosen["product"]] or None,
        viewed=[product["product_id"] for product in chosen["viewed"]],
        n=context.integer("n", "The length of the list", 10, 1, 100),
        goal=context.text("goal", "any"),
        country=context.text("country") or None,
        placement=context.text("placement") or None,
        method=treatment.method,
        rules_on=existing.intersection(treatment.rules_on),
        rules_off=existing.intersection(treatment.rules_off),
    ).to_dicts()


@routes.get("/products.json")
def suggestions(context: RequestContext) -> Response:
    return JSONResponse(
        context.shop.search_products(context.text("q")).select("product_id", "product_name").rows()
    )


def _product(context: RequestContext, text: str) -> dict[str, str]:
    found = context.shop.search_products(text, 1)
    if found.is_empty():
        raise RegularsError(f"No product has {text!r} in its name or ID.")
    return found.row(0, named=True)


def _customer(context: RequestContext) -> dict[str, Any]:
    """Raises for an unknown customer, since the visitor's list would hide a typing mistake."""
    try:
        return {**context.shop.customer(context.text("customer"))["basic"], "has_portrait": True}
    except RegularsError:
        # Someone whose first order was just posted has a list, but no portrait yet.
        overlay = service_of(context.state.shop.snapshots.current()).overlay
        if not (buyer := overlay.find(overlay.view_of(context.text("customer")))).is_known:
            raise
        return {"customer_id": buyer.id, "has_portrait": False}


@routes.get("/rules")
def rules(context: RequestContext) -> Response:
    contents, found = context.shop.contents(wait=False), []
    if contents.recommends:
        with context.showing_errors():
            found = context.shop.rules(
                context.text("layer", "product"),
                segment=context.text("segment") or None,
                country=context.text("country") or None,
                per=context.text("per", "order"),
                crisp=not context.text("fuzzy"),
                confidence=context.number("confidence", "The least confidence", 10, 0, 100) / 100,
                n=_RULES_SHOWN,
            ).to_dicts()
    return context.results("rules", rules=found, most=_RULES_SHOWN)


@routes.get("/backtest")
def backtest(context: RequestContext) -> Response:
    has_rules = context.shop.contents(wait=False).recommends and context.shop.merchandising().height
    return context.results(
        "backtest",
        has_rules=has_rules,
        costs=context.shop.contents(wait=False).rule_costs if has_rules else None,
    )


@routes.post("/backtest")
def run_backtest(context: RequestContext) -> Response:
    return context.start_job(BacktestJob(), Links("/backtest"))
