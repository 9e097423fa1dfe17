"""The web addresses of a catalogue: a product's page and its picture."""

import polars as pl

from regulars.ingest.readers.table import SPACES

# Browsers read a backslash as a slash and skip control characters, which could turn a path into a host.
_USABLE = r"^(?i:https?://[^/\\\p{Cc}]|/)[^\\\p{Cc}]*$"
# A bare comma does not end an address: image services write their options as "w_400,h_400".
_FURTHER_ADDRESSES = r"(?is)(?:\s*[,;|\n]\s*https?://|\s*[,;|\n]\s*//|[,;]\s+/|\s*\|).*"
_LONGEST = 2000


def read_urls(cells: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
    """The first address of each cell, if it is http(s) or starts at the site's root; and the values left out."""
    written = _as_text(cells).str.strip_chars(SPACES).replace("", None)
    first = written.str.replace(_FURTHER_ADDRESSES, "").str.replace("^//", "https://")
    usable = first.str.contains(_USABLE) & (first.str.len_chars() <= _LONGEST)
    urls = first.str.replace_all(" ", "%20").set(~usable.fill_null(False), None)
    return urls, written.filter(~usable).unique(maintain_order=True).to_frame("v")


def _as_text(cells: pl.Series) -> pl.Series:
    """Platforms' APIs give pictures as lists of records, such as `[{"src": …}]`."""
    if isinstance(cells.dtype, pl.List):
        return _as_text(cells.list.first())
    if isinstance(cells.dtype, pl.Struct):
        for key in ("src", "url"):
            if key in cells.struct.fields:
                return _as_text(cells.struct.field(key))
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = cells.cast(pl.String).replace("[]", None)  # a JSON file's records come as text
        return text.str.extract(r'^\[\{.*?"(?:src|url)": ?"([^"]*)"').fill_null(text)
    return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
