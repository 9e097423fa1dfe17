"""Commands on customers: their portraits, and forgetting one."""

import sys
from typing import Annotated

from typer import Argument, Option

from regulars.cli.app import (
    AmongOption,
    LookAlikesOption,
    OpenShop,
    Out,
    WhereOption,
    app,
    log,
    note_the_date,
    note_who_declined,
)
from regulars.cli.output import cell, printable
from regulars.cli.segments import ClusteringOptions, MethodOption

CustomerArgument = Annotated[str, Argument(metavar="ID", help="The customer's id or email.")]


@app.command()
def customers(
    shop: OpenShop,
    out: Out,
    options: ClusteringOptions,
    where: WhereOption = None,
    audience: Annotated[str | None, Option(metavar="NAME", help="Only the members of this audience.")] = None,
    segment: Annotated[str | None, Option(help="Only the customers of this segment.")] = None,
    look_alikes: LookAlikesOption = None,
    among: AmongOption = None,
    method: MethodOption = None,
) -> None:
    """Every customer's portrait. For a mailing, use `audiences export`, which respects opt-outs.

    Example: regulars customers --where "segment = 'at risk' AND country = 'DE'"
    """
    note_the_date(shop)
    table = shop.customers(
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
    out.show(table, (*table.columns[:7], "p_order_next_90d", "expected_spend_90d"))


@app.command()
def customer(shop: OpenShop, out: Out, id: CustomerArgument) -> None:
    """One customer's portrait. As JSON, all that the shop holds on them.

    Example: regulars customer C42 --format json
    """
    import polars as pl

    from regulars.privacy.access import as_json
    from regulars.store.writing import replace_file

    ending = out.path.suffix.lower() if out.path else ""
    if ending == ".json" or (out.format == "json" and ending not in (".csv", ".parquet", ".xlsx")):
        data = as_json(shop.customer_data(id))
        if out.path:
            replace_file(out.path, data)
        else:
            sys.stdout.buffer.write(data)
        return
    note_the_date(shop)
    portrait = shop.customer(id)
    rows = [
        (dimension, name, ("yes" if value else "no") if isinstance(value, bool) else cell(name, value))
        for dimension, part in portrait.items()
        if isinstance(part, dict)
        for name, value in part.items()
    ]
    rows.append(("tags", "tags", ", ".join(portrait["tags"])))
    out.show(pl.DataFrame(rows, schema=["dimension", "trait", "value"], orient="row"))


@app.command()
def forget(
    shop: OpenShop,
    id: CustomerArgument,
    even_if_unknown: Annotated[
        bool, Option("--even-if-unknown", help="Also take someone who has not been imported.")
    ] = False,
) -> None:
    """Remove a customer for good. Their orders go too, and stay out of later imports. It does not ask first.

    Example: regulars forget ann@example.com
    """
    print(printable(shop.forget(id, even_if_unknown=even_if_unknown)))
