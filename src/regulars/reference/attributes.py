"""Which further columns of an order file describe the order or its customer, and how they are stored.

Addresses and names cannot be told by their values, nor by a list of their headers in every language. So a column
is kept only if its header or all of its values are known to be something else.
"""

import re
from enum import Enum
from typing import NamedTuple

import polars as pl

from regulars.reference.words import camel_words, fold, folded_list
from regulars.schema import TEXT

DISCOUNT_CODE = "discount_code"
CODE_SEPARATOR = ", "  # between an order's discount codes


class Content(Enum):
    """What a column's header says that it holds. That decides how its values are checked."""

    CODES = "codes"  # any number of them
    METHODS = "methods"  # of paying or shipping, to which details may be attached
    LABELS = "labels"  # a few
    UNKNOWN = "unknown"


class AttributeColumn(NamedTuple):
    headers: tuple[str, ...]  # each row takes the first that is not blank
    content: Content
    was_kept_before: bool = False


_KNOWN = {
    DISCOUNT_CODE: "discount code, discount codes, coupon code, coupon codes, promo code, promotion code, "
    "promotional code, voucher code, offer code, coupon items, coupons used, used coupons, coupons, coupon, "
    "rabattcode, gutscheincode, aktionscode, code promo, code de réduction, code de remise, código de descuento, "
    "código promocional, código de cupón, cupón, cupom, codice sconto, kortingscode, 优惠码, 折扣码",
    "payment_method": "payment method title, payment method, payment type, payment mode, payment gateway, "
    "method of payment, mode of payment, payment, zahlungsart, zahlungsmethode, zahlungsweise, zahlart, "
    "mode de paiement, moyen de paiement, método de pago, forma de pago, forma de pagamento, metodo di pagamento, "
    "betaalmethode, 支付方式, 付款方式",
    "shipping_method": "shipping method title, shipping method, delivery method, shipping service, versandart, "
    "versandmethode, mode de livraison, método de envío, metodo di spedizione, verzendmethode, 配送方式, 运送方式",
    "traffic_source": "traffic source, referring site, referring domain, referrer url, referrer domain, 流量来源",
    **{f"utm_{part}": f"utm {part}" for part in ("source", "medium", "campaign", "content", "term")},
}
ATTRIBUTE_FIELDS = {field: folded_list(headers) for field, headers in _KNOWN.items()}

# What a header is about is its last word, the end of a compound or, in Romance languages, its first word.
_LAST_WORDS = folded_list(
    "segment, region, territory, market, marketplace, zone, type, group, tier, level, class, mode, method, source, "
    "medium, channel, campaign, gender, sex, language, locale, device, platform, browser, store, warehouse, branch, "
    "priority, plan, program, programme, membership, cohort, industry, sector, carrier, courier, gateway, persona, "
    "band, bracket, season, occasion, frequency, loyalty, acquisition"
)
_ENDINGS = folded_list(
    "customer category, client category, loyalty status, member status, membership status, vip status, age range, "
    "segment, typ, gruppe, stufe, quelle, kanal, kampagne, sprache, geschlecht, filiale, vertriebsregion, groep, "
    "类型, 等级, 来源, 渠道, 性别, 分组, 语言, 细分, 大区, 邮寄方式"
)
_FIRST_WORDS = folded_list(
    "segment, segmento, type, tipo, groupe, grupo, gruppo, niveau, nivel, canal, canale, campagne, campaña, langue, "
    "idioma, sexe, sexo, magasin, tienda"
)
# A header with one of these words is about a person's details, about a product, or about bookkeeping.
_PRIVATE = re.compile(
    r"\b(names?|nom|nombre|nome|first|last|recipient|contact|street|rue|calle|city|town|ville|ciudad|zip|postal"
    r"|postcode|company|employer|empresa|societe|phone|mobile|tel|e?mail|ip|notes?|comments?|message|tracking"
    r"|iban|number|by)\b|add?ress|direccion|strasse|stadt|firma|姓名|地址|城市|联系"
)
_NOT_OF_THE_ORDER = re.compile(
    r"\b(line|lineitem|items?|products?|produit|producto|variant|sku|tax|vat|currency|time|row|record|transaction)\b"
    r"|artikel|produkt|waren|商品|产品|(bill|ship|deliver)\w* (to )?(region|zone)"
)
# A field that is not used, or a second column for one, is no attribute.
_TAKEN = ("", "month", "country", "channel", "product", "returned", "available")
_PLUG_IN_PREFIX = re.compile(r"^(meta )?(wc )?order attribution |^meta ")


def attribute_name(header: str) -> str:
    """`Ship Mode` and `ShipMode` are `ship_mode`."""
    spaced = " ".join(camel_words(header))
    return _PLUG_IN_PREFIX.sub("", spaced).replace(" ", "_")


def known_field(header: str) -> tuple[str, int] | None:
    """The one of `ATTRIBUTE_FIELDS` that the header names, and the header's rank among that field's."""
    spelled = fold(attribute_name(header.replace("(s)", "")).removeprefix("order_"))
    found = ((field, usual.index(spelled)) for field, usual in ATTRIBUTE_FIELDS.items() if spelled in usual)
    return next(found, None)


def is_private(header: str) -> bool:
    return bool(_PRIVATE.search(attribute_name(header).replace("_", " ")))


def content_of(name: str) -> Content | None:
    """For an `attribute_name`. None if the column is never kept."""
    if name in ATTRIBUTE_FIELDS:
        return Content.METHODS if name.endswith("_method") else Content.CODES
    said = name.split("_")
    if name in _TAKEN or is_private(name) or _NOT_OF_THE_ORDER.search(" ".join(said)):
        return None
    is_label = said[-1] in _LAST_WORDS or said[0] in _FIRST_WORDS or fold(name).endswith(_ENDINGS)
    return Content.LABELS if is_label else Content.UNKNOWN


def packed(values: pl.DataFrame) -> pl.Series:
    """Each row as the column `attributes` holds it: a JSON object of what is not blank, or null."""
    pairs = (
        pl.when(pl.col(name).is_not_null()).then(
            pl.struct(pl.col(name).cast(pl.String)).struct.json_encode().str.slice(1).str.strip_suffix("}")
        )
        for name in sorted(values.columns)
    )
    joined = pl.concat_str(pairs, separator=",", ignore_nulls=True).replace("", None)
    return values.select(attributes=pl.format("{{{}}}", joined).cast(TEXT)).to_series()


def attribute_values(attributes: pl.Series, name: str) -> pl.Series:
    """One attribute of each row of a `packed` column."""
    distinct = attributes.drop_nulls().unique()
    values = distinct.cast(pl.String).str.json_decode(pl.Struct({name: pl.String})).struct.unnest()
    lookup = pl.DataFrame({"packed": distinct, "value": values.to_series()})
    return attributes.to_frame("packed").join(lookup, on="packed", how="left", maintain_order="left")["value"]


def attribute_names(attributes: pl.Series) -> set[str]:
    """Those that any row of a `packed` column has."""
    distinct = attributes.drop_nulls().unique().cast(pl.String)
    keys = distinct.str.extract_all(r'[{,]"\w+":').explode(empty_as_null=False)
    return set(keys.str.strip_chars('{,":').unique())
