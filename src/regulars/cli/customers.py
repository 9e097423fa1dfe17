"""Commands on customers: their portraits, and forgetting one."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from regulars.cli.app import (
    DEFAULT_SHOP,
    AmongOption,
    FormatOption,
    LookAlikesOption,
    OutputOption,
    ShopOption,
    WhereOption,
    app,
    log,
    note_the_date,
    note_who_declined,
    open_shop,
)
from regulars.cli.output import cell, show
from regulars.cli.segments import (
    ClustersOption,
    ColumnsOption,
    MethodOption,
    OutliersOption,
    ScaleOption,
    WeightsOption,
    clustering_options,
)
from regulars.cli.terminal import printable

CustomerArgument = Annotated[str, Argument(metavar="ID", help="The customer's id or email.")]


@app.command()
def customers(
    shop: ShopOption = DEFAULT_SHOP,
    where: WhereOption = None,
    audience: Annotated[str | None, Option(metavar="NAME", help="Only the members of this audience.")] = None,
    segment: Annotated[str | None, Option(help="Only the customers of this segment.")] = None,
    look_alikes: LookAlikesOption = None,
    among: AmongOption = None,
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
    opened = note_the_date(open_shop(shop))
    options = clustering_options(k, scale, columns, weights, without_outliers)
    table = opened.customers(
        method,
        segment=segment,
        where=where,
        audience=audience,
        look_alikes=look_alikes,
        among=among,
        **options,
    )
    log.info("%s customers, who have spent %s.", f"{table.height:,}", f"{table['monetary'].sum():,.2f}")
    note_who_declined(table["accepts_marketing"].not_().arg_true().len())
    show(table, format, output, (*table.columns[:7], "p_order_next_90d", "expected_spend_90d"))


@app.command()
def customer(
    id: CustomerArgument,
    shop: ShopOption = DEFAULT_SHOP,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """One customer's portrait. As JSON, all that the shop holds on them.

    Example: regulars customer C42 --format json
    """
    import polars as pl

    from regulars.privacy.access import as_json

    opened = open_shop(shop)
    ending = output.suffix.lower() if output else ""
    if ending == ".json" or (format == "json" and ending not in (".csv", ".parquet", ".xlsx")):
        _write(as_json(opened.customer_data(id)), output)
        return
    note_the_date(opened)
    portrait = opened.customer(id)
    rows = [
        (dimension, name, ("yes" if value else "no") if isinstance(value, bool) else cell(name, value))
        for dimension, part in portrait.items()
        if isinstance(part, dict)
        for name, value in part.items()
    ]
    rows.append(("tags", "tags", ", ".join(portrait["tags"])))
    show(pl.DataFrame(rows, schema=["dimension", "trait", "value"], orient="row"), format, output)


@app.command()
def forget(
    id: CustomerArgument,
    shop: ShopOption = DEFAULT_SHOP,
    even_if_unknown: Annotated[
        bool, Option("--even-if-unknown", help="Also take someone who has not been imported.")
    ] = False,
) -> None:
    """Remove a customer for good. Their orders go too, and stay out of later imports. It does not ask first.

    Example: regulars forget ann@example.com
    """
    print(printable(open_shop(shop).forget(id, even_if_unknown=even_if_unknown)))


def _write(data: bytes, output: Path | None) -> None:
    from regulars.store.writing import replace_file

    if output:
        replace_file(output, data)
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
