"""The report's sections, a few to a page, and the report as a file."""

from starlette.responses import FileResponse, Response

from regulars.jobs.kinds import ReportJob
from regulars.store.database.jobs import Links
from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.next_steps import next_step, troubles
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/")
def overview(context: RequestContext) -> Response:
    folder = context.state.folder
    step = next_step(folder, context.shop.contents(wait=False))
    return context.results(
        "overview", has_report=folder.report_path.is_file(), troubles=troubles(folder), step=step
    )


@routes.get("/forecast")
def forecast(context: RequestContext) -> Response:
    return context.results("forecast")


@routes.post("/report")
def write_report(context: RequestContext) -> Response:
    return context.start_job(ReportJob(), Links("/?done=report"))


@routes.get("/report", is_download=True)
def download_report(context: RequestContext) -> Response:
    if not context.state.folder.report_path.is_file():
        return context.notice(404, "No report yet", "Make one with “Share as a report” on the overview.")
    return FileResponse(context.state.folder.report_path, filename="report.html")
