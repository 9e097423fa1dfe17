"""A quarter's work in a browser, from an empty shop to what six weeks earned. It stops at the first surprise.

python benchmarks/quarter apparel        a made-up shop behind the tests' WooCommerce and Klaviyo
python benchmarks/quarter retail|olist   the public data, uploaded week by week; campaigns go to files

--phone walks at a phone's width. --pictures FOLDER keeps a picture of each page. Needs Chromium.
"""

import argparse
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import time_machine
from playwright.sync_api import sync_playwright

sys.path += [str(Path(__file__).parents[2] / folder) for folder in ("benchmarks", "tests")]

import apparel
from owner import Owner
from public_shops import Olist, OnlineRetail
from servers import Site, serving
from tasks import look_around

SHOPS = {"apparel": lambda: apparel, "retail": OnlineRetail, "olist": Olist}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shop", choices=SHOPS)
    parser.add_argument("--phone", action="store_true")
    parser.add_argument("--pictures", type=Path)
    parser.add_argument("--keep", type=Path, help="a new folder for the shop, which then stays")
    given = parser.parse_args()
    shop = SHOPS[given.shop]()
    with ExitStack() as stack:
        clock = stack.enter_context(time_machine.travel(shop.start()))
        folder = given.keep or Path(stack.enter_context(tempfile.TemporaryDirectory())) / "shop"
        state, address = stack.enter_context(serving(folder))
        site = stack.enter_context(Site())
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium")
        )
        size = {"width": 375, "height": 740} if given.phone else {"width": 1366, "height": 768}
        page, errors = browser.new_context(viewport=size).new_page(), []
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", errors.append)
        owner = Owner(page, given.pictures)
        page.goto(f"{address}/login?token={state.shop.create_key('login').token}")
        owner.reads("Welcome to Regulars")
        shop.walk(owner, state, site, stack, clock)
        look_around(owner)
        assert not errors, errors
        print(f"All {owner.seen} pages were as expected.")


if __name__ == "__main__":
    main()
