"""Self-hosted customer intelligence for online shops that sell across borders."""

from typing import TYPE_CHECKING

from regulars.errors import RegularsError

if TYPE_CHECKING:
    from regulars.shop import Shop

__all__ = ["RegularsError", "Shop"]


def __getattr__(name: str) -> object:
    """`Shop` loads Polars, which `regulars --help` should not wait for."""
    if name == "Shop":
        from regulars.shop import Shop

        return Shop
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
