"""Countries as ISO 3166 codes."""

import gettext
import re
from functools import cache

from regulars.errors import RegularsError
from regulars.reference.words import fold, words

_LANGUAGES = ("de", "fr", "es", "zh_CN", "it", "nl", "pt")
# Short and former names. A country that has split, such as Yugoslavia, has no code to stand for it.
_EVERYDAY_NAMES = {
    "AE": "UAE; Emirates; VAE",
    "BA": "Bosnia",
    "BF": "Upper Volta",
    "BN": "Brunei",
    "BY": "Byelorussia; Belorussia; Weißrussland",
    "CD": "DRC; DR Congo; RD Congo; DR Kongo; Congo Kinshasa; Kongo Kinshasa; Zaire",
    "CG": "Congo Brazzaville; Kongo Brazzaville",
    "CI": "Ivory Coast; Elfenbeinküste",
    "CN": "Mainland China; PRC; PR China; 中国大陆",
    "CV": "Cape Verde",
    "FK": "Falkland Islands; Falklands",
    "FM": "Micronesia",
    "GB": "UK; Britain; Great Britain; England; Scotland; Wales; Northern Ireland; Großbritannien; "
    "Grande-Bretagne; Gran Bretaña; Angleterre; Inglaterra",
    "GR": "EL",
    "HK": "Hong Kong SAR; Hong Kong SAR China; 中国香港",
    "IE": "Eire; Republic of Ireland",
    "KH": "Kampuchea",
    "KP": "DPRK",
    "KR": "Korea; Republic of Korea",
    "LA": "Lao PDR",
    "LK": "Ceylon",
    "LY": "Libyan Arab Jamahiriya",
    "MF": "Saint Martin",
    "MK": "Macedonia; FYROM; FYR Macedonia; Republic of Macedonia; Former Yugoslav Republic of Macedonia; "
    "Mazedonien; Macédoine",
    "MM": "Burma; Birma",
    "MO": "Macau; Macau SAR; Macao SAR; Macao SAR China; 中国澳门",
    "NL": "Holland",
    "PN": "Pitcairn Islands",
    "PS": "Palestine; Palestinian Territory; Palestinian Territories; Occupied Palestinian Territory",
    "RU": "Russia; Russland; Russie; Rusia",
    "SH": "Saint Helena",
    "SX": "Sint Maarten",
    "SZ": "Swaziland",
    "TC": "Turks and Caicos",
    "TL": "East Timor",
    "TR": "Turkey",
    "TT": "Trinidad",
    "TW": "Chinese Taipei; Republic of China; 中国台湾",
    "US": "America; Vereinigte Staaten von Amerika; EE UU",
    "VA": "Vatican; Vatican City; Holy See",
    "VI": "US Virgin Islands",
    "XK": "XK; Kosovo",
    "ZA": "RSA",
}
_FILLERS = {"the", "of", "and"}
_SPELLED_OUT = {"st": "saint", "rep": "republic", "dem": "democratic", "is": "islands", "isl": "islands"}
_REMARK = re.compile(r"(.+?)\s*[(/]([^()/]+)\)?")


def _key(name: str) -> str:
    """The same for "Congo, The Democratic Republic of the" and "Dem. Rep. Congo"."""
    said = words(re.sub(r"\b(\w)\.|['’]", r"\1", name))
    return " ".join(sorted(_SPELLED_OUT.get(word, word) for word in said if word not in _FILLERS))


@cache
def _names(translated: bool) -> dict[str, str]:
    """The code for each name, both folded and as its `_key`."""
    import pycountry

    translators = [
        gettext.translation("iso3166-1", pycountry.LOCALES_DIR, [language], fallback=True)
        for language in (_LANGUAGES if translated else ())
    ]
    named, codes = {}, {}
    for country in pycountry.countries:
        names = [getattr(country, kind, country.name) for kind in ("name", "official_name", "common_name")]
        names += [translator.gettext(name) for translator in translators for name in names]
        named.update(dict.fromkeys(names, country.alpha_2))
        codes.update({fold(code): country.alpha_2 for code in (country.alpha_2, country.alpha_3)})
    named.update({name: code for code, names in _EVERYDAY_NAMES.items() for name in names.split(";")})
    return codes | {form(name): code for name, code in named.items() for form in (_key, fold)}


def find_country(text: str) -> str | None:
    if text.lower() in ("n/a", "#n/a"):  # folded, these would be Namibia
        return None
    for names in map(_names, (False, True)):
        if code := names.get(fold(text)) or names.get(_key(text)):
            return code
    # "Myanmar (Burma)" names one country twice. "Georgia (US)" names two, and so none.
    parts = found.groups() if (found := _REMARK.fullmatch(text)) else ()
    codes = set(map(find_country, parts))
    return codes.pop() if len(codes) == 1 else None


def country_code(text: str) -> str:
    """The code of a country that the user named."""
    code = find_country(text)
    if code is None:
        raise RegularsError(f"{text!r} is not a country. Give its two-letter code, such as DE.")
    return code
