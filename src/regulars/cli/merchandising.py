"""Commands on merchandising rules."""

from typing import Annotated, Any

from typer import Option

from regulars.cli.app import NameArgument, OpenShop, Out, WhereOption, comma_separated, command_group, log
from regulars.cli.output import print_table, printable

merchandising = command_group(
    "merchandising",
    "List the rules that pin, boost, bury or hide products, or change one.",
    lambda shop: shop.merchandising(),
    ("rule", "state", "matches", "description", "problem"),
)


@merchandising.command("set")
def set_rule(
    shop: OpenShop,
    name: NameArgument,
    action: Annotated[str | None, Option(help="pin, boost, bury, hide or reserve.")] = None,
    where: Annotated[str | None, Option(metavar="EXPR", help="The products of which this is true.")] = None,
    product: Annotated[list[str] | None, Option(metavar="P,P", help="Instead, these products.")] = None,
    goes_with: Annotated[
        list[str] | None, Option(metavar="P,P", help="Pin only while one of these is in view or in the cart.")
    ] = None,
    places: Annotated[int | None, Option(help="The most places that a pin takes.  [3 with --where]")] = None,
    factor: Annotated[float | None, Option(help="What a boost multiplies scores by.  [3]")] = None,
    share: Annotated[float | None, Option(help="The share of all places to reserve.  [0.1]")] = None,
    placement: Annotated[list[str] | None, Option(help="Only on home, product, cart or email.")] = None,
    country: Annotated[list[str] | None, Option(metavar="DE,AT", help="Only in these countries.")] = None,
    since: Annotated[str | None, Option(metavar="DAY", help="Its first day.")] = None,
    until: Annotated[str | None, Option(metavar="DAY", help="Its last day.")] = None,
    on: Annotated[bool | None, Option("--on/--off", help="Switch it on or off.")] = None,
    rename: Annotated[str | None, Option(metavar="NAME", help="Its new name.")] = None,
    preview: Annotated[bool, Option("--preview", help="Show what it would do, and save nothing.")] = False,
    customer: Annotated[str | None, Option(metavar="ID", help="Preview this customer's list.")] = None,
) -> None:
    """Add a rule, or change one. An empty value, as in --until "", clears an option.

    Example: regulars merchandising set "Clear the shelves" --action boost --where "stock_cover_days > 180"
    """
    lists = {"products": product, "goes_with": goes_with, "placements": placement, "countries": country}
    options: dict[str, Any] = {option: values and comma_separated(values) for option, values in lists.items()}
    options |= {"where": where, "places": places, "factor": factor, "share": share}
    options |= {"since": since, "until": until, "on": on, "rename": rename}
    if preview or customer:
        shown = shop.preview_merchandising(name, action, customer=customer, **options)
        print(f"Matching products: {shown.products.height:,}. The {shown.placement} list with it:")
        before = shown.before.select("parent_id", was="rank")
        after = shown.after.join(before, on="parent_id", how="left", maintain_order="left")
        print_table(after.select("rank", "was", "product_id", "product_name", "reason"))
        log.info("Nothing was saved.")
        return
    shop.set_merchandising(name, action, **options)
    saved = shop.merchandising().filter(rule=(rename or name).strip()).row(0, named=True)
    print(printable("{rule} ({state}): {description}. Matching products: {matches:,}.".format(**saved)))


@merchandising.command("remove")
def remove_rule(shop: OpenShop, name: NameArgument) -> None:
    """Remove a rule. To keep it for later, use `set NAME --off`."""
    shop.remove_merchandising(name)


@merchandising.command("products")
def list_products(shop: OpenShop, out: Out, where: WhereOption = None) -> None:
    """List the products, with the columns that a rule's condition may use."""
    figures = ("price", "margin", "stock_cover_days", "orders_28d", "is_new")
    out.show(shop.products(where), ("product_id", "product_name", "category", *figures))
