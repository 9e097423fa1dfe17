"""The words in which shops write a variant's options: sizes, colours, and the labels before them.

The patterns are for lower-case text in English, German, French, Spanish, Italian, Portuguese, Dutch and Chinese.
"""

import polars as pl

OPTION_SEPARATOR = " / "


def _any_of(listed: str) -> str:
    return f"(?:{'|'.join(listed.split())})"


_SIZE_LABEL = _any_of(
    "sizes? größe grösse groesse gr taille pointure talla tamaño taglia tamanho maat 尺码 尺寸"
)
_OTHER_LABEL = _any_of(
    """colou?rs? farbe couleur colore cor kleur 颜色分类 颜色 style stil material matière materiale flavou?r geschmack
    saveur sabor scent duft parfum shade finish pattern muster motif length länge longueur width weight gewicht poids
    peso capacity capacité dimensions? fit grind option variante? 规格 款式"""
)
LABEL = f"(?:{_SIZE_LABEL}|{_OTHER_LABEL})"

_NUMBER = "[0-9]{1,3}(?:[.,][0-9]{1,3}| ?[½⅓⅔]| [12]/[23])?"  # four digits alone are a year or a model
_UNIT_OF_AMOUNT = _any_of("mg g gr kg oz lbs? ml cl dl l litres? liters? fl[.]?[\\x20]?oz gb tb")
_UNIT = _any_of(
    f"""mm cm m in inch inches ft " ” '' {_UNIT_OF_AMOUNT}
    y yrs? years? mos? months? t jahre monate ans mois años meses anni mesi anos jaar maanden 码 岁"""
)
_REGION = _any_of("eur? uk us fr de it jp au")
_LETTERS = "(?:x{0,6}[sl]|m|[1-9] ?x[sl]?|xg{1,2}|gg|pp)"
_SIZE_WORD = _any_of(
    """small medium large big mini petite tall regular short long single double twin queen king newborn
    one[\\x20-]?size os osfa klein mittel gro(?:ß|ss) einheitsgröße petit moyen(?:ne)? grande? unique pequeñ[oa]
    median[oa] única piccol[oa] medi[oa] unica pequen[oa] médio groot 均码 [大中小]号"""
)
_MEASURE = f"(?:{_REGION} ?|[wl])?(?:[0-9]?{_NUMBER} ?{_UNIT}|{_NUMBER}(?: ?(?:{_REGION}|[a-hrsw]|dd))?)"
_ONE_SIZE = f"(?:{_LETTERS}码?|(?:(?:x+|[2-9]x|extra|super)[ -]?)?{_SIZE_WORD}|a[0-6]|{_MEASURE})"
_SIZE = rf"(?:{_SIZE_LABEL}\.? ?[:：]? ?)?{_ONE_SIZE}(?: ?[-–/x×( ] ?{_ONE_SIZE}\)?)*"

_COLOUR_WORD = _any_of(
    """black white gr[ae]y red blue green yellow orange purple pink brown beige navy teal turquoise aqua cream ivory
    khaki olive burgundy maroon charcoal silver gold tan taupe coral mint lilac lavender violet indigo magenta cyan
    mustard rust sage sand natural nude camel ecru fuchsia peach plum lime bronze copper graphite multi(?:colou?r)?
    schwarz wei(?:ß|ss) grau rot blau grün gruen gelb lila rosa braun silber türkis anthrazit oliv natur bunt
    noire? blanc(?:he)? grise? rouge bleue? verte? jaune violette rose marron argent doré marine bordeaux écru kaki
    negr[oa] blanc[oa] roj[oa] azul verde amarill[oa] naranja morad[oa] marrón plata dorad[oa]
    ner[oa] bianc[oa] grigi[oa] ross[oa] blu giall[oa] arancione viola marrone argento oro
    pret[oa] branc[oa] cinza vermelh[oa] amarel[oa] laranja rox[oa] marrom
    zwart wit grijs rood blauw groen geel oranje paars roze bruin zilver goud"""
)
_SHADE_BEFORE = _any_of(
    """light dark pale deep bright hot off heather royal sky baby forest army dusty pastel neon matte? burnt ice
    midnight ocean space slate steel stone wine hell dunkel licht donker"""
)
_SHADE_AFTER = _any_of(
    "marl melange heather meliert clair foncé ciel chiné claro oscuro marino chiaro scuro escuro"
)
_ONE_COLOUR = (
    f"(?:(?:{_SHADE_BEFORE}[ -]?)?{_COLOUR_WORD}(?: {_SHADE_AFTER})?|[深浅]?[黑白灰红蓝绿黄橙紫粉棕米金银]色)"
)
_COLOUR = f"{_ONE_COLOUR}(?: ?(?:[-/&+ ]|and ) ?{_ONE_COLOUR})*"

# What follows the name of a brand or a collection, as in "Alpaca - Socks".
_KIND_OF_GOODS = _any_of(
    """hat cap beanie sock scarf scarves glove mitten shirt tee top blouse sweater jumper cardigan hoodie sweatshirt
    jacket coat vest dress skirt trouser pant jean legging shorts bra brief shoe boot sneaker slipper belt bag tote
    wallet backpack necklace bracelet ring earring pendant mug cup bowl plate teapot vase candle blanket throw
    cushion pillow towel rug lamp chair table sofa desk shelf poster sticker notebook shampoo conditioner soap serum
    lotion cleanser mütze socken schal handschuhe pullover jacke hose kleid tasche tasse kette kissen decke bonnet
    chaussette écharpe gant pull veste pantalon robe sac collier bague gorro calcetines bufanda guante camiseta
    chaqueta vestido bolso taza"""
)


def is_size(option: pl.Expr) -> pl.Expr:
    """Whether an option is a size, such as `XL`, `Small`, `32x34`, `EU 42`, `250 g` or `2-3 years`."""
    return _matches(option, f"^{_SIZE}$")


def is_amount(option: pl.Expr) -> pl.Expr:
    """Whether a size only says how much, such as `250 g` or `1 l`, so that another would do too."""
    return _matches(option, f"[0-9] ?{_UNIT_OF_AMOUNT}$")


def is_letter_size(option: pl.Expr) -> pl.Expr:
    return _matches(option, f"^{_LETTERS}$")


def is_colour(option: pl.Expr) -> pl.Expr:
    """Whether an option is a colour and nothing more, such as `Red`, `Dunkelblau` or `Black/White`."""
    return _matches(option, f"^{_COLOUR}$")


def is_kind_of_goods(text: pl.Expr) -> pl.Expr:
    return _matches(text, rf"(?:^|[ -]){_KIND_OF_GOODS}(?:e?s)?(?: \(.*\))?$")


def split_options(variant: pl.Expr) -> pl.Expr:
    """`M / Red`, `M, Red` and `Size : M- Colour : Red` are all ["M", "Red"]; `S/M` and `1,5 l` stay whole."""
    parted = (
        variant.str.replace_all(r"(?:^|[,;|]| ?- | / )[^-,;|/:：]{1,30}[:：]", "\n")
        .str.replace_all(r"([0-9]),([0-9]{1,2} ?[a-zA-Z]|5$)", "$1\t$2")
        .str.replace_all(r" [-–/] |[,;|，；]", "\n")
        .str.replace_all("\t", ",", literal=True)
    )
    return parted.str.extract_all(r"[^\n ](?:[^\n]*[^\n ])?")


def _matches(text: pl.Expr, pattern: str) -> pl.Expr:
    return text.str.strip_chars().str.to_lowercase().str.contains(pattern)
