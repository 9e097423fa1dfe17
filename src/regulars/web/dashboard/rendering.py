"""The dashboard's templates and static files, on top of the report's."""

import time
from functools import cache
from hashlib import sha256
from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import ChoiceLoader, Environment, PackageLoader, PrefixLoader

from regulars.messages import Message, counted
from regulars.reference.effect_text import EffectText
from regulars.report.environment import make_environment, plotly_script
from regulars.web.dashboard import labels
from regulars.web.interfaces import Dashboard

_DASHBOARD, _REPORT = files("regulars.web.dashboard") / "static", files("regulars.report") / "templates"
_FILES = {
    "dashboard.css": _DASHBOARD,
    "dashboard.js": _DASHBOARD,
    "icon.svg": _DASHBOARD,
    "parts.css": _REPORT,
    "charts.js": _REPORT,
}
STATIC_NAMES = (*_FILES, "plotly.js")
_UNITS = {"day": 86_400, "hour": 3_600, "minute": 60}


def link(path: str, /, **query: object) -> str:
    """A URL. Users' text goes only into the query, where a slash or a dot means nothing."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    joiner = "&" if "?" in path else "?"
    return f"{path}{joiner}{urlencode(given)}" if given else path


def from_now(moment: float, *, ahead: bool = False) -> str:
    """Such as "5 minutes ago", which needs no time zone. What lies `ahead` is never shown as past."""
    apart = max(moment - time.time(), 1) if ahead else min(moment - time.time(), 0)
    for unit, seconds in _UNITS.items():
        if abs(apart) >= seconds:
            span = counted(round(abs(apart) / seconds), unit)
            return f"in {span}" if ahead else f"{span} ago"
    return "in a moment" if ahead else "just now"


@cache
def static_file(name: str) -> bytes:
    return plotly_script().encode() if name == "plotly.js" else (_FILES[name] / name).read_bytes()


@cache
def static_link(name: str) -> str:
    """A URL that changes with the file's content, so browsers may keep the file for good."""
    return link(f"/static/{name}", v=sha256(static_file(name)).hexdigest()[:12])


@cache
def templates() -> Environment:
    report = PrefixLoader({"report": PackageLoader("regulars.report")})
    environment = make_environment(ChoiceLoader([PackageLoader("regulars.web.dashboard"), report]))
    environment.globals.update(link=link, static=static_link, labels=labels, EffectText=EffectText)
    environment.filters.update(rendered=Dashboard().render, title_of=labels.title_of, from_now=from_now)
    # Every message that a template prints is worded for the dashboard.
    environment.finalize = lambda value: Dashboard().render(value) if isinstance(value, Message) else value
    return environment
