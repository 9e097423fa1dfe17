"""The products in a mail: the HTML to paste into a template, and values that stay text in it.

The values are made harmless before they are sent, since a template may or may not escape them.
"""

import re
from urllib.parse import quote

from regulars.connectors.http import Json

_LOOK_ALIKES = str.maketrans({"<": "‹", ">": "›", '"': "”", "|": "¦", "{": "❴", "}": "❵"})
TABLE = '<table role="presentation" width="100%" style="table-layout:fixed"><tr>\n{cells}\n</tr></table>'
CELL = """<td align="center" valign="top" style="padding:8px">
  {if_url}<a href="{url}" style="color:inherit">{end}
  {if_image}<img src="{image_url}" alt="" width="160" style="max-width:100%;border:0"><br>{end}
  {name}{if_url}</a>{end}<br>{price}
</td>"""


def inert(text: str | None) -> str:
    """Without the characters of HTML's tags and of the mailers' template languages."""
    return " ".join((text or "").translate(_LOOK_ALIKES).split())


def shown_products(properties: Json) -> list[dict[str, str]]:
    """Each with `name`, `url`, `image_url` and `price`, which are empty where they are not known."""
    return [
        {
            "name": inert(product["name"] or product["product_id"]),
            "url": _link(product["url"]),
            "image_url": _link(product["image_url"]),
            "price": _price(product["price"], properties["currency"]),
        }
        for product in properties["products"]
    ]


def _link(url: str | None) -> str:
    return quote(url, safe="%/:?#[]@!$&()+,;=") if url and re.match("(?i)https?://", url) else ""


def _price(amount: float | None, currency: str | None) -> str:
    return "" if amount is None else inert(f"{f'{amount:.2f}'.removesuffix('.00')} {currency or ''}")
