"""The verbs on portraits, tags and audiences."""

import os
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from regulars.audiences.expressions import Argument, Scope
from regulars.audiences.library import Library, plain_name
from regulars.audiences.periods import end_of
from regulars.audiences.purchases import Purchases
from regulars.build.published import Build
from regulars.customers.movement import NO_CUSTOMER, flows, movements
from regulars.customers.portraits import DIMENSIONS, FORECAST, dimension_of
from regulars.errors import NotFoundError, RegularsError, require_choice
from regulars.shop.base import Id
from regulars.shop.segmenting import Segmenting
from regulars.store.listings import write_listing
from regulars.store.notebook import Notebook

if TYPE_CHECKING:
    from regulars.audiences.mailing import Mailing

MOVEMENT_DAYS = 90
_MOST_PRODUCTS_MAILED = 20


class Marketing(Segmenting):
    _libraries: tuple[object, Library] | None = None
    _purchases: tuple[Build, Purchases] | None = None

    def customer(self, customer: Id) -> dict[str, Any]:
        """One portrait, found by id or email: a dict for each dimension, and the customer's `tags`."""
        build = self._current()
        row = build.row_of(str(customer))
        if row is None:
            raise NotFoundError(f"There is no customer {str(customer)!r} with a purchase that stands.")
        portrait: dict[str, Any] = {dimension: {} for dimension in (*DIMENSIONS, FORECAST)}
        for name, value in build.portraits.row(row, named=True).items():
            if value is not None:
                portrait[dimension_of(name)][name] = value
        tags = self._library().active_tags
        held = [name for name, holds in tags.row(row, named=True).items() if holds] if tags.width else []
        return {
            "as_of": build.history.now,
            **{name: part for name, part in portrait.items() if part},
            "tags": held,
        }

    def customers(
        self,
        method: str | None = None,
        *,
        segment: str | None = None,
        where: str | None = None,
        audience: str | None = None,
        look_alikes: int | None = None,
        **options: Any,
    ) -> pl.DataFrame:
        """The portraits, one row each: all, or those of a segment, a condition or an audience.

        `look_alikes` gives that many others instead, who resemble them. `method` and the options of
        `segmentation` change the column `segment`; conditions still see the shop's own.
        """
        segmentation = self.segmentation(method, **options)
        portraits, members = segmentation.portraits(), self._members(where, audience)
        if segment is not None:
            require_choice("segment", segment, [known.name for known in segmentation.segments])
            members &= portraits["segment"] == segment
        return portraits.filter(
            members if look_alikes is None else self._resembling(members, audience, look_alikes)
        )

    def movement(
        self, since: date | str | None = None, until: date | str | None = None, *, summary: bool = True
    ) -> pl.DataFrame:
        """Changes of segment from the end of one day to the end of another; by default, the last 90 days.

        The summary has a row for each pair of segments. Otherwise each customer who moved has one.
        """
        build = self._current()
        last = end_of(until or build.history.now.date())
        first = end_of(since) if since else last - min(timedelta(days=MOVEMENT_DAYS), last - datetime.min)
        if first >= last or first > build.history.now:
            raise RegularsError("The first day must come before the second, and before the latest order.")
        moved = movements(self._segments_before(first), self._segments_before(last))
        return flows(moved) if summary else moved.filter(pl.col("from_segment") != pl.col("to_segment"))

    def forecast_backtest(self) -> dict[str, Any] | None:
        """How the forecasts did on the latest orders. None where the history is too short to tell."""
        backtest: dict[str, Any] | None = self._current().entry.details["forecast_backtest"]
        return backtest

    def tags(self) -> pl.DataFrame:
        """Every tag, with its state, version and coverage."""
        return self._library().tag_table(self._current().entry.created_at)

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
        self._changing().save_tag(name, changes, force=force)

    def audiences(self) -> pl.DataFrame:
        """Every audience, with its size and value."""
        return self._library().audience_table()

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
        self._changing().save_audience(name, changes)

    def remove_audience(self, name: str) -> None:
        self._changing().remove_audience(name)

    def export_audience(
        self,
        name: str,
        path: str | os.PathLike[str] | None,
        *,
        where: str | None = None,
        look_alikes: int | None = None,
        products: int = 3,
        goal: str = "any",
        skip_recent: int = 0,
    ) -> "Mailing":
        """Write a list for a mailing tool, and record it. With no path, the list is only returned as `table`.

        It leaves out who declined marketing, the hold-out, and recipients of the last `skip_recent` days.
        """
        from regulars.audiences.mailing import plan_mailing, with_products
        from regulars.recommend.lists import Request

        if not 0 <= products <= _MOST_PRODUCTS_MAILED:
            raise RegularsError(
                f"An export has from 0 to {_MOST_PRODUCTS_MAILED} products for each customer."
            )
        if skip_recent < 0:
            raise RegularsError("The days to skip are 0 or more.")
        build, audience, name = self._current(), self._library().audience(name), plain_name(name)
        members = self._members(where, name)
        if look_alikes is not None:
            members, name = self._resembling(members, name, look_alikes), f"{name} (look-alikes)"
        notebook, merge = Notebook(self._folder.manifest), build.settings.customers.merge
        recent = [merge.get(customer, customer) for customer in notebook.recent_recipients(skip_recent)]
        is_left_out = ~pl.col("accepts_marketing") | pl.col("customer_id").is_in(recent)
        people = pl.concat(build.history.map(lambda shard: shard.people.filter(is_left_out)))
        mailing = plan_mailing(build.portraits, people, members, name, audience, recent)
        recipients = mailing.table["customer_id"]
        if products and build.entry.details["recommends"]:
            lists = self._advice().for_customers(recipients, Request(n=products, goal=goal), None)
            mailing = replace(mailing, table=with_products(mailing.table, lists, products))
        if path is not None:
            write_listing(mailing.table, Path(path))
        notebook.record_export(name, build.history.now, recipients.to_list(), mailing.held_out)
        return mailing

    def exports(self) -> pl.DataFrame:
        """The record of exports."""
        self._imported()
        return Notebook(self._folder.manifest).exports()

    def _members(self, where: str | None, audience: str | None) -> pl.Series:
        members = pl.repeat(True, self._current().portraits.height, eager=True)
        if where is not None:
            members &= self._library().where(where)
        if audience is not None:
            members &= self._library().where(self._library().audience(audience).expression)
        return members

    def _resembling(self, members: pl.Series, audience: str | None, count: int) -> pl.Series:
        from regulars.audiences.lookalikes import look_alikes

        # Members whom a condition left out may be in the hold-out, so they are no look-alikes either.
        others = ~(members if audience is None else self._members(None, audience))
        return look_alikes(self._current().portraits, members, others, count)

    def _changing(self) -> Library:
        library, self._libraries = self._library(), None
        return library

    def _library(self) -> Library:
        build = self._current()
        state = (build, self._folder.stamp())
        if self._libraries is None or self._libraries[0] != state:
            if self._purchases is None or self._purchases[0] is not build:
                self._purchases = build, Purchases(build.history, build.portraits["customer_id"])
            functions = {**self._purchases[1].functions, "segment_on": self._segment_on}
            scope = Scope(build.portraits, choices=build.choices)
            self._libraries = (
                state,
                Library(
                    scope, functions, Notebook(self._folder.manifest), build.entry.details["active_days"]
                ),
            )
        return self._libraries[1]

    def _segment_on(self, *when: Argument) -> pl.Series:
        build = self._current()
        if len(when) != 1:
            raise RegularsError("segment_on() takes a day such as '2024-01-31', or a number of days ago.")
        [day] = when
        moment = end_of(
            day if isinstance(day, str) else build.history.now.date() - timedelta(days=min(day, 36_500))
        )
        then = build.portraits.select("customer_id").join(
            self._segments_before(moment), on="customer_id", how="left", maintain_order="left"
        )
        return then["segment"].fill_null(NO_CUSTOMER)


def _given(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}
