"""Reads a product's name as a title and options, and weighs the evidence that several names share a product.

Names with one title are one product if the options have labels or a column, or if half are sizes or colours.
So they are if the options recur under three titles and prices or ids agree, or if the prices are the same and
the ids or the shop's habits agree.

They stay apart if the option is a kind of goods, if their brands differ, or if many ids have the same name.
"""

from enum import IntEnum
from functools import cache

import polars as pl

from regulars.reference.variants import (
    LABEL,
    OPTION_SEPARATOR,
    is_colour,
    is_kind_of_goods,
    is_letter_size,
    is_size,
    split_options,
)

SAME_PRICE, NEAR_PRICE = 1.1, 1.5  # the dearest over the cheapest; prices are means of what was paid
RECURRING = 3  # titles that share an option
# The share of the names with a notation that must look like variants, before the notation is believed.
PLATFORM_SHARE, PUNCTUATION_SHARE = 0.25, 0.5

NAME, TITLE, TAIL, KEY = pl.col("name"), pl.col("title"), pl.col("tail"), pl.col("key")
_ANY_SEPARATOR = r"[-–—,/:：)\]]"  # a name without one is in no `Notation`


class Notation(IntEnum):
    """How a variant is written, the surest first."""

    COLUMN = 0  # "Tee" beside "M / Red"
    LABELS = 1  # Tee - Size : M- Colour : Red
    DASH = 2  # Tee - M / Red
    BRACKETS = 3  # Tee (Red, M)
    DASHES = 4  # Tee - Red - M
    HYPHENS = 5  # Tee-M-Red
    COMMAS = 6  # Tee, Red, M


def title_key(title: pl.Expr) -> pl.Expr:
    return pl.when(title.is_not_null()).then(title.str.to_lowercase().hash())


def is_option(text: pl.Expr) -> pl.Expr:
    return is_size(text) | is_colour(text)


def may_hold_options(name: pl.Expr) -> pl.Expr:
    return name.is_not_null() & (pl.col("variant").is_not_null() | name.str.contains(_ANY_SEPARATOR))


def read_names(products: pl.DataFrame) -> pl.DataFrame:
    """Each way to read a `row`: its `notation`, `title`, the title's `key`, and the `tail` that holds the options.

    `share` is one over the number of names in the notation. `is_known` says that an option is stated as one, or is
    a size or a colour.
    """
    marked = products["row", "name", "variant"].filter(may_hold_options(NAME))
    return _readings(marked) if len(marked) else _no_readings().clone()


@cache
def _no_readings() -> pl.DataFrame:
    return _readings(pl.DataFrame(schema={"row": pl.UInt32, "name": pl.String, "variant": pl.String}))


def _readings(named: pl.DataFrame) -> pl.DataFrame:
    plain = named.filter(pl.col("variant").is_null())
    dashed = plain.filter(NAME.str.contains(" [-–—] "))
    dashed = dashed.with_columns(NAME.str.replace_all(" [–—] ", " - "))
    punctuated = plain.filter(NAME.str.contains("[^ ]-|-[^ ]|,| / "))
    bracketed = plain.filter(NAME.str.contains(r"[)\]]$"))
    labelled = plain.filter(NAME.str.contains("[:：]"))
    readings = {
        Notation.COLUMN: (named.drop_nulls("variant"), _beside_column),
        Notation.LABELS: (labelled, _at_label),
        Notation.DASH: (dashed, _at_last_dash),
        Notation.BRACKETS: (bracketed, _at_bracket),
        Notation.DASHES: (
            dashed.filter(NAME.str.contains(" - .+ - ")),
            lambda rows: _at_options(rows, " - "),
        ),
        Notation.HYPHENS: (
            punctuated.filter(NAME.str.contains("-[^ ]")),
            lambda rows: _at_options(rows, "-"),
        ),
        Notation.COMMAS: (punctuated.filter(NAME.str.contains(",| / ")), _at_commas),
    }
    parts = [
        read(rows).select(
            "row", "title", "tail", notation=pl.lit(notation.value), share=1 / pl.lit(len(rows))
        )
        for notation, (rows, read) in readings.items()
        if len(rows) or notation is Notation.COLUMN
    ]
    found = pl.concat(parts).with_columns(TITLE.str.strip_chars_end(" -,")).filter(TITLE != "", TAIL != "")
    found = found.with_columns(key=title_key(TITLE)).join(_tails(found), on="tail", maintain_order="left")
    return found.with_columns(is_known=pl.col("is_known") | (pl.col("notation") <= Notation.LABELS))


def _beside_column(rows: pl.DataFrame) -> pl.DataFrame:
    """The name may repeat the column at its end."""
    name, variant = NAME.str.strip_chars_end(")]"), pl.col("variant")
    before = name.str.strip_suffix(variant)
    is_repeated = (before != name) & before.str.contains(r".[-–—(\[, ]$")
    title = pl.when(is_repeated).then(before.str.strip_chars_end("-–—([, ")).otherwise(NAME)
    return rows.with_columns(title=title, tail=variant)


def _at_label(rows: pl.DataFrame) -> pl.DataFrame:
    tail = NAME.str.extract(rf"(?i)[-–(\[,] ?{LABEL} ?[:：].+$", 0)
    return rows.with_columns(title=NAME.str.strip_suffix(tail), tail=tail.str.strip_chars("-–([,]) "))


def _at_last_dash(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(tail=NAME.str.split(" - ").list.last())
    return rows.with_columns(title=NAME.str.strip_suffix(TAIL))


def _at_bracket(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(tail=NAME.str.extract(r"\([^()]*\)$|\[[^\[\]]*\]$", 0))
    return rows.with_columns(title=NAME.str.strip_suffix(TAIL), tail=TAIL.str.slice(1).str.head(-1))


def _at_commas(rows: pl.DataFrame) -> pl.DataFrame:
    return _at_options(rows.with_columns(NAME.str.replace_all(" / ", ", ", literal=True)), ",")


def _at_options(rows: pl.DataFrame, mark: str) -> pl.DataFrame:
    """The tail is the sizes and colours at the end, up to three: nothing else shows where the title stops."""
    part = pl.col("part")
    rest = rows.select("row", title=NAME, tail=pl.lit(None, pl.String))
    done = []
    for _ in range(3):
        rest = rest.with_columns(part=TITLE.str.split(mark).list.last())
        options = rest.select(part.unique()).filter(is_option(part))["part"]
        goes_on = part.is_in(options.implode()) & (part != TITLE)
        done.append(rest.remove(goes_on).drop("part"))
        rest = rest.filter(goes_on).select(
            "row",
            title=TITLE.str.strip_suffix(mark + part),
            tail=pl.concat_str(part.str.strip_chars(), TAIL, separator=OPTION_SEPARATOR, ignore_nulls=True),
        )
        if rest.is_empty():
            break
    return pl.concat([*done, rest]).drop_nulls("tail")


def _tails(readings: pl.DataFrame) -> pl.DataFrame:
    option = pl.col("option")
    options = readings.select(TAIL.unique()).with_columns(option=split_options(TAIL)).explode("option")
    return (
        options.drop_nulls()
        .with_columns(
            is_known=is_option(option) | option.str.contains("^[$€£] ?[0-9.]+$"),
            has_letter_size=is_letter_size(option),
            names_goods=is_kind_of_goods(option),
        )
        .group_by("tail")
        .agg(pl.col("is_known", "has_letter_size", "names_goods").any())
    )


def find_families(readings: pl.DataFrame, products: pl.DataFrame) -> pl.DataFrame:
    """The readings that make their rows variants, one for each row, with the `family` that keeps namesakes apart."""
    is_stated = pl.col("notation") <= Notation.LABELS
    members = _under_one_title(readings.filter(is_stated | ~pl.col("names_goods")), products["product_id"])
    members = members.filter(KEY.is_duplicated())
    if members["row"].is_duplicated().any():
        members = members.unique(["row", "key"], keep="first", maintain_order=True)
    members = members.hstack(products["product_id", "brand", "category", "price"][members["row"]])
    members = _with_family(members.with_columns(option=TAIL.str.to_lowercase().hash()))
    members = members.join(_evidence(members, products), on=["key", "family"], nulls_equal=True)

    def notation_share(counts: pl.Expr) -> pl.Expr:
        return (pl.col("share") * counts).sum().over("notation")

    is_platforms = pl.col("notation") <= Notation.BRACKETS
    known, same_price, recurs = pl.col("mostly_known"), pl.col("same_price"), pl.col("recurs")
    is_usual = notation_share(known) >= PUNCTUATION_SHARE
    is_likely = pl.col("one_category") & (
        pl.col("repeats_title")
        | (same_price & (pl.col("own_stem") | is_usual))
        | (recurs & (pl.col("own_stem") | pl.col("near_price")))
    )
    members = members.with_columns(is_plausible=known | (is_platforms & is_likely))
    least = pl.when(is_platforms).then(PLATFORM_SHARE).otherwise(PUNCTUATION_SHARE)
    is_believed = is_stated | pl.col("letter_sizes") | (notation_share(pl.col("is_plausible")) >= least)
    members = members.filter(pl.col("is_plausible") & is_believed)
    if members["row"].is_duplicated().any():
        # "Tee - Red - M" is a "Tee" rather than a "Tee - Red".
        members = members.sort(~is_stated, ~known, TITLE.str.len_bytes()).unique("row", keep="first")
    return members.select("row", "key", "family", "title", "tail")


def _under_one_title(readings: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """Variants may keep a product's former title. Ids that differ only in the options show that they belong to it."""

    def spelt(text: pl.Expr) -> pl.Expr:
        return text.str.to_lowercase().str.replace_all(r"[\W_]+", "-")

    code, ending, stem = spelt(pl.col("product_id")), "-" + spelt(TAIL), pl.col("stem")
    # In "P-38" and "P-40" the numbers may be the products' own.
    known = readings.filter("is_known", TAIL.str.contains(r"\pL"))
    known = known.with_columns(ids.gather(known["row"])).filter(code.str.ends_with(ending))
    renamed = known.with_columns(stem=code.str.strip_suffix(ending)).filter(
        KEY.n_unique().over("stem", "notation") > 1
    )
    if renamed.is_empty():
        return readings
    words = TITLE.str.to_lowercase().str.extract_all(r"\w+")
    renamed = renamed.with_columns(usual=TITLE.mode().min().over(stem, "notation"))
    usual_words = pl.col("usual").str.to_lowercase().str.extract_all(r"\w+")
    renamed = renamed.filter(words.list.set_intersection(usual_words).list.len() > 0)
    readings = readings.join(
        renamed.select("row", "notation", "usual"), on=["row", "notation"], how="left", maintain_order="left"
    )
    return (
        readings.with_columns(title=pl.coalesce("usual", TITLE))
        .with_columns(key=title_key(TITLE))
        .drop("usual")
    )


def _id_stem() -> pl.Expr:
    return pl.col("product_id").str.replace("[-_./: ]+[^-_./: ]*$|[A-Za-z]+$", "")


def _with_family(members: pl.DataFrame) -> pl.DataFrame:
    """Products of one title are told apart by their brands or, where their options repeat, by their ids' stems."""
    brand = pl.col("brand").str.to_lowercase()
    titles = members.group_by("key").agg(
        branded=brand.min() != brand.max(), repeated=pl.len() >= 1.5 * pl.col("option").n_unique()
    )
    repeated = members.filter(KEY.is_in(titles.filter("repeated")["key"].implode()))
    stems = (
        repeated.select("row", "key", stem=_id_stem())
        .filter(pl.struct("key", "stem").is_duplicated().all().over("key"))
        .drop("key")
        .unique("row")
    )
    is_branded = KEY.is_in(titles.filter("branded")["key"].implode())
    members = members.join(stems, on="row", how="left")
    return members.with_columns(family=pl.when(is_branded).then("brand").otherwise("stem")).drop("stem")


def _evidence(members: pl.DataFrame, products: pl.DataFrame) -> pl.DataFrame:
    """What speaks for each family. One with a single option, or with the same options many times, is left out."""
    option, price, category = pl.col("option"), pl.col("price"), pl.col("category")
    families = (
        members.with_columns(recurs=KEY.n_unique().over("option") >= RECURRING)
        .group_by("key", "family")
        .agg(
            size=pl.len(),
            options=option.n_unique(),
            mostly_known=pl.col("is_known").mean() >= 0.5,
            letter_sizes=pl.col("has_letter_size").all(),
            recurs=pl.col("recurs").mean() > 0.5,
            spread=price.max() / price.min(),
            one_category=(category.min() == category.max()).fill_null(True),
        )
        .filter(pl.col("options") > 1, pl.col("size") <= 2 * pl.col("options"))
    )
    doubtful = members.filter(KEY.is_in(families.remove("mostly_known")["key"].implode()))
    stems = products.select(stem=_id_stem()) if len(doubtful) else pl.DataFrame(schema={"stem": pl.String})
    doubtful = (
        doubtful.with_columns(stem=_id_stem(), repeats_title=TAIL.str.ends_with(TITLE))
        .join(stems.group_by("stem").len("holders"), on="stem")
        .group_by("key", "family")
        .agg(
            pl.col("repeats_title").all(),
            # An id that is only the name again says nothing.
            own_stem=(pl.col("stem").n_unique() == 1)
            & (pl.first("holders") == pl.len())
            & ~pl.col("product_id").str.starts_with(TITLE + " ").any(),
        )
    )
    return families.join(doubtful, on=["key", "family"], how="left", nulls_equal=True).with_columns(
        pl.col("repeats_title", "own_stem").fill_null(False),
        same_price=(pl.col("spread") <= SAME_PRICE).fill_null(False),
        near_price=(pl.col("spread") <= NEAR_PRICE).fill_null(True),
    )
