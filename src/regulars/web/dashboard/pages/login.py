"""Signing in with a link that works once, and signing out."""

from starlette.responses import Response

from regulars.store.database.keys import LIFETIMES, SESSION
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.routes import Routes

routes = Routes()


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
            LIFETIMES[SESSION],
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
