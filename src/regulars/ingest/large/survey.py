"""Finds what takes a whole export's products or customers to know, before its lines are made."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from regulars.engine.running import on_a_worker, over_shards
from regulars.ingest.large.job import Job
from regulars.ingest.large.parsing import ParsedFile
from regulars.ingest.large.rounds import Share, Verdicts
from regulars.ingest.large.shuffle import Parcel, each_of, plain, receive, send
from regulars.ingest.normalize.keys import (
    CODES_OF_NAMES,
    IDS_OF_EMAILS,
    ZERO_IS_A_GUEST,
    agreed,
    fill_within_orders,
    product_key,
    zero_is_a_guest,
)
from regulars.ingest.normalize.orders import CHARGES, find_charges
from regulars.schema import TEXT

_ID = pl.col("customer_id")
_NO_LINKS = pl.DataFrame(schema={"key": pl.String, "better": pl.String})
_NO_PRODUCTS = pl.DataFrame(schema={"product_id": pl.String, "product_name": pl.String, "lines": pl.Int64})


@dataclass(frozen=True)
class Survey:
    codes: pl.DataFrame
    charges: pl.DataFrame
    zero_is_a_guest: bool
    ids_of_emails: list[Parcel]  # for each bucket, only the emails that it has without an id

    def verdicts(self, scope: object, bucket: int | None) -> Verdicts:
        links = None if bucket is None else receive(self.ids_of_emails, bucket)
        found = {
            CODES_OF_NAMES: self.codes,
            CHARGES: self.charges,
            ZERO_IS_A_GUEST: self.zero_is_a_guest,
            IDS_OF_EMAILS: _NO_LINKS if links is None else links,
        }
        return {(scope, question): verdict for question, verdict in found.items()}


def survey(job: Job, export: list[ParsedFile]) -> Survey:
    pieces = [piece for file in export for piece in file.pieces]
    codes, charges = on_a_worker(partial(_products, job, [piece.products for piece in pieces]))
    if not any(piece.in_doubt_of_customers for piece in pieces):
        return Survey(codes, charges, False, [])
    doing = "Telling guests from customers"
    sent = list(over_shards(partial(_customers, job, export), job.buckets, doing))
    counts = over_shards(partial(_telling_counts, [ids for ids, _ in sent]), job.buckets, doing)
    is_guest = zero_is_a_guest(pl.concat(counts))
    emails = [parcel for _, parcels in sent for parcel in parcels]
    links = over_shards(partial(_links, job, emails, is_guest), job.buckets if emails else 0, doing)
    return Survey(codes, charges, is_guest, [parcel for parcel in links if parcel])


def _products(job: Job, parcels: list[Parcel]) -> tuple[pl.DataFrame, pl.DataFrame]:
    paid = _NO_PRODUCTS
    for counts in each_of(parcels, 0):
        paid = pl.concat([paid, counts]).group_by("product_id", "product_name").sum()
    codes = agreed(paid.select(key="product_name", better="product_id"))
    codes = codes.join(
        paid.filter(pl.col("product_id").is_null()), left_on="key", right_on="product_name", how="semi"
    )
    paid = paid.cast({pl.String: TEXT})
    paid = paid.with_columns(product_id=product_key(paid, Share({(None, CODES_OF_NAMES): codes})))
    paid = paid.group_by("product_id", "product_name").sum()
    return codes, plain(find_charges(paid, job.intake.settings.products))


def _customers(job: Job, export: list[ParsedFile], bucket: int) -> tuple[Parcel, list[Parcel]]:
    """Each id's count of lines, sent on by id; and the pairs of email and id, sent on by email."""
    rows = pl.concat([file.rows(bucket) for file in export], how="diagonal_relaxed")
    rows = rows.select(name for name in ("order_id", "ordered_at", "customer_id", "email") if name in rows)
    rows = fill_within_orders(rows, status_is_the_orders=False)
    counts = job.to_buckets(plain(rows["customer_id"].drop_nulls().value_counts()), "customer_id")
    if "email" not in rows:
        return counts, []
    pairs = plain(rows.select(_ID, "email").drop_nulls("email").unique()).with_columns(bucket=bucket)
    return counts, [job.to_buckets(pairs, "email")]


def _telling_counts(parcels: list[Parcel], slot: int) -> pl.DataFrame:
    """Those of the ids 0, 1 and 2, and the highest of the others."""
    none = pl.DataFrame(schema={"customer_id": pl.String, "count": pl.UInt32})
    counts = pl.concat([none, *each_of(parcels, slot)]).group_by("customer_id").sum()
    named = _ID.is_in(["0", "1", "2"])
    return pl.concat([counts.filter(named), counts.filter(~named).top_k(1, by="count")])


def _links(job: Job, parcels: list[Parcel], zero_is_guest: bool, slot: int) -> Parcel | None:
    pairs = receive(parcels, slot)
    if pairs is None:
        return None
    pairs = pairs.select("bucket", key="email", better=_ID.replace("0", None) if zero_is_guest else _ID)
    asking = pairs.filter(pl.col("better").is_null()).select("bucket", "key").unique()
    links = asking.join(agreed(pairs.drop("bucket")), on="key")
    return send(job.scratch, links.drop("bucket"), links["bucket"], job.buckets)
