"""Shows progress in place of a page that takes a while, and keeps the page for the browser's next request."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable

from starlette.responses import Response

FIRST_WAIT_SECONDS = 0.25
_LATER_WAIT_SECONDS = 15.0  # less than a proxy's time limit
_KEPT_SECONDS = 2  # by a page that nobody is waiting for; it would soon be out of date


class SlowPages:
    def __init__(self) -> None:
        self._under_way: dict[Hashable, asyncio.Future[Response]] = {}

    async def page(self, key: Hashable, make: Callable[[], Awaitable[Response]]) -> Response | None:
        """None if it is not ready yet. Asking again goes on waiting for the same one."""
        page, seconds = self._under_way.get(key), _LATER_WAIT_SECONDS
        if page is None:
            page = self._under_way[key] = asyncio.ensure_future(make())
            seconds = FIRST_WAIT_SECONDS
            page.add_done_callback(
                lambda done: done.get_loop().call_later(_KEPT_SECONDS, self._drop, key, done)
            )
        await asyncio.wait([page], timeout=seconds)
        if not page.done():
            return None
        self._drop(key, page)
        return page.result()

    def clear(self) -> None:
        """After a change, which the pages under way may lack."""
        self._under_way.clear()

    def _drop(self, key: Hashable, page: asyncio.Future[Response]) -> None:
        if self._under_way.get(key) is page:
            del self._under_way[key]
        if not page.cancelled():
            page.exception()  # or asyncio would log it, though it may only be the user's mistake
