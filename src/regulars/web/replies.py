"""JSON answers, and their shapes for OpenAPI."""

from typing import Any

import orjson
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse


class Reply(JSONResponse):
    def render(self, content: Any) -> bytes:
        return orjson.dumps(content)


class Refusal(BaseModel):
    detail: str


class Item(BaseModel):
    rank: int
    product_id: str
    product_name: str
    price: float | None = Field(description="The catalogue's, or else the mean that was paid.")
    url: str | None
    image_url: str | None
    score: float | None = Field(None, description="Only with the secret key.")
    reason: str | None = Field(None, description="Only with the secret key.")


class Assignment(BaseModel):
    name: str
    arm: str


class Recommendations(BaseModel):
    items: list[Item]
    currency: str | None
    as_of: str = Field(description="The latest order of the build in use, on the shop's clock.")
    customer_id: str | None = Field(None, description="Only with the secret key; null for a stranger.")
    experiment: Assignment | None = Field(None, description="Only with the secret key.")


class Counts(BaseModel):
    added: int
    replaced: int
    unchanged: int
    dropped: int = Field(description="Those of forgotten customers, which are not stored.")


class Listing(BaseModel):
    items: list[dict[str, Any]]
    total: int
    as_of: str


class Health(BaseModel):
    status: str
    recommending: bool
