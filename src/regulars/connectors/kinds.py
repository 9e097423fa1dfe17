"""What each kind of connection declares. The command and the dashboard's page are made from that.

A module of this package that has a `KIND` is found without being listed anywhere.
"""

import hmac
import pkgutil
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from regulars.connectors.destination import Destination, Setup
from regulars.connectors.http import AccessError
from regulars.connectors.mirror import Mirror
from regulars.errors import require_choice

URL = "url"  # the field that says where the credentials are sent
Credentials = Mapping[str, str]  # by field; a blank optional one is absent


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    hint: str = ""
    secret: bool = False  # never shown again
    optional: bool = False
    usual: bool = False  # optional only because another field can take its place

    @property
    def caption(self) -> str:
        return f"{self.label} (optional)" if self.optional and not self.usual else self.label


SOURCE = Field(
    "source",
    "The store's name in earlier imports",
    "Only if you have imported the exports of several stores under different names.",
    optional=True,
)
API_ADDRESS = Field(
    URL, "Another address for its API", "Leave it blank, unless you use a gateway.", optional=True
)


@dataclass(frozen=True)
class Scope:
    """A permission, by the name that the service gives it."""

    name: str
    purpose: str  # completes "It is needed ..."
    required: bool = True


@dataclass(frozen=True)
class Access:
    """What a test of the credentials found."""

    account: str  # the name of the store or account
    granted: Set[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class ConnectionKind:
    name: str
    title: str
    summary: str
    steps: Sequence[str]  # how the owner makes the credentials
    fields: Sequence[Field]
    scopes: Sequence[Scope] = ()
    test: Callable[[Credentials], Access]  # changes nothing, and raises a `ServiceError` if it cannot get in
    # For a store: brings the mirror up to date, and gives notes for the owner.
    sync: Callable[[Credentials, Mirror], list[str]] | None = None
    # For a store: what a webhook's headers and body say has changed. It raises `AccessError` if they are not signed.
    read_webhook: Callable[[Credentials, Mapping[str, str], bytes], str | None] | None = None
    # For campaigns: opens the destination. With False it gives up soon, for someone who is waiting.
    destination: Callable[[Credentials, bool], Destination] | None = None
    setup: Callable[[str], Setup] | None = None  # for the key of a campaign
    has_unsubscribes: bool = False  # a store's come with its syncs

    def variable(self, field: Field) -> str:
        """The environment variable that may hold a field."""
        return f"REGULARS_{self.name}_{field.name}".upper()

    def secrets(self, credentials: Credentials) -> list[str]:
        return [credentials[f.name] for f in self.fields if f.secret and f.name in credentials]


def require_scopes(service: str, scopes: Sequence[Scope], access: Access) -> list[str]:
    """Refuses an access that lacks a required permission, and gives a note on each other one that it lacks."""
    missing = [scope for scope in scopes if scope.name not in access.granted]
    if required := [f"{scope.name}, {scope.purpose}" for scope in missing if scope.required]:
        raise AccessError(f"{service} has not granted all that is needed: {'; '.join(required)}.")
    return [f"The permission {scope.name} is missing. It is needed {scope.purpose}." for scope in missing]


def require_signature(secret: str | None, body: bytes, signature: str) -> None:
    """Shopify and WooCommerce sign their webhooks alike."""
    expected = b64encode(hmac.digest((secret or "").encode(), body, "sha256"))
    if not secret or not hmac.compare_digest(expected, signature.encode(errors="replace")):
        raise AccessError("The signature is missing or wrong.")


@cache
def all_kinds() -> dict[str, ConnectionKind]:
    package = import_module("regulars.connectors")
    modules = (import_module(f"{package.__name__}.{m.name}") for m in pkgutil.iter_modules(package.__path__))
    return {module.KIND.name: module.KIND for module in modules if hasattr(module, "KIND")}


def find_kind(name: str) -> ConnectionKind:
    require_choice("kind of connection", name, all_kinds())
    return all_kinds()[name]
