"""Reads the columns that may be kept as attributes, and rules out those whose values could identify someone."""

from dataclasses import replace

import polars as pl

from regulars.ingest.mapping.plan import Plan
from regulars.ingest.parsers.numbers import BLANKS
from regulars.ingest.readers.table import Column, Table
from regulars.ingest.stats import Stats
from regulars.messages import Hint, Message, Option
from regulars.reference.attributes import (
    CODE_SEPARATOR,
    DISCOUNT_CODE,
    AttributeColumn,
    Content,
    is_private,
)
from regulars.schema import TEXT

ATTRIBUTE = "\x00attribute "  # before the name of a column that only describes a customer or an order
MOST_LABELS = 60
_FEW_LABELS, _MOST_LABELS_PER_ROW = 4, 0.8  # of more than a few labels, some recur
_GLANCE = 20  # rows that show most unfit columns to be so, at no cost

_VALUE = pl.col("v")
# An email, an IP address, a phone number or another long number, an IBAN, or running text.
_IDENTIFYING = (
    r"@|[0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F]|(^|[\s:+(])([0-9][\s()./-]{0,2}){7}"
    r"|\b[A-Z]{2}[0-9]{2} ?[A-Z0-9]{4} ?[0-9]{4}|.{100}"
)
_HOST = r"(?i)^(?:[a-z-]+://(?:[^/@]*@)?(?:www\.)?([^/?#:]+)|(?:www\.)?([a-z0-9.-]+\.[a-z]{2,})[/?]).*"
_DETAILS = r"(?i)\s*([(\[,;:|*•#]|\s[-–]\s|\bending\b|\bx{2,}).*|\s[0-9]{4}$"
_WORDS_BESIDE_NUMBERS = (
    "tier|level|zone|region|group|segment|class|store|branch|warehouse|plan|type|under|over|to|and|years?|months?"
    "|weeks?|days?|hours?|business|working|stufe|gruppe|(werk)?tage?|jours?|d[ií]as?|net|raten|shipping|delivery"
    "|air|ups|dhl|dpd|fedex|usps|royal|mail|tracked|express|standard|przelewy|pay|in"
)
_HARMLESS = (
    "yes|no|true|false|y|n|ja|nein|oui|non|s[ií]|是|否|new|returning|repeat|existing|guest|member|vip|regular|b2b|b2c"
    "|retail|wholesale|trade|consumer|corporate|business|private|personal|online|offline|in.?store|web|app|mobile"
    "|desktop|tablet|bronze|silver|gold|platinum|basic|standard|premium|express|low|medium|high|north|south|east"
    "|west|central|organic|paid|direct|social|email|referral|affiliate|search|weekly|monthly|yearly|annual"
)


def _has_odd_number(text: pl.Expr) -> pl.Expr:
    """Whether it has what may be a house number or a postcode. "Tier 2" and "18-24" have neither."""
    rest = text.str.replace_all(r"(?i)\b[bd]2[bc]\b", "")
    beside = rest.str.replace_all(r"(?i)\d+(st|nd|rd|th|h)?", " ")
    unknown = beside.str.replace_all(rf"(?i)\b({_WORDS_BESIDE_NUMBERS})\b", "").str.contains(r"\pL")
    return rest.str.contains(r"\d{3}") | (rest.str.contains(r"\d") & unknown)


def _is_unfit(text: pl.Expr, content: Content) -> pl.Expr:
    if content is Content.UNKNOWN:
        return ~text.str.contains(f"(?i)^({_HARMLESS})$")
    is_identifying = text.str.contains(_IDENTIFYING)
    if content is Content.CODES:
        return is_identifying | text.str.contains(
            r"^(0|-?[0-9]+[.,][0-9]+)$|\pL\.? [0-9]{1,3}\pL?, |\b[0-9]{5} \pL"
        )
    is_sentence = text.str.contains(r"(\S+\s+){6}|.{60}")
    return is_identifying | is_sentence | _has_odd_number(text)


def _cleaned(texts: pl.Series, name: str, content: Content) -> pl.DataFrame:
    """Each text as it would be stored, `v`; and whether it is `unfit` for that."""
    text = _VALUE.str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars()
    steps: list[pl.Expr] = [pl.when(~text.str.to_lowercase().is_in(["", *BLANKS])).then(text)]
    if name == DISCOUNT_CODE:
        # WebToffee writes `code:save10|amount:5.00` for each coupon.
        bare = _VALUE.str.replace_all(r"(^|;)code:([^|;]*)(\|[^;]*)?", "$1$2")
        steps.append(bare.str.replace_all(r"\s*[,;|]\s*", CODE_SEPARATOR))
    else:
        steps.append(_VALUE.str.replace(_HOST, "$1$2"))
    if content is Content.METHODS:
        bare = _VALUE.str.replace(_DETAILS, "").replace("", None)
        steps.append(
            pl.when(_is_unfit(_VALUE, content) | _VALUE.str.contains("[,:]")).then(bare).otherwise(_VALUE)
        )
    values = texts.cast(pl.String).to_frame("v")
    for step in steps:
        values = values.select(v=step)
    return values.with_columns(unfit=_is_unfit(_VALUE, content).fill_null(False))


def scan_attributes(plan: Plan, table: Table) -> tuple[dict[str, pl.Series], Stats]:
    """The columns that this chunk leaves in question, and the statistics for `decide_attributes`."""
    columns: dict[str, pl.Series] = {}
    stats: dict[str | tuple[str, str], pl.DataFrame] = {}
    for name, attribute in plan.attributes.items():
        is_checked_whole = attribute.content in (Content.LABELS, Content.UNKNOWN)
        for header in attribute.headers:
            cells = table.cells.get_column(header, default=None)
            if cells is None or cells.null_count() == len(cells):
                continue
            is_plain = (
                table.is_text(header) or cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Enum)
            )
            if not is_plain or (
                is_checked_whole and _cleaned(cells.head(_GLANCE), name, attribute.content)["unfit"].any()
            ):
                stats[ATTRIBUTE, name] = _seen([], unfit=True)
                continue
            column = Column(table, header, refuses_long=False)
            cleaned = _cleaned(column.values, name, attribute.content)
            values = column.expand(cleaned["v"].set(cleaned["unfit"], None))
            if is_checked_whole:
                labels = cleaned["v"].drop_nulls().unique().head(MOST_LABELS + 1).to_list()
                unfit = cleaned["unfit"].any()
                stats[ATTRIBUTE, name] = _seen(labels, unfit, values.count(), _echoes(plan, table, header))
            elif values.count():
                stats[ATTRIBUTE, name] = _seen([], rows=values.count())
            earlier = columns.get(ATTRIBUTE + name)
            columns[ATTRIBUTE + name] = (
                values if earlier is None else pl.select(pl.coalesce(earlier, values)).to_series()
            )
    return columns, stats


def _seen(labels: list[str], unfit: bool = False, rows: int = 0, echoes: int = 0) -> pl.DataFrame:
    counts = [("unfit", None, unfit), ("rows", None, rows), ("echoes", None, echoes)]
    schema = pl.Schema({"of": pl.String, "label": pl.String, "count": pl.Int64})
    found = [
        *((of, label, int(count)) for of, label, count in counts),
        *(("label", label, 0) for label in labels),
    ]
    return pl.DataFrame(found, schema, orient="row")


def _echoes(plan: Plan, table: Table, header: str) -> int:
    """The rows in which the column only repeats the customer's name, city or the like."""
    person = [
        h for field in ("customer_name", "first_name", "last_name") for h in plan.columns.get(field, ())
    ]
    private = [h for h in table.header if h != header and table.is_text(h) and (h in person or is_private(h))]
    if not table.is_text(header) or not private:
        return 0
    same = pl.any_horizontal(pl.col(header) == pl.col(other) for other in private)
    return int(table.cells.select((same & table.filled(header)).sum()).item())


def decide_attributes(plan: Plan, stats: Stats) -> tuple[Plan, list[str]]:
    kept = {
        name: attribute
        for name, attribute in plan.attributes.items()
        if (ATTRIBUTE, name) in stats and _is_kept(attribute, stats[ATTRIBUTE, name])
    }
    if not kept:
        return replace(plan, attributes={}), []
    named = ", ".join(f"{name} ({' or '.join(attribute.headers)})" for name, attribute in kept.items())
    refusal = Hint(" To leave one out, use ", Option("map", {next(iter(kept)): ""}), ".")
    return replace(plan, attributes=kept), [Message(f"Kept for conditions and breakdowns: {named}.", refusal)]


def _is_kept(attribute: AttributeColumn, seen: pl.DataFrame) -> bool:
    counts, labels = dict(seen.select("of", "count").rows()), seen["label"].count()
    recur = attribute.was_kept_before or labels <= max(_FEW_LABELS, _MOST_LABELS_PER_ROW * counts["rows"])
    return not counts["unfit"] and counts["rows"] > 2 * counts["echoes"] and labels <= MOST_LABELS and recur


def without_refused(plan: Plan, rows: pl.DataFrame) -> pl.DataFrame:
    if plan.kind != "orders":
        return rows
    kept = [ATTRIBUTE + name for name in plan.attributes]
    rows = rows.drop(name for name in rows.columns if name.startswith(ATTRIBUTE) and name not in kept)
    return rows.with_columns(pl.lit(None, TEXT).alias(name) for name in kept if name not in rows)
