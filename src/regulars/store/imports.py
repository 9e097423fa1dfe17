"""The files of imports: what belongs to customers in shards, and the other tables whole."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from regulars.engine.shards import in_shard, shard_count, shard_hash
from regulars.messages import Action, Message
from regulars.schema import CANCELLED, ORDER_LINES, RESTORED, TABLES, conform
from regulars.store.checksums import reading
from regulars.store.database.manifest import Entry
from regulars.store.files import REBUILD, scan_parquet, write_parquet
from regulars.store.folder import Draft
from regulars.threads import in_threads

LINES = "order_lines"  # their name among the other tables
# These are stored in shards too, with a column `shard_hash`. Format 1 stored them whole.
BY_CUSTOMER = ("contacts", "attributes", "events", "ratings")
POSTED = 2**30  # the number under which a build holds what was posted, as if it were the latest import
# An `order_key` is so many times its import's number, plus its position in that import.
KEYS_PER_IMPORT = 2**32
IS_POSTED = pl.col("order_key") >= POSTED * KEYS_PER_IMPORT


def first_order_key(import_number: int) -> int:
    return import_number * KEYS_PER_IMPORT


def import_of(order_key: pl.Expr) -> pl.Expr:
    return order_key // KEYS_PER_IMPORT


def write_import(
    draft: Draft, lines: pl.DataFrame | None, tables: Mapping[str, pl.DataFrame], lines_per_shard: int
) -> None:
    """Store an import. `lines` needs only the columns that it has values for."""
    draft.details.update(lines=0, tables=[name for name, table in tables.items() if table.height])
    draft.details["table_shards"] = {}
    for name in draft.details["tables"]:
        table = conform(tables[name], TABLES[name])
        if name not in BY_CUSTOMER:
            table.write_parquet(draft.path / f"{name}.parquet")
            continue
        count = shard_count(max(table.height, 0 if lines is None else lines.height), lines_per_shard)
        table, draft.details["table_shards"][name] = _hashed(table), count
        for shard in range(count):
            table.filter(in_shard(shard, count)).write_parquet(draft.path / f"{name}-{shard}.parquet")
    if lines is None or lines.is_empty():
        return
    shards = shard_count(lines.height, lines_per_shard)

    def write_shard(shard: int) -> None:
        part = lines.filter(in_shard(shard, shards)) if shards > 1 else lines
        write_part(draft.path, LINES, shard, part)

    in_threads(write_shard, range(shards))
    first, last = lines.select(first=pl.min("ordered_at"), last=pl.max("ordered_at")).row(0)
    list_lines(draft, lines.height, shards, (first, last))


def write_part(folder: Path, name: str, part: int, rows: pl.DataFrame) -> None:
    """One part of a table. What belongs to customers comes with its `shard_hash`."""
    if name != LINES:
        hashes = {"shard_hash": pl.UInt32()} if name in BY_CUSTOMER else {}
        rows = conform(rows, pl.Schema({**TABLES[name], **hashes}))
    write_parquet(_lines_path(folder, part) if name == LINES else folder / f"{name}-{part}.parquet", rows)


def list_lines(draft: Draft, lines: int, shards: int, span: tuple[datetime, datetime]) -> None:
    draft.details.update(lines=lines, shards=shards, first=span[0].isoformat(), last=span[1].isoformat())


def list_parts(draft: Draft, counts: Mapping[str, int]) -> None:
    """Records in the draft how many parts each table that was written with `write_part` has."""
    draft.details["tables"] += list(counts)
    draft.details["table_shards"].update(counts)


def write_matched_payments(draft: Draft, table: pl.DataFrame) -> None:
    """Also an empty table is written, since it takes the place of the earlier ones."""
    write_part(draft.path, "matched_payments", 0, table)
    list_parts(draft, {"matched_payments": 1})


def copy_without(
    entry: Entry, rows: Mapping[str, pl.Expr], rename: Callable[[str], str], new_folder: Callable[[], Path]
) -> tuple[Path, int] | None:
    """An import's copy without some `rows` of each table, and its count of lines. None if it has none of them."""
    folder, lines = None, entry.details["lines"]
    paths = {path: name for name in entry.details["tables"] for path in _table_paths(entry, name)}
    paths |= dict.fromkeys(_lines_paths(entry), LINES)
    for path, name in paths.items():
        if name not in rows or (name != "set_aside" and _read(entry, path, rows[name]).is_empty()):
            continue
        table = _read(entry, path)
        kept = table.filter(~rows[name].fill_null(False))
        if name == "set_aside":  # a file may be named after the person
            kept = kept.with_columns(pl.col("file").replace({f: rename(f) for f in table["file"].unique()}))
        if not kept.equals(table):
            folder = folder or new_folder()
            write_parquet(folder / path.name, kept)
            lines -= table.height - kept.height if name == LINES else 0
    if folder is None:
        return None
    for path in paths:
        if not (folder / path.name).exists():
            with _reading(entry, path):  # or the copy's new checksum would vouch for damage
                content = path.read_bytes()
            (folder / path.name).write_bytes(content)
    return folder, lines


class StoredImports:
    """What a list of imports holds, later ones laid over earlier ones."""

    def __init__(self, imports: Sequence[Entry], *, as_imported: bool = False) -> None:
        """With `as_imported`, the `matched_payments` are among the current lines."""
        self.imports = imports
        self._as_imported = as_imported
        self._with_lines = [entry for entry in imports if entry.details["lines"]]
        self.line_count: int = sum(entry.details["lines"] for entry in imports)

    def without_posted(self, *, as_imported: bool = False) -> "StoredImports":
        return StoredImports([e for e in self.imports if e.number != POSTED], as_imported=as_imported)

    def table(self, name: str, keep: pl.Expr | None = None, without: Collection[str] = ()) -> pl.DataFrame:
        """A table's rows from every import, oldest first, with the number of their `import`."""
        paths = ((e, path) for e in self._not_read_again(name) for path in _table_paths(e, name))
        return _numbered(name, [(e, _read(e, path, keep, without)) for e, path in paths]).drop(without)

    def table_parts(self, name: str, share: int = 0, shares: int = 1) -> Iterator[pl.DataFrame]:
        """Like `table`, a file at a time. The files may be cut into so many `shares`, which keep their order."""
        paths = [(e, path) for e in self._not_read_again(name) for path in _table_paths(e, name)]
        for entry, path in paths[len(paths) * share // shares : len(paths) * (share + 1) // shares]:
            yield _numbered(name, [(entry, _read(entry, path))])

    @cached_property
    def matched_payments(self) -> pl.DataFrame:
        having = [entry for entry in self.imports if "matched_payments" in entry.details["tables"]]
        return StoredImports(having[-1:]).table("matched_payments").drop("import")

    def table_shard(self, name: str, shard: int, shards: int) -> pl.DataFrame:
        """Like `table`, for one shard of a table of `BY_CUSTOMER`."""
        parts = []
        for entry in self._not_read_again(name):
            paths = _table_paths(entry, name)
            if name in entry.details.get("table_shards", ()):
                stored, keep = _parts_of(shard, shards, len(paths))
                parts += [(entry, _read(entry, paths[part], keep)) for part in stored]
            else:
                parts += [
                    (entry, _hashed(_read(entry, path)).filter(in_shard(shard, shards))) for path in paths
                ]
        return _numbered(name, parts)

    def shard(
        self,
        shard: int,
        shards: int,
        *,
        between: tuple[datetime, datetime] | None = None,
        without: Collection[str] = (),
    ) -> pl.DataFrame:
        """One shard's current lines, with nulls for the columns `without`. An import keeps its own shard count."""
        parts = []
        for entry in self.reaching(between):
            stored, keep = _parts_of(shard, shards, entry.details["shards"])
            if between:
                keep = pl.col("ordered_at").is_between(*between) & (True if keep is None else keep)
            parts += [_read(entry, _lines_path(entry.path, part), keep, without) for part in stored]
        return self._current(parts)

    def reaching(self, between: tuple[datetime, datetime] | None) -> list[Entry]:
        """The imports that may have lines of this time."""
        if not between:
            return self._with_lines
        start, end = (moment.isoformat() for moment in between)
        return [e for e in self._with_lines if e.details["first"] <= end and e.details["last"] >= start]

    def order_times(self, between: tuple[datetime, datetime] | None) -> Iterator[tuple[int, pl.DataFrame]]:
        """Each stored part's import, and `order_key, ordered_at, credit, void` of its lines, replaced or not."""
        for entry in self.reaching(between):
            for lines in _selected(entry, pl.col("order_key", "ordered_at", "credit", "void")):
                yield entry.number, lines

    def lines_where(self, keep: pl.Expr, *, between: tuple[datetime, datetime] | None = None) -> pl.DataFrame:
        """Current lines from any shard. Imports wholly outside `between` are not opened."""
        entries = self.reaching(between)
        if between:
            keep &= pl.col("ordered_at").is_between(*between)
        return self._current([_read(e, path, keep) for e in entries for path in _lines_paths(e)])

    def product_codes(self) -> pl.DataFrame:
        """Every `product_id` that was listed or sold, with each `parent_id` that it was given."""
        ids = pl.col("^(product_id|parent_id)$").cast(pl.String)  # older imports have no parents
        parts = [self.table("products").select(pl.col("product_id", "parent_id").cast(pl.String))]
        for entry in self._with_lines:
            for path in _lines_paths(entry):
                with _reading(entry, path):
                    scan = scan_parquet(path)
                    parts.append(scan.select(ids).unique().collect(engine="streaming"))
        return pl.concat(parts, how="diagonal").drop_nulls("product_id").unique().sort("product_id")

    def buyer_keys(self) -> pl.Series:
        """Every id or email that a stored order is under."""
        keys = pl.Series("customer_id", dtype=pl.String)
        for entry in self._with_lines:
            for found in _selected(entry, pl.col("customer_id").unique().cast(pl.String)):
                keys.append(found.to_series())
        return keys.drop_nulls().unique()

    def copies_where(self, keep: pl.Expr) -> pl.DataFrame:
        """Lines from any shard, with the number of their `import` and whether a later copy `replaced` them."""
        schema = pl.Schema({**ORDER_LINES, "import": pl.Int64()})
        parts = [
            conform(_read(e, path, keep).with_columns(**{"import": e.number}), schema)
            for e in self._with_lines
            for path in _lines_paths(e)
        ]
        lines = pl.concat([pl.DataFrame(schema=schema), *parts])
        replaced = self._superseded(lines).select("order_key", "credit", replaced=True).unique()
        lines = lines.join(replaced, on=["order_key", "credit"], how="left", maintain_order="left")
        return lines.with_columns(pl.col("replaced").fill_null(False))

    def _not_read_again(self, name: str) -> list[Entry]:
        """The imports, but for those whose files of this table were all imported again, perhaps with other options."""
        entries, later = [], set[str]()
        for entry in reversed(self.imports):
            digests = entry.details.get("digests", {})
            if not (digests.get(name) and later.issuperset(digests[name])):
                entries.append(entry)
            later.update(*digests.values())
        return entries[::-1]

    def _superseded(self, lines: pl.DataFrame) -> pl.DataFrame:
        rows = self.table("superseded", pl.col("order_key").is_in(lines["order_key"].implode()))
        return rows.unique(["order_key", "credit"], keep="last").remove(becomes=RESTORED)

    def _current(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        if not parts:
            return pl.DataFrame(schema=ORDER_LINES)
        lines = conform(pl.concat(parts, how="diagonal"), ORDER_LINES)
        if not self._as_imported and lines["paid"].count():
            lines = lines.join(
                self.matched_payments, on=["order_key", "credit"], how="anti", maintain_order="left"
            )
        is_whole = not any("superseded" in entry.details["tables"] for entry in self.imports)
        return lines if is_whole else without_superseded(lines, self._superseded(lines))


def without_superseded(lines: pl.DataFrame, superseded: pl.DataFrame) -> pl.DataFrame:
    cancelled = superseded.filter(becomes=CANCELLED)["order_key"]
    if len(cancelled):
        lines = lines.with_columns(pl.col("void") | pl.col("order_key").is_in(cancelled.implode()))
    gone = superseded.filter(pl.col("becomes").is_null())
    return (
        lines.join(gone, on=["order_key", "credit"], how="anti", maintain_order="left")
        if gone.height
        else lines
    )


def corrections(imports: Sequence[Entry]) -> list[int]:
    """The numbers of the imports that read an earlier file anew, in place of its orders, events, ratings or returns.

    The edits and refunds that a later export or a sync brings are no correction, but part of every day's trade.
    """
    numbers, earlier = [], set[str]()
    for entry in imports:
        account, digests = entry.details["account"], entry.details.get("digests", {})
        files = {digest for kind, own in digests.items() if kind != "products" for digest in own}
        of_orders = {digest for export in entry.details.get("exports", ()) for digest in export["digests"]}
        changes_orders = account.get("orders_replaced") or account.get("orders_removed")
        if files & earlier or (changes_orders and of_orders & earlier):
            numbers.append(entry.number)
        earlier |= files | of_orders
    return numbers


def line_files(entry: Entry) -> Iterator[pl.DataFrame]:
    """All of an import's lines, replaced or not, a shard at a time."""
    return (_read(entry, path) for path in _lines_paths(entry))


def verified_files(entry: Entry) -> list[Path]:
    """All files of an import. Raises if one is damaged or missing."""
    paths = sorted({*entry.path.glob("*"), *map(entry.path.joinpath, entry.details.get("checksums", ()))})
    for path in paths:
        with _reading(entry, path):
            pass
    return paths


def _hashed(table: pl.DataFrame) -> pl.DataFrame:
    """Anonymous events all go to the first shard, and so keep their order."""
    return table.with_columns(shard_hash=shard_hash(table["customer_id"]).fill_null(0))


def _parts_of(shard: int, shards: int, stored: int) -> tuple[range, pl.Expr | None]:
    """Which of an import's `stored` parts hold a shard's rows, and which of their rows those are."""
    return range(shard % stored, stored, shards), in_shard(shard, shards) if shards > stored else None


def _table_paths(entry: Entry, name: str) -> list[Path]:
    count = entry.details.get("table_shards", {}).get(name)
    stems = [f"{name}-{part}" for part in range(count)] if count else [name]
    return [entry.path / f"{stem}.parquet" for stem in stems if name in entry.details["tables"]]


def _numbered(name: str, parts: list[tuple[Entry, pl.DataFrame]]) -> pl.DataFrame:
    if not parts:
        return pl.DataFrame(schema={**TABLES[name], "import": pl.Int64()})
    return pl.concat(
        conform(part, TABLES[name]).with_columns(pl.lit(entry.number, pl.Int64).alias("import"))
        for entry, part in parts
    )


def posted_folder(build: Path) -> Path:
    return build / "history" / "posted"


def with_posted(imports: Sequence[Entry], build: Path, details: dict[str, Any]) -> StoredImports:
    return StoredImports([*imports, Entry(POSTED, posted_folder(build), "", details)])


def _lines_path(folder: Path, shard: int) -> Path:
    return folder / f"orders-{shard}.parquet"


def _lines_paths(entry: Entry) -> list[Path]:
    return [_lines_path(entry.path, part) for part in range(entry.details.get("shards", 0))]


def _reading(entry: Entry, path: Path) -> AbstractContextManager[None]:
    remedy = Message(
        "Restore it from a backup, or use ",
        Action("undo"),
        f" until import {entry.number} is taken back, and import those exports again.",
    )
    checksum = entry.details.get("checksums", {}).get(path.name)
    return reading(path, checksum, REBUILD if entry.number == POSTED else remedy)


def _selected(entry: Entry, columns: pl.Expr) -> Iterator[pl.DataFrame]:
    """Some columns of each file of an import's lines."""
    for path in _lines_paths(entry):
        with _reading(entry, path):
            found = scan_parquet(path).select(columns).collect()
        yield found


def _read(
    entry: Entry, path: Path, keep: pl.Expr | None = None, without: Collection[str] = ()
) -> pl.DataFrame:
    with _reading(entry, path):
        if keep is None and not without:
            return pl.read_parquet(path, glob=False, hive_partitioning=False)
        scan = scan_parquet(path).drop(without, strict=False)
        if keep is None:
            return scan.collect()
        if absent := set(keep.meta.root_names()) - set(scan.collect_schema()):
            types = {**TABLES["events"], **TABLES["superseded"], **TABLES["contacts"], **ORDER_LINES}
            scan = scan.with_columns(pl.lit(None, types[name]).alias(name) for name in absent)
        return scan.filter(keep).collect(engine="streaming")
