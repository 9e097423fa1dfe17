import pytest

from regulars.reference.countries import find_country

NAMES = {
    "CD": "Democratic Republic of the Congo|Congo, Democratic Republic of the|Congo (Kinshasa)|Dem. Rep. Congo|Zaire",
    "CG": "Congo|Republic of Congo|Congo - Brazzaville|Congo, Rep.",
    "MM": "Myanmar (Burma)|Burma|Myanmar/Burma",
    "KR": "Korea, South|Korea (Republic of)|Korea, Rep.",
    "KP": "Korea, North|Democratic People’s Republic of Korea",
    "GM": "Gambia, The|The Gambia",
    "BA": "Bosnia & Herzegovina|Bosnia-Herzegovina",
    "KN": "St. Kitts & Nevis",
    "VI": "U.S. Virgin Islands|Virgin Islands (US)",
    "VG": "Virgin Islands (British)",
    "GB": "United Kingdom (UK)|U.K.",
    "US": "United States (US)|U.S.A.",
    "SZ": "Swaziland|Eswatini (Swaziland)",
    "MK": "Macedonia (FYROM)",
    "NL": "The Netherlands|Netherlands (the)",
    "GE": "Georgia",
    None: "Georgia (US)|Yugoslavia|Netherlands Antilles|N/A|European Community|Unspecified|the|-|Germany/Austria",
}


@pytest.mark.parametrize("code", NAMES)
def test_inverted_former_and_short_names(code):
    names = NAMES[code].split("|")
    assert {name: find_country(name) for name in names} == dict.fromkeys(names, code)


def test_no_two_countries_share_a_name():
    import pycountry

    for country in pycountry.countries:
        names = (getattr(country, kind, country.name) for kind in ("name", "official_name", "common_name"))
        assert set(map(find_country, names)) == {country.alpha_2}
