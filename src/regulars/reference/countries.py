"""Countries as ISO 3166 codes."""

import gettext
from functools import cache

from regulars.errors import RegularsError
from regulars.reference.words import fold

_LANGUAGES = ("de", "fr", "es", "zh_CN", "it", "nl", "pt")
_EVERYDAY_NAMES = {
    "GB": "UK; Great Britain; England; Scotland; Wales; Northern Ireland; Großbritannien",
    "US": "America; Vereinigte Staaten von Amerika; EE UU",
    "IE": "Eire; Republic of Ireland",
    "ZA": "RSA",
    "NL": "Holland; The Netherlands",
    "AE": "UAE",
    "KR": "Korea; Republic of Korea; Korea, South",
    "RU": "Russia; Russland; Russie; Rusia",
    "TR": "Turkey",
    "GR": "EL",
    "CN": "Mainland China; PRC; 中国大陆",
    "HK": "Hong Kong SAR; 中国香港",
    "MO": "Macau",
    "CI": "Ivory Coast",
    "XK": "XK; Kosovo",
}


@cache
def _names(translated: bool) -> dict[str, str]:
    import pycountry

    translators = [
        gettext.translation("iso3166-1", pycountry.LOCALES_DIR, [language], fallback=True)
        for language in (_LANGUAGES if translated else ())
    ]
    codes = {}
    for country in pycountry.countries:
        names = [getattr(country, kind, country.name) for kind in ("name", "official_name", "common_name")]
        names += [translator.gettext(name) for translator in translators for name in names]
        codes.update({fold(name): country.alpha_2 for name in (*names, country.alpha_2, country.alpha_3)})
    codes.update({fold(name): code for code, names in _EVERYDAY_NAMES.items() for name in names.split(";")})
    return codes


def find_country(text: str) -> str | None:
    if text.lower() in ("n/a", "#n/a"):  # folded, these would be Namibia
        return None
    return _names(False).get(fold(text)) or _names(True).get(fold(text))


def country_code(text: str) -> str:
    """The code of a country that the user named."""
    code = find_country(text)
    if code is None:
        raise RegularsError(f"{text!r} is not a country. Give its two-letter code, such as DE.")
    return code
