"""Commands on what the shop has sold, what its new customers bring, and what it will sell."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from regulars.cli.app import OpenShop, Out, app, log, note_the_date
from regulars.cli.output import TABLE_ROWS

if TYPE_CHECKING:
    import polars as pl

    from regulars.shop import Shop


@app.command()
def sales(
    shop: OpenShop,
    out: Out,
    by: Annotated[
        str,
        Option(
            help="day, week, month, country, channel, category, brand, product, variant, total, "
            "or a kept column such as discount_code."
        ),
    ] = "month",
    since: Annotated[str | None, Option(metavar="DAY", help="The first day, such as 2025-03-01.")] = None,
    until: Annotated[str | None, Option(metavar="DAY", help="The last day.")] = None,
    where: Annotated[
        str | None,
        Option(metavar="EXPR", help="Only the order lines of which, or of whose customer, this is true."),
    ] = None,
) -> None:
    """Net revenue, orders, customers and profit, beside the period before and the year before.

    Example: regulars sales --by category --since 2025-09-01 --until 2025-09-30 --where "country = 'DE'"
    """
    import polars as pl

    from regulars.analytics.sales import STEPS

    note_the_date(shop)
    table = shop.sales(by, since=since, until=until, where=where)
    is_by_time = table.columns[0] in STEPS
    if since and not is_by_time:
        _note_the_comparison(shop, since, until)
    if not (table["sales"].sum() or table["orders"].sum() or table["returns"].sum()):
        log.info("Nothing was sold that fits.")
    if table["profit"].count() and (table["cost_coverage"] < 1).any():
        log.info("Profit is that of the lines whose cost is known. cost_coverage is their share of revenue.")
    elif out.is_for_reading:
        table = table.drop("cost_coverage")
    if is_by_time and out.is_for_reading:
        if table.height > TABLE_ROWS:
            log.info("The latest %d of %s rows. For all, add --format csv.", TABLE_ROWS, f"{table.height:,}")
        table = table.tail(TABLE_ROWS).with_columns(pl.col("gap_days").replace(0, None))
    keys = (table.columns[0], "partial", "gap_days", "product_name")
    figures = "net_revenue previous_change last_year_change orders order_value profit cost_coverage customers"
    out.show(table, _filled(table, *keys, *figures.split(), "new_customers", "return_rate"))


@app.command()
def value(
    shop: OpenShop,
    out: Out,
    by: Annotated[
        str,
        Option(
            help="cohort, first_product, first_category, country, channel, first_discount_code, total, "
            "or a kept column such as utm_source."
        ),
    ] = "cohort",
    since: Annotated[
        str | None, Option(metavar="DAY", help="Only who first ordered on or after this day.")
    ] = None,
    until: Annotated[str | None, Option(metavar="DAY", help="Only who first ordered by this day.")] = None,
    where: Annotated[
        str | None, Option(metavar="EXPR", help="Only those of whom, or of whose first order, this is true.")
    ] = None,
    margin: Annotated[
        float | None, Option(metavar="SHARE", help="The margin where no cost is known, such as 0.4.")
    ] = None,
    acquisition_cost: Annotated[
        float | None, Option(metavar="AMOUNT", help="What a new customer costs. Adds the month of payback.")
    ] = None,
) -> None:
    """What a new customer brings in 30, 90, 180 and 365 days, and what you may pay for one.

    Example: regulars value --by country --acquisition-cost 40
    """
    note_the_date(shop)
    table = shop.value(
        by, since=since, until=until, where=where, margin=margin, acquisition_cost=acquisition_cost
    )
    for note in shop.contents().value_notes(since=since is not None, margin=margin is not None):
        log.info(note)
    if table.is_empty():
        log.info("No new customer fits.")
    elif out.is_for_reading:
        may_pay = " may_pay is the low end of the first year's margin." if table["may_pay"].count() else ""
        log.info("For each customer, with an 80%% range.%s", may_pay)
    keys = (table.columns[0], "product_name", "customers", "not_all_new", "projected")
    answers = ("revenue_365d", "revenue_365d_low", "revenue_365d_high", "margin_365d", "may_pay")
    shorter = ("first_order", "revenue_30d", "revenue_90d", "revenue_180d")
    payback = ("payback_month", "payback_basis") if acquisition_cost is not None else ()
    out.show(table, (*_filled(table, *keys, *answers), *payback, *_filled(table, *shorter)))


@app.command()
def forecast(
    shop: OpenShop,
    out: Out,
    by: Annotated[str | None, Option(help="month: each month of the next year.")] = None,
) -> None:
    """Revenue to expect in the next 90 days, with its 80% range and last year's figure.

    Example: regulars forecast --by month
    """
    note_the_date(shop)
    out.show(shop.forecast(by))
    for note in shop.contents().revenue_forecast.notes:
        log.info(note)


def _filled(table: "pl.DataFrame", *names: str) -> list[str]:
    """The first column, and the others that have something to show."""
    known = (name for name in names[1:] if name in table)
    return [names[0], *(name for name in known if any(v is not None and v is not False for v in table[name]))]


def _note_the_comparison(shop: "Shop", since: str, until: str | None) -> None:
    from regulars.analytics.periods import checked_days

    comparison = shop.contents().calendar.comparison(*checked_days(since, until))
    for title, period in zip(("Period", "Before", "A year before"), comparison, strict=True):
        if period is None or period.days < 1:
            log.info("%s: not covered by the data.", title)
        else:
            end = f" {period.ends_at:%H:%M}" if period.ends_at else ""
            log.info("%s: %s to %s%s.", title, period.first, period.last, end)
