"""The everyday settings. Each card of the page is a form of its own."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import Any
from zoneinfo import available_timezones

import polars as pl
from starlette.responses import Response

from regulars.errors import NotReadyError, RegularsError, require_choice
from regulars.jobs.kinds import BuildJob, RatesJob, RebuildJob
from regulars.reference.countries import country_code
from regulars.store.currencies import shop_currency, user_rates
from regulars.store.database.jobs import Links
from regulars.store.settings import NO_METHOD, Settings
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.product_picker import product_ids, product_names
from regulars.web.dashboard.routes import Routes

routes = Routes()
_SAVED = "/settings?done=saved"
_DIRECTIONS = {"not_ships_to": "never goes to", "ships_to": "goes only to"}
# The fields of each kind of row that a form repeats.
_RATE, _MERGE, _BORDER = ("code", "worth", "from"), ("former", "present"), ("category", "way", "countries")


@routes.get("/settings")
def settings(context: RequestContext) -> Response:
    shop, imports = context.shop, context.state.folder.imports()
    saved, snapshot = shop.settings(), None
    with suppress(NotReadyError):
        snapshot = shop.snapshots.current()
    categories = snapshot.history.products.variants["category"].drop_nulls().unique() if snapshot else ()
    charges = {c.product_id: c.product_name for account in shop.accounts() for c in account.charges}
    failed = context.state.jobs.get(context.text("job")) if context.text("job") else None
    context.problem = context.problem or (failed and failed.error) or None
    return context.page(
        "settings",
        saved=saved,
        currency=shop_currency(saved, imports),
        zones=sorted(available_timezones()),
        ecb_day=user_rates(saved, imports).ecb.last_day,
        policy=shop.contact_policy(),
        rates=_sent_rows(context, _RATE) or _rate_rows(saved),
        merges=_sent_rows(context, _MERGE) or list(saved.customers.merge.items()),
        borders=_sent_rows(context, _BORDER) or _border_rows(saved),
        directions=_DIRECTIONS,
        categories=sorted({*categories, *(rule.category for rule in saved.restrictions)}),
        found_charges={
            id: name
            for id, name in (dict.fromkeys(saved.products.merchandise) | charges).items()
            if id not in saved.products.charges
        },
        names=product_names(context, saved.products.merchandise) if snapshot else {},
        has_results=snapshot is not None,
    )


@routes.post("/settings/shop", form=settings)
def save_shop(context: RequestContext) -> Response:
    changes = {name: context.text(name) or None for name in ("name", "site", "timezone")}
    shown = shop_currency(context.shop.settings(), context.state.folder.imports())
    if (currency := context.text("currency").upper() or None) != shown:
        changes["currency"] = currency
    return _save(context, changes)


@routes.post("/settings/rates", form=settings)
def save_rates(context: RequestContext) -> Response:
    by_day = defaultdict[str, dict[str, float]](dict)
    for code, worth, day in _sent_rows(context, _RATE):
        if day in by_day[code.upper()]:
            raise RegularsError(f"{code} has two rates. Give each the day from which it holds.")
        try:
            by_day[code.upper()][day] = float(worth)
        except ValueError:
            raise RegularsError(f"Say what one {code} is worth as a number, such as 0.25.") from None
    rates = {
        code: days[""] if set(days) == {""} else {day or str(date.min): at for day, at in days.items()}
        for code, days in by_day.items()
    }
    base = context.text("rates_currency") if rates else None
    return _save(context, {"rates": rates, "rates_currency": base or None})


@routes.post("/settings/rates/fetch")
def fetch_rates(context: RequestContext) -> Response:
    return context.start_job(RatesJob(), Links("/settings?done=rates", back="/settings", failure="/settings"))


@routes.post("/settings/policy", form=settings)
def save_policy(context: RequestContext) -> Response:
    context.shop.contact_policy(
        gap_days=context.integer("gap_days", "The days between mailings", 7, 0, 365),
        after_order_days=context.integer("after_order_days", "The days after an order", 3, 0, 365),
    )
    return redirect(_SAVED)


@routes.post("/settings/products", form=settings)
def save_products(context: RequestContext) -> Response:
    charges = context.texts("charges")
    if picked := product_ids(context, context.texts("new_charge")):
        variants = context.shop.snapshots.current().history.products.variants
        codes = variants.filter(pl.any_horizontal(pl.col("parent_id", "product_id").is_in(picked)))
        if codes.is_empty():
            raise RegularsError(f"No product has {picked[0]!r} in its name or ID.")
        charges += codes["product_id"].to_list()
    changes = {
        "products.merchandise": [id for id in context.texts("merchandise") if id not in charges],
        "products.charges": list(dict.fromkeys(charges)),
        "products.group_by_name": bool(context.text("group_by_name")),
    }
    return _save(context, changes)


@routes.post("/settings/customers", form=settings)
def save_customers(context: RequestContext) -> Response:
    merges = _sent_rows(context, _MERGE)
    if not all(map(all, merges)):
        raise RegularsError("To count two as one customer, give the ID or email of both.")
    excluded = [line.strip() for line in context.text("exclude").splitlines() if line.strip()]
    return _save(
        context, {"customers.exclude": excluded, "customers.merge": {row[0]: row[1] for row in merges}}
    )


@routes.post("/settings/borders", form=settings)
def save_borders(context: RequestContext) -> Response:
    known, rules = context.shop.snapshots.current().history.products.variants["category"], []
    for category, way, countries in _sent_rows(context, _BORDER):
        require_choice("direction", way, _DIRECTIONS)
        if not category:
            continue
        if category.lower() not in known.str.to_lowercase():
            raise RegularsError(f"No product has the category {category!r}. Choose another, or none.")
        codes = [country_code(name.strip()) for name in countries.split(",") if name.strip()]
        if not codes and (category, way, "") not in _border_rows(context.shop.settings()):
            raise RegularsError(f"Name the countries for {category}, or choose no category in that row.")
        rules.append({"category": category, way: codes})
    return _save(context, {"restrictions": rules or None})


@routes.post("/settings/analysis", form=settings)
def save_analysis(context: RequestContext) -> Response:
    changes: dict[str, Any] = {"forecasts.enabled": bool(context.text("forecasts"))}
    if bool(context.text("recommend")) != (context.shop.settings().recommend.method != NO_METHOD):
        changes["recommend.method"] = None if context.text("recommend") else NO_METHOD
    return _save(context, changes)


@routes.post("/settings/rebuild")
def rebuild(context: RequestContext) -> Response:
    return context.start_job(RebuildJob(), Links("/", back="/settings"))


def _save(context: RequestContext, changes: Mapping[str, Any]) -> Response:
    """Where results depend on the change, it waits for them, so that a failure is shown beside its cause."""
    context.shop.change_settings(changes)
    if wanted := context.shop.snapshots.wanted():
        return context.start_job(BuildJob(cause=str(wanted)), Links(_SAVED, "/settings", "/settings"))
    return redirect(_SAVED)


def _sent_rows(context: RequestContext, names: tuple[str, ...]) -> list[tuple[str, ...]]:
    columns = ([text.strip() for text in context.fields.getlist(name)] for name in names)
    return [row for row in zip(*columns, strict=False) if any(row)]


def _rate_rows(saved: Settings) -> list[tuple[str, str, str]]:
    return [
        (code, f"{worth:.12g}", "" if day == date.min else str(day))
        for code, rate in saved.rates.items()
        for day, worth in (rate if isinstance(rate, dict) else {date.min: rate}).items()
    ]


def _border_rows(saved: Settings) -> list[tuple[str, str, str]]:
    return [
        (rule.category, way, ", ".join(getattr(rule, way)))
        for rule in saved.restrictions
        for way in _DIRECTIONS
        if getattr(rule, way) or (way == "ships_to" and rule.ships_to == [])
    ]
