"""Reads a cell that lists items, such as "2x Green tea, 1x Mug" or "Mug x 2; Tea (Qty: 1)"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

_COUNT = r"(?P<count>-?[0-9]{1,5}(?:[.,][0-9]{1,3})?)"
_TIMES = r"(?:[x×✕*]|&times;)"
_LABEL = r"(?:qty|quantity|menge|anzahl|qté|quantité|cantidad|数量)\.?\s*[:=：]?\s*"
_LEADING = re.compile(
    rf"(?is){_COUNT}\s*(?:x(?=\s|(?-i:[A-Z][a-z]))|[×✕*]|&times;|pcs?\b\.?)\s*(?P<name>\S.*)"
)
_TRAILING = (
    re.compile(rf"(?is)(?P<name>.*?\S)[\s,:–-]*[(\[]?(?<![a-z]){_LABEL}{_COUNT}[)\]]?"),
    re.compile(
        rf"(?is)(?P<name>.*\S)\s*[(\[]\s*(?:{_TIMES}\s*(?=[0-9]+[)\]])|(?=[0-9]+\s*(?:{_TIMES}|pcs?))){_COUNT}\s*(?:{_TIMES}|pcs?)?[)\]]"
    ),
    re.compile(rf"(?s)(?P<name>.*\S)(?:\s+x|\s+X(?=\s)|\s*(?:[×✕*]|&times;))\s*{_COUNT}"),
)
_BRACKETED = re.compile(r"(?s)(?P<name>.*\S)\s*\((?P<count>[0-9]{1,2})\)")
_MONEY = r"(?:[$€£¥] ?[0-9][0-9.,]*|[0-9][0-9.,]*[.,][0-9]{2}(?: ?[$€£]| [A-Z]{3})?)"
_PRICED = re.compile(
    rf"(?s)(.*\S)(?:\s*@\s*({_MONEY}|[0-9]+)(?: each)?|\s*\(({_MONEY})\)|\s[-–=]\s({_MONEY}))"
)
# "30 x 40 cm" and "6 x 330ml" describe a product.
_MEASURE = re.compile(r"""(?i)[0-9.,]+\s*[x×*]\s*[0-9.,]+\s*(?:[cm]?m|in|inch|ft|[mc]?l|k?g|oz|["”])?""")
_ENDS_IN_A_MEASURE = re.compile(r"[0-9]\s*[x×*]\s*[0-9]{2,}$")
LINE_ENDS = r"\s*(?:[\r\n]+|<br ?/?>)\s*"
SEPARATORS = (LINE_ENDS, r"\s*(?<!&times)(?<!&amp)[;；]\s*", r"\s*\|\s*")
COMMA = r"\s*(?:,\s+|[，、]|,(?![0-9])|(?<![0-9]),| \+ )\s*"
_ANY_SEPARATOR = re.compile(f"({'|'.join((*SEPARATORS, COMMA))})")
_LONGEST_ITEM = 1_000


class Item(NamedTuple):
    name: str
    units: str | None = None
    price: str | None = None
    leads: bool = False  # the count comes before the name


@dataclass(frozen=True)
class ListStyle:
    """How a column writes its lists."""

    counts_lead: bool
    bare_counts: bool = False  # "Mug (2)"
    has_prices: bool = False  # on every item, unlike "Gift card - $25"
    # Between items that may have no count. Any other separator parts only items that have one.
    separator: str | None = None

    def items(self, cell: str) -> list[Item]:
        parts = re.split(self.separator, cell) if self.separator else [cell]
        return [
            item for part in parts if part.strip(" ,;|") for item in self._counted_items(part.strip(" ,;|"))
        ]

    def _counted_items(self, text: str) -> list[Item]:
        pieces = _ANY_SEPARATOR.split(text)
        texts: list[str] = []
        is_open = False  # the last text still waits for its count
        for at in range(0, len(pieces), 2):
            before, piece = pieces[at - 1] if at else "", pieces[at]
            item, is_last = self._item(piece), at == len(pieces) - 1
            after_comma = bool(re.fullmatch(COMMA, before))
            is_measure = _MEASURE.fullmatch(piece) or (
                not item.leads and not is_last and _ENDS_IN_A_MEASURE.search(piece)
            )
            # In "1x Batteries, AA x 4", the second part is still the name.
            is_in_a_name = after_comma and self.counts_lead and not item.leads and not is_open
            counted = item.units and not is_measure and not is_in_a_name
            if texts and ((is_open and not item.leads) if counted else (is_open or self.counts_lead)):
                texts[-1] += before + piece
                is_open = is_open and not counted
            else:
                texts.append(piece)
                is_open = not counted
        return [self._item(text) for text in texts]

    def _item(self, text: str) -> Item:
        if len(text) > _LONGEST_ITEM:
            return Item(text)
        priced = self.has_prices and _PRICED.fullmatch(text)
        rest, price = (priced[1], priced[priced.lastindex or 0]) if priced else (text, None)
        trailing = (*_TRAILING, _BRACKETED) if self.bare_counts else _TRAILING
        for pattern in (_LEADING, *trailing) if self.counts_lead else (*trailing, _LEADING):
            if found := pattern.fullmatch(rest):
                return Item(found["name"], found["count"].replace(",", "."), price, pattern is _LEADING)
        return Item(rest, None, price)


def find_style(cells: Sequence[str], *, is_plural: bool) -> ListStyle | None:
    """None unless the cells are lists. `is_plural`: the header is one such as "Items"."""
    leading = sum(bool(_LEADING.match(cell)) for cell in cells)
    bracketed = sum(bool(_BRACKETED.fullmatch(cell[-_LONGEST_ITEM:])) for cell in cells)
    style = ListStyle(2 * leading > len(cells), bracketed > 0.9 * len(cells), has_prices=True)
    if not all(item.price for cell in cells for item in style.items(cell)):
        style = replace(style, has_prices=False)
    lists = [style.items(cell) for cell in cells]
    counted = [[item for item in items if item.units] for items in lists]
    # A few names with an "x" make no list, and neither do sizes: most lines of any shop are of few units.
    plausible = [items for items in counted if any(abs(float(item.units or 0)) < 10 for item in items)]
    has_several = any(len(items) > 1 for items in plausible)
    has_ones = any(item.units == "1" for items in counted for item in items)
    are_all_counted = len(plausible) == len(cells) and not any(map(_MEASURE.search, cells))
    are_all_counted &= len(cells) > 1 or "×" in cells[0]
    is_list = has_several or ((has_ones or are_all_counted) and not style.bare_counts)
    if 2 * len(plausible) > len(cells) and is_list:
        is_always_counted = all(item.units for items in lists for item in items)
        lines = LINE_ENDS if is_plural and not has_ones else None
        separator = None if is_always_counted and has_ones else _separator(cells, style, is_plural) or lines
        return replace(style, separator=separator)
    separator = _separator(cells, style, is_plural)
    return ListStyle(style.counts_lead, separator=separator) if separator else None


def _separator(cells: Sequence[str], style: ListStyle, is_plural: bool) -> str | None:
    """What parts items that have no count. Most of the parts must also be sold alone, unless the header says so."""

    def names(texts: Sequence[str]) -> list[str]:
        return [item.name for text in texts for item in style.items(text)]

    for separator in (*SEPARATORS, COMMA):
        split = [re.split(separator, cell) for cell in set(cells)]
        alone = set(names([parts[0] for parts in split if len(parts) == 1]))
        listed = names([part for parts in split if len(parts) > 1 for part in parts])
        if listed and (
            (is_plural and separator != COMMA) or sum(n in alone for n in listed) > 0.6 * len(listed)
        ):
            return separator
    return None
