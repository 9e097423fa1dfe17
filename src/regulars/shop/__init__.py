"""The one object that the command line and Python users call. Its verbs are in this package's modules.

They import what they need when they are called, so that a look-up does not pay for the rest.
"""

import os
from pathlib import Path
from typing import Any

import polars as pl

from regulars.ingest.account import Account
from regulars.ingest.options import DEMO_SOURCE
from regulars.shop.importing import Importing
from regulars.shop.marketing import MOVEMENT_DAYS
from regulars.shop.privacy import Privacy
from regulars.shop.recommending import BACKTEST_DAYS, Recommending
from regulars.store.folder import replace_file

_SIMPLE_METHODS = ("most-bought", "trending", "best-sellers")


class Shop(Importing, Recommending, Privacy):
    """A shop folder. It is created by the first import, and results follow every import or change of settings.

    `settings` overrules `regulars.toml` for this object, as in `{"segments": {"method": "kmeans"}}`.
    """

    def analyze(self, *sources: Any, **options: Any) -> Account:
        """The main job: import, build, and write `report.html`."""
        account = self.import_(*sources, **options)
        self.report()
        return account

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
        from regulars.evaluate.backtest import TooLittleHistoryError
        from regulars.recommend.methods import method_named
        from regulars.report.contents import Contents
        from regulars.report.page import render_report

        status, segmentation = self.status(), self.segmentation()
        recommends = self._current().entry.details["recommends"]
        compared = list(dict.fromkeys([status["recommender"], *_SIMPLE_METHODS])) if recommends else []
        backtest: pl.DataFrame | str = "This shop has no recommendations, so there is nothing to test."
        try:
            backtest = self.evaluate(compared) if recommends else backtest
        except TooLittleHistoryError as error:
            backtest = str(error)
        contents = Contents(
            name=self.settings().name,
            status=status,
            accounts=self.accounts(),
            sales={by: self.sales(by) for by in ("month", "country", "product")},
            segmentation=segmentation,
            lifecycle=self.segmentation("lifecycle"),
            trials=self.segmentation("kmeans").trials if segmentation.trials is None else segmentation.trials,
            bundles=self.bundles() if recommends else pl.DataFrame(),
            cut_points=self.cut_points(),
            movement=self.movement(),
            movement_days=MOVEMENT_DAYS,
            forecast_backtest=self.forecast_backtest(),
            portraits=self.customers(),
            audiences=self.audiences(),
            cohorts=self.cohorts(),
            samples=self._advice().samples(segmentation) if recommends else pl.DataFrame(),
            backtest=backtest,
            backtest_days=BACKTEST_DAYS,
            methods={name: method_named(name).summary for name in compared},
        )
        target = Path(path) if path else self._folder.report_path
        replace_file(target, render_report(contents).encode())
        return Path(path) if path else self.path / target.name
