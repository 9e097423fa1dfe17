"""What every recommender is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.engine.running import Result, each_shard, on_a_worker, over_shards
from regulars.engine.shard_cache import ShardCache
from regulars.history.history import History
from regulars.recommend.histories import (
    Days,
    Floats,
    Histories,
    Ints,
    Products,
    as_day,
    histories_of,
    store_histories,
    stored_histories,
)
from regulars.recommend.market import Fallback, Market, survey
from regulars.store.files import Arrays, Files
from regulars.store.settings import Settings

GOALS = ("any", "new", "again")
ANY, NEW, AGAIN = range(3)


class CsrRows(NamedTuple):
    """Some products for each of several rows, with a value each: a sparse matrix by rows."""

    starts: Ints
    product: Products
    value: Floats

    @classmethod
    def empty(cls, rows: int) -> "CsrRows":
        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))

    @classmethod
    def listing(cls, rows: Sequence[Sequence[int]]) -> "CsrRows":
        products = np.array([product for row in rows for product in row], np.int32)
        return cls(np.array([0, *accumulate(map(len, rows))]), products, np.ones(len(products), np.float32))

    @classmethod
    def of(cls, rows: int, row: Ints, product: NDArray[np.integer], value: NDArray[np.number]) -> "CsrRows":
        """From entries that are in order of row."""
        return cls(row.searchsorted(np.arange(rows + 1)), product.astype(np.int32), value.astype(np.float32))

    def take(self, rows: Ints) -> "CsrRows":
        starts, entries = expand(self.starts[rows], self.starts[rows + 1])
        return CsrRows(starts, self.product[entries], self.value[entries])


def expand(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Ranges laid end to end: where each begins, and every position in them."""
    lengths = stops - starts
    offsets = np.concatenate([[0], lengths.cumsum()])
    return offsets, np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


class Query(NamedTuple):
    """Lists wanted for some buyers in one country."""

    histories: Histories
    buyers: Ints  # rows of the histories
    carts: CsrRows
    goal: int
    n: int
    country: int
    allowed: NDArray[np.bool_]  # for each product
    shelf: Fallback  # the allowed products only

    @property
    def spans(self) -> Ints:
        return self.histories.spans.take(self.buyers, axis=0)


class Scores(NamedTuple):
    rows: CsrRows  # positive scores for any products, in any order, each at most once in a row
    evidence: NDArray[Any]  # for each entry, whatever the method will need to explain it


class Picks(NamedTuple):
    """The scored items that made a list: each one's row in the query, its product and its evidence."""

    row: Ints
    product: Products
    evidence: NDArray[Any]


class Training:
    """All that a recommender may learn from."""

    def __init__(self, history: History, settings: Settings, files: Files | None = None) -> None:
        """`files` hold the histories. Without them, each shard's are worked out whenever they are needed."""
        self.history = history
        self.settings = settings
        self.now = as_day(history.now)
        shard, now = history.shard, history.now
        self.histories = ShardCache(
            partial(stored_histories, files) if files else lambda number: histories_of(shard(number), now)
        )

    @classmethod
    def stored_in(cls, files: Files, history: History, settings: Settings) -> "Training":
        histories = cls(history, settings).histories
        each_shard(
            lambda shard: store_histories(files, shard, histories(shard)),
            history.shards,
            "Laying out histories",
        )
        return cls(history, settings, files)

    def shards(self) -> Iterator[Histories]:
        """Brings each to the caller, so on a cluster it is for work that runs on a worker."""
        return map(self.histories, range(self.history.shards))

    def map(self, work: Callable[[Histories], Result], doing: str = "Counting") -> Iterator[Result]:
        histories = self.histories
        return over_shards(lambda shard: work(histories(shard)), self.history.shards, doing)

    def fit(self, method: "type[Recommender]") -> Arrays:
        _ = self.market  # summed over the workers, before one of them is sent this object
        return method.fit(self) if method.fits_on_the_driver else on_a_worker(lambda: method.fit(self))

    @cached_property
    def market(self) -> Market:
        return survey(self.history.products.table, self.map, self.now)


class Recommender:
    """Scores products. Eligibility, goals, cutting and filling the list are done for it, in `lists.py`."""

    summary: ClassVar[str]
    fits_on_the_driver: ClassVar[bool] = False  # if `fit` shares out its own work, and holds no order lines

    def __init__(self, state: Arrays, market: Market) -> None:
        self.state = state
        self.market = market

    @classmethod
    def fit(cls, training: Training) -> Arrays:
        """All that the method learns, as named arrays."""
        return {}

    def shelf(self, country: int) -> Fallback:
        """What fills a list once the scored products run out."""
        return self.market.shelf(country)

    def shelf_reasons(self, country: int) -> Callable[[int], str]:
        return self.market.reasons(country)

    def score(self, query: Query) -> Scores:
        return Scores(CsrRows.empty(len(query.buyers)), np.zeros(0))

    def explain(self, query: Query, picks: Picks) -> list[str | None]:
        """A true reason for each scored item that made a list. None stands for the shelf's reason."""
        return [None] * len(picks.row)

    def predict_ratings(self, keys: Ints, products: Products) -> Days | None:
        """For pairs of a customer's key and a product, on the scale of `ratings.RatingScale`; if it can."""
        return None

    def notes(self) -> list[str]:
        """What the method chose for this shop, and why."""
        return []
