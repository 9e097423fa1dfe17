"""Every customer's list, made a shard at a time and handed over in order of id."""

import polars as pl

from regulars.engine.running import over_shards
from regulars.pipeline.customers import customers_of_shard
from regulars.recommend.lists import ListRequest
from regulars.serving.service import RecommendationService
from regulars.store.files import Files
from regulars.store.sorted_runs import SortedRuns, write_run

_ROWS_AT_ONCE = 500_000


def write_all_lists(
    service: RecommendationService, request: ListRequest, method: str | None, scratch: Files
) -> SortedRuns:
    build = service.build
    shards, files = build.history.shards, build.files
    # A mistake shows now, and a method that the build lacks is fitted once.
    service.for_customers(pl.Series(dtype=pl.String), request, method)
    rows = build.entry.details["customers"] * min(request.n, build.entry.details["products"])
    per_shard = 1 + rows // shards // _ROWS_AT_ONCE

    def write(piece: int) -> list[str]:
        shard, part = divmod(piece, per_shard)
        ids = customers_of_shard(files, shard).gather_every(per_shard, part)
        return write_run(scratch, "lists", piece, service.for_customers(ids, request, method))

    return SortedRuns.of(scratch, "lists", over_shards(write, shards * per_shard, "Making lists"))
