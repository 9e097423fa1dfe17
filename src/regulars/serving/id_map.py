"""Finds a build's customers and products by the ids that users type."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

import polars as pl

from regulars.errors import NotFoundError, RegularsError
from regulars.identity.ids import find_product
from regulars.messages import Action, Hint
from regulars.pipeline.snapshot import Snapshot
from regulars.recommend.histories import Histories, customer_key, stored_histories


class Buyer(NamedTuple):
    id: str
    histories: Histories
    row: int
    revision: int = 0  # 0 for the build's own history; each that postings have changed has a new number
    is_partial: bool = False  # only what came under this own key, of a customer who has several

    @property
    def is_known(self) -> bool:
        return self.row != self.histories.nobody

    @property
    def key(self) -> int:
        return customer_key(self.id)


class IdMap:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._shards, self._has_variants = snapshot.history.shards, snapshot.history.products.has_variants
        self._kept: dict[int | str, Histories] = {}

    def histories(self, shard: int | str, *, keep: bool = True) -> Histories:
        """A pass over all shards does not `keep` them mapped, or the whole shop would stay in memory."""
        if shard in self._kept:
            return self._kept[shard]
        found = stored_histories(self._snapshot.files.folder("signals"), shard)
        return self._kept.setdefault(shard, found) if keep else found

    @cached_property
    def visitor(self) -> Buyer:
        return Buyer("", self.histories(0), self.histories(0).nobody)

    def find(self, id: str) -> Buyer:
        """The build's history under just this id."""
        histories = self.histories(crc32(id.encode()) % self._shards)
        return Buyer(id, histories, histories.row_of(customer_key(id)))

    def number(self, code: str) -> int | None:
        """A product's number, -1 for a charge, and None for a code that the shop does not know."""
        return find_product(code, self._numbers)

    def merchandise(self, code: str) -> int | None:
        number = self.number(code)
        return None if number == -1 else number

    def variant(self, code: str) -> int | None:
        """The number of the variant, or of the product without variants, that has this id."""
        return find_product(code, self._variants)

    def known_products(self, codes: Iterable[str]) -> tuple[int, ...]:
        """Without repeats, charges and unknown codes."""
        return tuple(dict.fromkeys(n for code in codes if (n := self.merchandise(code)) is not None))

    def trail(self, codes: Iterable[str]) -> tuple[int, ...]:
        """In order and with repeats, but without charges and unknown codes."""
        return tuple([number for number in map(self.number, codes) if number is not None and number >= 0])

    def picked(self, codes: Iterable[str]) -> tuple[int, ...]:
        """The variants among these codes, in order. A parent's id names no size."""
        if not self._has_variants:
            return ()
        return tuple([number for number in map(self.variant, codes) if number is not None])

    def require_products(self, codes: Iterable[str]) -> tuple[int, ...]:
        for code in (listed := list(codes)):
            if self.number(code) is None:
                raise NotFoundError(
                    f"There is no product {code!r}.", Hint(" ", Action("sales", by="product"), " lists them.")
                )
        return self.known_products(listed)

    def require_merchandise(self, code: str) -> int:
        numbers = self.require_products([code])
        if not numbers:
            raise RegularsError(f"{code!r} is a charge, not merchandise.")
        return numbers[0]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        codes = self._snapshot.history.products.codes
        return dict(codes.select("product_id", pl.col("product").fill_null(-1)).rows())

    @cached_property
    def _variants(self) -> dict[str, int]:
        return dict(self._snapshot.history.products.orderable_codes().rows())
