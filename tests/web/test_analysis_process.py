"""A large shop's pages and listings, which a second process works out."""

import asyncio
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.responses import Response

from regulars.errors import StorageError
from regulars.web.dashboard.slow_pages import SlowPages

PAGES = [
    *(
        "/",
        "/sales?by=product",
        "/sales?download=1",
        "/value?since=nonsense",
        "/customer?id=C1",
        "/audiences",
    ),
    *("/recommendations?customer=C1", "/customer?id=nobody", "/customer/data?id=nobody"),
]
LISTINGS = [
    "/v1/customers?limit=2&offset=3",
    "/v1/customers?where=(",
    "/v1/customers/C1",
    "/v1/customers/nobody",
]


def test_a_second_process_gives_the_same_answers_and_shows_progress(serve, live_shop, monkeypatch):
    served = serve(live_shop)
    state, browser, client = served.state, served.browser(), served.client()
    browser.get("/login", params={"token": state.shop.create_key("login").token})

    def answers():
        found = [*map(browser.get, PAGES), *map(client.get, LISTINGS)]
        return [(answer.status_code, answer.text) for answer in found]

    expected = answers()
    assert not state.is_large
    monkeypatch.setattr("regulars.web.state._SMALL_SHOP", 0)
    state._start_analysis_if_large()
    monkeypatch.setattr(state.shop, "contents", None)  # the server's own shop no longer answers
    monkeypatch.setattr(state.shop, "status", None)

    progress = browser.get("/", headers={"Accept": "text/html"})
    assert (progress.status_code, progress.headers["refresh"]) == (202, "0; url=/")
    assert answers() == expected

    form = {"csrf": re.search(r'name="csrf" value="(\w+)"', progress.text)[1], "gap_days": "11"}
    assert browser.post("/settings/policy", data=form).status_code == 303
    assert state.shop.contact_policy().gap_days == 11

    ended = state._analysis
    ended.stop()
    with ThreadPoolExecutor() as threads:
        call = threads.submit(state.analyse, repr)
        while state._analysis is ended:
            time.sleep(0.01)
        state._stopping.set()
        state._analysis.stop()
        with pytest.raises(StorageError, match="Try again"):
            call.result()


def test_a_slow_page_is_made_once_and_not_kept_over_a_change(monkeypatch):
    monkeypatch.setattr("regulars.web.dashboard.slow_pages.FIRST_WAIT_SECONDS", 0)

    async def visit():
        pages, numbers = SlowPages(), iter("123")

        async def make():
            page = Response(next(numbers))
            await asyncio.sleep(0.01)
            return page

        found = [await pages.page("a", make) for _ in range(3)]
        pages.clear()
        found += [await pages.page("a", make) for _ in range(2)]
        return [page and page.body for page in found]

    assert asyncio.run(visit()) == [None, b"1", None, None, b"3"]
