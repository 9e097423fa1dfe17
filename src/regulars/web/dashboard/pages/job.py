"""The progress of a job, and the way on from it."""

from copy import copy

from starlette.responses import Response

from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/job")
def progress(context: RequestContext) -> Response:
    errand = context.work.errands.get(context.text("id"))
    # A copy, or a job that ends just now would leave the page neither waiting nor sent on.
    job = copy(context.state.jobs.get(context.text("id"))) if errand else None
    if not (errand and job):
        return context.notice(
            404, "Not found", "That task is no longer known. The server may have been restarted."
        )
    if job.state == "done" and errand.then:
        return redirect(errand.then)
    if job.state == "failed" and errand.back_explains:
        return redirect(errand.back, job=job.id)
    return context.page("job", job=job, errand=errand)
