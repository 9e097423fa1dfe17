"""The one object that the command line and Python users call.

Methods import what they need when they are called, so that a look-up does not pay for the rest.
"""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from regulars.build.inputs import fingerprint
from regulars.build.published import Build
from regulars.customers.segmentation import Segmentation
from regulars.errors import RegularsError, require_choice
from regulars.ingest.account import Account
from regulars.schema import from_money
from regulars.store.batches import Batches
from regulars.store.files import Files
from regulars.store.folder import ShopFolder, replace_file
from regulars.store.manifest import Entry
from regulars.store.settings import Settings

if TYPE_CHECKING:
    from regulars.build.advice import Advisor

log = logging.getLogger("regulars")

Id = str | int
BACKTEST_DAYS = 28
_SIMPLE_METHODS = ("most-bought", "trending", "best-sellers")
DEMO_SOURCE = "made-up demo"
_ORDER_COUNTS = ("orders_added", "orders_replaced", "orders_unchanged")


class Shop:
    """A shop folder. It is created by the first import, and results follow every import or change of settings.

    `settings` overrules `regulars.toml` for this object, as in `{"segments": {"method": "kmeans"}}`.
    """

    def __init__(
        self, path: str | os.PathLike[str] = "shop", *, settings: Mapping[str, Any] | None = None
    ) -> None:
        self.path = Path(path).expanduser()
        self._folder = ShopFolder(self.path.absolute(), settings or {})
        self._opened: tuple[object, Build] | None = None
        self._advisor: tuple[Build, Advisor] | None = None

    def analyze(self, *sources: Any, **options: Any) -> Account:
        """The main job: import, build, and write `report.html`."""
        account = self.import_(*sources, **options)
        self.report()
        return account

    def import_(self, *sources: Any, **options: Any) -> Account:
        """Import files, folders, data frames or a database. The options are those of `ImportOptions`."""
        from regulars.ingest.importer import run_import
        from regulars.ingest.options import ImportOptions

        self._opened = None
        return run_import(self._folder, sources, ImportOptions(**options))

    def demo(self, customers: int = 3000, *, seed: int = 0) -> Account:
        """Fill an empty shop with a made-up outdoor-sports shop."""
        from regulars.demo import generate_shop

        if not all(account.source == DEMO_SOURCE for account in self.accounts()):
            raise RegularsError(
                f"{self.path} holds real imports. Give the demo a folder of its own with --shop."
            )
        made_up = generate_shop(customers, seed=seed)
        while self._folder.imports():
            self.undo()
        tables = {
            "made-up orders": made_up.orders,
            "made-up catalogue": made_up.products,
            "made-up events": made_up.events,
        }
        return self.import_(*tables.items(), source=DEMO_SOURCE)

    def accounts(self) -> list[Account]:
        """The account of every import, oldest first."""
        return [Account(**entry.details["account"]) for entry in self._folder.imports()]

    def imports(self) -> pl.DataFrame:
        """One row for each import."""
        entries, accounts = self._imported(), self.accounts()
        return pl.DataFrame(
            {
                "import": account.number,
                "imported_at_utc": datetime.fromisoformat(entry.created_at),
                "files": ", ".join(file.name for file in account.files),
                "rows": sum(file.rows for file in account.files),
                **account.model_dump(include={"source", "first_day", "last_day", *_ORDER_COUNTS}),
            }
            for entry, account in zip(entries, accounts, strict=True)
        )

    def undo(self) -> Account:
        """Take back the latest import."""
        self._opened = None
        return Account(**self._folder.drop_latest_import().details["account"])

    def set_aside(self) -> pl.DataFrame:
        """Every row that an import did not use, and why."""
        rows = Batches(self._imported()).table("set_aside")
        return rows.select("import", pl.exclude("import")).with_columns(from_money(pl.col("amount")))

    def build(self) -> None:
        """Compute the results now. Otherwise the first call that needs them does."""
        from regulars.build.builder import make_build

        self._imported()
        self._opened = None
        make_build(self._folder)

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
        }

    def segmentation(
        self, method: str | None = None, *, k: int | None = None, scale: str | None = None
    ) -> Segmentation:
        """Segments with their customers, notes and, for k-means, the trials of k."""
        build = self._current()
        if method is None and (k is not None or scale) and build.settings.segments.method != "kmeans":
            method = "kmeans"
        return build.segmentation(build.settings.segments.changed(method=method, k=k, scale=scale))

    def segments(
        self, method: str | None = None, *, k: int | None = None, scale: str | None = None
    ) -> pl.DataFrame:
        """One row for each segment: its share of customers and of revenue, and what to do."""
        return self.segmentation(method, k=k, scale=scale).summary()

    def customers(
        self,
        method: str | None = None,
        *,
        k: int | None = None,
        scale: str | None = None,
        segment: str | None = None,
    ) -> pl.DataFrame:
        """One row for each customer: segment, RFMQ with its quartile scores, and contact."""
        from regulars.customers.quartile import with_scores

        segmentation = self.segmentation(method, k=k, scale=scale)
        leading = ["customer_id", "segment", "recency", "frequency", "monetary", "quantity", "country"]
        customers = with_scores(segmentation.customers).select(*leading, pl.exclude(*leading, "shard_hash"))
        if segment is None:
            return customers
        require_choice("segment", segment, [known.name for known in segmentation.segments])
        return customers.filter(pl.col("segment") == segment)

    def cut_points(self) -> pl.DataFrame:
        """The quartiles of recency, frequency, monetary and quantity."""
        from regulars.customers.quartile import cut_points

        return cut_points(self.segmentation().customers)

    def sales(self, by: str = "month") -> pl.DataFrame:
        """Trading by `month`, `country` or `product`."""
        from regulars.history.trading import trading

        return trading(self._current().history, by)

    def cohorts(self) -> pl.DataFrame:
        """The share of each month's new customers who ordered in each later month."""
        from regulars.customers.cohorts import cohort_retention

        return cohort_retention(self._current().history)

    def recommend(
        self,
        customer: Id | None = None,
        *,
        all: bool = False,
        basket: Iterable[Id] | None = None,
        baskets: Any = None,
        product: Id | None = None,
        similar: bool = False,
        buyers: bool = False,
        n: int = 10,
        goal: str = "any",
        country: str | None = None,
        method: str | None = None,
        categories: Iterable[str] = (),
        exclude_categories: Iterable[str] = (),
        products: Iterable[Id] = (),
        exclude_products: Iterable[Id] = (),
        per_category: int | None = None,
    ) -> pl.DataFrame:
        """Ranked products with reasons. With no customer, basket or product, the list for a new visitor.

        `product` asks what goes with it; with `similar`, for alternatives; with `buyers`, for the `n`
        customers who are likeliest to buy it.
        """
        from regulars.ingest.countries import country_code
        from regulars.recommend.eligibility import Filters
        from regulars.recommend.lists import Request

        advisor = self._advice()
        filters = Filters(
            _texts(categories),
            _texts(exclude_categories),
            tuple(map(advisor.merchandise_number, _texts(products))),
            advisor.product_numbers(_texts(exclude_products)),
        )
        country = country_code(country) if country else None
        request = Request(n=n, goal=goal, country=country, filters=filters, per_category=per_category)
        if sum([all, baskets is not None, customer is not None or basket is not None]) > 1:
            raise RegularsError(
                "Ask for one thing: all customers, a file of baskets, or one customer or basket."
            )
        if product is not None:
            if (
                all
                or baskets is not None
                or basket is not None
                or (buyers and (similar or customer is not None))
            ):
                raise RegularsError(
                    "Ask one thing of a product: what goes with it, what is similar, or who buys it."
                )
            number = advisor.merchandise_number(str(product))
            if buyers:
                return advisor.likely_buyers(
                    number, self.segmentation().customers["customer_id"], request, method
                )
            basket, method = [product], "similar" if similar else method
        elif similar or buyers:
            raise RegularsError("--similar and --buyers need a --product.")
        if all:
            return advisor.for_customers(self.segmentation().customers["customer_id"], request, method)
        if baskets is not None:
            from regulars.ingest.baskets import read_baskets

            return advisor.for_baskets(read_baskets(baskets), request, method)
        return advisor.for_one(
            None if customer is None else str(customer), _texts(basket or ()), request, method
        )

    def evaluate(
        self,
        methods: Sequence[str] | None = None,
        *,
        protocol: str = "backtest",
        goals: Sequence[str] | None = None,
        n: int = 10,
        days: int = BACKTEST_DAYS,
        cut: date | str | None = None,
    ) -> pl.DataFrame:
        """Measure recommenders: by a `backtest` on the `days` after a `cut`, or by the paper's `five-fold`."""
        from regulars.evaluate.backtest import EVERY_GOAL, backtest
        from regulars.evaluate.folds import five_folds
        from regulars.recommend.methods import NAMES

        require_choice("protocol", protocol, ("backtest", "five-fold"))
        build = self._current()
        if protocol == "five-fold":
            segments = self.customers(build.settings.recommend.neighbours.segments)
            return five_folds(
                build.history, build.settings, segments, _texts(methods or ("binary-cf", "segment-cf"))
            )
        log.info("Backtesting the recommenders.")
        with self._folder.scratch() as scratch:
            return backtest(
                build.history,
                Batches(self._imported()),
                build.settings,
                Files(scratch),
                methods=_texts(methods or NAMES),
                goals=_texts(goals or EVERY_GOAL),
                n=n,
                days=days,
                cut=date.fromisoformat(cut) if isinstance(cut, str) else cut,
            )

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
            cut_points=self.cut_points(),
            cohorts=self.cohorts(),
            samples=self._advice().samples(segmentation) if recommends else pl.DataFrame(),
            backtest=backtest,
            backtest_days=BACKTEST_DAYS,
            methods={name: method_named(name).summary for name in compared},
        )
        target = Path(path) if path else self._folder.report_path
        replace_file(target, render_report(contents).encode())
        return Path(path) if path else self.path / target.name

    def settings(self) -> Settings:
        return self._folder.settings()

    def _imported(self) -> list[Entry]:
        imports = self._folder.imports()
        if not imports:
            raise RegularsError(
                f"There is no shop in {self.path}. Start one: regulars analyze FILE --shop {self.path}"
            )
        return imports

    def _current(self) -> Build:
        """The build that reflects every import and setting, made now if there is none."""
        stamp = self._folder.stamp()
        if self._opened and self._opened[0] == stamp:
            return self._opened[1]
        inputs, entry = fingerprint(self._imported(), self._folder.settings()), self._folder.latest_build()
        if entry is None or entry.details["inputs"] != inputs:
            if entry and self._folder.is_being_written():
                log.info("The shop is being updated. These results are from before that.")
                return Build(entry)
            self.build()
            entry = self._folder.latest_build()
            assert entry is not None
        build = self._opened[1] if self._opened and self._opened[1].entry == entry else Build(entry)
        self._opened = stamp, build
        return build

    def _advice(self) -> "Advisor":
        build = self._current()
        if self._advisor is None or self._advisor[0] is not build:
            from regulars.build.advice import Advisor

            self._advisor = build, Advisor(build)
        return self._advisor[1]


def _texts(values: Iterable[Id] | Id) -> tuple[str, ...]:
    return (str(values),) if isinstance(values, str | int) else tuple(map(str, values))
