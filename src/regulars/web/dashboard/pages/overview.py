"""The report's sections, a few to a page, and the report as a file."""

from starlette.responses import FileResponse, Response

from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit

routes = Routes()


@routes.get("/")
def overview(visit: Visit) -> Response:
    return visit.results("overview")


@routes.get("/sales")
def sales(visit: Visit) -> Response:
    return visit.results("sales")


@routes.get("/forecast")
def forecast(visit: Visit) -> Response:
    return visit.results("forecast")


@routes.post("/report")
def write_report(visit: Visit) -> Response:
    return visit.work.start("Writing the report", ("report", [], {}), then="/?done=report", back="/")


@routes.get("/report")
def download_report(visit: Visit) -> Response:
    if not visit.site.folder.report_path.is_file():
        return visit.notice(404, "No report yet", "Make one with “Share as a report” on the overview.")
    return FileResponse(visit.site.folder.report_path, filename="report.html")
