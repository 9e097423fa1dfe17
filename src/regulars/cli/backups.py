"""Commands that copy a shop into one file, and make a shop from it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from regulars.cli.app import OpenShop, app, log
from regulars.cli.output import printable


@app.command()
def backup(
    shop: OpenShop,
    path: Annotated[Path, Argument(metavar="[FILE]", help="A .zip file, or the folder for one.")] = Path(),
) -> None:
    """Copy the shop into one file, without credentials. The server may keep running.

    Example: regulars backup /mnt/backups
    """
    print(printable(shop.backup(path)))
    log.info("It holds your customers' data. Keep it private, and away from this machine.")


@app.command()
def restore(
    shop: OpenShop,
    file: Annotated[Path, Argument(metavar="FILE", help="A backup.")],
    old_shop: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="The shop that it replaces, which knows who was forgotten or mailed since."
        ),
    ] = None,
) -> None:
    """Make a shop from a backup, in a new folder.

    Example: regulars restore backup.zip --shop shop --old-shop broken-shop
    """
    print(printable(shop.restore(file, old_shop=old_shop)))
