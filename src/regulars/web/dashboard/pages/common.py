"""What every page relies on: signing in with a link that works once, jobs' progress, and static files."""

from mimetypes import guess_type

from starlette.responses import Response

from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.rendering import STATIC_NAMES, static_file
from regulars.web.dashboard.routes import Routes

routes = Routes()
_COOKIE_SECONDS = 400 * 86_400  # the most that browsers allow; the server ends an unused session sooner


@routes.get("/login", public=True)
def login(context: RequestContext) -> Response:
    token = context.text("token")
    # Starlette answers HEAD with this handler too, and a link checker must not use up the link.
    session = context.state.keys.redeem(token) if token and context.request.method == "GET" else None
    if session is None and not context.session:
        context.problem = "That link has been used, or has expired." if token else None
        return context.page("login", 401 if token else 200)
    response = redirect("/")
    if session:
        response.set_cookie(
            context.cookie_name,
            session.token,
            _COOKIE_SECONDS,
            httponly=True,
            secure=context.is_https,
            samesite="lax",
        )
    return response


@routes.post("/logout")
def logout(context: RequestContext) -> Response:
    if key := context.state.keys.find(context.session or ""):
        context.state.keys.revoke(key.id)
    response = redirect("/login")
    response.delete_cookie(context.cookie_name)
    return response


@routes.get("/job", in_server=True)
def job_progress(context: RequestContext) -> Response:
    """A job's progress, and then its outcome or the page that it leads to."""
    job = context.state.jobs.get(context.text("id"))
    if job is None:
        return context.notice(404, "Not found", "That task is over, and its record is no longer kept.")
    if job.state == "done" and job.links.success:
        return redirect(job.links.success)
    if job.state == "failed" and job.links.failure:
        return redirect(job.links.failure, job=job.id)
    return context.page("job", job=job)


@routes.get("/static/{name}", public=True)
def static(context: RequestContext) -> Response:
    """Styles and scripts. They hold nothing of the shop."""
    name = context.request.path_params["name"]
    if name not in STATIC_NAMES:
        return context.notice(404, "Not found", "There is no such file.")
    kind = "text/javascript" if name.endswith(".js") else guess_type(name)[0]
    headers = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(static_file(name), headers=headers, media_type=kind)
