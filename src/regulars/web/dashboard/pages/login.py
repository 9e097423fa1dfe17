"""Signing in with a link that works once, and signing out."""

from starlette.responses import Response

from regulars.store.database.keys import LIFETIMES, SESSION
from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit, redirect

routes = Routes()


@routes.get("/login", public=True)
def login(visit: Visit) -> Response:
    token = visit.text("token")
    # Starlette answers HEAD with this handler too, and a link checker must not use up the link.
    session = visit.site.keys.redeem(token) if token and visit.request.method == "GET" else None
    if session is None and not visit.session:
        visit.problem = "That link has been used, or has expired." if token else None
        return visit.page("login", 401 if token else 200)
    response = redirect("/")
    if session:
        response.set_cookie(
            visit.cookie_name,
            session.token,
            LIFETIMES[SESSION],
            httponly=True,
            secure=visit.is_https,
            samesite="lax",
        )
    return response


@routes.post("/logout")
def logout(visit: Visit) -> Response:
    if key := visit.site.keys.find(visit.session or ""):
        visit.site.keys.revoke(key.id)
    response = redirect("/login")
    response.delete_cookie(visit.cookie_name)
    return response
