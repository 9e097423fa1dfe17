"""The verbs on tags and audiences."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from regulars.audiences.library import TagsAndAudiences, plain_name
from regulars.errors import RegularsError
from regulars.shop.portraits import Portraits
from regulars.store.database.audiences import AudienceStore
from regulars.store.listings import write_listing

if TYPE_CHECKING:
    from regulars.audiences.mailing import Mailing

_MOST_PRODUCTS_MAILED = 20


class Marketing(Portraits):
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
        among: str | None = None,
        products: int = 3,
        goal: str = "any",
        skip_recent: int = 0,
    ) -> "Mailing":
        """Write a list for a mailing tool, and record it. With no path, the list is only returned as `table`.

        It leaves out who declined marketing, the hold-out, and recipients of the last `skip_recent` days.
        """
        from regulars.audiences.mailing import plan_mailing, with_products
        from regulars.recommend.lists import ListRequest

        if not 0 <= products <= _MOST_PRODUCTS_MAILED:
            raise RegularsError(
                f"An export has from 0 to {_MOST_PRODUCTS_MAILED} products for each customer."
            )
        if skip_recent < 0:
            raise RegularsError("The days to skip are 0 or more.")
        build, audience, name = self._current(), self._library().audience(name), plain_name(name)
        members = self._or_look_alikes(self._members(where, name), name, look_alikes, among)
        if look_alikes is not None:
            name = f"{name} (look-alikes)"
        audience_store, merge = AudienceStore(self._folder.manifest), build.settings.customers.merge
        recent = [merge.get(customer, customer) for customer in audience_store.recent_recipients(skip_recent)]
        mailing = plan_mailing(build, members, name, audience, recent)
        recipients = mailing.table["customer_id"]
        if products and build.entry.details["recommends"]:
            lists = self._advice().for_customers(recipients, ListRequest(n=products, goal=goal), None)
            mailing = replace(mailing, table=with_products(mailing.table, lists, products))
        if path is not None:
            write_listing(mailing.table, Path(path))
        audience_store.record_export(name, build.history.now, recipients.to_list(), mailing.held_out)
        return mailing

    def exports(self) -> pl.DataFrame:
        """The record of exports."""
        self._imported()
        return AudienceStore(self._folder.manifest).exports()

    def _changing(self) -> TagsAndAudiences:
        library, self._libraries = self._library(), None
        return library


def _given(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}
