"""The verbs that a customer's rights call for."""

from regulars.shop.base import Base


class Privacy(Base):
    pass
