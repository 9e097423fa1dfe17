"""Which product ids are variants of one product.

The steps fill in a frame with a row for each product: its `parent`, which is null while it has none, and the `title`
and `tail` of its name, such as "Sweater" and "M / Red".

Stated parents come first, and a parent's own parent is followed to the end. They are ignored if most products
that sold twice have several, as when `parent_id` numbers orders. Otherwise the names decide, and the parent's
id is the title.
"""

import polars as pl

from regulars.identity.variant_names import (
    KEY,
    NAME,
    TAIL,
    TITLE,
    Notation,
    find_families,
    is_option,
    may_hold_options,
    read_names,
    title_key,
)
from regulars.reference.variants import OPTION_SEPARATOR, is_size, split_options
from regulars.store.settings import ProductSettings

_ID, _PARENT = pl.col("product_id"), pl.col("parent")
ALL_VARIANTS = " (all variants)"  # follows a parent's id that another product has
BY_PARENT, BY_OPTIONS, BY_NAME, BY_OWNER = "stated parent", "column of options", "name", "your choice"
_BY = pl.col("grouped_by")


def group_variants(products: pl.DataFrame, settings: ProductSettings) -> pl.DataFrame:
    """For each row of a catalogue, in order: `parent_id`, `parent_name` and `options`, such as ["M", "Red"].

    A product without variants is its own parent, and has no options. `is_orderable` is false for a row that only
    describes a parent. `grouped_by` is the evidence for a variant.
    """
    if not _may_have_variants(products, settings):
        return products.select(
            parent_id=_ID,
            parent_name=_stripped("product_name"),
            options=pl.lit([], pl.List(pl.String)),
            is_orderable=pl.lit(True),
            grouped_by=pl.lit(None, pl.String),
        )
    rows = products.select(
        "product_id",
        "brand",
        "category",
        "price",
        row=pl.int_range(pl.len(), dtype=pl.UInt32),
        name=_stripped("product_name"),
        variant=_stripped("variant"),
        parent=_stripped("parent_id"),
        title=pl.lit(None, pl.String),
        tail=_stripped("variant"),
        is_orderable=pl.lit(True),
        grouped_by=pl.lit(None, pl.String),
    )
    readings = read_names(rows)
    if rows["parent"].count():
        rows = _follow_parents(_read_within_parents(rows, readings, _PARENT.is_not_null()), readings)
        rows = rows.with_columns(grouped_by=pl.when(_PARENT.is_not_null()).then(pl.lit(BY_PARENT)))
    if settings.group_by_name and len(readings):
        rows = _group_by_name(_join_stated_parents(rows, readings), readings)
        found_by = pl.when(pl.col("variant").is_null()).then(pl.lit(BY_NAME)).otherwise(pl.lit(BY_OPTIONS))
        rows = rows.with_columns(_BY.fill_null(found_by))
    if rows["parent"].count() or settings.variants:
        rows = _describe(_overrule(rows, readings, settings))
    # A parent that a file states is kept even for one variant, whose siblings may come and go.
    is_variant = _PARENT.is_not_null() & (TAIL.is_not_null() | _PARENT.is_duplicated())
    rows = rows.with_columns(pl.when(is_variant).then(pl.col("parent", "title", "tail", "grouped_by")))
    options = rows.select(TAIL.unique()).with_columns(options=split_options(TAIL).fill_null([]))
    return rows.join(options, on="tail", nulls_equal=True, maintain_order="left").select(
        parent_id=pl.coalesce(_PARENT, _ID),
        parent_name=pl.coalesce(TITLE, NAME),
        options="options",
        is_orderable="is_orderable",
        grouped_by="grouped_by",
    )


def _may_have_variants(products: pl.DataFrame, settings: ProductSettings) -> bool:
    if settings.variants or products["parent_id"].count():
        return True
    return bool(products.select(may_hold_options(pl.col("product_name")).any()).item())


def _stripped(column: str) -> pl.Expr:
    text = pl.col(column).str.strip_chars()
    return pl.when(text != "").then(text)


def _updated(rows: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """With the values that `changes` has for some of the rows, by their number."""
    # Only numbers are scattered: after `scatter` on text, Polars 2.2 counts equal strings as distinct.
    source = rows["row"].clone().scatter(changes["row"], pl.int_range(len(changes), eager=True) + len(rows))
    new = changes.drop("row")
    return rows.with_columns(pl.concat([rows[new.columns], new])[source])


def _read_within_parents(rows: pl.DataFrame, readings: pl.DataFrame, chosen: pl.Expr) -> pl.DataFrame:
    """A known variant's name is read so that most of its siblings share the title."""
    siblings = rows.filter(chosen).select("row", "parent", size=pl.len().over("parent"))
    shared, size = pl.col("shared"), pl.col("size")
    found = (
        readings.join(siblings, on="row")
        .with_columns(shared=pl.len().over("parent", "key", "notation"))
        .filter(pl.col("is_known") | ((shared > 1) & (2 * shared > size)))
    )
    if found["row"].is_duplicated().any():
        found = found.sort(pl.col("notation") > Notation.LABELS, size - shared, "notation")
        found = found.unique("row", keep="first")
    return _updated(rows, found.select("row", "title", "tail"))


def _follow_parents(rows: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
    """A row that has a parent's id either heads its variants, or has nothing to do with them."""
    children = rows.filter(_PARENT != _ID)
    heads = rows.filter(_ID.is_in(children["parent"].implode()))
    if heads.is_empty():
        return rows
    title = pl.coalesce(TITLE, NAME).str.to_lowercase()
    below = children.with_columns(title=title).group_by(product_id="parent")
    heads = heads.join(
        below.agg(theirs=TITLE.min(), differ=TITLE.min() != TITLE.max(), priced=pl.count("price") > 0),
        on="product_id",
    )
    own, theirs = NAME.str.to_lowercase(), pl.col("theirs")
    is_unrelated = (
        _PARENT.ne_missing(_ID)
        & ~(
            pl.col("differ")
            | own.str.contains(theirs, literal=True)
            | theirs.str.contains(title, literal=True)
        )
        & (pl.col("price").is_not_null() | ~pl.col("priced"))
    )
    unrelated = heads.filter(is_unrelated).remove(is_option(theirs))["product_id"].implode()
    heads = heads.remove(_ID.is_in(unrelated))
    is_head = _ID.is_in(heads["product_id"].implode())
    parent = pl.when(_PARENT.is_in(unrelated)).then(_PARENT + ALL_VARIANTS).otherwise(_PARENT)
    rows = rows.with_columns(parent=parent, is_orderable=~is_head | _PARENT.eq_missing(_ID))
    roots = _roots(dict(rows.filter(is_head, _PARENT != _ID).select(_ID, _PARENT).iter_rows()))
    rows = rows.with_columns(parent=pl.coalesce(_PARENT, pl.when(is_head).then(_ID)).replace(roots))

    # A head with options of its own is the first of the variants.
    titles = rows.filter("is_orderable").select("parent", key=title_key(TITLE)).drop_nulls()
    like_siblings = (
        readings.join(rows.remove("is_orderable").select("row", "parent"), on="row")
        .join(titles, on=["parent", "key"], how="semi")
        .unique("row", keep="first")
    )
    rows = _updated(rows, like_siblings.select("row", "title", "tail"))
    is_orderable = pl.col("is_orderable") | pl.col("variant").is_not_null()
    is_orderable |= pl.col("row").is_in(like_siblings["row"].implode())
    return rows.with_columns(is_orderable=is_orderable | ~is_orderable.any().over("parent"))


def _roots(parents: dict[str, str]) -> dict[str, str]:
    """The end of each chain. A circle ends at its least id."""
    roots: dict[str, str] = {}
    for code in parents:
        path: dict[str, int] = {}
        while code in parents and code not in roots and code not in path:
            path[code] = len(path)
            code = parents[code]
        root = min(list(path)[path[code] :]) if code in path else roots.get(code, code)
        roots |= dict.fromkeys(path, root)
    return roots


def _join_stated_parents(rows: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
    """A variant that the catalogue no longer lists goes to the one parent that has its title."""
    if rows["parent"].count() in (0, len(rows)):
        return rows
    parents = (
        rows.drop_nulls("parent")
        .group_by(key=title_key(pl.coalesce(TITLE, NAME)))
        .agg(
            _PARENT.min(),
            other=_PARENT.max(),
            their_brand=pl.col("brand").min(),
            has_options=TAIL.count() > 0,
        )
        .filter(_PARENT.eq(pl.col("other")))
    )
    found = (
        readings.join(rows.filter(_PARENT.is_null()).select("row", "brand"), on="row")
        .join(parents, on="key")
        .filter(pl.col("is_known") | (pl.col("has_options") & ~pl.col("names_goods")))
        .remove(pl.col("brand").str.to_lowercase() != pl.col("their_brand").str.to_lowercase())
        .sort("notation")
        .unique("row", keep="first")
    )
    return _updated(rows, found.select("row", "parent", "title", "tail"))


def _group_by_name(rows: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
    free = rows.filter(_PARENT.is_null())
    members = find_families(readings.filter(rows["parent"].is_null().gather(readings["row"])), rows)
    if members.is_empty():
        return rows
    family = pl.col("family")
    parents = members.group_by("key", "family").agg(TITLE.min(), size=pl.len()).filter(pl.col("size") > 1)
    members = members.join(parents.drop("title"), on=["key", "family"], nulls_equal=True)
    # A product with the bare title was sold before it had variants, or without a word of which.
    bare = (
        free.join(members, on="row", how="anti")
        .select("row", "product_id", key=title_key(NAME))
        .filter(KEY.is_unique())
        .join(parents.filter(family.is_null()), on="key")
    )
    others = rows.join(bare.filter(_ID.eq(TITLE)), on="row", how="anti")
    taken = pl.concat([others["product_id"], rows["parent"].drop_nulls()])
    code = pl.concat_str(TITLE, " (" + family + ")", ignore_nulls=True)
    parents = parents.with_columns(parent=code)
    while len(clashes := taken.filter(taken.is_in(parents["parent"].implode()))):
        parents = parents.with_columns(
            parent=pl.when(_PARENT.is_in(clashes.implode())).then(_PARENT + ALL_VARIANTS).otherwise(_PARENT)
        )
    members = pl.concat([members.drop("title"), bare.select("row", "key")], how="diagonal")
    found = members.join(parents, on=["key", "family"], nulls_equal=True)
    return _updated(rows, found.select("row", "parent", "title", "tail"))


def _overrule(rows: pl.DataFrame, readings: pl.DataFrame, settings: ProductSettings) -> pl.DataFrame:
    if settings.apart:
        is_apart = _ID.is_in(settings.apart) | _PARENT.is_in(settings.apart)
        rows = rows.with_columns(parent=pl.when(~is_apart.fill_null(False)).then(_PARENT))
    if settings.variants:
        parents = {code: parent for parent, ids in settings.variants.items() for code in [parent, *ids]}
        given = pl.coalesce(
            column.replace_strict(parents, default=None, return_dtype=pl.String) for column in (_ID, _PARENT)
        )
        rows = rows.with_columns(
            parent=pl.coalesce(given, _PARENT),
            grouped_by=pl.when(given.is_null()).then(_BY).otherwise(pl.lit(BY_OWNER)),
        )
        rows = _read_within_parents(rows, readings, _PARENT.is_in(list(settings.variants)))
    return rows


def _describe(rows: pl.DataFrame) -> pl.DataFrame:
    """Gives all variants of a parent one title. Where theirs differ, the words that they do not share are options."""
    rows = rows.with_columns(title=pl.when("is_orderable").then(pl.coalesce(TITLE, NAME)).otherwise(NAME))
    variants = rows.drop_nulls(["parent", "title"]).select("row", "parent", "title", "tail", "is_orderable")
    titles = variants.group_by("parent").agg(least=TITLE.min(), most=TITLE.max())
    titles = titles.filter(pl.col("least") != pl.col("most"))
    variants = variants.join(titles, on="parent", how="semi")
    if len(variants):
        rows = _updated(rows, _read_by_words(variants))
    if rows["title"].null_count():
        rows = rows.with_columns(
            title=pl.coalesce(TITLE, pl.when(_PARENT.is_not_null()).then(TITLE.min().over("parent")))
        )
    return rows


def _read_by_words(variants: pl.DataFrame) -> pl.DataFrame:
    word, rest, is_shared = pl.col("word"), pl.col("rest"), pl.col("is_shared")
    words = (
        variants.filter("is_orderable")
        .select("row", "parent", size=pl.len().over("parent"), word=TITLE.str.extract_all("[^ ,]+"))
        .explode("word")
        .with_columns(
            is_shared=pl.col("row").n_unique().over("parent", word.str.to_lowercase()) == pl.col("size")
        )
        .group_by("row")
        .agg(shared=word.filter(is_shared), rest=word.filter(~is_shared))
        .with_columns(pl.col("shared", "rest").list.join(" ").str.strip_chars(" -/"))
    )
    first, last = rest.str.extract("^[^ ]+", 0), rest.str.extract("[^ ]+$", 0)
    options = (
        pl.when(is_option(rest))
        .then(rest)
        .when(is_size(last))
        .then(rest.str.replace(" ([^ ]+)$", f"{OPTION_SEPARATOR}$1"))
        .when(is_size(first))
        .then(rest.str.replace(" ", OPTION_SEPARATOR))
        .when(TAIL.is_null() & (rest != ""))  # beside other options, these words are rather a change of name
        .then(rest)
    )
    heading = pl.when(~pl.col("is_orderable")).then(TITLE)
    shared = pl.when(pl.col("shared") != "").then("shared")
    return variants.join(words, on="row", how="left").select(
        "row",
        title=pl.coalesce(title.min().over("parent") for title in (heading, shared, TITLE)),
        tail=pl.when(options.is_null())
        .then(TAIL)
        .otherwise(pl.concat_str(options, TAIL, separator=OPTION_SEPARATOR, ignore_nulls=True)),
    )
