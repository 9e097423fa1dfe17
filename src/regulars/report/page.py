"""The report as one HTML file that asks nothing of the network."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from regulars.audiences.definitions import ready_made_audiences
from regulars.report import charts, wording
from regulars.report.contents import Contents
from regulars.report.findings import findings
from regulars.report.moves import moves
from regulars.report.outlook import outlook
from regulars.report.retention import retention_grid
from regulars.report.samples import distinct_lists
from regulars.report.totals import Totals
from regulars.report.verdicts import judge


def render_report(contents: Contents) -> str:
    totals = Totals.of(contents)
    # The shop's own audiences stay out, since their names may name a customer.
    is_ready_made = pl.col("audience").is_in(list(ready_made_audiences(active_days=0)))
    page = _templates().get_template("page.html")
    return page.render(
        vars(contents),
        totals=totals,
        money=wording.Money(contents.status["currency"]),
        decimals=0 if totals.sales >= 10_000 else 2,
        findings=findings(contents),
        outlook=outlook(contents),
        moves=moves(contents.movement),
        ready_audiences=contents.audiences.filter(is_ready_made, pl.col("customers") > 0).to_dicts(),
        retention=retention_grid(contents.cohorts),
        sample_lists=distinct_lists(contents.samples),
        verdicts=judge(contents.backtest, contents.status["recommender"]),
        plotly_script=_plotly_script(),
    )


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("regulars.report"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    templates.globals["charts"] = charts
    templates.filters.update(
        number=wording.number,
        roughly=wording.roughly,
        counted=wording.counted,
        percent=wording.percent,
        day=wording.day_name,
        month=wording.month_name,
        country=wording.country_name,
        without_emails=wording.without_emails,
    )
    return templates


def _plotly_script() -> str:
    """Read from the package's files, since importing Plotly is slow."""
    path = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return Path(str(path)).read_text(encoding="utf-8")
