"""The numbers that describe a candidate. Each group counts from zero, and FEATURES lays them side by side."""

from enum import IntEnum, auto


class _Columns(IntEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count


class Pair(_Columns):
    """Of the buyer and the product together."""

    GUESS = auto()  # log of a fixed mix of the signals, which the trees correct
    PARTNER = auto()  # a product of the buyer's that it is often bought with, or -1; for reasons only
    ORDER_SHARE = auto()
    OWN_GAP = auto()
    DUENESS = auto()
    USUAL_DUENESS = auto()
    CATEGORY_LOYALTY = auto()
    RIDGE_LIFT = auto()
    WORDS = auto()
    FRESH_WORDS = auto()
    CART_WORDS = auto()
    CATEGORY = auto()
    CATEGORY_FRESHNESS = auto()
    CART_CATEGORY = auto()
    BRAND = auto()
    PRICE_DISTANCE = auto()
    CART_PRICE_DISTANCE = auto()
    SIZE_DISTANCE = auto()


class Own(_Columns):
    """What the buyer has done with the product."""

    ORDERS = auto()
    FRESH = auto()  # orders, halved every 14 days before the buyer's latest
    WARM = auto()  # every 60
    LASTING = auto()  # every 180
    BY_ORDER = auto()  # fading with each later order
    SPELLS = auto()  # like WARM, but orders within three weeks count once
    DAYS_SINCE = auto()
    FIRST_DAYS = auto()
    ORDERS_SINCE = auto()
    FIRST_ORDERS = auto()
    LAST_UNITS = auto()
    SPEND = auto()
    RETURNED = auto()
    VIEWED = auto()
    SAVED = auto()  # put in a cart or among the favourites
    IN_CART = auto()


class Reach(_Columns):
    """What the signals pass on from the buyer's products to others."""

    RIDGE = auto()
    FRESH_RIDGE = auto()
    CART_RIDGE = auto()
    LATELY = auto()
    TOGETHER = auto()
    WITH_CART = auto()
    WORDED = auto()
    CART_WORDED = auto()
    LOCAL = auto()
    STRONGEST = auto()
    STRONGEST_WITH_CART = auto()


class Buyer(_Columns):
    ORDER_COUNT = auto()
    RECENCY = auto()
    BREADTH = auto()
    ORDER_SIZE = auto()
    REPEAT_SHARE = auto()
    CART_SIZE = auto()
    ACTIVITY = auto()  # lines, halved every 60 days


class Fact(_Columns):
    """Of the product alone. Trends are shares of all sales, so they mean the same at every cut."""

    TREND = auto()
    TREND_FAST = auto()
    TREND_SLOW = auto()
    RISING = auto()
    RISING_FAST = auto()
    ADOPTION = auto()
    GUEST_TREND = auto()
    YEAR_AGO = auto()
    DAYS_UNSOLD = auto()
    AGE = auto()
    REPURCHASE = auto()
    STICKINESS = auto()
    USUAL_GAP = auto()
    PRICE = auto()
    PRICE_CHANGE = auto()
    BASKET_SIZE = auto()


FEATURES = [column.name for group in (Pair, Own, Reach, Buyer, Fact) for column in group]
OWN_AT = len(Pair)
REACH_AT = OWN_AT + len(Own)
BUYER_AT = REACH_AT + len(Reach)
FACTS_AT = BUYER_AT + len(Buyer)
WIDTH = len(FEATURES)
OWN_WIDTH, REACH_WIDTH, BUYER_WIDTH = len(Own), len(Reach), len(Buyer)
