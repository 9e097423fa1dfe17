"""The shop's headline figures over its whole history."""

from dataclasses import dataclass

from regulars.report.contents import Contents


@dataclass(frozen=True)
class Totals:
    net_revenue: float
    sales: float
    returns: float
    guest_revenue: float
    orders: int
    customers: int
    repeat_customers: int

    @classmethod
    def of(cls, contents: Contents) -> "Totals":
        trading = contents.months.select("net_revenue", "sales", "returns", "guest_revenue", "orders")
        frequency = contents.lifecycle.customers["frequency"]
        return cls(
            **trading.sum().row(0, named=True),
            customers=len(frequency),
            repeat_customers=int((frequency > 1).sum()),
        )

    @property
    def has_prices(self) -> bool:
        return bool(self.sales or self.returns)
