"""What a page's handler gets: the request's fields, the shop, and ways to respond."""

import hmac
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from regulars.errors import NotReadyError, RegularsError
from regulars.jobs.kinds import Job
from regulars.reference.money_text import Money
from regulars.report.sections import Sections
from regulars.store.database.jobs import Links
from regulars.store.database.storefront.experiments import Experiment, Experiments
from regulars.store.uploads import Upload
from regulars.web.dashboard.rendering import link, templates
from regulars.web.state import ServerState


class RequestContext:
    def __init__(self, request: Request, state: ServerState) -> None:
        self.request, self.state, self.shop = request, state, state.shop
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
    def address(self) -> str:
        """The server's, as this browser reaches it."""
        return f"{'https' if self.is_https else 'http'}://{self.request.headers['host']}"

    @property
    def csrf(self) -> str:
        return hmac.new(self.session.encode(), b"csrf", "sha256").hexdigest() if self.session else ""

    def text(self, name: str, default: str = "") -> str:
        return self.fields.get(name, "").strip() or default

    def texts(self, name: str) -> list[str]:
        """The values of a field that comes several times, without the blank ones."""
        return [text.strip() for text in self.fields.getlist(name) if text.strip()]

    def choice(self, name: str, choices: Mapping[str, object]) -> str:
        """The first, unless the field names another."""
        return self.text(name) if self.text(name) in choices else next(iter(choices))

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

    def running_experiment(self) -> Experiment | None:
        return Experiments(self.state.folder.manifest).running()

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """An error inside the block is shown on the page, beside what was typed."""
        try:
            yield
        except NotReadyError:
            raise
        except RegularsError as error:
            self.problem = error.message

    def page(self, template: str, code: int | None = None, /, **values: Any) -> Response:
        page = templates().get_template(f"{template}.html").render(context=self, **values)
        return HTMLResponse(page, code or (400 if self.problem else 200))

    def results(self, template: str, /, **values: Any) -> Response:
        """Render a page that shows a build's results, or sections of the report."""
        contents = self.shop.contents(wait=False)
        status = contents.status
        shared = {"section": Sections(contents, in_dashboard=True), "money": Money(status["currency"])}
        return self.page(template, contents=contents, status=status, **shared, **values)

    def notice(self, code: int, heading: str, message: str) -> Response:
        return self.page("notice", code, heading=heading, message=message)

    def start_job(self, job: Job, links: Links) -> Response:
        """Queue a job, and redirect to its page. A second click joins the job that is under way."""
        return redirect("/job", id=self.state.scheduler.submit(job, links))


def redirect(path: str, /, **query: object) -> Response:
    return RedirectResponse(link(path, **query), 303)
