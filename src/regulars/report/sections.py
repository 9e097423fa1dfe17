"""Renders the report, whole or a section at a time, computing only the variables that each template uses."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader
from jinja2.runtime import Context
from markupsafe import Markup

from regulars.audiences.definitions import ready_made_audiences
from regulars.pipeline.snapshot import Snapshot
from regulars.process import release_freed_memory
from regulars.reference.money_text import Money
from regulars.report.contents import Contents
from regulars.report.environment import make_environment, plotly_script
from regulars.report.findings import findings
from regulars.report.summaries import (
    Totals,
    distinct_lists,
    results_by_goal,
    retention_grid,
    summarize_forecast,
    summarize_movement,
    uncounted_orders,
)
from regulars.store.writing import replace_file
from regulars.threads import run_together


def _ready_audiences(contents: Contents) -> list[dict[str, Any]]:
    """The shop's own audiences stay out, since their names may name a customer."""
    is_ready_made = pl.col("audience").is_in(list(ready_made_audiences(active_days=0)))
    return contents.audiences.filter(is_ready_made, pl.col("customers") > 0).to_dicts()


_DERIVED: dict[str, Callable[[Contents], Any]] = {
    "totals": Totals.of,
    "uncounted_orders": uncounted_orders,
    "money": lambda contents: Money(contents.status["currency"]),
    "decimals": lambda contents: 0 if contents.months["sales"].sum() >= 10_000 else 2,
    "findings": findings,
    "forecast": summarize_forecast,
    "movement_summary": lambda contents: summarize_movement(contents.movement),
    "ready_audiences": _ready_audiences,
    "retention": lambda contents: retention_grid(contents.cohorts),
    "sample_lists": lambda contents: distinct_lists(contents.samples),
    "goal_results": lambda contents: results_by_goal(contents.backtest, contents.status["recommender"]),
}
# Those that hold every customer come last, when a large shop's backtest is done with its memory.
_SLOW_FIGURES = (
    *("bundles", "cohorts", "new_customer", "main_sales", "latest_week", "largest_orders"),
    *("movement", "trials", "samples", "audiences"),
)


class Sections:
    def __init__(self, contents: Contents, *, in_dashboard: bool = False) -> None:
        self._contents = contents
        self._values: dict[str, Any] = {"section": self, "in_dashboard": in_dashboard}

    def __call__(self, name: str, /, **given: Any) -> Markup:
        return Markup(_templates().get_template(f"{name}.html").render(self._values | given))

    def value(self, name: str) -> Any:
        if name not in self._values:
            derive = _DERIVED.get(name)
            self._values[name] = derive(self._contents) if derive else getattr(self._contents, name)
        return self._values[name]


class _FiguresOnDemand(Context):
    def resolve_or_missing(self, key: str) -> Any:
        if key not in self and "section" in self and (key in _DERIVED or key in vars(Contents)):
            return self["section"].value(key)
        return super().resolve_or_missing(key)


@cache
def _templates() -> Environment:
    templates = make_environment(PackageLoader("regulars.report"))
    templates.context_class = _FiguresOnDemand
    return templates


def write_report(snapshot: Snapshot, path: Path) -> None:
    """Write the report as one HTML file that asks nothing of the network."""
    contents = Contents(snapshot)

    def beside_the_backtest() -> None:
        for name in _SLOW_FIGURES:
            getattr(contents, name)
            if snapshot.info.history.shards > 1:
                release_freed_memory()
        for template in _templates().list_templates(["html"]):
            _templates().get_template(template)

    run_together(lambda: contents.backtest, beside_the_backtest, at_once=True)
    guard = partial(snapshot.folder.manifest.unchanging, snapshot.entry)
    replace_file(path, render_report(contents).encode(), guard)


def render_report(contents: Contents) -> str:
    return str(Sections(contents)("page", plotly_script=plotly_script()))
