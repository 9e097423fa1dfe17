"""Commands on audiences."""

from pathlib import Path
from typing import Annotated

from typer import Option

from regulars.cli.app import (
    DEFAULT_SHOP,
    AmongOption,
    DescriptionOption,
    ExpressionArgument,
    FormatOption,
    LookAlikesOption,
    NameArgument,
    OutputOption,
    ShopOption,
    WhereOption,
    command_group,
    log,
    note_the_date,
    open_shop,
)
from regulars.cli.output import show
from regulars.cli.terminal import printable

audiences = command_group(
    "audiences",
    "List the audiences, or save and export one.",
    lambda shop: note_the_date(shop).audiences(),
    ("audience", "customers", "monetary", "expected_spend_90d", "expression", "problem"),
)


@audiences.command("set")
def set_audience(
    name: NameArgument,
    expression: ExpressionArgument = None,
    shop: ShopOption = DEFAULT_SHOP,
    description: DescriptionOption = None,
    holdout: Annotated[float | None, Option(help="The share that exports leave out, such as 0.1.")] = None,
    seed: Annotated[int | None, Option(help="Another seed holds out other customers.")] = None,
) -> None:
    """Save an audience, or change one.

    Example: regulars audiences set germany "country = 'DE' AND spent(365) > 100" --holdout 0.1
    """
    opened = open_shop(shop)
    opened.set_audience(name, expression, description=description, holdout=holdout, seed=seed)
    members = opened.customers(audience=name)
    print(
        printable(
            f"{name} has {members.height:,} customers, who have spent {members['monetary'].sum():,.2f}."
        )
    )


@audiences.command("remove")
def remove_audience(name: NameArgument, shop: ShopOption = DEFAULT_SHOP) -> None:
    """Remove a saved audience. Its exports stay on record."""
    open_shop(shop).remove_audience(name)


@audiences.command("export")
def export_audience(
    name: NameArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .csv or .xlsx file.")],
    shop: ShopOption = DEFAULT_SHOP,
    where: WhereOption = None,
    look_alikes: LookAlikesOption = None,
    among: AmongOption = None,
    products: Annotated[int, Option(help="Recommended products for each customer.")] = 3,
    goal: Annotated[str, Option(help="Of those products: any, new or again.")] = "any",
    skip_recent: Annotated[
        int, Option(metavar="DAYS", help="Skip who was in an export in these last days.")
    ] = 0,
) -> None:
    """Write a list for a mailing tool, without those who declined marketing.

    Example: regulars audiences export win_back --where "country = 'DE'" --skip-recent 30 --output mail.csv
    """
    opened = note_the_date(open_shop(shop))
    mailing = opened.export_audience(
        name,
        output,
        where=where,
        look_alikes=look_alikes,
        among=among,
        products=products,
        goal=goal,
        skip_recent=skip_recent,
    )
    log.info("%s\nThe list: %s", mailing, output)


@audiences.command("exports")
def list_exports(
    shop: ShopOption = DEFAULT_SHOP,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """List what has been exported."""
    show(open_shop(shop).exports(), format, output)
