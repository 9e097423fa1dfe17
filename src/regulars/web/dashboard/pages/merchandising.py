"""Merchandising rules: the list with what each costs, and the form with its preview."""

from dataclasses import asdict
from typing import Any

from starlette.responses import Response

from regulars.errors import NotFoundError, RegularsError
from regulars.jobs.kinds import RuleBacktestJob
from regulars.serving.merchandising.editing import FACTOR, MOST_FACTOR, MOST_PLACES, SHARE
from regulars.store.database.jobs import Links
from regulars.store.database.storefront.merchandising import BOOST, PIN, RESERVE, Rule, RuleStore, rule_key
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.product_filters import FILTERS, condition_of, filters_of
from regulars.web.dashboard.product_picker import product_ids, product_names
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/merchandising")
def merchandising(context: RequestContext) -> Response:
    contents = context.shop.contents(wait=False)
    rules = context.shop.merchandising().to_dicts() if contents.recommends else []
    for rule in rules:
        rule["filters"] = filters_of(rule["where"] or "")
    names = product_names(context, [id for rule in rules for id in (*rule["products"], *rule["goes_with"])])
    costs = contents.rule_costs if rules else None
    return context.results("merchandising", rules=rules, names=names, costs=costs, filters=FILTERS)


@routes.get("/merchandising/edit")
def edit(context: RequestContext) -> Response:
    """A saved rule, a new one, or after a POST the form as it was sent."""
    if not context.shop.contents(wait=False).recommends:
        return redirect("/merchandising")  # which says why there can be no rules
    saved, preview = context.text("rule") and _saved(context, context.text("rule")), None
    if context.text("rule") and not saved:
        raise NotFoundError("There is no such rule. It may have been removed.")
    is_sent = context.request.method == "POST"
    form = _as_sent(context) if is_sent else _as_saved(saved or Rule("", PIN))
    if (is_sent or saved) and not context.problem:
        with context.showing_errors():
            action, options = _options(context, form) if is_sent else (None, {})
            customer = context.text("customer") and context.shop.customer(context.text("customer"))["basic"]
            preview = context.shop.preview_merchandising(
                saved.name if saved else context.text("name", "New rule"),
                action,
                customer=customer["customer_id"] if customer else None,
                **options,
            )
            form |= {"products": preview.rule.products, "goes_with": preview.rule.goes_with}
    products = context.shop.products()
    return context.results(
        "merchandising_rule",
        saved=saved,
        form=form,
        preview=preview,
        filters=FILTERS,
        names=product_names(context, [*form["products"], *form["goes_with"]]),
        choices={
            name: products[name].drop_nulls().unique().sort().to_list() for name in ("category", "brand")
        },
        known={name for name in ("margin", "stock_cover_days") if products[name].count()},
        columns=products.columns,
    )


@routes.post("/merchandising/edit", form=edit)
def save(context: RequestContext) -> Response:
    if not context.text("save"):
        return edit(context)
    if not context.text("rule") and _saved(context, context.text("name")):
        raise RegularsError("There is a rule of that name already. Choose another name.")
    action, options = _options(context, _as_sent(context))
    context.shop.set_merchandising(context.text("rule") or context.text("name"), action, **options)
    return redirect("/merchandising", done="saved")


@routes.post("/merchandising/switch", form=merchandising)
def switch(context: RequestContext) -> Response:
    if saved := _saved(context, context.text("rule")):
        context.shop.set_merchandising(saved.name, on=bool(context.text("on")))
    return redirect("/merchandising")


@routes.post("/merchandising/remove", form=merchandising)
def remove(context: RequestContext) -> Response:
    context.shop.remove_merchandising(context.text("rule"))
    return redirect("/merchandising")


@routes.post("/merchandising/backtest")
def run_backtest(context: RequestContext) -> Response:
    return context.start_job(RuleBacktestJob(), Links("/merchandising"))


def _saved(context: RequestContext, name: str) -> Rule | None:
    rules = RuleStore(context.state.folder.manifest).rules()
    return next((rule for rule in rules if rule_key(rule.name) == rule_key(name)), None)


def _as_saved(rule: Rule) -> dict[str, Any]:
    numbers = {
        "places": rule.places or "",
        "factor": f"{rule.factor or FACTOR:g}",
        "share": f"{100 * (rule.share or SHARE):g}",
    }
    return (
        asdict(rule)
        | numbers
        | filters_of(rule.where)
        | {"by": "hand" if rule.products or not rule.name else "condition"}
    )


def _as_sent(context: RequestContext) -> dict[str, Any]:
    form = {name: context.text(name) for name in _as_saved(Rule("", PIN))}
    lists = ("products", "goes_with", "placements", "countries")
    return form | {name: context.texts(name) for name in lists}


def _options(context: RequestContext, form: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The fields that the chosen action hides are passed over."""
    action, options = (
        form["action"],
        {name: form[name] for name in ("placements", "countries", "since", "until")},
    )
    if context.text("rule"):
        options["rename"] = form["name"] or None
    if form["by"] == "hand":
        options |= {"products": product_ids(context, form["products"]), "where": ""}
    else:
        options |= {"products": (), "where": condition_of(form)}
    if not (options["products"] or options["where"] or action == RESERVE):
        raise RegularsError("Pick a product, or say what the products must meet.")
    if action == PIN:
        options["goes_with"] = product_ids(context, form["goes_with"])
        options["places"] = (
            context.integer("places", "The most places", 1, 1, MOST_PLACES) if form["places"] else 0
        )
    elif action == BOOST:
        options["factor"] = context.number("factor", "The strength", FACTOR, 1 / MOST_FACTOR, MOST_FACTOR)
    elif action == RESERVE:
        options["share"] = context.number("share", "The share", 100 * SHARE, 0.1, 100) / 100
    return action, options
