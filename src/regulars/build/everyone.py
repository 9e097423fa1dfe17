"""Every customer's list, made a shard at a time and handed over in order of id."""

import polars as pl

from regulars.build.advice import Advisor
from regulars.build.customers import customers_of_shard
from regulars.engine.running import over_shards
from regulars.recommend.lists import Request
from regulars.store.files import Files
from regulars.store.ordering import Pieces, write_piece

_ROWS_AT_ONCE = 500_000


def write_all_lists(advisor: Advisor, request: Request, method: str | None, scratch: Files) -> Pieces:
    build = advisor.build
    shards, files = build.history.shards, build.files
    # A mistake shows now, and a method that the build lacks is fitted once.
    advisor.for_customers(pl.Series(dtype=pl.String), request, method)
    rows = build.entry.details["customers"] * min(request.n, build.entry.details["products"])
    per_shard = 1 + rows // shards // _ROWS_AT_ONCE

    def write(piece: int) -> list[str]:
        shard, part = divmod(piece, per_shard)
        ids = customers_of_shard(files, shard).gather_every(per_shard, part)
        return write_piece(scratch, "lists", piece, advisor.for_customers(ids, request, method))

    return Pieces.of(scratch, "lists", over_shards(write, shards * per_shard, "Making lists"))
