"""Commands on one customer."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from regulars.cli.app import DEFAULT_SHOP, FormatOption, OutputOption, ShopOption, app, open_shop
from regulars.cli.listings import note_the_date
from regulars.cli.terminal import printable

CustomerArgument = Annotated[str, Argument(metavar="ID", help="The customer's id or email.")]


@app.command()
def customer(
    id: CustomerArgument,
    shop: ShopOption = DEFAULT_SHOP,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """One customer's portrait. As JSON, all that the shop holds on them.

    Example: regulars customer C1042 --format json
    """
    import polars as pl

    from regulars.cli.output import cell, show

    opened = open_shop(shop)
    ending = output.suffix.lower() if output else ""
    if ending == ".json" or (format == "json" and ending not in (".csv", ".parquet", ".xlsx")):
        _write_json(opened.customer_data(id), output)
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
    """Remove a customer and their orders for good, and keep them out of later imports. It does not ask first.

    Example: regulars forget ann@example.com
    """
    for line in str(open_shop(shop).forget(id, even_if_unknown=even_if_unknown)).splitlines():
        print(printable(line))


def _write_json(data: dict[str, Any], output: Path | None) -> None:
    from regulars.store.folder import replace_file

    text = json.dumps(data, indent=2, ensure_ascii=False, default=lambda moment: moment.isoformat()) + "\n"
    if output:
        replace_file(output, text.encode())
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
