"""Commands on tags and audiences."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from regulars.cli.app import (
    AmongOption,
    DescriptionOption,
    ExpressionArgument,
    LookAlikesOption,
    NameArgument,
    OpenShop,
    Out,
    WhereOption,
    command_group,
    log,
    note_the_date,
)
from regulars.cli.output import printable

audiences = command_group(
    "audiences",
    "List the audiences, or save and export one.",
    lambda shop: note_the_date(shop).audiences(),
    ("audience", "name", "customers", "monetary", "expected_spend_90d", "expression", "problem"),
)
NumberArgument = Annotated[int, Argument(metavar="NUMBER", help="As `audiences exports` lists it.")]
FileOption = Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .csv or .xlsx file.")]


@audiences.command("set")
def set_audience(
    shop: OpenShop,
    name: NameArgument,
    expression: ExpressionArgument = None,
    description: DescriptionOption = None,
    holdout: Annotated[float | None, Option(help="The share that exports leave out, such as 0.1.")] = None,
    seed: Annotated[int | None, Option(help="Another seed draws other controls among new members.")] = None,
) -> None:
    """Save an audience, or change one.

    Example: regulars audiences set germany "country = 'DE' AND spent(365) > 100" --holdout 0.1
    """
    shop.set_audience(name, expression, description=description, holdout=holdout, seed=seed)
    members = shop.customers(audience=name)
    print(
        printable(
            f"{name} has {members.height:,} customers, who have spent {members['monetary'].sum():,.2f}."
        )
    )


@audiences.command("remove")
def remove_audience(shop: OpenShop, name: NameArgument) -> None:
    """Remove a saved audience. Its exports stay on record."""
    shop.remove_audience(name)


@audiences.command("export")
def export_audience(
    shop: OpenShop,
    name: NameArgument,
    output: FileOption,
    where: WhereOption = None,
    look_alikes: LookAlikesOption = None,
    among: AmongOption = None,
    products: Annotated[int, Option(help="Recommended products for each customer.")] = 3,
    goal: Annotated[
        str | None,
        Option(help="Of those products: any, new, again or due. By default any, or due for who is due."),
    ] = None,
    skip_recent: Annotated[
        int, Option(metavar="DAYS", help="Skip who was in a mailing in these last days.")
    ] = 0,
) -> None:
    """Write a list for a mailing tool, without those who declined marketing.

    Example: regulars audiences export win_back --where "country = 'DE'" --skip-recent 30 --output mail.csv
    """
    note_the_date(shop)
    mailing = shop.export_audience(
        name,
        output,
        where=where,
        look_alikes=look_alikes,
        among=among,
        products=products,
        goal=goal,
        skip_recent=skip_recent,
    )
    log.info("%s\nThe list: %s. It is export %s.", mailing, output, mailing.number)


@audiences.command("exports")
def list_exports(shop: OpenShop, out: Out) -> None:
    """List what has been exported."""
    out.show(shop.exports())


@audiences.command("fetch")
def fetch_export(shop: OpenShop, number: NumberArgument, output: FileOption) -> None:
    """Write an export, or a campaign's run, again. It does not count as another mailing."""
    log.info("%s\nThe list: %s", shop.fetch_export(number, output), output)


@audiences.command("withdraw")
def withdraw_export(shop: OpenShop, number: NumberArgument) -> None:
    """Take an export that was never sent off the record."""
    shop.withdraw_export(number)
    log.info("Export %s is withdrawn. Its customers count as not mailed, so delete its file.", number)


@audiences.command("policy")
def contact_policy(
    shop: OpenShop,
    gap_days: Annotated[
        int | None, Option(help="The least days between two mailings to one address.")
    ] = None,
    after_order_days: Annotated[int | None, Option(help="The days without mail after an order.")] = None,
) -> None:
    """Show or change the contact policy, which all exports and campaigns obey."""
    print(shop.contact_policy(gap_days=gap_days, after_order_days=after_order_days))


tags = command_group(
    "tags",
    "List the tags, or add and change one.",
    lambda shop: shop.tags(),
    ("tag", "name", "dimension", "state", "version", "customers", "coverage", "description", "problem"),
)


@tags.command("set")
def set_tag(
    shop: OpenShop,
    name: NameArgument,
    expression: ExpressionArgument = None,
    description: DescriptionOption = None,
    dimension: Annotated[str | None, Option(help="basic, domain, social or purchasing power.")] = None,
    state: Annotated[str | None, Option(help="draft, active or retired.")] = None,
    force: Annotated[bool, Option("--force", help="Retire it although it is in use.")] = False,
) -> None:
    """Add a tag, or change one.

    Example: regulars tags set whale "monetary > 1000" --dimension "purchasing power"
    """
    from regulars.audiences.names import plain_name

    shop.set_tag(name, expression, description=description, dimension=dimension, state=state, force=force)
    saved = shop.tags().filter(tag=plain_name(name)).row(0, named=True)
    print(
        printable("{name}, version {version}, is {state}. A condition calls it {tag}.".format(**saved)),
        f"It holds {saved['customers'] or 0:,} customers.",
    )


@tags.command("rename")
def rename_tag(
    shop: OpenShop, name: NameArgument, new_name: Annotated[str, Argument(metavar="NEW_NAME")]
) -> None:
    """Rename a tag, also in the tags and audiences that use it."""
    shop.rename_tag(name, new_name)


@tags.command("remove")
def remove_tag(
    shop: OpenShop,
    name: NameArgument,
    force: Annotated[bool, Option("--force", help="Although it is in use.")] = False,
) -> None:
    """Delete a tag."""
    shop.remove_tag(name, force=force)


@tags.command("reset")
def reset_tag(shop: OpenShop, name: NameArgument) -> None:
    """Bring back a built-in tag as it came."""
    shop.reset_tag(name)
