"""A job's progress, and then its outcome or the page that it leads to."""

from starlette.responses import Response

from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/job")
def progress(context: RequestContext) -> Response:
    job = context.state.jobs.get(context.text("id"))
    if job is None:
        return context.notice(404, "Not found", "That task is over, and its record is no longer kept.")
    if job.state == "done" and job.links.success:
        return redirect(job.links.success)
    if job.state == "failed" and job.links.failure:
        return redirect(job.links.failure, job=job.id)
    return context.page("job", job=job)
