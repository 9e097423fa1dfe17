"""The verbs that give portraits, and the conditions that choose among them."""

from datetime import timedelta
from typing import Any

import polars as pl

from regulars.audiences.library import TagsAndAudiences
from regulars.audiences.periods import end_of
from regulars.audiences.purchases import PurchaseFunctions
from regulars.conditions.evaluation import Argument, ConditionInputs
from regulars.customers.movement import NO_CUSTOMER
from regulars.customers.portraits import DIMENSIONS, FORECAST, dimension_of
from regulars.errors import NotFoundError, RegularsError, require_choice
from regulars.ingest.parsers.texts import stored_id
from regulars.pipeline.snapshot import Snapshot
from regulars.shop.base import Id
from regulars.shop.segmenting import Segmenting
from regulars.store.database.audiences import AudienceStore
from regulars.store.database.blocklist import read_blocklist


class Portraits(Segmenting):
    _libraries: tuple[object, TagsAndAudiences] | None = None
    _purchases: tuple[Snapshot, PurchaseFunctions] | None = None

    def customer(self, customer: Id) -> dict[str, Any]:
        """One portrait, found by id or email: a dict for each dimension, and the customer's `tags`."""
        build = self._current()
        row = build.row_of(str(customer))
        if row is None and stored_id(str(customer)) in read_blocklist(self._folder.manifest):
            raise NotFoundError(f"There is no customer {str(customer)!r}: they have been forgotten.")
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
        among: str | None = None,
        **options: Any,
    ) -> pl.DataFrame:
        """The portraits, one row each: all, or those of a segment, a condition or an audience.

        `look_alikes` gives that many others instead, who resemble them and meet the condition `among`.
        `method` and the options of `segmentation` change the column `segment`; conditions still see the shop's own.
        """
        segmentation = self.segmentation(method, **options)
        portraits, members = segmentation.portraits(), self._members(where, audience)
        if segment is not None:
            require_choice("segment", segment, [known.name for known in segmentation.segments])
            members &= portraits["segment"] == segment
        return portraits.filter(self._or_look_alikes(members, audience, look_alikes, among))

    def forecast_backtest(self) -> dict[str, Any] | None:
        """How the forecasts did on the latest orders. None where the history is too short to tell."""
        backtest: dict[str, Any] | None = self._current().entry.details["forecast_backtest"]
        return backtest

    def _members(self, where: str | None, audience: str | None) -> pl.Series:
        members = pl.repeat(True, self._current().portraits.height, eager=True)
        if where is not None:
            members &= self._library().where(where)
        if audience is not None:
            members &= self._library().where(self._library().audience(audience).expression)
        return members

    def _or_look_alikes(
        self, members: pl.Series, audience: str | None, count: int | None, among: str | None
    ) -> pl.Series:
        if count is None:
            if among is not None:
                raise RegularsError("--among narrows look-alikes. Add --look-alikes N, or use --where.")
            return members
        from regulars.audiences.lookalikes import look_alikes

        # Members whom a condition left out may be in the hold-out, so they are no look-alikes either.
        others = ~(members if audience is None else self._members(None, audience))
        return look_alikes(self._current().portraits, members, others & self._members(among, None), count)

    def _library(self) -> TagsAndAudiences:
        build = self._current()
        # Local names, since another thread may be on another build.
        state, kept, purchases = (build, self._folder.stamp()), self._libraries, self._purchases
        if kept and kept[0] == state:
            return kept[1]
        if purchases is None or purchases[0] is not build:
            purchases = self._purchases = (
                build,
                PurchaseFunctions(build.history, build.portraits["customer_id"]),
            )
        functions = {**purchases[1].functions, "segment_on": self._segment_on}
        scope = ConditionInputs(build.portraits, choices=build.choices)
        library = TagsAndAudiences(
            scope, functions, AudienceStore(self._folder.manifest), build.entry.details["active_days"]
        )
        self._libraries = state, library
        return library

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
