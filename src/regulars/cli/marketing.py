"""Commands on portraits, tags and audiences."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from regulars.cli.app import DEFAULT_SHOP, FormatOption, OutputOption, ShopOption, app, open_shop, shop_of
from regulars.cli.listings import (
    ClustersOption,
    ColumnsOption,
    MethodOption,
    OutliersOption,
    ScaleOption,
    WeightsOption,
    clustering_options,
    log,
    note_the_date,
)
from regulars.cli.terminal import printable

tags = typer.Typer(help="List the tags, or add and change one.")
audiences = typer.Typer(help="List the audiences, or save and export one.")
app.add_typer(tags, name="tags")
app.add_typer(audiences, name="audiences")

Name = Annotated[str, Argument(metavar="NAME")]
Expression = Annotated[str | None, Argument(metavar="[EXPRESSION]", help="A condition in SQL.")]
DescriptionOption = Annotated[str | None, Option(help="What it is for.")]
WhereOption = Annotated[str | None, Option(metavar="EXPR", help="Only those of whom this is true.")]
LookAlikesOption = Annotated[int | None, Option(metavar="N", help="Instead, N others who resemble them.")]
DayOption = Annotated[datetime | None, Option(formats=["%Y-%m-%d"])]


@app.command()
def customers(
    shop: ShopOption = DEFAULT_SHOP,
    where: WhereOption = None,
    audience: Annotated[str | None, Option(metavar="NAME", help="Only the members of this audience.")] = None,
    segment: Annotated[str | None, Option(help="Only the customers of this segment.")] = None,
    look_alikes: LookAlikesOption = None,
    method: MethodOption = None,
    k: ClustersOption = None,
    scale: ScaleOption = None,
    columns: ColumnsOption = None,
    weights: WeightsOption = None,
    without_outliers: OutliersOption = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Every customer's portrait. For a mailing, use `audiences export`, which respects opt-outs.

    Example: regulars customers --where "segment = 'at risk' AND country = 'DE'"
    """
    from regulars.cli.output import show

    opened = open_shop(shop)
    note_the_date(opened)
    options = clustering_options(k, scale, columns, weights, without_outliers)
    table = opened.customers(
        method, segment=segment, where=where, audience=audience, look_alikes=look_alikes, **options
    )
    log.info("%s customers, who have spent %s.", f"{table.height:,}", f"{table['monetary'].sum():,.2f}")
    show(table, format, output, (*table.columns[:7], "p_order_next_90d", "expected_spend_90d"))


@app.command()
def movement(
    shop: ShopOption = DEFAULT_SHOP,
    since: DayOption = None,
    until: DayOption = None,
    customers: Annotated[bool, Option("--customers", help="List who moved, not how many.")] = False,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Who changed segment between two days; by default, in the last 90.

    Example: regulars movement --since 2025-06-30 --customers
    """
    from regulars.cli.output import show

    opened = open_shop(shop)
    note_the_date(opened)
    days = (moment.date() if moment else None for moment in (since, until))
    show(opened.movement(*days, summary=not customers), format, output)


@tags.callback(invoke_without_command=True)
def list_tags(
    context: typer.Context,
    shop: ShopOption = DEFAULT_SHOP,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    if context.invoked_subcommand is None:
        from regulars.cli.output import show

        brief = ("tag", "dimension", "state", "version", "customers", "coverage", "description", "problem")
        show(open_shop(shop).tags(), format, output, brief)


@tags.command("set")
def set_tag(
    context: typer.Context,
    name: Name,
    expression: Expression = None,
    shop: ShopOption = DEFAULT_SHOP,
    description: DescriptionOption = None,
    dimension: Annotated[str | None, Option(help="basic, domain, social or purchasing power.")] = None,
    state: Annotated[str | None, Option(help="draft, active or retired.")] = None,
    force: Annotated[bool, Option("--force", help="Retire it although it is in use.")] = False,
) -> None:
    """Add a tag, or change one.

    Example: regulars tags set whale "monetary > 1000" --dimension "purchasing power"
    """
    from regulars.audiences.library import plain_name

    opened = open_shop(shop_of(context, shop))
    opened.set_tag(name, expression, description=description, dimension=dimension, state=state, force=force)
    saved = opened.tags().filter(tag=plain_name(name)).row(0, named=True)
    print(
        "{tag}, version {version}, is {state}.".format(**saved),
        f"It holds {saved['customers'] or 0:,} customers.",
    )


@audiences.callback(invoke_without_command=True)
def list_audiences(
    context: typer.Context,
    shop: ShopOption = DEFAULT_SHOP,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    if context.invoked_subcommand is None:
        from regulars.cli.output import show

        opened = open_shop(shop)
        note_the_date(opened)
        brief = ("audience", "customers", "monetary", "expected_spend_90d", "expression", "problem")
        show(opened.audiences(), format, output, brief)


@audiences.command("set")
def set_audience(
    context: typer.Context,
    name: Name,
    expression: Expression = None,
    shop: ShopOption = DEFAULT_SHOP,
    description: DescriptionOption = None,
    holdout: Annotated[float | None, Option(help="The share that exports leave out, such as 0.1.")] = None,
    seed: Annotated[int | None, Option(help="Another seed holds out other customers.")] = None,
) -> None:
    """Save an audience, or change one.

    Example: regulars audiences set germany "country = 'DE' AND spent(365) > 100" --holdout 0.1
    """
    opened = open_shop(shop_of(context, shop))
    opened.set_audience(name, expression, description=description, holdout=holdout, seed=seed)
    members = opened.customers(audience=name)
    print(
        printable(
            f"{name} has {members.height:,} customers, who have spent {members['monetary'].sum():,.2f}."
        )
    )


@audiences.command("remove")
def remove_audience(context: typer.Context, name: Name, shop: ShopOption = DEFAULT_SHOP) -> None:
    """Remove a saved audience. Its exports stay on record."""
    open_shop(shop_of(context, shop)).remove_audience(name)


@audiences.command("export")
def export_audience(
    context: typer.Context,
    name: Name,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .csv or .xlsx file.")],
    shop: ShopOption = DEFAULT_SHOP,
    where: WhereOption = None,
    look_alikes: LookAlikesOption = None,
    products: Annotated[int, Option(help="Recommended products for each customer.")] = 3,
    goal: Annotated[str, Option(help="Of those products: any, new or again.")] = "any",
    skip_recent: Annotated[
        int, Option(metavar="DAYS", help="Skip who was in an export in these last days.")
    ] = 0,
) -> None:
    """Write a list for a mailing tool, without those who declined marketing.

    Example: regulars audiences export win_back --where "country = 'DE'" --skip-recent 30 --output mail.csv
    """
    opened = open_shop(shop_of(context, shop))
    note_the_date(opened)
    mailing = opened.export_audience(
        name,
        output,
        where=where,
        look_alikes=look_alikes,
        products=products,
        goal=goal,
        skip_recent=skip_recent,
    )
    log.info("%s", mailing)


@audiences.command("exports")
def list_exports(
    context: typer.Context,
    shop: ShopOption = DEFAULT_SHOP,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """List what has been exported."""
    from regulars.cli.output import show

    show(open_shop(shop_of(context, shop)).exports(), format, output)
