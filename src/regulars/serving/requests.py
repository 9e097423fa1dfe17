"""The one way from a caller's options to a request for lists, for Python, the command line, HTTP and exports."""

from typing import NamedTuple

from regulars.errors import require_choice
from regulars.recommend.eligibility import Filters
from regulars.recommend.lists import ListRequest
from regulars.reference.countries import country_code
from regulars.serving.service import RecommendationService
from regulars.store.database.storefront.merchandising import CART, HOME, PLACEMENTS, PRODUCT

_NO_PRODUCT = (-1,)


class ListOptions(NamedTuple):
    """Products go by the shop's own ids. `products` may name single variants; excluding one excludes them all."""

    n: int = 10
    goal: str = "any"
    country: str | None = None
    categories: tuple[str, ...] = ()
    exclude_categories: tuple[str, ...] = ()
    products: tuple[str, ...] = ()
    exclude_products: tuple[str, ...] = ()
    per_category: int | None = None
    explain: bool = True
    placement: str | None = None  # by default, home
    rules_on: tuple[str, ...] = ()  # merchandising rules whose switch this request overrules
    rules_off: tuple[str, ...] = ()
    with_viewed: bool = False


SEVERAL = {name for name, default in ListOptions._field_defaults.items() if default == ()}


def placement_of(given: str | None, *, product: bool, cart: bool) -> str:
    """By default, the placement that suits what the list is for."""
    return given or (PRODUCT if product else CART if cart else HOME)


def build_request(
    options: ListOptions, service: RecommendationService, *, ignore_unknown: bool = False
) -> ListRequest:
    """A storefront ignores unknown products, since it may be ahead of the build, and rules that were removed."""
    id_map, merchandising, placement = service.id_map, service.merchandising, options.placement or HOME
    require_choice("placement", placement, PLACEMENTS)
    if not ignore_unknown:
        for name in (*options.rules_on, *options.rules_off):
            merchandising.require(name)
        for code in options.products:
            id_map.require_merchandise(code)
        id_map.require_products(options.exclude_products)
    variants = {code: number for code in options.products if (number := id_map.variant(code)) is not None}
    only = id_map.known_products(code for code in options.products if code not in variants)
    if options.products and not only:
        only = _NO_PRODUCT
    never = id_map.known_products(options.exclude_products)
    return ListRequest(
        n=options.n,
        goal=options.goal,
        country=country_code(options.country) if options.country else None,
        filters=Filters(options.categories, options.exclude_categories, only, never, (*variants.values(),)),
        per_category=options.per_category,
        rules=merchandising.in_force(placement, service.today(), options.rules_on, options.rules_off),
        explain=options.explain,
        with_viewed=options.with_viewed,
    )
