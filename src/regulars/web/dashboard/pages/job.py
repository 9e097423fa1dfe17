"""The progress of a job, and the way on from it."""

from copy import copy

from starlette.responses import Response

from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit, redirect

routes = Routes()


@routes.get("/job")
def progress(visit: Visit) -> Response:
    errand = visit.work.errands.get(visit.text("id"))
    # A copy, or a job that ends just now would leave the page neither waiting nor sent on.
    job = copy(visit.site.jobs.get(visit.text("id"))) if errand else None
    if not (errand and job):
        return visit.notice(
            404, "Not found", "That task is no longer known. The server may have been restarted."
        )
    if job.state == "done" and errand.then:
        return redirect(errand.then)
    if job.state == "failed" and errand.back_explains:
        return redirect(errand.back, job=job.id)
    return visit.page("job", job=job, errand=errand)
