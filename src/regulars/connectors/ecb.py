"""Fetches the European Central Bank's table of historical exchange rates."""

import logging

from regulars.errors import RegularsError
from regulars.reference.rate_tables import MOST_BYTES, RateTable, ecb_table, packaged_table
from regulars.store.folder import ShopFolder
from regulars.store.writing import replace_file

log = logging.getLogger("regulars")

ECB_URL = "https://www.ecb.europa.eu/stats/eurofxref/eurofxref-hist.zip"
_TIMEOUT_SECONDS = 30


def update_rates(folder: ShopFolder, url: str | None) -> None:
    """Stores the table in the shop, if it is sound and newer than the rates that the shop has."""
    content = _download(url or ECB_URL)
    try:
        table = RateTable.parse(content)
        table.require_continuing(packaged_table())
    except ValueError as problem:
        raise RegularsError(
            f"The answer is not the ECB's table of historical rates: {problem}. The shop's rates are unchanged."
        ) from None
    folder.create()
    with folder.write_lock():
        fetched = folder.settings().fetched_rates
        is_damaged = fetched and not fetched.is_readable()
        known = ecb_table(None if is_damaged else fetched).last_day
        if table.last_day > known:
            replace_file(folder.rates_path, content)
            log.info("The ECB's rates now reach to %s, and no longer only to %s.", table.last_day, known)
        else:
            if is_damaged:
                folder.rates_path.unlink()
            log.info("Nothing is new: the shop already has the ECB's rates to %s.", known)


def _download(url: str) -> bytes:
    import httpx

    content = bytearray()
    try:
        with httpx.stream("GET", url, timeout=_TIMEOUT_SECONDS, follow_redirects=True) as response:
            if not response.is_success:
                raise _failure(f"the server answered {response.status_code}")
            for part in response.iter_bytes():
                content += part
                if len(content) > MOST_BYTES:
                    raise _failure("the answer is far too large")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _failure(str(error).rstrip(".") or type(error).__name__) from None
    return bytes(content)


def _failure(reason: str) -> RegularsError:
    return RegularsError(f"The ECB's table could not be fetched: {reason}. The shop's rates are unchanged.")
