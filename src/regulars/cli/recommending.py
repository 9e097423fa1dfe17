"""Commands that make recommendations and measure them."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from regulars.cli.app import (
    Out,
    ShopOnEngine,
    app,
    comma_separated,
    log,
    note_the_date,
    note_who_declined,
)
from regulars.errors import RegularsError

if TYPE_CHECKING:
    import polars as pl

# Read off the folder, since importing the package would make `--help` wait for NumPy.
_MODULES = (Path(__file__).parents[1] / "recommend" / "methods").glob("[a-z]*.py")
_METHODS = ", ".join(sorted(module.stem.replace("_", "-") for module in _MODULES))
_SHOWN_OF_A_TEST = (
    *("goal", "method", "segment", "k", "cases", "ndcg", "ndcg_low", "ndcg_high"),
    *("precision", "recall", "f1", "map", "hit_rate", "coverage", "auc", "mae"),
)
LengthOption = Annotated[int, Option("-n", help="The length of a list.")]


@app.command()
def recommend(
    shop: ShopOnEngine,
    out: Out,
    customer: Annotated[str | None, Option(metavar="ID", help="For this customer.")] = None,
    all: Annotated[bool, Option("--all", help="For every customer.")] = False,
    basket: Annotated[list[str] | None, Option(metavar="P,P", help="Complete this cart.")] = None,
    baskets: Annotated[
        Path | None,
        Option(metavar="FILE", help="Complete each cart of basket_id, product_id[, customer_id]."),
    ] = None,
    viewed: Annotated[
        list[str] | None, Option(metavar="P,P", help="What this visit viewed, oldest first.")
    ] = None,
    sessions: Annotated[
        Path | None, Option(metavar="FILE", help="For each visit of session_id, product_id[, customer_id].")
    ] = None,
    with_viewed: Annotated[bool, Option("--with-viewed", help="Viewed products may be offered too.")] = False,
    product: Annotated[str | None, Option(metavar="P", help="What goes with this product.")] = None,
    similar: Annotated[bool, Option("--similar", help="With --product: alternatives to it instead.")] = False,
    buyers: Annotated[
        bool, Option("--buyers", help="With --product: the n customers likeliest to buy it.")
    ] = False,
    with_declined: Annotated[
        bool, Option("--with-declined", help="With --buyers: also those who may not be mailed.")
    ] = False,
    n: LengthOption = 10,
    goal: Annotated[str, Option(help="any, new (never bought) or again (bought before).")] = "any",
    country: Annotated[str | None, Option(help="Where it goes. By default, the customer's latest.")] = None,
    method: Annotated[str | None, Option(help=f"{_METHODS}. The shop's own by default.")] = None,
    category: Annotated[list[str] | None, Option(help="Offer only this category. May be repeated.")] = None,
    exclude_category: Annotated[list[str] | None, Option(help="Never offer this category.")] = None,
    include_product: Annotated[
        list[str] | None, Option(metavar="P,P", help="Offer only these products.")
    ] = None,
    exclude_product: Annotated[
        list[str] | None, Option(metavar="P,P", help="Never offer these products.")
    ] = None,
    per_category: Annotated[int | None, Option(help="At most this many products of one category.")] = None,
    placement: Annotated[
        str | None, Option(help="home, product, cart or email: whose merchandising rules apply.")
    ] = None,
    rule_on: Annotated[list[str] | None, Option(metavar="NAME", help="Take this rule as on.")] = None,
    rule_off: Annotated[list[str] | None, Option(metavar="NAME", help="Take this rule as off.")] = None,
) -> None:
    """Ranked products, each with its reason.

    Example: regulars recommend --all -n 3 --goal new --output lists.csv
    """
    if not (customer or all or basket or baskets or viewed or sessions or product or country or placement):
        raise RegularsError(
            "Say for whom: --customer ID, --all, --basket P,P, --baskets FILE, --viewed P,P or --product P."
        )
    note_the_date(shop)
    options: dict[str, Any] = {
        "n": n,
        "goal": goal,
        "country": country,
        "method": method,
        "categories": category or (),
        "exclude_categories": exclude_category or (),
        "products": comma_separated(include_product),
        "exclude_products": comma_separated(exclude_product),
        "per_category": per_category,
        "placement": placement,
        "rules_on": rule_on or (),
        "rules_off": rule_off or (),
    }
    if all and not (customer or basket or baskets or viewed or sessions or product or similar or buyers):
        note_who_declined(shop.measure("NOT accepts_marketing")["customers"] or 0)
        out.show(shop.recommend_all(**options))
        return
    cart = comma_separated(basket) if basket else None
    lists = shop.recommend(
        customer,
        all=all,
        basket=cart,
        baskets=baskets,
        viewed=comma_separated(viewed),
        sessions=sessions,
        with_viewed=with_viewed,
        product=product,
        similar=similar,
        buyers=buyers,
        with_declined=with_declined,
        **options,
    )
    if lists.is_empty():
        log.info("No product is eligible for this goal, country and filters.")
    out.show(lists, lists.columns[0 if baskets or sessions or buyers else 1 : -1])


@app.command()
def due(
    shop: ShopOnEngine,
    out: Out,
    customer: Annotated[str | None, Option(metavar="ID", help="Only for this customer.")] = None,
    within: Annotated[int, Option(metavar="DAYS", help="How far to look ahead.")] = 14,
) -> None:
    """What each customer is about to run out of, and how likely they are to buy it again.

    Example: regulars due --within 7 --output due.csv
    """
    found = note_the_date(shop).due(customer, within=within)
    if found.is_empty():
        log.info("Nothing falls due. Only products that people here buy again and again can.")
    elif customer is None:
        note_who_declined(
            shop.customers().filter(accepts_marketing=False).join(found, on="customer_id", how="semi").height
        )
    out.show(found, [name for name in found.columns if name != "parent_id"])


@app.command()
def rules(
    shop: ShopOnEngine,
    out: Out,
    layer: Annotated[str, Option(help="product or category.")] = "product",
    segment: Annotated[str | None, Option(help="Only this segment's orders.")] = None,
    country: Annotated[str | None, Option(help="Only orders to this country.")] = None,
    per: Annotated[str, Option(help="Together in one order, or by one customer.")] = "order",
    crisp: Annotated[bool, Option("--crisp", help="Ignore quantities.")] = False,
    support: Annotated[float | None, Option(help="The least share of orders. Chosen by default.")] = None,
    confidence: Annotated[float, Option(help="The least share of cases in which a rule holds.")] = 0.1,
    bundles: Annotated[bool, Option("--bundles", help="Instead, pairs to sell together.")] = False,
    n: Annotated[int, Option("-n", help="At most this many.")] = 1000,
) -> None:
    """What is bought together.

    Example: regulars rules --layer category --country DE
    """
    note_the_date(shop)
    if bundles:
        out.show(shop.bundles(n, segment=segment, country=country))
        return
    found = shop.rules(
        layer,
        segment=segment,
        country=country,
        per=per,
        crisp=crisp,
        support=support,
        confidence=confidence,
        n=n,
    )
    out.show(found, ("rule", "support", "confidence", "lift"))


@app.command()
def evaluate(
    shop: ShopOnEngine,
    out: Out,
    protocol: Annotated[str, Option(help="backtest, or the papers' five-fold or 70-30.")] = "backtest",
    method: Annotated[list[str] | None, Option(help=f"{_METHODS}. May be repeated; all by default.")] = None,
    goal: Annotated[
        list[str] | None, Option(help="any, new, again, basket or visit. All by default.")
    ] = None,
    n: LengthOption = 10,
    days: Annotated[
        int | None, Option(help="The length of a test period. By default 28, or less in a young shop.")
    ] = None,
    cut: Annotated[
        datetime | None, Option(formats=["%Y-%m-%d"], help="Its first day. By default it ends with the data.")
    ] = None,
    merchandising: Annotated[
        bool, Option("--merchandising", help="Instead, what each merchandising rule costs in hits.")
    ] = False,
) -> None:
    """Measure the recommenders on the shop's own history.

    Example: regulars evaluate --goal new --days 14
    """
    first_day = cut.date() if cut else None
    if merchandising:
        if method or goal or protocol != "backtest":
            raise RegularsError(
                "--merchandising tests the shop's own method. It takes only -n, --days and --cut."
            )
        costs = shop.evaluate_merchandising(n=n, days=days, cut=first_day)
        out.show(
            costs.with_columns(costs["rule"].fill_null("(all that are on)")) if out.is_for_reading else costs
        )
        return
    results = shop.evaluate(
        comma_separated(method) or None,
        protocol=protocol,
        goals=comma_separated(goal) or None,
        n=n,
        days=days,
        cut=first_day,
    )
    if "cut" in results:
        _note_the_periods(results)
    if "segment" in results and out.is_for_reading:
        results = results.filter(segment="all")
    out.show(results, _SHOWN_OF_A_TEST)


def _note_the_periods(results: "pl.DataFrame") -> None:
    cut, windows, days = results.select("cut", "windows", "days").row(0)
    if results["goal"][0] == "visit":
        log.info(
            "Learned from earlier visits, and tested on those %s.",
            f"since {cut}" if cut else "that came last",
        )
    elif windows == 1:
        log.info("Learned from orders before %s, and tested on the next %d days.", cut, days)
    else:
        log.info(
            "Tested on %d periods since %s, of %d days in all, learning anew before each.", windows, cut, days
        )
    if scarce := results.filter("too_few_cases")["goal"].unique(maintain_order=True).to_list():
        log.info("There are too few cases to tell the methods apart for: %s.", ", ".join(scarce))
