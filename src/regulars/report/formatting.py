"""Formats numbers, dates and countries for display."""

import re
from datetime import date

import pycountry

from regulars.analytics.periods import Period
from regulars.reference.money_text import MISSING

_EMAIL = re.compile(r"[\w.+'-]{1,64}@[\w-]+(\.[\w-]+)+")


def number(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def percent(share: float | None) -> str:
    """Format a share, with a decimal near 0% and 100% so that nearly all does not read as all."""
    if share is None:
        return MISSING
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def change(share: float | None) -> str:
    if share is None:
        return MISSING
    return (
        f"{'+' if share > 0 else '−' if share < 0 else ''}{abs(share):,.{1 if abs(share) < 0.0995 else 0}%}"
    )


def day_name(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def month_name(month: str) -> str:
    return f"{date.fromisoformat(f'{month}-01'):%b %Y}"


def period_start(start: date | str) -> str:
    """Format the key of sales by day, week or month."""
    return month_name(start) if isinstance(start, str) else f"{start.day} {start:%b %Y}"


def period_name(period: Period) -> str:
    first, last = period.first, period.last
    end = day_name(last) + (f", {period.ends_at:%H:%M}" if period.ends_at else "")
    if first == last:
        return end
    if first.year != last.year:
        return f"{day_name(first)} to {end}"
    return f"{first.day}{'' if first.month == last.month else f' {first:%B}'} to {end}"


def country_name(code: str | None) -> str:
    country = pycountry.countries.get(alpha_2=code) if code else None
    return str(getattr(country, "common_name", country.name)) if country else code or "Unknown"


def without_emails(text: str) -> str:
    """Redact email addresses: import notes may quote them, and reports get forwarded."""
    return _EMAIL.sub("(an email address)", text)
