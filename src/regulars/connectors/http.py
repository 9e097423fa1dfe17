"""The HTTP client of every connection. It retries, keeps credentials to one host, and keeps them out of messages."""

import ipaddress
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from itertools import islice
from typing import IO, Any, Self, TypeVar
from urllib.parse import quote

import httpx
import orjson
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from regulars.errors import RegularsError

T = TypeVar("T")
Json = dict[str, Any]

ATTEMPTS, TIMEOUT_SECONDS = 7, 60
MOST_BYTES = 2**26  # of an answer that is read into memory
_LONGEST_WAIT, _LONGEST_ANSWER = 120, 300  # seconds
_MOST_REDIRECTS = 3
_TRANSIENT_STATUSES = {408, 425, 429, 500, 502, 503, 504, *range(520, 531)}  # the last are Cloudflare's

# These log addresses and headers, which may be secrets.
_is_calling = ContextVar("is_calling", default=False)
for _name in ("httpx", "httpcore.http11", "httpcore.proxy"):
    logging.getLogger(_name).addFilter(lambda record: not _is_calling.get())


class ServiceError(RegularsError):
    """Another machine did not do what was asked. `status` is that of its answer, if it gave one."""

    def __init__(self, text: str, status: int | None = None) -> None:
        super().__init__(text)
        self.status = status
        self.answer: Json = {}  # the JSON of a refusal, which may say which rows it is about


class AccessError(ServiceError):
    """The credentials are wrong or revoked, or lack a permission. Only the owner can mend that."""


class TransientError(ServiceError):
    """Worth another attempt, after `wait` seconds if the service said how long."""

    def __init__(self, text: str, status: int | None = None, *, wait: float | None = None) -> None:
        super().__init__(text, status)
        self.wait = wait


@contextmanager
def tolerating(status: int) -> Iterator[None]:
    """An answer with this status ends the block without an error."""
    try:
        yield
    except ServiceError as error:
        if error.status != status:
            raise


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


def pause(seconds: float) -> None:
    """Every wait for a service goes through here."""
    time.sleep(seconds)


def checked_url(text: str) -> httpx.URL:
    """An address that credentials may be sent to. Without a scheme, it is HTTPS."""
    try:
        url = httpx.URL(text if "://" in text else f"https://{text}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if not url.host or "%" in url.host or url.scheme not in ("http", "https") or (url.port or 0) > 65_535:
        raise RegularsError("That is not a web address. Write it like https://shop.example.")
    if url.userinfo:
        raise RegularsError("Leave the name and password out of the address.")
    if url.scheme != "https" and not is_loopback(url):
        raise RegularsError("The address must begin with https://, or others could read what is sent.")
    return url


def is_loopback(url: httpx.URL) -> bool:
    try:
        return ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return url.host == "localhost"


def json_of(response: httpx.Response) -> Any:
    """Some WordPress plug-ins put a byte order mark first. A page in place of JSON is often a passing fault."""
    try:
        return orjson.loads(response.content.removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        raise TransientError("its answer is not JSON", response.status_code) from None


def time_of(response: httpx.Response) -> float:
    """When the service answered, in Unix seconds. Its own clock dates its changes, and ours may differ."""
    try:
        return parsedate_to_datetime(response.headers.get("Date", "")).timestamp()
    except ValueError:
        return time.time()


class Client:
    """Calls one host. `service` names it in messages, from which the `secrets` are removed."""

    def __init__(
        self,
        service: str,
        url: str,
        *,
        secrets: Iterable[str] = (),
        headers: Mapping[str, str] | None = None,
        patient: bool = True,
    ) -> None:
        """A client that is not `patient` gives up soon, for someone who waits at a prompt or a page."""
        self.service, self.url, self.secrets = service, checked_url(url), set(secrets)
        self._attempts, self._longest_wait = (ATTEMPTS, _LONGEST_WAIT) if patient else (2, 5)
        self._http = httpx.Client(
            headers={"User-Agent": f"Regulars/{version('regulars')}", **(headers or {})},
            timeout=TIMEOUT_SECONDS if patient else TIMEOUT_SECONDS / 4,
            trust_env=not is_loopback(self.url),  # a proxy would see plain HTTP
            verify=self.url.scheme == "https",  # loading the certificates takes a while
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str = "", **options: Any) -> Any:
        """The JSON of the answer, or None if it is empty. It may be sent twice. The options are those of `send`."""

        def attempt() -> Any:
            response = self.send(method, path, **options)
            return json_of(response) if response.content else None

        return self.retrying(attempt)

    def retrying(self, attempt: Callable[[], T]) -> T:
        """Calls `attempt` until it raises no `TransientError`, with waits that double."""

        def wait(state: RetryCallState) -> float:
            asked = getattr(state.outcome and state.outcome.exception(), "wait", None)
            return float(min(2 ** (state.attempt_number - 1) if asked is None else asked, self._longest_wait))

        retry, stop = retry_if_exception_type(TransientError), stop_after_attempt(self._attempts)
        try:
            return Retrying(sleep=pause, stop=stop, wait=wait, retry=retry, reraise=True)(attempt)
        except TransientError as error:
            raise self.failure(f"{error}. Try again later", error.status) from None

    def send(self, method: str, path: str = "", *, auth: Any = None, **options: Any) -> httpx.Response:
        """One attempt, for use inside `retrying`. `path` goes after the client's address. Options are httpx's."""
        with self._opened(method, path, auth, options) as response:
            return self._read(response)

    def download(self, file: IO[bytes]) -> None:
        """Writes what is at the client's address into a file, however large it is."""

        def attempt() -> None:
            file.seek(0)
            file.truncate()
            with self._opened("GET", "", None, {}) as response:
                file.writelines(response.iter_bytes())

        self.retrying(attempt)
        file.seek(0)

    def failure(self, reason: str, status: int | None = None) -> ServiceError:
        return ServiceError(f"The call to {self.service} failed: {self.quoted(reason)}.", status)

    def quoted(self, text: object) -> str:
        """A service's words, fit for a message."""
        said = str(text)
        for secret in sorted(filter(None, self.secrets), key=len, reverse=True):
            said = said.replace(secret, "[hidden]").replace(quote(secret, safe=""), "[hidden]")
        return " ".join(said.split())[:300].rstrip(".")

    @contextmanager
    def _opened(self, method: str, path: str, auth: Any, options: dict[str, Any]) -> Iterator[httpx.Response]:
        url = self.url.copy_with(path=f"{self.url.path.rstrip('/')}/{path.lstrip('/')}") if path else self.url
        calling = _is_calling.set(True)
        try:
            request = self._http.build_request(method, url, **options)
            for _ in range(_MOST_REDIRECTS + 1):
                with closing(self._http.send(request, auth=auth, stream=True)) as response:
                    if response.next_request is None:
                        self._require_success(response)
                        yield response
                        return
                    request = self._redirected(request, response.next_request)
            raise self.failure("it keeps redirecting")
        except (httpx.LocalProtocolError, httpx.InvalidURL, UnicodeError):  # their text quotes the header
            raise self.failure("an address or a key has a character that cannot be sent") from None
        except httpx.TimeoutException:
            raise TransientError("it did not answer in time") from None
        except httpx.HTTPError as error:
            raise TransientError(f"the connection failed ({error or type(error).__name__})") from None
        finally:
            _is_calling.reset(calling)

    def _redirected(self, request: httpx.Request, following: httpx.Request) -> httpx.Request:
        old, new = request.url, following.url
        if (new.scheme, new.netloc) != (old.scheme, old.netloc):
            raise self.failure(
                f"it redirects to {new.scheme}://{new.netloc.decode()}, where the credentials are not sent. "
                "If that is the right address, connect with it"
            )
        if following.method != request.method:
            raise self.failure("it redirects in a way that would lose what was sent")
        return following

    def _require_success(self, response: httpx.Response) -> None:
        if response.is_success:
            return
        found = _json_or_none(self._read(response))
        status, said = response.status_code, self.quoted(_complaint(found))
        answer = f"it answered {status}" + (f" ({said})" if said else "")
        if status in _TRANSIENT_STATUSES:
            raise TransientError(answer, status, wait=_seconds(response.headers.get("Retry-After", "")))
        if status in (401, 403):
            raise AccessError(
                f"{self.service} refused the credentials: {answer}. They may be mistyped or revoked.", status
            )
        refusal = self.failure(answer, status)
        refusal.answer = found if isinstance(found, dict) else {}
        raise refusal

    def _read(self, response: httpx.Response) -> httpx.Response:
        content, deadline = bytearray(), time.monotonic() + _LONGEST_ANSWER
        for part in response.iter_bytes():
            content += part
            if len(content) > MOST_BYTES:
                raise self.failure("its answer is far too large")
            if time.monotonic() > deadline:
                raise httpx.ReadTimeout("")
        headers = [pair for pair in response.headers.raw if pair[0].lower() != b"content-encoding"]
        return httpx.Response(response.status_code, headers=headers, content=bytes(content))


def _seconds(header: str) -> float | None:
    with suppress(ValueError):
        if (seconds := float(header)) >= 0:
            return seconds
    return None


def _json_or_none(response: httpx.Response) -> Any:
    try:
        return json_of(response)
    except TransientError:
        return None


def _complaint(found: Any) -> str:
    """The sentence in an error's JSON, under the names that services use."""
    while found and isinstance(found, dict | list):
        names = ("message", "detail", "error_description", "errors", "error", "title")
        found = found[0] if isinstance(found, list) else next(filter(None, map(found.get, names)), None)
    return found if isinstance(found, str) else ""
