"""Shopify's orders, products and customers as records, with the ids that its exports give them.

A customer is the order's email, else its phone. A product is the variant's SKU, else its name, and its parent
is the handle. An address that a customer has given up counts as a no to marketing.

A customer is erased once they have no name, email or phone, once one without orders is deleted, or by the
webhook `customers/redact`.
"""

from datetime import datetime
from zoneinfo import ZoneInfo

from regulars.connectors.http import Json
from regulars.connectors.records import Customer, Line, Order, Product, Variant, product_code
from regulars.connectors.shopify.api import number_of
from regulars.reference.attributes import CODE_SEPARATOR

_CENT = 0.01
_NAMES_OF_THE_ERASED = {"", "anonymous", "customer", "redacted"}


def read_order(order: Json, zone: ZoneInfo) -> Order:
    """Without its refunds."""
    billing, shipping = order["billingAddress"] or {}, order["shippingAddress"] or {}
    # A customer's own record has today's answer, and any other address of theirs may have been given up.
    known = ((order["customer"] or {}).get("defaultEmailAddress") or {}).get("emailAddress") or ""
    is_other_address = order["email"] and order["email"].lower() != known.lower()
    is_erased = bool(order["customer"]) and read_customer(order["customer"]).is_erased
    return Order(
        id=number_of(order["id"]),
        number=order["name"],
        ordered_at=_time(order["processedAt"], zone),
        updated_at=_time(order["updatedAt"], zone),
        status="cancelled" if order["cancelledAt"] else None,
        payment_status=(order["displayFinancialStatus"] or "").lower() or None,
        fulfilment=order["displayFulfillmentStatus"].lower(),
        currency=order["currencyCode"],
        email=order["email"] or None,
        phone=order["phone"] or None,
        customer=number_of(order["customer"]["id"]) if order["customer"] else None,
        customer_name=billing.get("name") or shipping.get("name") or None,
        country=shipping.get("countryCodeV2") or billing.get("countryCodeV2"),
        accepts_marketing=(order["customerAcceptsMarketing"] and not known) if is_other_address else None,
        channel=order["sourceName"],
        discount_code=CODE_SEPARATOR.join(order["discountCodes"]) or None,
        payment_method=" + ".join(order["paymentGatewayNames"]) or None,
        shipping_method=(order["shippingLine"] or {}).get("title"),
        total=_money(order["totalPriceSet"]),
        tax=_money(order["totalTaxSet"]),
        shipping=_money(order["totalShippingPriceSet"]),
        lines=[_line(item, order["taxesIncluded"]) for item in _goods(order)],
        refunds=len(order["refunds"]),
        # It may be stored under an address that their record no longer had.
        is_anonymized=is_erased and not (order["email"] or order["phone"]),
    )


def add_refunds(record: Order, order: Json, details: dict[str, Json], zone: ZoneInfo) -> None:
    """Units are worth their share of their line. What was paid back beyond them and shipping names no goods."""
    items = {item["id"]: item for item in order["lineItems"]["nodes"]}
    lines = {item["id"]: line for item, line in zip(_goods(order), record.lines, strict=True)}
    rest, at = 0.0, ""
    for refund in order["refunds"]:
        at, detail = _time(refund["processedAt"], zone), details[refund["id"]]
        others = [duty["amountSet"] for duty in refund["duties"] or ()]
        others += [money for line in detail["refundShippingLines"]["nodes"] for money in line.values()]
        rest += _money(refund["totalRefundedSet"]) - sum(map(_money, others))
        for back in detail["refundLineItems"]["nodes"]:
            item, units = items.get(back["lineItem"]["id"]), back["quantity"]
            if item and item["quantity"]:
                rest -= (_line(item, order["taxesIncluded"]).amount + _tax(item)) * units / item["quantity"]
            if (line := lines.get(back["lineItem"]["id"])) and line.quantity:
                money = line.amount * units / line.quantity
                if back["restockType"] == "CANCEL":  # never sent, so no return
                    line.take_units(units, money)
                else:
                    record.return_units(line, units, money, at)
    for id, line in lines.items():  # an edit may have removed units without a refund
        if (removed := line.quantity - items[id]["currentQuantity"]) > 0:
            line.take_units(removed, line.amount * removed / line.quantity)
    if rest > _CENT * len(items):
        record.refund_money(rest, at)


def read_product(product: Json, currency: str, zone: ZoneInfo) -> Product:
    # The address is also missing while the store has a password.
    is_listed = product["status"] == "ACTIVE" and bool(product["publishedAt"])
    variants, id = [], number_of(product["id"])
    for item in () if product["isGiftCard"] else product["variants"]["nodes"]:
        options = None if product["hasOnlyDefaultVariant"] else item["title"]
        name, inventory = " - ".join(filter(None, [product["title"], options])), item["inventoryItem"]
        cost, pictures = inventory["unitCost"], [*item["media"]["nodes"][:1], product["featuredMedia"]]
        can_sell_out = inventory["tracked"] and item["inventoryPolicy"] == "DENY"
        variants.append(
            Variant(
                product_id=str(product_code(item["sku"], name)),
                product_name=name,
                parent_id=product["handle"],
                variant=options,
                category=product["productType"] or (product["category"] or {}).get("name"),
                brand=product["vendor"] or None,
                price=float(item["price"]),
                cost=float(cost["amount"]) if cost and cost["currencyCode"] == currency else None,
                currency=currency,
                available=is_listed and item["availableForSale"],
                stock=item["inventoryQuantity"] if can_sell_out else None,
                url=product["onlineStoreUrl"] or f"/products/{product['handle']}",
                image_url=next(filter(None, map(_picture, pictures)), None),
                added_at=_time(product["publishedAt"] or product["createdAt"], zone),
                other_ids=(str(number_of(item["id"])), str(id)),
            )
        )
    return Product(id, product["title"], variants, is_listed)


def read_customer(customer: Json) -> Customer:
    address = customer["defaultEmailAddress"] or {}
    names = [customer["firstName"] or "", customer["lastName"] or ""]
    email, phone = address.get("emailAddress"), (customer["defaultPhoneNumber"] or {}).get("phoneNumber")
    return Customer(
        id=number_of(customer["id"]),
        email=email.lower() if email else None,
        phone=phone,
        customer_name=" ".join(filter(None, names)) or None,
        country=(customer["defaultAddress"] or {}).get("countryCodeV2"),
        accepts_marketing=address["marketingState"] == "SUBSCRIBED" if email else None,
        answered_at=address.get("marketingUpdatedAt"),
        is_erased=not (email or phone) and _NAMES_OF_THE_ERASED.issuperset(map(str.lower, names)),
    )


def seconds_of(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def _goods(order: Json) -> list[Json]:
    return [item for item in order["lineItems"]["nodes"] if not item["isGiftCard"]]


def _line(item: Json, holds_tax: bool) -> Line:
    """Only the allocations include a discount on the whole order."""
    discount = sum(_money(allocation["allocatedAmountSet"]) for allocation in item["discountAllocations"])
    amount = max(round(_money(item["originalTotalSet"]) - discount - _tax(item) * holds_tax, 4), 0)
    code = product_code(item["sku"], item["name"])
    return Line(
        code, item["name"], item["quantity"], amount, round(discount, 4), brand=item["vendor"] or None
    )


def _tax(item: Json) -> float:
    return sum(_money(line["priceSet"]) for line in item["taxLines"])


def _money(bag: Json | None) -> float:
    return float(bag["shopMoney"]["amount"]) if bag else 0.0


def _picture(media: Json | None) -> str | None:
    return (((media or {}).get("preview") or {}).get("image") or {}).get("url")


def _time(text: str, zone: ZoneInfo) -> str:
    """On the store's clock, as in its exports."""
    return datetime.fromisoformat(text).astimezone(zone).isoformat()
