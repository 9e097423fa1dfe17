"""The recommender interface: `fit` on a `Training`, then `score` a `Query` and `explain` the listed items."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from regulars.engine.running import Result
from regulars.engine.shard_cache import ShardCache
from regulars.history.history import History
from regulars.recommend.arrays import CsrRows, Doubles, Ints, Products, expand
from regulars.recommend.histories import (
    Events,
    Histories,
    Lines,
    as_day,
    find_keys,
    histories_of,
    store_histories,
    stored_histories,
)
from regulars.recommend.popularity import Fallback, ProductStats, count_sales
from regulars.recommend.variants import VariantChooser
from regulars.store.files import Arrays, Files
from regulars.store.settings import Settings

GOALS = ("any", "new", "again")
ANY, NEW, AGAIN = range(3)
NO_TRAILS = CsrRows.empty(0)  # for any number of rows


class Batch(NamedTuple):
    """Some buyers' histories and carts, a row each, as kernels take them."""

    lines: Lines
    events: Events
    spans: Ints  # (rows, 6), as in `Histories`
    carts: CsrRows

    @classmethod
    def of(cls, histories: Histories, buyers: Ints, carts: CsrRows) -> "Batch":
        return cls(histories.lines, histories.events, histories.spans.take(buyers, axis=0), carts)

    def kept_lines(self) -> tuple[Ints, Ints]:
        """The row, and the position in `lines`, of each purchase that was not returned."""
        starts, line = expand(self.spans[:, 0], self.spans[:, 1])
        kept = np.isinf(self.lines.undone[line])
        return np.repeat(np.arange(len(self.spans)), np.diff(starts))[kept], line[kept]


class Query(NamedTuple):
    """What a recommender is asked to score: some buyers in one country."""

    batch: Batch
    customer_keys: Ints  # of the histories that the batch is from
    buyers: Ints  # (rows,): rows of those histories
    goal: int
    n: int
    country: int
    allowed: NDArray[np.bool_]  # (products,)
    fallback: Fallback  # of the allowed products
    trails: CsrRows = NO_TRAILS  # the products that each row has just viewed, oldest first

    def rows_in(self, keys: Ints) -> Ints:
        """Each buyer's position in a model's sorted customer keys, or -1."""
        is_customer, rows = self.buyers < len(self.customer_keys), np.full(len(self.buyers), -1)
        rows[is_customer] = find_keys(keys, self.customer_keys[self.buyers[is_customer]], -1)
        return rows


class Scores(NamedTuple):
    rows: CsrRows  # positive scores for any products, in any order, each at most once in a row
    evidence: NDArray[Any]  # for each entry, whatever the method will need to explain it


class ListedItems(NamedTuple):
    """The scored items that reached a list: for each, its row in the query, its product and its evidence."""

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
        self.trees: Arrays | None = None  # an earlier fit's `Recommender.trees`, to use in place of new ones
        self.histories = ShardCache(partial(stored_histories, files)) if files else _worked_out(history)
        # A stray order shapes its own buyer's list, but nothing that is learned for everyone.
        covered = history.covered()
        self._learned_from = self.histories if covered is history else _worked_out(covered)

    @classmethod
    def stored_in(cls, files: Files, history: History, settings: Settings) -> "Training":
        built, doing = cls(history, settings).histories, "Laying out histories"
        history.engine.each(lambda shard: store_histories(files, shard, built(shard)), history.shards, doing)
        return cls(history, settings, files)

    def shards(self) -> Iterator[Histories]:
        """Each shard's histories to learn from, loaded where the caller runs: on a cluster, use a worker."""
        return map(self._learned_from, range(self.history.shards))

    def map(self, work: Callable[[Histories], Result], doing: str = "Counting") -> Iterator[Result]:
        histories = self._learned_from
        return self.history.engine.map(lambda shard: work(histories(shard)), self.history.shards, doing)

    def fit(self, method: "type[Recommender]") -> Arrays:
        _ = self.stats  # summed over the workers, before one of them is sent this object
        return (
            method.fit(self)
            if method.fits_on_the_driver
            else self.history.engine.on_a_worker(lambda: method.fit(self))
        )

    @cached_property
    def stats(self) -> ProductStats:
        return count_sales(self.history.products, self.map, self.now, self.history.visits)


def _worked_out(history: History) -> Callable[[int], Histories]:
    shard, now = history.shard, history.now
    return ShardCache(lambda number: histories_of(shard(number), now))


class Recommender:
    """Scores products. `lists.py` applies eligibility and the goal, chooses the top N and fills up."""

    summary: ClassVar[str]
    # Alternatives to the product in view, whose companions are then not pinned.
    offers_alternatives: ClassVar[bool] = False
    fits_on_the_driver: ClassVar[bool] = False  # if `fit` shares out its own work, and holds no order lines

    def __init__(self, state: Arrays, stats: ProductStats) -> None:
        self.state = state
        self.stats = stats

    @cached_property
    def variants(self) -> VariantChooser:
        return VariantChooser(self.stats)

    @classmethod
    def fit(cls, training: Training) -> Arrays:
        """The fitted model, as named arrays. They come back as the `state` of an instance."""
        return {}

    def trees(self) -> Arrays:
        """The part of `state` that is slow to train and holds no product's number, for a refresh to keep."""
        return {}

    @classmethod
    def trees_before(cls, state: Arrays, day: float) -> Arrays:
        """Like `trees`, but learned from the purchases before `day` only, if the fit left such in its `state`."""
        return {}

    def following(self, stats: ProductStats) -> Self:
        """The same model, with newer trends."""
        newer = copy(self)
        newer.stats = stats
        return newer

    def fallback(self, country: int) -> Fallback:
        """The popular products that fill a list once the scored ones run out."""
        return self.stats.fallback(country)

    def fallback_reasons(self, country: int) -> Callable[[int], str]:
        return self.stats.fallback_reasons(country)

    def score(self, query: Query) -> Scores:
        return Scores(CsrRows.empty(len(query.buyers)), np.zeros(0))

    def explain(self, query: Query, listed: ListedItems) -> list[str | None]:
        """A true reason for each item, or None to give the fallback's reason."""
        return [None] * len(listed.row)

    def predict_ratings(self, keys: Ints, products: Products) -> Doubles | None:
        """A rating on the `RatingScale` for each pair of a customer's key and a product, or None."""
        return None

    def notes(self) -> list[str]:
        """Sentences on what the method chose for this shop, and why."""
        return []
