"""The pages and pictures of a catalogue."""

import json

import polars as pl
import pytest
from importing import CLEAN_LINES, HEADER, ROWS, imported, lines, refusal, saved, table

from regulars.ingest.parsers.urls import read_urls

PAGE, PICTURE = "https://shop.example/mug", "https://cdn.example/mug.jpg"


@pytest.mark.parametrize(
    "header",
    ["sku,url,image_url", "id,link,image_link,title", "SKU,Permalink,Images", "SKU,Product URL,Image Src"],
)
def test_usual_headers(shop, header):
    imported(shop, f"{header}\nA,{PAGE},{PICTURE}{',Mug' * ('title' in header)}\n")
    assert table(shop, "products", "product_id", "url", "image_url") == [("A", PAGE, PICTURE)]


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (f"{PICTURE}, https://cdn.example/b.jpg", PICTURE),
        (f"{PICTURE}|https://cdn.example/b.jpg", PICTURE),
        ("/a.jpg, /b.jpg", "/a.jpg"),
        ("https://cdn.example/w_400,h_400/a.jpg", "https://cdn.example/w_400,h_400/a.jpg"),
        ("//cdn.example/mug.jpg", PICTURE),
        (" /blue mug ", "/blue%20mug"),
        ("javascript:alert(1)", None),
        ("data:image/png;base64,AAAA", None),
        ("/\\other.example", None),
        ("/\t/other.example", None),
        ("mug.jpg", None),
        ("https://", None),
    ],
)
def test_only_web_addresses_are_kept(written, kept):
    urls, left_out = read_urls(pl.Series("Images", [written, "", None]))
    assert urls.to_list() == [kept, None, None]
    assert len(left_out) == (kept is None)


@pytest.mark.parametrize("as_frame", [False, True])
def test_pictures_may_be_records(shop, as_frame):
    products = [
        {"sku": "A", "name": "Mug", "images": [{"id": 7, "src": PICTURE}]},
        {"sku": "B", "images": []},
    ]
    shop.import_(pl.DataFrame(products) if as_frame else saved(shop, json.dumps(products), "products.json"))
    assert table(shop, "products", "image_url") == [(PICTURE,), (None,)]


def test_addresses_do_not_make_a_catalogue_of_other_files(shop):
    imported(shop, HEADER.replace("\n", ",url,Image\n") + ROWS.replace("\n", f",{PAGE},{PICTURE}\n"))
    assert lines(shop) == CLEAN_LINES
    assert table(shop, "products", "url") == []
    assert "pages.csv" in refusal(shop, f"id,url\n1,{PAGE}\n", "pages.csv")


def test_shopify_gives_every_variant_a_page_and_a_picture(shop):
    imported(
        shop,
        "Handle,Title,Option1 Value,Variant SKU,Variant Price,Image Src,Variant Image\n"
        "pot,Pot,Blue,B,30,/first.jpg,\npot,,Red,R,30,/second.jpg,\npot,,Green,G,30,,/green.jpg\n"
        "pot,,,,,/third.jpg,\nlid,Lid,Small,L,3,,\n",
    )
    assert table(shop, "products", "product_id", "url", "image_url") == [
        ("B", "/products/pot", "/first.jpg"),
        ("R", "/products/pot", "/first.jpg"),
        ("G", "/products/pot", "/green.jpg"),
        ("L", "/products/lid", None),
    ]
