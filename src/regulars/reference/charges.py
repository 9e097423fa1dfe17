"""Tells postage, fees, gift cards and adjustments from merchandise, by what a name is about.

A name is about its last noun: "dotcom postage" is postage, and "postage stamp mug" is a mug.
"""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable
from typing import Protocol

import polars as pl

from regulars.reference.words import words

SHIPPING, FEE, GIFT_CARD, DISCOUNT, ADJUSTMENT = "shipping", "fee", "gift card", "discount", "adjustment"


def _by_noun(kinds: dict[str, str]) -> dict[str, str]:
    return {" ".join(words(name)): kind for kind, names in kinds.items() for name in names.split(",")}


# Hardly any product's name ends in one of these.
_PLAIN_NOUNS = _by_noun(
    {
        SHIPPING: "postage, shipping, versand, versandkosten, versandpauschale, lieferkosten, frais de port, "
        "frais de livraison, frais d'expédition, gastos de envío, verzendkosten, spedizione, p&p, s&h, "
        "package protection, 运费, 邮费, 快递费",
        FEE: "fee, fees, surcharge, commission, gebühr, gebühren, zuschlag, nachnahme, comisión, 手续费, 服务费",
        GIFT_CARD: "gift card, gift cards, giftcard, egift card, gift voucher, gift certificate, gutschein, "
        "geschenkgutschein, geschenkkarte, carte cadeau, chèque cadeau, bon cadeau, tarjeta regalo, "
        "tarjeta de regalo, cadeaubon, 礼品卡",
        DISCOUNT: "discount, discounts, rabatt, descuento, 折扣, 优惠券",
        ADJUSTMENT: "adjustment, adjustments, bad debt, write off, refund, store credit, credit note, "
        "gutschrift, erstattung, remboursement, reembolso, ajuste, 补差价, 差价",
    }
)
# These also end products' names ("baby carriage"), so they count only among qualifiers.
_AMBIGUOUS_NOUNS = _by_noun(
    {
        SHIPPING: "carriage, delivery, freight, post, courier, porto, lieferung, livraison, envío, frete, "
        "flat rate, local pickup, ups ground",
        FEE: "charge, charges, handling, tax, vat, duty, duties, gratuity, donation, gift wrapping, "
        "insurance, frais, mwst, pfand, trinkgeld, pourboire, propina",
        GIFT_CARD: "voucher",
        DISCOUNT: "coupon, promo, promotion, rebate, remise",
        ADJUSTMENT: "adjust, correction, rounding, goodwill, korrektur",
    }
)
# These count only as the whole name, or beside a plain noun: a "service manual" is a book.
_WHOLE_NAME_NOUNS = _by_noun({SHIPPING: "ship", FEE: "tip", ADJUSTMENT: "manual, credit, samples"})
# Each of these is also the whole name of some goods, so a stock code speaks against the charge.
_ALSO_GOODS = {"post", "porto", "ship", "tip"}
# A fee for one of these is what the shop sells.
_SOLD_FOR_A_FEE = re.compile(
    r"\b(member|subscription|course|tuition|lesson|workshop|training|coaching|consult|registration|enrol|rental"
    r"|licen[cs]e|design|mitglied|kurs|teilnahme|leih)"
)
# German and Chinese write a qualifier and its noun as one word.
_COMPOUND = re.compile(
    r"(?<=\w)(gebuhr|gebuhren|zuschlag|versand|versandkosten|gutschein|运费|邮费|差价|手续费)\b"
)
_QUALIFIER_WORDS = """
    standard estandar express economy priority expedited
    ground air flat rate free next same day days overnight first second class 1st 2nd tracked signed recorded
    special international domestic worldwide local uk eu us usa europe zone dhl ups fedex usps dpd gls hermes
    mail paket parcel and packing packaging p cost costs price extra additional upgrade protection order bank
    card payment transaction processing service admin paypal stripe amazon ebay etsy marketplace restocking
    return late environmental cod cash on small customs import sales entry de und of the eur usd gbp e digital
    klarna afterpay shopify seller selling listing referral platform gateway merchant chargeback cancellation
    convenience fuel rush minimum fulfillment fulfilment storage fba conversion
"""
_QUALIFIERS = set(_QUALIFIER_WORDS.split())
_NOUNS = _WHOLE_NAME_NOUNS | _AMBIGUOUS_NOUNS | _PLAIN_NOUNS
_NOUN = re.compile(rf"(?<!\S)({'|'.join(sorted(_NOUNS, key=len, reverse=True))})(?!\S)")
_DETAIL = re.compile(r"\s[-–/]\s|[:(\[]|\s(?:to|via|nach|code)\s|[0-9]+元", re.IGNORECASE)
_MODEL_NUMBER = re.compile(r"\D+ [0-9.]+")
_LONGEST_WITH_UNKNOWN_WORDS = 3
# A charge is hardly ever bought alone or several times over. Postage is in a good part of the orders.
_MOST_LIKE_GOODS, _FEWEST_ORDERS, _LEAST_SHARE = 0.1, 3, 0.2

# Of some product ids: the orders that have each `(id, "orders")`, those that have it `(id, "like goods")`, and `ALL`.
OrderCounts = Counter[tuple[str, str]]
ALL = ("", "all orders")


def charge_kind(code: str, name: str | None) -> str | None:
    """The kind of charge, or None for merchandise."""
    head = _DETAIL.split(name or code)[0]
    text = " ".join(word for word in words(head) if not word.isdigit()).replace("royal mail", "mail")
    text, compounds = _COMPOUND.subn(r" \1", text)
    nouns, subject = _NOUN.findall(text), text.split()
    if not nouns:
        return None
    last = nouns[-1]
    # Stock has numbered codes; a short name under a code without a number is bookkeeping.
    bookkeeping = not re.search(r"\d", code) or last in code.casefold()
    if not bookkeeping and " ".join(words(name or "")) in _ALSO_GOODS:
        return None
    if _PLAIN_NOUNS.keys().isdisjoint(nouns):
        is_a_model = _MODEL_NUMBER.fullmatch(head) and len(subject) == 1  # "Charge 5"
        if is_a_model or (len(subject) > 1 and not _WHOLE_NAME_NOUNS.keys().isdisjoint(nouns)):
            return None
    if set(_NOUN.sub("", text).split()) <= _QUALIFIERS:
        kinds = [_NOUNS[noun] for noun in nouns]
        # A "shipping refund" is about shipping, and so never undoes a sale of the same amount.
        return SHIPPING if SHIPPING in kinds else kinds[-1]
    if last not in _PLAIN_NOUNS or not re.search(rf"{last}( (eur|usd|gbp))?$", text):
        return None
    if {"free", "with", "incl", "including", "plus", "no", "inkl", "mit", "for"} & set(subject):
        return None
    if _NOUNS[last] == GIFT_CARD:
        return GIFT_CARD
    if _NOUNS[last] == FEE and _SOLD_FOR_A_FEE.search(text):
        return None
    unmistakable = compounds or last in ("postage", "shipping", "package protection")
    return (
        _NOUNS[last]
        if (bookkeeping or unmistakable) and len(subject) <= _LONGEST_WITH_UNKNOWN_WORDS
        else None
    )


def _doubtful_noun(code: str, name: str | None) -> str | None:
    """For a charge without a code, the noun of its name if goods are called so too: "Porto", "Adoption fee"."""
    head = words(_DETAIL.split(code)[0])
    if name not in (None, code) or not head:
        return None
    unknown = set(_NOUN.sub("", " ".join(words(code))).split()) - _QUALIFIERS
    if head == ["porto"]:
        return "porto" if unknown or words(code) == head else None
    is_qualified = set(_NOUN.sub("", " ".join(head)).split()) <= _QUALIFIERS
    return head[-1] if head[-1] in ("fee", "fees", "commission") and not is_qualified else None


def count_orders(sales: pl.DataFrame, ids: list[str]) -> OrderCounts:
    """From the `order_key, product_id, quantity` of whole orders' sales."""
    is_alone = pl.col("product_id").n_unique().over("order_key") == 1
    lines = sales.with_columns(like_goods=is_alone | (pl.col("quantity") > 1))
    orders = lines.filter(pl.col("product_id").is_in(ids)).group_by("product_id", "order_key")
    counts = OrderCounts({ALL: sales["order_key"].n_unique()})
    for id, _, like_goods in orders.agg(pl.any("like_goods")).iter_rows():
        counts.update({(id, "orders"): 1, (id, "like goods"): like_goods})
    return counts


def _is_sold_like_goods(code: str, noun: str, counts: OrderCounts) -> bool:
    orders = counts[code, "orders"]
    is_rare = orders < max(_FEWEST_ORDERS, _LEAST_SHARE * counts[ALL])
    return counts[code, "like goods"] > _MOST_LIKE_GOODS * orders or (is_rare and noun not in ("fee", "fees"))


class Overrides(Protocol):
    """The ids or names that the shop's owner has declared to be merchandise or charges."""

    @property
    def merchandise(self) -> list[str]: ...
    @property
    def charges(self) -> list[str]: ...


def charge_kinds(
    products: pl.DataFrame,
    settings: Overrides,
    counted: Callable[[list[str]], Iterable[OrderCounts]] = lambda _: (),
    known: Container[str] = (),
) -> pl.Series:
    """For each `product_id` and `product_name`, its kind of charge or null. The settings have the last word.

    `counted` gives `count_orders` for parts of the orders. It is called only if a name leaves a doubt, and the
    id is not `known` to be a charge.
    """
    code, name = pl.col("product_id").cast(pl.String), pl.col("product_name").cast(pl.String)
    plain = pl.coalesce(name, code).str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()
    suspects = products.with_row_index().filter(
        plain.str.replace_all(r"[\W_]+", " ").str.contains_any(list(_NOUNS))
    )
    named = suspects.select("index", code, name).rows()
    found = {row: charge_kind(id, title) for row, id, title in named}
    if not (settings.charges or any(found.values())):
        return pl.Series("charge", dtype=pl.String).clear(products.height)
    doubts = [
        (row, id, noun)
        for row, id, title in named
        if found[row] and id not in known and (noun := _doubtful_noun(id, title))
    ]
    if doubts:
        counts = sum(counted([id for _, id, _ in doubts]), OrderCounts())
        found |= {row: None for row, id, noun in doubts if _is_sold_like_goods(id, noun, counts)}
    kind = pl.int_range(pl.len()).replace_strict(found, default=None, return_dtype=pl.String)

    def listed(entries: list[str]) -> pl.Expr:
        lower = [entry.lower() for entry in entries]
        return code.str.to_lowercase().is_in(lower) | name.str.to_lowercase().is_in(lower)

    kind = pl.when(listed(settings.charges)).then(kind.fill_null(FEE)).otherwise(kind)
    return products.select(
        charge=pl.when(listed(settings.merchandise)).then(None).otherwise(kind)
    ).to_series()


def usual_names(counts: pl.DataFrame) -> pl.DataFrame:
    """Each `product_id` with the `product_name` that most of its paid `lines` have."""
    name = pl.col("product_name")
    ranked = counts.drop_nulls("product_id").sort(name.is_null(), -pl.col("lines").cast(pl.Int64), name)
    return ranked.unique("product_id", keep="first", maintain_order=True).select("product_id", name)
