"""The verbs that sum the shop up."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from regulars.customers.rfmq import INDICATORS, rfmq_sample, sample
from regulars.customers.segments import segment_customers
from regulars.ingest.options import DEMO_SOURCE
from regulars.pipeline.snapshot import Snapshot
from regulars.report.contents import Contents
from regulars.shop.browsing import Browsing
from regulars.shop.importing import Importing
from regulars.shop.recommending import BACKTEST_DAYS, Recommending
from regulars.shop.segmenting import MOVEMENT_DAYS
from regulars.store.database.result_cache import ResultCache
from regulars.store.writing import replace_file
from regulars.threads import side_by_side

_SIMPLE_METHODS = ("most-bought", "trending", "best-sellers")


class Reporting(Importing, Recommending, Browsing):
    _figures: tuple[Snapshot, dict[str, Callable[[], Any]]] | None = None

    def status(self) -> dict[str, Any]:
        """What the shop holds, as of when, and what was chosen for it."""
        build = self._current()
        details, history = build.entry.details, build.history
        return {
            "as_of": history.now,
            "first_order_at": history.first,
            "currency": history.currency,
            "made_up": any(account.source == DEMO_SOURCE for account in self.accounts()),
            "imports": len(self._folder.imports()),
            **{name: details[name] for name in ("customers", "products")},
            "shards": history.shards,
            "segments": build.settings.segments.method,
            "recommender": build.settings.recommend.method,
            "notes": [*details["segment_notes"], *details["recommender_notes"]],
            "forecast_notes": details["forecast_notes"],
        }

    def report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the report: one HTML file that works offline. By default it is `report.html` in the shop."""
        from regulars.report.page import render_report

        target = Path(path) if path else self._folder.report_path
        contents = self.contents()
        side_by_side(
            lambda: contents.backtest,
            lambda: (contents.bundles, contents.movement, contents.trials, contents.samples, contents.months),
            at_once=self._current().history.shards == 1,
        )
        replace_file(target, render_report(contents).encode())
        return Path(path) if path else self.path / target.name

    def contents(self, *, wait: bool = True) -> Contents:
        """The figures of the report, each worked out when it is first read, and at most once for a build.

        Without `wait`, the backtest and the movement, which are slow, are None unless the build has them.
        """
        build = self._current()
        figures = self._figures
        if figures is None or figures[0] is not build:
            figures = self._figures = (
                build,
                {name: cache(make) for name, make in self._lasting(build).items()},
            )
        replayed = self._replay if wait else ResultCache(self._folder.manifest, build.entry).get
        return Contents(
            **figures[1],
            name=lambda: self.settings().name,
            status=self.status,
            accounts=self.accounts,
            audiences=self.audiences,
            backtest=partial(replayed, "backtest"),
            movement=partial(replayed, "movement"),
        )

    def _lasting(self, build: Snapshot) -> dict[str, Callable[[], Any]]:
        """What depends on the build alone."""
        recommends, own = build.entry.details["recommends"], build.segmentation

        def trials() -> pl.DataFrame | None:
            if own().trials is not None:
                return own().trials
            kmeans = build.settings.segments.changed(method="kmeans")
            # Clusters are fitted on a sample, so the other customers need not be assigned.
            some = (rfmq_sample if set(kmeans.columns) <= set(INDICATORS) else sample)(own().customers)
            return segment_customers(some, kmeans).trials

        return {
            "recommends": lambda: recommends,
            "months": partial(self.sales, "month"),
            "countries": partial(self.sales, "country"),
            "products": partial(self.sales, "product"),
            "segmentation": own,
            "lifecycle": partial(self.segmentation, "lifecycle"),
            "trials": trials,
            "bundles": lambda: self.bundles() if recommends else pl.DataFrame(),
            "cut_points": self.cut_points,
            "movement_days": lambda: MOVEMENT_DAYS,
            "forecast_backtest": self.forecast_backtest,
            "portraits": lambda: build.portraits,
            "cohorts": self.cohorts,
            "samples": lambda: self._advice().samples(own()) if recommends else pl.DataFrame(),
            "backtest_days": lambda: BACKTEST_DAYS,
            "methods": self._compared,
        }

    def _replay(self, name: str) -> pl.DataFrame | str:
        """The `backtest` or the `movement`, worked out now unless the build has kept it."""
        return self._kept(name, self._backtest) if name == "backtest" else self.movement()

    def _backtest(self) -> pl.DataFrame | str:
        from regulars.evaluate.backtest import TooLittleHistoryError

        if not (compared := self._compared()):
            return "This shop has no recommendations, so there is nothing to test."
        try:
            return self.evaluate(list(compared))
        except TooLittleHistoryError as error:
            return str(error)

    def _compared(self) -> dict[str, str]:
        """The shop's recommender and the simple ones, each in plain words."""
        from regulars.recommend.methods import method_named

        build = self._current()
        names = (
            (build.settings.recommend.method, *_SIMPLE_METHODS) if build.entry.details["recommends"] else ()
        )
        return {name: method_named(name).summary for name in names}
