"""Every customer's list, made a shard at a time and handed over in order of id."""

from collections.abc import Iterator
from itertools import chain

import polars as pl

from regulars.pipeline.customers import customers_of_shard
from regulars.recommend.lists import ListRequest
from regulars.serving.service import RecommendationService
from regulars.store.files import Files
from regulars.store.sorted_runs import SortedRuns, write_run

_ROWS_AT_ONCE = 500_000


def all_lists(
    service: RecommendationService, request: ListRequest, method: str | None
) -> Iterator[pl.DataFrame]:
    """The lists are made before this returns, so no later import or build can change them."""

    def parts() -> Iterator[pl.DataFrame]:
        with service.snapshot.folder.scratch() as scratch:
            runs = _write_lists(service, request, method, Files(scratch))
            yield from map(runs.range, range(len(runs)))

    rest = parts()
    return chain([next(rest)], rest)


def _write_lists(
    service: RecommendationService, request: ListRequest, method: str | None, scratch: Files
) -> SortedRuns:
    info, files = service.snapshot.info, service.snapshot.files
    # A mistake shows now, and a method that the build lacks is fitted once.
    service.for_customers(pl.Series(dtype=pl.String), request, method)
    rows = info.segments.customers * min(request.n, info.history.products)
    per_shard = 1 + rows // info.history.shards // _ROWS_AT_ONCE

    def write(run: int) -> list[str]:
        shard, part = divmod(run, per_shard)
        ids = customers_of_shard(files, shard).gather_every(per_shard, part)
        return write_run(scratch, "lists", run, service.for_customers(ids, request, method))

    written = service.snapshot.engine.map(write, info.history.shards * per_shard, "Making lists")
    return SortedRuns.of(scratch, "lists", written)
