"""What a storefront may post. It is checked as it comes, so that nothing posted can fail a later build."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from regulars.errors import RegularsError, first_problem
from regulars.identity.ids import stored_id
from regulars.identity.postings import PLACED
from regulars.ingest.normalize.orders import CLOCK_SLACK
from regulars.ingest.parsers.texts import GUESTS, NO_IDS
from regulars.messages import Setting
from regulars.reference.countries import find_country
from regulars.reference.exchange_rates import UserRates, rate_on
from regulars.store.currencies import shop_currency, user_rates
from regulars.store.database.storefront.compaction import compact_after_posting
from regulars.store.database.storefront.journal import ORDER, STOCK, Journal, Posting, Revise
from regulars.store.folder import ShopFolder
from regulars.store.money import limit_posted, record_money
from regulars.store.settings import Currency, Settings

MOST_LINES = 5_000
Placement = Literal["home", "product", "cart", "email", "recent"]
EVENT_PLACEMENTS = get_args(Placement)
_EARLIEST = datetime(1990, 1, 1)


def _id(text: str) -> str:
    if not (cleaned := stored_id(text)):
        raise ValueError("an id cannot be blank")
    return cleaned


def _person(text: str) -> str | None:
    """Platforms send 0, or nothing, for a guest."""
    return None if text.strip().lower() in ("0", *NO_IDS, *GUESTS) else stored_id(text) or None


def _session(text: str) -> str | None:
    """A script without an id may send "undefined", which must not join all its visitors into one."""
    return None if text.strip().lower() in NO_IDS else stored_id(text) or None


def _parent(text: str) -> str | None:
    """Platforms send 0, or nothing, for a product without variants."""
    return None if text.strip() == "0" else stored_id(text) or None


def _country(text: str) -> str | None:
    if text and not find_country(text):
        raise ValueError("not a country")
    return find_country(text) if text else None


def _believable(moment: datetime) -> datetime:
    if not _EARLIEST < moment.replace(tzinfo=None) < datetime.now() + CLOCK_SLACK:
        raise ValueError(f"the time is in the future, or before {_EARLIEST.year}")
    return moment


Text = Annotated[str, StringConstraints(max_length=500)]
Id = Annotated[str, StringConstraints(min_length=1, max_length=200), AfterValidator(_id)]
ParentId = Annotated[str, StringConstraints(max_length=200), AfterValidator(_parent)]
Person = Annotated[str, StringConstraints(max_length=320), AfterValidator(_person)]
SessionId = Annotated[str, StringConstraints(max_length=100), AfterValidator(_session)]
Moment = Annotated[datetime, AfterValidator(_believable)]
Amount = Annotated[float, Field(ge=0, le=1e10)]


class Posted(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Line(Posted):
    """Give `unit_price` or `line_total`: after discounts, and without tax."""

    product_id: Id
    quantity: Annotated[float, Field(ge=0.001, le=1e6)] = 1
    unit_price: Amount | None = None
    line_total: Amount | None = None
    product_name: Text | None = None
    category: Text | None = None
    brand: Text | None = None
    parent_id: ParentId | None = Field(None, description="The product of which this is a variant.")
    variant: Text | None = Field(None, description='What sets it apart, such as "M / Red".')
    refunded_quantity: Annotated[float, Field(ge=0)] | None = Field(
        None, description="Units that came back so far."
    )
    refund: Amount | None = Field(
        None, description="Money paid back so far; by default, the price of those units."
    )

    @model_validator(mode="after")
    def _totalled(self) -> Self:
        if self.line_total is None:
            if self.unit_price is None or self.unit_price * self.quantity > 1e10:
                raise ValueError("give a unit_price or a line_total, of at most 10,000,000,000")
            self.line_total = self.unit_price * self.quantity
        if (self.refunded_quantity or 0) > self.quantity or round(
            (self.refund or 0) - self.line_total, 4
        ) > 0:
            raise ValueError("a line cannot have more refunded than was sold")
        return self


class Order(Posted):
    """Use the order number and the customer's id or email that the shop's exports have.

    The same `order_id` again replaces the order, and keeps its customer if it names none. A posted refund
    outlasts a later export that shows none.
    """

    order_id: Id
    lines: Annotated[list[Line], Field(min_length=1, max_length=MOST_LINES)] | None = Field(
        None, description="Not needed to cancel or refund an order that was posted or exported."
    )
    customer_id: Person | None = None
    email: Person | None = None
    ordered_at: Moment | None = Field(None, description="By default, when the order was first posted.")
    status: Literal["placed", "cancelled", "refunded"] = "placed"
    updated_at: Moment | None = Field(
        None, description="When the order last changed. The latest copy counts."
    )
    order_refund: Amount | None = Field(
        None, description="All that was paid back for goods so far, with the lines' refunds."
    )
    refunded_at: Moment | None = None
    country: Annotated[Text, AfterValidator(_country)] | None = None
    currency: Currency | None = None
    customer_name: Text | None = None
    accepts_marketing: bool | None = None
    source: Text = Field("", description="The store, if several use the same order numbers.")
    session_id: SessionId | None = Field(None, description="Of the visit in which it was placed.")

    @model_validator(mode="after")
    def _within_reason(self) -> Self:
        """Sums of money are 64-bit integers, which wrap around."""
        if sum(line.line_total or 0 for line in self.lines or ()) > 1e10:
            raise ValueError("an order comes to at most 10,000,000,000")
        return self

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.lines and self.status == PLACED and self.order_refund is None:
            raise ValueError("an order needs lines, unless it is cancelled or refunded")
        return self

    def posting(self, settings: Settings, currency: str | None, rates: UserRates) -> Posting:
        if self.currency not in (None, currency):
            if currency is None:
                raise RegularsError(
                    f"The order is in {self.currency}, and the shop's own orders name no currency. Set ",
                    Setting("currency"),
                    ", or post the order without one.",
                )
            rate_on(str(self.currency), currency, settings.clock().date(), rates)
        at = self.ordered_at and settings.clock(self.ordered_at)
        # An order stays in the currency that the shop had when it came.
        body = self.model_dump(exclude={"ordered_at", "session_id"}, exclude_none=True)
        body |= {"currency": self.currency or currency}
        if self.ordered_at and not settings.timezone and (offset := self.ordered_at.utcoffset()) is not None:
            body["utc_offset"] = int(offset.total_seconds() // 60)  # for experiments, since `at` lacks it
        body |= {
            name: settings.clock(body[name]).isoformat()
            for name in ("updated_at", "refunded_at")
            if name in body
        }
        if not self.lines and "status" not in self.model_fields_set:
            del body["status"]  # a refund alone leaves it as it is
        return Posting(ORDER, f"{self.source}\n{self.order_id}", self.customer_id or self.email, at, body)


class Event(Posted):
    id: Annotated[str, StringConstraints(min_length=1, max_length=100)] = Field(
        description="Any text that is unique to this event. The same id again is ignored."
    )
    event: Literal["view", "cart", "favourite", "impression", "click"]
    product_id: Id | None = Field(None, description="Only an impression needs none.")
    customer_id: Person | None = None
    session_id: SessionId | None = Field(None, description="Any random text that one visit's events share.")
    placement: Placement | None = Field(None, description="Of an impression or a click: which list it was.")
    occurred_at: Moment | None = None

    @model_validator(mode="after")
    def _about_a_product(self) -> Self:
        if self.product_id is None and self.event != "impression":
            raise ValueError(f"a {self.event} needs a product_id")
        return self

    def posting(self, settings: Settings) -> Posting:
        at = self.occurred_at and settings.clock(self.occurred_at)
        body = {"product_id": self.product_id}
        body |= self.model_dump(include={"session_id", "placement"}, exclude_none=True)
        return Posting(self.event, self.id, self.customer_id, at, body)


class Stock(Posted):
    product_id: Id
    available: bool

    def posting(self, settings: Settings) -> Posting:
        return Posting(STOCK, self.product_id, None, None, self.model_dump())


def validated(kind: type[Order | Event | Stock], given: Iterable[Any]) -> list[Any]:
    try:
        return [kind.model_validate(item) for item in given]
    except ValidationError as error:
        raise RegularsError(f"{first_problem(error.errors())}.") from None


def post(
    folder: ShopFolder,
    settings: Settings,
    kind: type[Order | Event | Stock],
    given: Iterable[Any],
    revise: Revise | None = None,
    unknown: Collection[str] = (),
) -> dict[str, int]:
    """Checks the items, and adds all of them to the journal or none."""
    items = validated(kind, given)
    imports = folder.imports() if kind is Order else []
    currency, rates = shop_currency(settings, imports), user_rates(settings, imports)
    postings = [
        item.posting(settings, currency, rates) if isinstance(item, Order) else item.posting(settings)
        for item in items
    ]
    within_limit = partial(limit_posted, postings, settings, imports)
    counts = Journal(folder.database()).add(postings, settings.clock(), within_limit, revise, unknown)
    record_money(folder.manifest, settings, imports)
    compact_after_posting(folder.manifest, settings.serve, len(postings))
    return counts
