"""An amount of money as people read it."""

from dataclasses import dataclass

MISSING = "–"
_SIGNS = {"EUR": "€", "GBP": "£", "USD": "$"}


def roughly(value: float) -> float:
    """Round to three significant digits."""
    return float(f"{value:.3g}")


@dataclass(frozen=True)
class Money:
    currency: str | None

    @property
    def sign(self) -> str:
        return _SIGNS.get(self.currency, f"{self.currency}\u00a0") if self.currency else ""

    def __call__(self, amount: float | None, decimals: int | None = None) -> str:
        """Format an amount. Without `decimals`, amounts of 1,000 or more have no cents."""
        if amount is None:
            return MISSING
        if decimals is None:
            decimals = 0 if abs(amount) >= 1000 else 2
        return f"{'−' if round(amount, decimals) < 0 else ''}{self.sign}{abs(amount):,.{decimals}f}"
