"""Who has access: keys, sign-in links and signed-in browsers."""

import re
import secrets

from starlette.responses import Response

from regulars.errors import RegularsError, require_choice
from regulars.store.database.keys import LOGIN, PUBLIC, SECRET, NewKey
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.routes import Routes

routes = Routes()
_LONGEST_NAME = 100


@routes.get("/settings/keys")
def keys(context: RequestContext) -> Response:
    return _keys_page(context, None)


def _keys_page(context: RequestContext, created: NewKey | None) -> Response:
    own, listed = context.state.keys.find(context.session or ""), context.shop.keys().to_dicts()
    return context.page(
        "keys",
        keys=listed,
        own_session=own and own.id,
        created=created,
        new_id=secrets.token_hex(4),
        restored=context.state.keys.without_signing_secret(),
    )


@routes.post("/settings/keys", form=keys)
def create(context: RequestContext) -> Response:
    """Does not redirect, since a secret key is kept nowhere. The form names the key, so a reload makes no second."""
    require_choice("kind of key", context.text("kind"), (LOGIN, PUBLIC, SECRET))
    if len(context.text("name")) > _LONGEST_NAME:
        raise RegularsError(f"A key's name has at most {_LONGEST_NAME} characters.")
    id = context.text("id") if re.fullmatch("[0-9a-f]{8}", context.text("id")) else None
    if id and id in context.shop.keys()["id"]:
        return redirect("/settings/keys", done="already")
    return _keys_page(context, context.state.keys.create(context.text("kind"), context.text("name"), id))


@routes.post("/settings/keys/signing-secret", form=keys)
def enter_signing_secret(context: RequestContext) -> Response:
    context.shop.enter_signing_secret(context.text("secret"))
    return redirect("/settings/keys", done="entered")


@routes.post("/settings/keys/revoke", form=keys)
def revoke(context: RequestContext) -> Response:
    context.shop.revoke_key(context.text("id"))
    return redirect("/settings/keys", done="revoked")
