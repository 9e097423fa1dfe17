"""The filters and scripts that the report and the dashboard share."""

from importlib.metadata import distribution
from pathlib import Path

from jinja2 import BaseLoader, Environment, StrictUndefined

from regulars.messages import NoInterface, counted
from regulars.reference.money_text import roughly
from regulars.report import charts, formatting


def make_environment(loader: BaseLoader) -> Environment:
    templates = Environment(
        loader=loader,
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    templates.globals["charts"] = charts
    templates.filters.update(
        number=formatting.number,
        roughly=roughly,
        counted=counted,
        percent=formatting.percent,
        change=formatting.change,
        period=formatting.period_name,
        period_start=formatting.period_start,
        day=formatting.day_name,
        month=formatting.month_name,
        country=formatting.country_name,
        without_emails=formatting.without_emails,
        for_report=lambda note: formatting.without_emails(NoInterface().render(note)),
    )
    return templates


def plotly_script() -> str:
    """Read from the package's files, since importing Plotly is slow."""
    path = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return Path(str(path)).read_text(encoding="utf-8")
