"""Recognises which column holds which field: by the usual headers first, then by words and values.

A header that is found by its words needs values that fit, such as numbers for a quantity. A word such as
ship, birth or cost rules a column out. The one column of dates, or of emails, is found under any header that
does not rule it out.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from regulars.ingest.mapping.fields import (
    BARE_HEADERS,
    CUSTOMER_FIELDS,
    FIELDS,
    HEADERS,
    PHONE_HEADERS,
    PRICE_FIELDS,
    PRODUCT_FIELDS,
    VAGUE_TOTALS,
    VARIANT_FIELDS,
    headers_in,
    spellings,
)
from regulars.ingest.mapping.header_words import Fit, fits, is_about_something_else, meanings, says_nothing
from regulars.ingest.mapping.presets.preset import Preset
from regulars.ingest.mapping.sample import Sample, has_look
from regulars.reference.words import fold

Columns = Mapping[str, tuple[str, ...]]
Choice = dict[str, str]  # a value for the option `map`

# In the order in which they get their columns.
_GUESSED = (
    *("ordered_at", "email", "customer_id", "customer_name", "order_id", "unit_price", "quantity"),
    *("product_id", "product_name", "line_total", "order_total", "status", "payment_status"),
)
_LINE_PRICES = {"unit_price", "line_total"}
_LINE_FIGURES = {"order_discount": "discount", "order_refund": "refund"}


@dataclass(frozen=True)
class Recognised:
    columns: Columns
    undecided: tuple[Choice, ...] = ()  # the choices, where the first rows leave a field open


def usual_columns(header: Iterable[str], kind: str, mapped: Mapping[str, str]) -> Columns:
    """The columns that the user has `mapped`, and those under a usual header."""
    free = [name for name in header if name not in mapped.values()]
    return _with_mapped(
        _by_usual_headers(free, kind, [n for n in FIELDS[kind] if n not in mapped]), kind, mapped
    )


def find_columns(
    sample: Sample, kind: str, mapped: Mapping[str, str], preset: Preset | None = None
) -> Recognised:
    """The headers of each field that the table has. What the user has `mapped` comes first."""
    free = [name for name in sample.header if name not in mapped.values()]
    if preset:
        found, wanted = _declared_columns(preset, free, mapped)
        free = [name for name in free if name not in preset.headers]
    else:
        wanted = [name for name in FIELDS[kind] if name not in mapped]
        found = _by_usual_headers(free, kind, wanted)
        date = found.get("ordered_at")
        if date and not _holds(sample, date[0], "ordered_at"):  # "Time" or "Day" may stand beside the dates
            dates, _ = _best(sample, [name for name in free if name != date[0]], "ordered_at")
            if len(dates) == 1:
                return find_columns(sample, kind, {**mapped, "ordered_at": dates[0]})
    columns, undecided = dict(_with_mapped(found, kind, mapped)), tuple[Choice, ...]()
    for name in _GUESSED:
        if name not in wanted or not _is_lacking(name, kind, columns, preset):
            continue
        headers, fit = _best(sample, _unused(free, columns), name, columns.get("ordered_at", ()))
        if len(headers) == 1 and (fit < Fit.DOUBTFUL or name in ("ordered_at", "email")):
            columns[name] = (headers[0],)
        elif headers and (fit < Fit.DOUBTFUL or _needs_an_answer(name, columns, free)):
            undecided = undecided or tuple({name: h} for h in [*headers, *[""] * (len(headers) == 1)])
    # A phone never takes the place of the id, email or name that tells a file's customers apart.
    if "phone" in wanted and not preset and not CUSTOMER_FIELDS.isdisjoint(columns):
        phones = [h for h in _unused(free, columns) if fold(h) in PHONE_HEADERS and sample.holds(h, "phone")]
        columns |= {"phone": (phones[0],)} if phones else {}
    if PRODUCT_FIELDS.isdisjoint(columns):  # then "Parent ID" or "Size" is the order's
        columns = {name: headers for name, headers in columns.items() if name not in VARIANT_FIELDS}
    if preset and preset.kind == "orders" and not undecided:
        undecided = _renamed_price(sample, preset, _unused(free, columns), columns, mapped)
    # In a log of unknown layout, a product's name stands in for its id. Only a preset tells the two apart.
    fields = (*FIELDS[kind], "product_name") if preset and kind == "events" else FIELDS[kind]
    return Recognised({name: columns[name] for name in fields if name in columns}, undecided)


def look_alikes(sample: Sample, columns: Columns) -> dict[str, list[str]]:
    """The unused columns that look like the date, the customer, the price or the quantity."""
    found: dict[str, list[str]] = {}
    for header in _unused(sample.header, columns):
        named, blank = fits(header), says_nothing(header)
        is_an_id = (
            "id" in meanings(header) and set(meanings(header)) <= {"id", "unknown"} and fold(header) != "id"
        )
        looks = {
            "ordered_at": sample.holds(header, "date"),
            "customer_id": named.get("customer_id", Fit.WRONG) < Fit.WRONG
            or ((is_an_id or fold(header) == "name") and columns.keys().isdisjoint(CUSTOMER_FIELDS)),
            "email": sample.holds(header, "email"),
            "unit_price": "unit_price" in named
            or (columns.keys().isdisjoint(PRICE_FIELDS) and sample.holds(header, "decimal")),
            "quantity": "quantity" in named
            or (blank and "quantity" not in columns and sample.holds(header, "few units")),
        }
        if name := next((name for name in looks if looks[name] and _holds(sample, header, name)), None):
            found.setdefault(name, []).append(header)
    return found


def vague_headers(header: list[str], *, only_usual: bool = False) -> list[str]:
    """Those such as "Amount" or "Total", likeliest to be a line's money first."""
    ranks = {name: [VAGUE_TOTALS.index(s) for s in spellings(name) if s in VAGUE_TOTALS] for name in header}
    usual = sorted((name for name in header if ranks[name]), key=lambda name: min(ranks[name]))
    worded = sorted((name for name in header if "total" in fits(name)), key=lambda name: fits(name)["total"])
    return usual if usual or only_usual else worded


def _with_mapped(found: Columns, kind: str, mapped: Mapping[str, str]) -> Columns:
    columns = {name: (title,) for name, title in mapped.items() if title and name in FIELDS[kind]}
    if "unit_price" in columns:  # the user's word outranks a total that was only recognised
        found = {name: headers for name, headers in found.items() if name != "line_total"}
    return {**columns, **found}


def _unused(header: Iterable[str], columns: Columns) -> list[str]:
    used = headers_in(columns)
    return [name for name in header if name not in used]


def _by_usual_headers(header: list[str], kind: str, wanted: list[str]) -> Columns:
    spelled = {name: spellings(name) for name in header if not name.startswith("\x00")}
    found: dict[str, tuple[str, ...]] = {}
    # Whole headers go first, so that "Discount (%)" is a rate before "Discount" can be an amount.
    for spelling in range(3):
        present = {forms[spelling] for forms in spelled.values()}
        for name in wanted:
            usual = (*HEADERS[name], *BARE_HEADERS.get(kind, {}).get(name, ()))
            if name in found or present.isdisjoint(usual):
                continue
            ranked = [
                (usual.index(forms[spelling]), h)
                for h, forms in spelled.items()
                if forms[spelling] in usual and not (spelling and _remark_rules_out(h, name))
            ]
            if ranked:
                best = min(ranked, key=lambda match: match[0])[1]
                found[name] = (best,)
                del spelled[best]
    # A bare "id" beside products numbers the lines, not the orders.
    if fold(found.get("order_id", ("",))[0]) == "id" and found.keys() & PRODUCT_FIELDS:
        del found["order_id"]
    return found


def _remark_rules_out(header: str, name: str) -> bool:
    """As in "Date (shipped)" or "Price (cost)". "Price (per kg)" and "Date (shop time)" are not ruled out."""
    remark = header.replace("[", "(").partition("(")[2]
    is_one_word = meanings(remark) == ("other",) and fold(remark) not in ("kg", "lb", "lbs", "currency")
    return name in ("ordered_at", "unit_price", "quantity") and is_one_word


def _declared_columns(
    preset: Preset, free: list[str], mapped: Mapping[str, str]
) -> tuple[Columns, list[str]]:
    """The preset's columns, of which some may now be under a usual header; and the fields that are still missing."""
    declared = {name: tuple(h for h in preset.headers_of(name) if h in free) for name in preset.columns}
    found = {name: headers for name, headers in declared.items() if headers and name not in mapped}
    missing = [name for name in declared if name not in found and name not in mapped and name in HEADERS]
    if preset.kind == "products":  # an owner may have added columns, such as the countries
        others = [name for name in FIELDS["products"] if name not in declared and name not in mapped]
        unknown = [name for name in free if name not in preset.headers]
        return {**_by_usual_headers(unknown, preset.kind, others), **found}, []
    if preset.kind != "orders":
        return found, []
    # A further date, such as that of payment, is blank on some orders, so it only stands in for a lost one.
    has_only_a_stand_in = (
        "ordered_at" in found and found["ordered_at"][0] != preset.headers_of("ordered_at")[0]
    )
    sought = {_LINE_FIGURES.get(name, name): name for name in missing} | {name: name for name in missing}
    sought |= {"ordered_at": "ordered_at"} if has_only_a_stand_in else {}
    unknown = [name for name in free if name not in preset.headers]
    renamed = _by_usual_headers(unknown, preset.kind, list(sought))
    if has_only_a_stand_in:
        dates = [name for name in unknown if fits(name).get("ordered_at", Fit.WRONG) <= Fit.PLAIN]
        renamed = {"ordered_at": (dates[0],), **renamed} if len(dates) == 1 else renamed
    return found | {sought[name]: headers for name, headers in renamed.items()}, missing


def _renamed_price(
    sample: Sample, preset: Preset, unknown: list[str], columns: Columns, mapped: Mapping[str, str]
) -> tuple[Choice, ...]:
    """The choices for a price whose new header does not say what the platform's own column holds."""
    if _LINE_PRICES.isdisjoint(preset.columns) or not _LINE_PRICES.isdisjoint([*columns, *mapped]):
        return ()
    prices = [header for name in sorted(_LINE_PRICES) for header in _best(sample, unknown, name)[0]]
    return tuple(
        {name: header} for header in prices or vague_headers(unknown) for name in sorted(_LINE_PRICES)
    )


def _is_lacking(name: str, kind: str, columns: Columns, preset: Preset | None) -> bool:
    """Whether a guess at the field would add to what the columns already say."""
    if name in columns:
        return False
    if kind != "orders":
        keys = next((keys for keys in (CUSTOMER_FIELDS, PRODUCT_FIELDS, {"order_id"}) if name in keys), None)
        return keys is not None and keys.isdisjoint(columns)
    if name == "unit_price":
        return "line_total" not in columns
    if name == "line_total":
        return not {"unit_price", "quantity"} <= columns.keys()
    if name == "order_total":
        return PRICE_FIELDS.isdisjoint(columns) and not preset
    return True


def _needs_an_answer(name: str, columns: Columns, header: list[str]) -> bool:
    """Whether the import would fail, or its money be wrong, without a field whose header is doubtful."""
    if name == "unit_price":
        return PRICE_FIELDS.isdisjoint(columns) and not vague_headers(header)
    return name == "ordered_at" or (name == "quantity" and _LINE_PRICES & columns.keys() == {"unit_price"})


def _best(sample: Sample, header: list[str], name: str, dates: tuple[str, ...] = ()) -> tuple[list[str], Fit]:
    """The columns that fit a field best, without those that only repeat another."""
    fitting = {h: fit for h in header if (fit := _fit(sample, h, name)) < Fit.WRONG}
    if name == "order_id":
        fitting = {h: fit for h, fit in fitting.items() if all(sample.follows(date, h) for date in dates)}
    fit = min(fitting.values(), default=Fit.WRONG)
    distinct = {tuple(sample.texts(h)): h for h in reversed(fitting) if fitting[h] == fit}
    return [h for h in fitting if h in distinct.values()], fit


def _fit(sample: Sample, header: str, name: str) -> Fit:
    fit = fits(header).get(name, Fit.WRONG)
    if has_look(header, "date"):  # the file has no header, and this is its first row
        return Fit.WRONG
    if name in ("ordered_at", "email") and not is_about_something_else(header):
        if sample.holds(header, "date" if name == "ordered_at" else "email"):
            return min(fit, Fit.DOUBTFUL)
        return (
            fit
            if "date" in meanings(header) and fit < Fit.DOUBTFUL and _holds(sample, header, name)
            else Fit.WRONG
        )
    return fit if fit < Fit.WRONG and _holds(sample, header, name) else Fit.WRONG


def _holds(sample: Sample, header: str, name: str) -> bool:
    """Whether the values could be the field's."""
    if name == "ordered_at":
        return sample.holds(header, "date") or sample.holds(header, "numbered date")
    if name == "email":
        return sample.holds(header, "email")
    if name == "payment_status":  # "Paid" may also hold money, a date or a way to pay
        return sample.holds(header, "paid or not")
    if not sample.values(header) or sample.holds(header, "date") or sample.holds(header, "flag"):
        return False
    if name in PRICE_FIELDS:
        return sample.holds(header, "money")
    if name == "quantity":
        return sample.holds(header, "units") and not sample.counts_rows(header)
    if name == "order_id" and "id" not in meanings(header):  # "Transaction" may hold a type, and "Sale" money
        return sample.holds(header, "code") or (
            "order" in meanings(header) and sample.holds(header, "serial")
        )
    if name in ("product_name", "customer_name", "status"):
        return sample.holds(header, "words") or (name == "status" and "id" in meanings(header))
    if name == "product_id" and "sku" not in meanings(header) and sample.counts_rows(header):
        return False
    is_number = all(value.endswith(".0") for value in sample.values(header))
    return is_number or not sample.holds(header, "decimal")
