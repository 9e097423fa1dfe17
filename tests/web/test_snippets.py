from types import SimpleNamespace

import pytest

from regulars.web.snippets import LISTS, list_code, set_up

KEY = SimpleNamespace(token="pk_1", signing_secret="secret")


@pytest.mark.parametrize(
    ("platform", "country"),
    [
        ("shopify", 'data-country="{{ localization.country.iso_code }}"'),
        ("woocommerce", "'data-country' => WC()->customer ? WC()->customer->get_shipping_country()"),
        ("html", "data-country="),
    ],
)
def test_every_list_is_given_the_shoppers_country(platform, country):
    pasted_once = "".join(snippet.code for snippet in set_up(platform, "https://r.example", KEY).values())
    for name in LISTS:
        assert country in pasted_once + list_code(platform, name, "https://r.example", KEY)
