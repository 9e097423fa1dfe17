"""Commands that list what the shop holds."""

from typing import Annotated

from typer import Option

from regulars.cli.app import (
    OpenShop,
    Out,
    app,
)
from regulars.cli.output import printable


@app.command()
def status(shop: OpenShop, out: Out) -> None:
    """What the shop holds, and what was chosen for it."""
    import polars as pl

    facts = shop.status()
    notes = [*map(printable, facts.pop("coverage_notes")), *facts.pop("notes"), *facts.pop("forecast_notes")]
    if not out.is_for_reading:
        out.show(pl.DataFrame([{**facts, "notes": " ".join(notes)}]))
        return
    lines = [
        f"{name.replace('_', ' '):<16}{value}" for name, value in facts.items() if value not in (None, False)
    ]
    print("\n".join(map(printable, [*lines, *notes])))


@app.command()
def imports(
    shop: OpenShop,
    out: Out,
    set_aside: Annotated[
        bool, Option("--set-aside", help="List the rows that were not used, and why.")
    ] = False,
    changed: Annotated[
        bool, Option("--changed", help="List the stored orders that an import changed.")
    ] = False,
    number: Annotated[int | None, Option(help="With --changed: of this import, and not the latest.")] = None,
) -> None:
    """List the imports.

    Example: regulars imports --set-aside --output set-aside.xlsx
    """
    out.show(shop.changed_orders(number) if changed else shop.set_aside() if set_aside else shop.imports())


@app.command()
def variants(
    shop: OpenShop,
    out: Out,
    search: Annotated[
        str, Option(help="Only products with this in a name or id; several between commas.")
    ] = "",
    split: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Make a product of this variant, or of each of this parent's."),
    ] = None,
    merge: Annotated[
        list[str] | None, Option(metavar="ID", help="Give it for each product that is to be one.")
    ] = None,
    restore: Annotated[list[str] | None, Option(metavar="ID", help="Take back a split or a merge.")] = None,
) -> None:
    """List the sizes and colours that count as one product, or correct that.

    Example: regulars variants --merge MUG-1 --merge MUG-2
    """
    if split or merge or restore:
        shop.regroup(split=split or (), merge=merge or (), restore=restore or ())
        print("Saved in regulars.toml. Results follow at the next command.")
    else:
        out.show(shop.variants(search), ("parent_id", "parent_name", "product_id", "options", "grouped_by"))
