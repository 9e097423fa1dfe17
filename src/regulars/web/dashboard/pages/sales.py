"""Sales for any period, and what a new customer brings."""

from datetime import date, timedelta
from typing import Any

import polars as pl
from starlette.responses import Response

from regulars.analytics.periods import WEEK, checked_days
from regulars.analytics.sales import STEPS
from regulars.conditions.parsing import parse
from regulars.conditions.tree import quoted
from regulars.days import add_months, month_end
from regulars.reference.attributes import DISCOUNT_CODE
from regulars.report.contents import Contents
from regulars.report.formatting import country_name
from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.downloads import csv_download
from regulars.web.dashboard.labels import title_of
from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.tables import SortedTable

routes = Routes()
_FILTERS = ("country", "channel", "category")
_MOST_DAYS_DRAWN = {"day": 45, "week": 190}


@routes.get("/sales")
def sales(context: RequestContext) -> Response:
    contents, shop = context.shop.contents(wait=False), context.shop
    filters = _filters(contents)
    names = [*STEPS, *filters, *contents.product_breakdowns, *contents.attributes]
    breakdowns, found = {name: title_of(name) for name in names}, dict[str, Any]()
    with context.showing_errors():
        chosen = _chosen(context)
        comparison = contents.calendar.comparison(*checked_days(chosen["since"], chosen["until"]))
        step = next(
            (name for name, most in _MOST_DAYS_DRAWN.items() if comparison.current.days <= most), "month"
        )
        by = context.text("by", step)
        table = shop.sales(by, **chosen)
        if context.text("download"):
            return csv_download(table, "sales")
        periods = table if by == step else shop.sales(step, **chosen)
        first, last = (f"{day}"[: 7 if step == "month" else 10] for day in _covered_starts(contents, step))
        found = {
            "by": by,
            "comparison": comparison,
            "total": shop.sales("total", **chosen).row(0, named=True),
            "periods": periods.filter(pl.col(step).cast(pl.String).is_between(pl.lit(first), pl.lit(last))),
            "table": SortedTable.of(context, _labelled(table), "label" if by in STEPS else "net_revenue"),
        }
    return context.results(
        "sales", found=found, breakdowns=breakdowns, filters=filters, presets=_presets(contents)
    )


@routes.get("/value")
def value(context: RequestContext) -> Response:
    contents, shop = context.shop.contents(wait=False), context.shop
    filters = _filters(contents)
    breakdowns = {
        "cohort": "Month of the first order",
        **({"first_product": "First product"} if contents.status["products"] else {}),
        **({"first_category": "First category"} if "category" in filters else {}),
        **{name: title_of(name) for name in (*filters, *contents.attributes) if name != "category"},
        **({DISCOUNT_CODE: "First discount code"} if DISCOUNT_CODE in contents.attributes else {}),
    }
    found = dict[str, Any]()
    with context.showing_errors():
        options, by = _chosen(context), context.text("by", "cohort")
        if context.text("margin"):
            options["margin"] = context.number("margin", "The margin, in percent,", 0, 1, 100) / 100
        if context.text("cost"):
            options["acquisition_cost"] = context.number("cost", "The cost of a new customer", 0, 0, 10**9)
        table = shop.value(by, **options)
        if context.text("download"):
            return csv_download(table, "customer-value")
        found = {
            "by": by,
            "total": next(iter(shop.value("total", **options).to_dicts()), None),
            "table": SortedTable.of(context, _labelled(table), "label" if by == "cohort" else "customers"),
            "notes": contents.value_notes(since=bool(options["since"]), margin="margin" in options),
        }
    return context.results("value", found=found, breakdowns=breakdowns, filters=filters)


def _chosen(context: RequestContext) -> dict[str, Any]:
    """The form's dates, and its filters as one condition."""
    terms = [f"{name} = {quoted(context.fields[name])}" for name in _FILTERS if context.text(name)]
    if own := context.text("where"):
        parse(own)  # so that a mistake is quoted as it was typed
        terms.append(f"({own})" if terms else own)
    days = {name: context.text(name) or None for name in ("since", "until")}
    return {**days, "where": " AND ".join(terms) or None}


def _filters(contents: Contents) -> dict[str, dict[str, str]]:
    """The values of each filter that the shop's orders have, with their labels."""
    filters = {}
    for name in _FILTERS:
        labels = {key: country_name(key) if name == "country" else key for key in contents.values_of(name)}
        if labels:
            filters[name] = dict(sorted(labels.items(), key=lambda item: item[1].casefold()))
    return filters


def _labelled(table: pl.DataFrame) -> pl.DataFrame:
    """With the `label` that a reader sees, and so sorts by."""
    keys = table.to_series()
    if keys.name == "country":
        keys = pl.Series([key and country_name(key) for key in keys], dtype=pl.String)
    elif "product_name" in table:
        keys = table["product_name"].fill_null(keys)
    return table.with_columns(label=keys, key=table.to_series())


def _covered_starts(contents: Contents, step: str) -> pl.Series:
    """Of the first and the last period that a chart shows. A stray order's would pass for the latest."""
    return pl.Series([contents.calendar.first, contents.calendar.last]).dt.truncate(STEPS[step])


def _presets(contents: Contents) -> dict[str, tuple[date | str, date | str]]:
    """Measured from the end of the data."""
    calendar = contents.calendar
    today, month, week = calendar.last, calendar.last.replace(day=1), calendar.latest_week
    monday, before = today - timedelta(today.weekday()), add_months(month, -1)
    presets = {
        "This week": (monday, monday + timedelta(WEEK - 1)),
        **({"Last full week": week[:2]} if week else {}),
        "Last 30 days": (today - timedelta(29), today),
        "This month": (month, month_end(month)),
        "Last month": (before, month_end(before)),
        "Last 90 days": (today - timedelta(89), today),
        "This year": (date(today.year, 1, 1), date(today.year, 12, 31)),
        "Last year": (date(today.year - 1, 1, 1), date(today.year - 1, 12, 31)),
    }
    named = {days: name for name, days in presets.items() if days[1] >= calendar.first}
    return {"All time": ("", ""), **{name: days for days, name in named.items()}}
