"""One request, as a page sees it."""

import hmac
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from regulars.errors import NotReadyError, RegularsError
from regulars.report.formatting import Money
from regulars.report.sections import Sections
from regulars.store.uploads import Upload
from regulars.web.dashboard.rendering import link, templates

if TYPE_CHECKING:
    from regulars.web.dashboard.work import Work
    from regulars.web.state import ServerState


class RequestContext:
    def __init__(self, request: Request, state: "ServerState", work: "Work") -> None:
        self.request, self.state, self.shop, self.work = request, state, state.shop, work
        self.fields: ImmutableMultiDict[str, str] = request.query_params  # of a POST, its form
        self.session: str | None = None  # its token, once that has been checked
        self.upload: Upload | None = None
        self.problem: str | None = None

    @property
    def cookie_name(self) -> str:
        """Browsers share cookies between ports, and two shops may run on one machine."""
        port = self.request.headers.get("host", "").rpartition(":")[2]
        return f"regulars_{port}" if port.isdecimal() else "regulars"

    @property
    def is_https(self) -> bool:
        return "https" in (self.request.url.scheme, self.request.headers.get("x-forwarded-proto"))

    @property
    def csrf(self) -> str:
        return hmac.new(self.session.encode(), b"csrf", "sha256").hexdigest() if self.session else ""

    def text(self, name: str, default: str = "") -> str:
        return self.fields.get(name, "").strip() or default

    def number(self, name: str, label: str, default: float, least: float, most: float) -> float:
        try:
            value = float(self.text(name) or default)
        except ValueError:
            value = math.nan
        if not least <= value <= most:
            raise RegularsError(f"{label} must be a number from {least:,} to {most:,}.")
        return value

    def integer(self, name: str, label: str, default: int, least: int, most: int) -> int:
        value = self.number(name, label, default, least, most)
        if value % 1:
            raise RegularsError(f"{label} must be a whole number.")
        return int(value)

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """A refusal inside the block is shown on the page, beside what was typed."""
        try:
            yield
        except NotReadyError:
            raise
        except RegularsError as error:
            self.problem = str(error)

    def page(self, template: str, code: int | None = None, /, **values: Any) -> Response:
        page = templates().get_template(f"{template}.html").render(context=self, **values)
        return HTMLResponse(page, code or (400 if self.problem else 200))

    def results(self, template: str, /, **values: Any) -> Response:
        """A page about a build. It may show the report's sections."""
        contents = self.shop.contents(wait=False)
        status = contents.status
        shared = {"section": Sections(contents, in_dashboard=True), "money": Money(status["currency"])}
        return self.page(template, contents=contents, status=status, **shared, **values)

    def notice(self, code: int, heading: str, message: str) -> Response:
        return self.page("notice", code, heading=heading, message=message)


def redirect(path: str, /, **query: object) -> Response:
    return RedirectResponse(link(path, **query), 303)
