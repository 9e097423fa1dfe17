"""The shop's columns and options in a marketer's words."""

import re
from datetime import date

from regulars.reference.money_text import Money
from regulars.report.formatting import country_name, day_name, number, percent

_TITLES = {
    "recency": "Days since last order",
    "frequency": "Orders",
    "monetary": "Total spent",
    "quantity": "Units",
    "order_value": "Average order",
    "tenure_days": "Days since first order",
    "usual_gap_days": "Usual days between orders",
    "first_order_at": "First order",
    "last_order_at": "Last order",
    "last_seen_at": "Last seen",
    "ordered_at": "Order date",
    "order_id": "Order number",
    "customer_id": "Customer ID",
    "product_id": "Product ID",
    "parent_id": "Parent product",
    "added_at": "Date added",
    "categories": "Categories bought",
    "products": "Products bought",
    "views_90d": "Views in 90 days",
    "carts_90d": "Carts in 90 days",
    "favourites_90d": "Favourites in 90 days",
    "discount_share": "Discount received",
    "later_spend": "Spent in the later half of the shop's history",
    "later_profit": "Profit in the later half of the shop's history",
    "growth": "Later spend, as a multiple of earlier",
    "loyalty": "Months with an order",
    "p_order_next_90d": "Chance of an order in 90 days",
    "expected_spend_90d": "Expected spend in 90 days",
    "expected_spend_365d": "Expected spend in a year",
    "next_order_on": "Next order expected",
    "churn_risk": "Risk of not returning",
    "r_score": "Recency score, of 4",
    "f_score": "Frequency score, of 4",
    "m_score": "Spend score, of 4",
    "q_score": "Quantity score, of 4",
}
SHARES = {"discount_share", "return_rate", "loyalty", "p_order_next_90d", "churn_risk", "confidence"}
_MONEY = re.compile("monetary|order_value|profit|later_(spend|profit)|expected_spend_.*")

GOALS = {
    "any": "Anything they may buy",
    "new": "Only products new to them",
    "again": "Only products to buy again",
}
EXPORT_GOALS = {**GOALS, "due": "Only products that are due"}
PERIODS = {
    "": "at any time",
    **{str(days): f"in the last {days} days" for days in (7, 14, 30, 60, 90, 180, 365)},
    **{
        f"{which} {unit}": f"{which} {unit}"
        for unit in ("month", "quarter", "year")
        for which in ("this", "last")
    },
}
SCHEDULES = {
    "daily": "Every day",
    "weekly": "Every week",
    "monthly": "Every month",
    "manual": "Only when I run it",
}
CAMPAIGN_STATES = {
    "off": "Not switched on",
    "on": "On",
    "waiting": "Waits for your yes",
    "failing": "Cannot run",
    "paused": "Paused",
}
RECOMMENDERS = {
    "auto": "A model trained on your shop",
    "trending": "What sells now",
    "best-sellers": "All-time best sellers",
    "most-bought": "Each customer's most-bought",
    "similar": "Products like the last one",
    "binary-cf": "What similar customers bought",
    "segment-cf": "What similar customers of the segment value",
    "fuzzy-rules": "Rules on what is bought together",
    "isvd": "A factor model",
    "isvd-hybrid": "A factor model, with similar customers",
}
SEGMENT_METHODS = {
    "lifecycle": (
        "Stages of a customer's life",
        "Fixed rules on how lately and how often someone ordered. The easiest to act on.",
    ),
    "quartile": (
        "Best and worst quarters",
        "Picks out the extremes by recency, orders, spend and units (RFMQ).",
    ),
    "kmeans": ("Groups of similar customers", "Lets the data draw the borders (k-means)."),
    "density": (
        "Groups around the crowds",
        "Likewise, starting from where most customers are (density seeding).",
    ),
    "genetic": (
        "The tightest groups found",
        "Likewise, after trying many starting points (genetic seeding).",
    ),
    "ensemble": ("Groups by vote", "Many groupings vote on each customer (clustering ensemble)."),
    "fuzzy": (
        "Four classes of value",
        "Each customer belongs partly to each class, and is listed in the closest (fuzzy c-means).",
    ),
}
PLACEMENTS = {"home": "Home page", "product": "Product pages", "cart": "Cart", "email": "Emails"}
ACTIONS = {
    "pin": "Pin: put first",
    "boost": "Boost: move up",
    "bury": "Bury: put last",
    "hide": "Hide: never offer",
    "reserve": "Reserve a share of the places",
}
DIMENSIONS = {
    "basic": "About",
    "domain": "Tastes",
    "social": "Engagement",
    "purchasing power": "Purchasing power",
    "forecast": "Forecast",
}
IMPORT_OPTIONS = {
    "kind": "The file holds",
    "date_order": "Dates are written",
    "decimal": "Decimal mark",
    "currency": "Currency of the file",
    "shop_currency": "Currency of the shop",
    "rates": "Exchange rates",
    "tax_included": "Tax",
    "encoding": "Text encoding",
    "sheet": "Only this sheet",
    "source": "Name of the store",
    "totals": "Totals that the lines contradict",
    "repeats": "Orders like stored ones",
    "missing": "Orders that the later export lacks",
}


def title_of(name: str) -> str:
    words = name.replace("_", " ")
    return _TITLES.get(name) or words[:1].upper() + words[1:]


def shown(column: str, value: object, money: Money) -> str:
    """A portrait's value, formatted for its column."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, date):
        return day_name(value)
    if isinstance(value, list):
        return ", ".join(value)
    if isinstance(value, int | float):
        if column in SHARES:
            return percent(value)
        return money(value) if _MONEY.fullmatch(column) else number(value)
    return country_name(str(value)) if column == "country" else str(value)
