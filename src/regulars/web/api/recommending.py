"""The route that a storefront calls on every page."""

from fastapi import APIRouter, HTTPException, Request

from regulars.store.keys import PUBLIC
from regulars.web.limits import LONGEST_PUBLIC_LIST
from regulars.web.questions import Question, described_parameters
from regulars.web.replies import Recommendations, Reply
from regulars.web.signatures import require_signature
from regulars.web.site import Site


def add_routes(router: APIRouter, site: Site) -> None:
    @router.get(
        "/v1/recommendations",
        tags=["storefront"],
        response_model=Recommendations,
        openapi_extra={"parameters": described_parameters()},
    )
    async def recommendations(request: Request) -> Reply:
        """Products for a customer, a cart, a product or a new visitor. Unknown products are ignored.

        A customer in an experiment's hold-out gets no items.
        """
        question, key = Question.model_validate(request.scope["parameters"]), request.scope["key"]
        if key.kind == PUBLIC:
            if question.method or question.n > LONGEST_PUBLIC_LIST:
                raise HTTPException(
                    403, f"A `method`, or more than {LONGEST_PUBLIC_LIST} items, needs the secret key."
                )
            if question.customer:
                require_signature(key, question.customer, question.expires, question.signature)
        # Reasons give away how much the shop sells.
        return Reply(await site.storefront.recommend(question, explain=key.kind != PUBLIC))
