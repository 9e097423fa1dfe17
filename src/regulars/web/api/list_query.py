"""What a caller may ask of `GET /v1/recommendations`."""

from typing import Any, Literal, Self
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, model_validator

from regulars.ingest.postings import SessionId
from regulars.serving.requests import ListOptions, placement_of
from regulars.web.api.limits import LONGEST_LIST, LONGEST_PUBLIC_LIST

_SEVERAL = "Repeat it, or separate ids by commas."


class ListQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    customer: str | None = Field(None, description="An id or email. An unknown one gets a visitor's list.")
    basket: tuple[str, ...] = Field((), description=f"The cart's products. {_SEVERAL}")
    viewed: tuple[str, ...] = Field((), description=f"This visit's products, oldest first. {_SEVERAL}")
    with_viewed: bool = Field(False, description="The viewed products may be offered too.")
    recent: bool = Field(False, description="The `viewed` products themselves instead, newest first.")
    session_id: SessionId | None = Field(
        None, description="A consenting visitor, who takes part in experiments."
    )
    product: str | None = Field(None, description="What goes with this product.")
    similar: bool = Field(False, description="Alternatives to `product` instead.")
    n: int = Field(10, ge=1, le=LONGEST_LIST, description=f"At most {LONGEST_PUBLIC_LIST} with a public key.")
    goal: Literal["any", "new", "again"] = Field(
        "any", description="Anything, never bought, or bought before."
    )
    country: str | None = Field(None, description="Where it must ship to. By default the customer's latest.")
    category: tuple[str, ...] = Field((), description="Only these categories. Repeat it for several.")
    exclude_category: tuple[str, ...] = Field((), description="Never these categories.")
    include_product: tuple[str, ...] = Field((), description=f"Only these products. {_SEVERAL}")
    exclude_product: tuple[str, ...] = Field((), description=f"Never these products. {_SEVERAL}")
    per_category: int | None = Field(None, ge=1, le=LONGEST_LIST, description="The most from one category.")
    placement: Literal["home", "product", "cart", "email"] | None = Field(
        None, description="Whose merchandising rules apply. By default it follows from `product` or `basket`."
    )
    rule_on: tuple[str, ...] = Field((), description="A rule that counts as on. It needs the secret key.")
    rule_off: tuple[str, ...] = Field((), description="A rule that counts as off. It needs the secret key.")
    method: str | None = Field(None, description="Another recommender. It needs the secret key.")
    key: str | None = Field(None, description="A public key, instead of the Authorization header.")
    expires: int | None = Field(None, description="With a public key and a customer: Unix seconds.")
    signature: str | None = Field(None, description="The hex HMAC-SHA-256 of `EXPIRES.CUSTOMER`.")

    @model_validator(mode="after")
    def _one_thing(self) -> Self:
        if self.product and self.basket:
            raise ValueError("ask about a product or a basket, not both")
        if self.similar and not self.product:
            raise ValueError("similar needs a product")
        return self

    def options(self, *, explain: bool) -> ListOptions:
        filters = self.category, self.exclude_category, self.include_product, self.exclude_product
        placement = placement_of(self.placement, product=bool(self.product), cart=bool(self.basket))
        rules = placement, self.rule_on, self.rule_off
        return ListOptions(
            self.n, self.goal, self.country, *filters, self.per_category, explain, *rules, self.with_viewed
        )


_LISTS = {name for name, field in ListQuery.model_fields.items() if field.default == ()}


def parameters(query: bytes) -> dict[str, Any]:
    """A blank value is no value, as templates write it."""
    found: dict[str, Any] = {}
    # Lists of ids have escaped commas, and `parse_qsl` is slow at any value with an escape.
    for name, value in parse_qsl(query.decode(errors="replace").replace("%2C", ",")):
        found[name] = (*found.get(name, ()), value) if name in _LISTS else value
    return found


def described_parameters() -> list[dict[str, Any]]:
    """For OpenAPI. The route reads its own query, since FastAPI takes longer over that than a list takes."""
    fields = ListQuery.model_json_schema()["properties"]
    return [
        {"name": name, "in": "query", "description": schema.get("description", ""), "schema": schema}
        for name, schema in fields.items()
    ]
