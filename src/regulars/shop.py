"""The one object that the command line, the server and Python users call.

Each method takes the current snapshot once and calls one function. Modules that load Numba or the importer are
imported on use, so that a look-up does not pay for them.
"""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from regulars.analytics.sales import sales
from regulars.analytics.value.listing import customer_value
from regulars.audiences import mailing, movement, policy, portrait, selection
from regulars.customers.segmentation import Segmentation
from regulars.days import Day
from regulars.engine.choice import choose_engine
from regulars.errors import require_choice
from regulars.evaluate import comparisons
from regulars.ingest import import_log
from regulars.ingest.options import DEMO_SOURCE, ImportOptions
from regulars.ingest.summary.account import Account
from regulars.messages import Message
from regulars.pipeline import configuring, regrouping
from regulars.pipeline.freshness import Snapshots
from regulars.reference.exchange_rates import listed_rates
from regulars.report import contents
from regulars.store.currencies import shop_currency, user_rates
from regulars.store.database.keys import LOGIN, PUBLIC, SECRET, Keys, NewKey
from regulars.store.database.storefront.experiments import Experiment, Experiments
from regulars.store.folder import ShopFolder
from regulars.store.settings import Settings

if TYPE_CHECKING:
    from regulars.campaigns.delivery import Sent
    from regulars.campaigns.overview import CampaignPreview, CampaignReport
    from regulars.campaigns.running import Run
    from regulars.connectors.destination import Setup
    from regulars.evaluate.experiments.readout import Readout
    from regulars.ingest.postings import Event, Order
    from regulars.ingest.preview import Preview
    from regulars.privacy.forgetting import Forgotten
    from regulars.serving.merchandising.editing import RulePreview
    from regulars.serving.requests import ListOptions
    from regulars.sync.running import Synced

Id = str | int
FilePath = str | os.PathLike[str]


class Shop:
    """A shop folder. It is created by the first import, and results follow every import or change of settings.

    `settings` overrules `regulars.toml` for this object, as in `{"segments": {"method": "kmeans"}}`.
    `engine` is "local", "spark" (with an optional `master` URL), or a Spark session.
    """

    def __init__(
        self,
        path: FilePath = "shop",
        *,
        settings: Mapping[str, Any] | None = None,
        engine: Any = "local",
        master: str | None = None,
    ) -> None:
        self.path = Path(path).expanduser()
        self._engine = choose_engine(engine, master)
        self._folder = ShopFolder(self.path.absolute(), settings or {})
        self._snapshots = Snapshots(self._folder, self._engine)

    # Importing and building

    def analyze(self, *sources: Any, **options: Any) -> Account:
        """The main job: import, build, and write `report.html`."""
        account = self.import_(*sources, **options)
        self.report()
        return account

    def import_(self, *sources: Any, **options: Any) -> Account:
        """Import files, folders, data frames or a database. The options are those of `ImportOptions`."""
        from regulars.ingest.importer import run_import

        self._snapshots.close()
        return run_import(self._folder, sources, ImportOptions(**options), self._engine)

    def preview(self, *sources: Any, **options: Any) -> "Preview":
        """The columns that `import_` would recognise, with sample values, and what it would ask. Changes nothing."""
        from regulars.ingest.preview import preview

        return preview(self._folder, sources, ImportOptions(**options))

    def demo(self, customers: int = 3000, *, seed: int = 0) -> Account:
        """Fill an empty shop with a made-up outdoor-sports shop."""
        with self._folder.write_lock():
            return self.import_(*import_log.demo_sources(self._folder, customers, seed), source=DEMO_SOURCE)

    def accounts(self) -> list[Account]:
        """The account of every import, oldest first."""
        return import_log.accounts(self._folder)

    def imports(self) -> pl.DataFrame:
        """One row for each import."""
        return import_log.import_table(self._folder)

    def set_aside(self) -> pl.DataFrame:
        """Every row that an import did not use, and why."""
        return import_log.set_aside_rows(self._folder)

    def changed_orders(self, number: int | None = None) -> pl.DataFrame:
        """The stored orders that an import replaced or removed, with their money. By default, the latest import's."""
        from regulars.ingest.summary.changes import changed_orders

        return changed_orders(self._folder, number)

    def undo(self, number: int | None = None) -> Account:
        """Take back the latest import, and the report. With a `number`, refuse unless that is the latest."""
        self._snapshots.close()
        return import_log.undo_import(self._folder, import_log.import_to_undo(self._folder, number))

    def build(self) -> None:
        """Compute all results anew, with what was posted, and train the models."""
        self._snapshots.build(full=True)

    def refresh(self) -> None:
        """Bring the results up to date with what was imported or posted. Models are retrained only when due."""
        self._snapshots.build(full=False, with_postings=True)

    def settings(self) -> Settings:
        return self._folder.settings()

    def change_settings(self, changes: Mapping[str, Any]) -> None:
        """Write values into `regulars.toml`, as in `{"segments.method": "kmeans"}`. None removes one."""
        configuring.change_settings(self._folder, changes)

    def rates(self) -> pl.DataFrame:
        """What one unit of each currency is worth: the shop's own rates, and the ECB's on its table's last day."""
        settings, imports = self.settings(), self._folder.imports()
        return listed_rates(shop_currency(settings, imports), user_rates(settings, imports))

    def update_rates(self, url: str | None = None) -> None:
        """Fetch the ECB's current table of rates into the shop, or a copy of it from `url`. Results follow."""
        from regulars.connectors.ecb import update_rates

        update_rates(self._folder, url)

    def backup(self, path: FilePath = ".") -> Path:
        """Copy the shop, without credentials, into a .zip file or a new one in a folder. It may be in use."""
        from regulars.backup.taking import take_backup

        return take_backup(self._folder, Path(path).expanduser())

    def restore(self, backup: FilePath, *, old_shop: FilePath | None = None) -> Message:
        """Make this new folder the shop of a backup. `old_shop` adds who was forgotten or mailed since."""
        from regulars.backup.restoring import restore

        return restore(
            self._folder, Path(backup).expanduser(), Path(old_shop).expanduser() if old_shop else None
        )

    # Connections

    def connect(self, kind: str, **fields: str) -> Message:
        """Test the credentials of a store or a service, and save them. The environment may hold any field."""
        from regulars.connectors.connections import connect

        return connect(self._folder, kind, fields)

    def disconnect(self, kind: str) -> None:
        """Delete a connection's credentials. What came through it stays."""
        from regulars.connectors.connections import disconnect

        disconnect(self._folder, kind)

    def sync(self, kind: str | None = None) -> "list[Synced]":
        """Import what has changed in each connected store, or in one."""
        from regulars.sync.running import sync

        self._snapshots.close()
        return sync(self._folder, kind)

    def connections(self) -> pl.DataFrame:
        """What is connected, with the last success and any problem."""
        from regulars.connectors.connections import connection_table

        return connection_table(self._folder)

    def mail_setup(self, campaign: str, mailer: str, *, create: bool = False) -> "Setup":
        """The `steps` in a mailer, and the product `block`. `create` also makes the campaign's empty list there."""
        from regulars.campaigns.delivery import mail_setup

        return mail_setup(self._folder, campaign, mailer, create=create)

    # The shop as a whole

    def status(self) -> dict[str, Any]:
        """What the shop holds, as of when, and what was chosen for it."""
        return contents.status(self._snapshots.current())

    def report(self, path: FilePath | None = None) -> Path:
        """Write the report: one HTML file that works offline. By default it is `report.html` in the shop."""
        from regulars.report.sections import write_report

        write_report(self._snapshots.current(), Path(path or self._folder.report_path))
        return Path(path or self.path / self._folder.report_path.name)

    def contents(self, *, wait: bool = True) -> contents.Contents:
        """The figures of the report, each worked out when it is first read.

        Without `wait`, the backtest and the movement, which are slow, are None unless the build has them.
        """
        return contents.Contents(self._snapshots.current(), wait=wait)

    def sales(
        self, by: str = "month", *, since: Day = None, until: Day = None, where: str | None = None
    ) -> pl.DataFrame:
        """Trading beside the period before and the year before, from the start of one day to the end of another.

        `by` is `day`, `week`, `month`, `country`, `channel`, `category`, `brand`, `product`, `variant`, `total` or
        an attribute such as `discount_code`. `where` is a condition on order lines and their customers.
        """
        return sales(self._snapshots.current(), by, since=since, until=until, where=where)

    def value(
        self,
        by: str = "cohort",
        *,
        since: Day = None,
        until: Day = None,
        where: str | None = None,
        margin: float | None = None,
        acquisition_cost: float | None = None,
    ) -> pl.DataFrame:
        """What a new customer brings in 30, 90, 180 and 365 days, and what you may pay for one.

        `by` is `cohort`, `first_product`, `first_category`, `country`, `channel`, `first_discount_code`, `total` or
        an attribute. `since`, `until` and `where` choose customers by their first order. `margin` is the share of
        revenue that is assumed where no cost is known. An `acquisition_cost` adds the month of payback.
        """
        return customer_value(
            self._snapshots.current(),
            by,
            since=since,
            until=until,
            where=where,
            margin=margin,
            acquisition_cost=acquisition_cost,
        )

    def cohorts(self) -> pl.DataFrame:
        """The share of each month's new customers who ordered in each later month."""
        return contents.cohorts(self._snapshots.current())

    def forecast(self, by: str | None = None) -> pl.DataFrame:
        """Revenue to expect from each kind of buyer in the next 90 days or, by `month`, in the next year."""
        return self.contents().revenue_forecast.table(by)

    def forecast_backtest(self) -> dict[str, Any] | None:
        """How the forecasts did on the latest orders. None where the history is too short to tell."""
        return self.contents().forecast_backtest

    def search_products(self, text: str = "", n: int = 20) -> pl.DataFrame:
        """Products whose id or name holds `text`. One whose id or name is just that comes first."""
        return selection.search_products(self._snapshots.current(), text, n)

    def variants(self, search: str = "") -> pl.DataFrame:
        """Every variant with its parent, and what grouped it. A `search` also finds products that stand alone."""
        return regrouping.list_variants(self._snapshots.current(), search)

    def regroup(
        self, *, split: Iterable[Id] | Id = (), merge: Iterable[Id] | Id = (), restore: Iterable[Id] | Id = ()
    ) -> None:
        """`split` parents or variants, `merge` products into one, or `restore` either. Writes `regulars.toml`."""
        regrouping.regroup(self._snapshots.current(), _texts(split), _texts(merge), _texts(restore))

    # Segments

    def segmentation(self, method: str | None = None, **options: Any) -> Segmentation:
        """Segments with their customers, notes and, for clusterings, the trials of k.

        The options are the settings under `[segments]`: `k, scale, columns, weights, without_outliers`.
        """
        snapshot = self._snapshots.current()
        return snapshot.segmentation(snapshot.segment_settings(method, options))

    def segments(self, method: str | None = None, **options: Any) -> pl.DataFrame:
        """One row for each segment: its share of customers and of revenue, and what to do."""
        return self.segmentation(method, **options).summary()

    def compare_segments(self, **options: Any) -> pl.DataFrame:
        """Each method's silhouette, stability, balance, and separation of the next 90 days' spend."""
        snapshot = self._snapshots.current()
        return comparisons.compare_segments(snapshot, snapshot.segment_settings(None, options))

    def cut_points(self) -> pl.DataFrame:
        """The quartiles of recency, frequency, monetary and quantity."""
        return self.contents().cut_points

    def movement(self, since: Day = None, until: Day = None, *, summary: bool = True) -> pl.DataFrame:
        """Changes of segment from the end of one day to the end of another; see `movement_days`.

        The summary has a row for each pair of segments. Otherwise each customer who moved has one.
        """
        return movement.movement(self._snapshots.current(), since, until, summary=summary)

    def movement_days(self, since: Day = None, until: Day = None) -> tuple[date, date]:
        """The two days that `movement` compares; by default, 90 apart. `since` may be "last-import"."""
        return movement.movement_days(self._snapshots.current(), since, until)

    def day_before_last_import(self) -> date | None:
        """The day on which the orders ended until an import last brought later ones."""
        return import_log.day_before_last_import(self._folder)

    # Customers

    def customer(self, customer: Id) -> dict[str, Any]:
        """One portrait, found by id or email: a dict for each dimension, and the customer's `tags`."""
        return portrait.portrait_of(self._snapshots.current(), str(customer))

    def purchases(self, customer: Id) -> pl.DataFrame:
        """A customer's purchases that stand, the latest first."""
        return portrait.purchases_of(self._snapshots.current(), str(customer))

    def customers(
        self,
        method: str | None = None,
        *,
        segment: str | None = None,
        where: str | None = None,
        audience: str | None = None,
        look_alikes: int | None = None,
        among: str | None = None,
        **options: Any,
    ) -> pl.DataFrame:
        """The portraits, one row each: all, or those of a segment, a condition or an audience.

        `look_alikes` gives that many others instead, who resemble them and meet the condition `among`.
        `method` and the options of `segmentation` change the column `segment`; conditions still see the shop's own.
        """
        snapshot = self._snapshots.current()
        settings = snapshot.segment_settings(method, options)
        return selection.customers(
            snapshot,
            settings,
            segment=segment,
            where=where,
            audience=audience,
            look_alikes=look_alikes,
            among=among,
        )

    def search_customers(
        self,
        text: str = "",
        *,
        segment: str | None = None,
        where: str | None = None,
        audience: str | None = None,
        by: str = "monetary",
        skip: int = 0,
        n: int = 50,
    ) -> tuple[pl.DataFrame, int]:
        """`n` portraits whose id, email or name has these words, the largest `by` first, and how many match."""
        snapshot, page = self._snapshots.current(), slice(skip, skip + n)
        return selection.search_customers(
            snapshot, text, segment=segment, where=where, audience=audience, by=by, page=page
        )

    def measure(self, where: str) -> dict[str, Any]:
        """What an audience with this condition would hold: `customers`, their `share`, and their spend."""
        return selection.measure(self._snapshots.current(), where)

    def customer_data(self, customer: Id) -> dict[str, Any]:
        """All that the shop holds on a customer, found by id or email: their portrait, if any, and their rows."""
        from regulars.privacy.access import customer_data

        return customer_data(self._folder, self._snapshots.current, str(customer))

    def forget(self, customer: Id, *, even_if_unknown: bool = False) -> "Forgotten":
        """Remove a customer, found by id or email, from the whole shop folder, and keep them out of imports.

        It cannot be undone. `even_if_unknown` also takes someone who has not been imported.
        """
        from regulars.privacy.forgetting import forget

        self._snapshots.close()
        return forget(self._folder, str(customer), even_if_unknown=even_if_unknown)

    # Tags and audiences

    def tags(self) -> pl.DataFrame:
        """Every tag, with its state, version and coverage."""
        snapshot = self._snapshots.current()
        return selection.library_of(snapshot).tag_table(snapshot.entry.created_at)

    def set_tag(
        self,
        name: str,
        expression: str | None = None,
        *,
        description: str | None = None,
        dimension: str | None = None,
        state: str | None = None,
        force: bool = False,
    ) -> None:
        """Add a tag or change one. Retiring a tag that is in use needs `force`."""
        changes = _given(expression=expression, description=description, dimension=dimension, state=state)
        selection.new_library(self._snapshots.current()).save_tag(name, changes, force=force)

    def rename_tag(self, name: str, new_name: str) -> None:
        """The tags and audiences that use it follow."""
        selection.new_library(self._snapshots.current()).rename_tag(name, new_name)

    def remove_tag(self, name: str, *, force: bool = False) -> None:
        """Delete a tag. One that is in use needs `force`."""
        selection.new_library(self._snapshots.current()).remove_tag(name, force=force)

    def reset_tag(self, name: str) -> None:
        """Bring back a built-in tag as it came."""
        selection.new_library(self._snapshots.current()).reset_tag(name)

    def audiences(self) -> pl.DataFrame:
        """Every audience, with its size and value."""
        return self.contents().audiences

    def set_audience(
        self,
        name: str,
        expression: str | None = None,
        *,
        description: str | None = None,
        holdout: float | None = None,
        seed: int | None = None,
    ) -> None:
        """Add an audience or change one. `holdout` is the share that exports leave out."""
        changes = _given(expression=expression, description=description, holdout=holdout, seed=seed)
        selection.new_library(self._snapshots.current()).save_audience(name, changes)

    def remove_audience(self, name: str) -> None:
        selection.new_library(self._snapshots.current()).remove_audience(name)

    def export_audience(
        self,
        name: str,
        path: FilePath | None,
        *,
        where: str | None = None,
        look_alikes: int | None = None,
        among: str | None = None,
        products: int = 3,
        goal: str | None = None,
        skip_recent: int = 0,
    ) -> mailing.Mailing:
        """Write a list for a mailing tool, and record it. With no path, the list is only returned as `table`.

        It leaves out who declined marketing, whom the contact policy spares, and recipients of the last
        `skip_recent` days.
        """
        return mailing.export_audience(
            self._snapshots.current(),
            name,
            None if path is None else Path(path),
            where=where,
            look_alikes=look_alikes,
            among=among,
            products=products,
            goal=goal,
            skip_recent=skip_recent,
        )

    def exports(self) -> pl.DataFrame:
        """The record of exports."""
        return mailing.export_table(self._folder.database())

    def fetch_export(self, number: int, path: FilePath | None) -> mailing.Mailing:
        """Write an export, or a campaign's run, again. It does not count as another mailing."""
        return mailing.fetch_export(self._snapshots.current(), number, None if path is None else Path(path))

    def withdraw_export(self, number: int) -> None:
        """Take an export that was never sent off the record, with its hold-out."""
        mailing.withdraw_export(self._folder.database(), number)

    def contact_policy(
        self, *, gap_days: int | None = None, after_order_days: int | None = None
    ) -> policy.ContactPolicy:
        """The least days between two mails, and from an order to a mail. Those that are given are saved."""
        changes = _given(gap_days=gap_days, after_order_days=after_order_days)
        return policy.contact_policy(self._folder.database(), changes)

    # Campaigns

    def campaigns(self) -> pl.DataFrame:
        """Every campaign, with its state and its result."""
        from regulars.campaigns.overview import campaign_table

        return campaign_table(self._snapshots.current())

    def set_campaign(
        self,
        name: str,
        *,
        like: str | None = None,
        on: bool | None = None,
        offer: Iterable[Id] | Id | None = None,
        **options: Any,
    ) -> None:
        """Add a campaign, perhaps `like` another, or change one. It sends nothing until it is `on`.

        The options are `audience, goal, products, size, destination, schedule, priority, holdout, repeat_days` and
        `description`. `offer` names products for a launch or a clearance.
        """
        from regulars.campaigns.running import set_campaign

        changes = _given(offer=None if offer is None else _texts(offer), **options)
        set_campaign(self._snapshots.current(), name, changes, like=like, on=on)

    def preview_campaign(self, name: str) -> "CampaignPreview":
        """Who would get what, and who is left out and why. It records and sends nothing."""
        from regulars.campaigns.overview import preview_campaign

        return preview_campaign(self._snapshots.current(), name)

    def run_campaign(self, name: str, *, yes: bool = False, seconds: float = math.inf) -> "Run":
        """Run a campaign that is on, now. On stale data, or if it is far larger than the last, it needs a `yes`."""
        from regulars.campaigns.running import run_campaign

        return run_campaign(self._snapshots.current(), name, yes=yes, seconds=seconds)

    def run_campaigns(self, *, seconds: float = math.inf) -> "list[Run]":
        """Run those that are due, and bring every campaign's list up to date. A server does this by itself.

        What is not sent after `seconds` stays pending until the next call.
        """
        from regulars.campaigns.running import run_due

        return run_due(self._snapshots.current, self._folder, seconds=seconds)

    def campaign(self, name: str) -> "CampaignReport":
        """A campaign's state, runs and deliveries, and what it has earned over its hold-out."""
        from regulars.campaigns.overview import campaign_report

        return campaign_report(self._snapshots.current(), name)

    def pause_campaign(self, name: str, *, seconds: float = math.inf) -> "Sent":
        """Switch a campaign off, and empty its list."""
        from regulars.campaigns.running import pause_campaign

        return pause_campaign(self._folder, name, seconds=seconds)

    def remove_campaign(self, name: str, *, seconds: float = math.inf) -> None:
        """Pause and remove a campaign, or reset a ready-made one."""
        from regulars.campaigns.running import remove_campaign

        remove_campaign(self._folder, name, seconds=seconds)

    # Recommending

    def recommend(
        self,
        customer: Id | None = None,
        *,
        all: bool = False,
        basket: Iterable[Id] | None = None,
        baskets: Any = None,
        viewed: Iterable[Id] = (),
        sessions: Any = None,
        with_viewed: bool = False,
        product: Id | None = None,
        similar: bool = False,
        buyers: bool = False,
        with_declined: bool = False,
        n: int = 10,
        goal: str = "any",
        country: str | None = None,
        method: str | None = None,
        categories: Iterable[str] = (),
        exclude_categories: Iterable[str] = (),
        products: Iterable[Id] = (),
        exclude_products: Iterable[Id] = (),
        per_category: int | None = None,
        placement: str | None = None,
        rules_on: Iterable[str] = (),
        rules_off: Iterable[str] = (),
    ) -> pl.DataFrame:
        """Ranked products with reasons. With no customer, basket or product, the list for a new visitor.

        `product` asks what goes with it; with `similar`, for alternatives; with `buyers`, for the `n`
        customers who are likeliest to buy it, among those of `country` if it is given.
        `viewed` are the products of this visit, oldest first. They are left out, unless `with_viewed`.
        `placement` says whose merchandising rules apply; `rules_on` and `rules_off` overrule their switches.
        """
        from regulars.serving.recommending import recommend

        options = _list_options(
            n=n,
            goal=goal,
            country=country,
            categories=categories,
            exclude_categories=exclude_categories,
            products=products,
            exclude_products=exclude_products,
            per_category=per_category,
            placement=placement,
            rules_on=rules_on,
            rules_off=rules_off,
            with_viewed=with_viewed,
        )
        return recommend(
            self._snapshots.current(),
            options,
            customer=_text(customer),
            all=all,
            basket=None if basket is None else _texts(basket),
            baskets=baskets,
            viewed=_texts(viewed),
            sessions=sessions,
            product=_text(product),
            similar=similar,
            buyers=buyers,
            with_declined=with_declined,
            method=method,
        )

    def recommend_all(self, *, method: str | None = None, **options: Any) -> Iterator[pl.DataFrame]:
        """What `recommend(all=True)` gives, in parts, for a shop whose lists do not all fit in memory."""
        from regulars.serving.recommending import recommend_all

        return recommend_all(self._snapshots.current(), _list_options(**options), method)

    def due(self, customer: Id | None = None, *, within: int = 14) -> pl.DataFrame:
        """The consumables that customers, or one, are due to buy again `within` so many days, or just missed."""
        from regulars.serving.due import due

        return due(self._snapshots.current(), _text(customer), within)

    def rules(
        self,
        layer: str = "product",
        *,
        segment: str | None = None,
        country: str | None = None,
        per: str = "order",
        crisp: bool = False,
        support: float | None = None,
        confidence: float = 0.1,
        n: int = 1000,
    ) -> pl.DataFrame:
        """What is bought together, between products or between categories. `crisp` ignores quantities."""
        from regulars.serving.rules import rules

        return rules(
            self._snapshots.current(),
            layer=layer,
            segment=segment,
            country=country,
            per=per,
            crisp=crisp,
            support=support,
            confidence=confidence,
            n=n,
        )

    def bundles(self, n: int = 8, *, segment: str | None = None, country: str | None = None) -> pl.DataFrame:
        """Pairs of available products that the last year's orders often had together."""
        from regulars.serving.rules import offered_bundles

        return offered_bundles(self._snapshots.current(), n, segment, country)

    def evaluate(
        self,
        methods: Sequence[str] | None = None,
        *,
        protocol: str = "backtest",
        goals: Sequence[str] | None = None,
        n: int = 10,
        days: int | None = None,
        cut: Day = None,
    ) -> pl.DataFrame:
        """Measure recommenders by a `backtest` on the `days` after a `cut`, or by `five-fold` or `70-30`."""
        snapshot, methods, goals = self._snapshots.current(), _texts(methods or ()), _texts(goals or ())
        return comparisons.compare_recommenders(
            snapshot, methods, protocol=protocol, goals=goals, n=n, days=days, cut=cut
        )

    # Merchandising

    def merchandising(self) -> pl.DataFrame:
        """Every rule, with its state and the number of products that it means."""
        from regulars.serving.merchandising.editing import rule_table

        return rule_table(self._snapshots.current())

    def set_merchandising(self, name: str, action: str | None = None, **options: Any) -> None:
        """Add a rule that is to `pin`, `boost`, `bury`, `hide` or `reserve` places for products, or change one.

        The options are `where` or `products`; `goes_with, places, factor, share`; `placements, countries, since,
        until`; `on`; and `rename`. Those left out stay as they are, and an empty one is cleared.
        """
        from regulars.serving.merchandising.editing import set_rule

        set_rule(self._snapshots.current(), name, {"action": action, **options})

    def preview_merchandising(
        self, name: str, action: str | None = None, *, customer: Id | None = None, **options: Any
    ) -> "RulePreview":
        """What `set_merchandising` would do to a customer's or a visitor's list. Nothing is saved."""
        from regulars.serving.merchandising.editing import preview_rule

        return preview_rule(self._snapshots.current(), name, {"action": action, **options}, _text(customer))

    def remove_merchandising(self, name: str) -> None:
        from regulars.serving.merchandising.editing import remove_rule

        remove_rule(self._snapshots.current(), name)

    def evaluate_merchandising(
        self, *, n: int = 10, days: int | None = None, cut: Day = None
    ) -> pl.DataFrame:
        """The backtest's hits with and without each rule. A null `rule` is all that are on, together."""
        return comparisons.compare_rules(self._snapshots.current(), n=n, days=days, cut=cut)

    def products(self, where: str | None = None) -> pl.DataFrame:
        """The products, with the columns that a rule's condition may use: all, or those that meet one."""
        from regulars.serving.merchandising.editing import products_meeting

        return products_meeting(self._snapshots.current(), where)

    # Experiments

    def start_experiment(self, name: str, arms: Sequence[str] | Mapping[str, float | None]) -> Experiment:
        """Divide the storefront's customers and consenting visitors between recommenders, or `"hold-out"` for none.

        An arm may switch merchandising rules: `"with Good margins"`, `"trending without New in"`.
        The first arm is the control. Arms without a share divide what the others leave.
        """
        from regulars.evaluate.experiments.listing import start_experiment

        return start_experiment(self._snapshots.current(), name, arms)

    def stop_experiment(self, name: str) -> None:
        """Give everyone the shop's own recommender again. Later clicks and orders do not count."""
        Experiments(self._folder.database()).stop(name.strip(), self.settings().clock())

    def experiments(self) -> pl.DataFrame:
        """Every storefront experiment, and every audience that was exported with a hold-out."""
        from regulars.evaluate.experiments.listing import experiment_table

        return experiment_table(self._snapshots.current())

    def experiment(self, name: str) -> "Readout":
        """The figures of each arm and the verdict, which stay valid however often they are looked at."""
        from regulars.evaluate.experiments.listing import readout_of

        return readout_of(self._snapshots.current(), name)

    def earnings(self) -> pl.DataFrame:
        """The revenue that each campaign, mailing and storefront test added over its hold-out; last, their total."""
        from regulars.report.earnings import earnings

        return earnings(self._snapshots.current())

    def attribution(self, days: int | None = None) -> pl.DataFrame:
        """Each placement's impressions and clicks, and the orders that followed a click. That is no lift."""
        from regulars.evaluate.experiments.attribution import attribution

        return attribution(self._snapshots.current(), days)

    # The storefront

    def post_orders(self, orders: "Iterable[Order | Mapping[str, Any]]") -> dict[str, int]:
        """Record orders as they are placed, all or none. The same number again replaces its order.

        They change the customers' lists at once, and everything else with the next build.
        """
        from regulars.pipeline.posting import post_orders

        with self._folder.manifest.kept_open():
            return post_orders(self._folder, self.settings(), self._snapshots, orders)

    def post_events(self, events: "Iterable[Event | Mapping[str, Any]]") -> dict[str, int]:
        """Record views, carts, favourites, impressions and clicks. An `id` that comes again is ignored."""
        from regulars.ingest.postings import Event, post

        return post(self._folder, self.settings(), Event, events)

    def set_available(self, products: Mapping[Id, bool]) -> dict[str, int]:
        """Take products out of every list at once, or put them back, until a catalogue says otherwise."""
        from regulars.pipeline.availability import post_availability

        return post_availability(self._folder, self.settings(), self._snapshots, products)

    def keys(self) -> pl.DataFrame:
        """The API keys, login links and dashboard sessions that work now."""
        return Keys(self._folder.database()).table()

    def create_key(self, kind: str, name: str = "") -> NewKey:
        """A `secret` key for servers, a `public` one for the widget, or the token of a `login` link."""
        require_choice("kind of key", kind, (SECRET, PUBLIC, LOGIN))
        if kind != LOGIN:
            self._folder.create()
        return Keys(self._folder.database()).create(kind, name)

    def address(self) -> str | None:
        """Where a server of this shop last listened."""
        path = self._folder.address_path
        return path.read_text() if path.is_file() else None

    def revoke_key(self, id: str) -> None:
        Keys(self._folder.database()).revoke(id)

    def enter_signing_secret(self, secret: str) -> str:
        """Give a restored public key its signing secret, which a backup leaves out. Returns the key's id."""
        return Keys(self._folder.database()).enter_signing_secret(secret)

    def set_origins(self, origins: Iterable[str]) -> None:
        """Write the sites that may show the widget into `regulars.toml`, and keep the rest of that file."""
        configuring.set_origins(self._folder, origins)


def _text(value: Id | None) -> str | None:
    return None if value is None else str(value)


def _texts(values: Iterable[Id] | Id) -> tuple[str, ...]:
    return (str(values),) if isinstance(values, str | int) else tuple(map(str, values))


def _given(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def _list_options(**given: Any) -> "ListOptions":
    from regulars.serving.requests import SEVERAL, ListOptions

    given |= {name: _texts(given[name]) for name in SEVERAL & given.keys()}
    return ListOptions(**given)
