"""Commands on experiments."""

from typing import Annotated

import typer
from typer import Option

from regulars.cli.app import DEFAULT_SHOP, FormatOption, OutputOption, ShopOption, app, open_shop, shop_of
from regulars.cli.listings import log
from regulars.cli.marketing import Name
from regulars.cli.terminal import printable
from regulars.errors import RegularsError

experiments = typer.Typer(help="List the A/B tests and audience hold-outs, or start, stop and read one.")
app.add_typer(experiments, name="experiments")


@experiments.callback(invoke_without_command=True)
def list_experiments(
    context: typer.Context,
    shop: ShopOption = DEFAULT_SHOP,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    if context.invoked_subcommand is None:
        from regulars.cli.output import show

        brief = ("experiment", "kind", "state", "customers", "verdict")
        show(open_shop(shop).experiments(), format, output, brief)


@experiments.command("start")
def start_experiment(
    context: typer.Context,
    name: Name,
    arm: Annotated[
        list[str],
        Option(
            metavar="METHOD[=SHARE]", help="A recommender, or hold-out for none. The first is the control."
        ),
    ],
    shop: ShopOption = DEFAULT_SHOP,
) -> None:
    """Divide the storefront's named customers between two arms or more.

    Example: regulars experiments start spring --arm auto --arm hold-out=0.1
    """
    from regulars.evaluate.arms import require_distinct

    arms = [_name_and_share(text) for text in arm]
    require_distinct([method for method, _ in arms])
    started = open_shop(shop_of(context, shop)).start_experiment(name, dict(arms))
    shares = ", ".join(f"{method} {share:.0%}" for method, share in started.arms.items())
    print(
        f"{started.name} is running: {shares}. Customers join when `regulars serve` is asked for their list."
    )


@experiments.command("stop")
def stop_experiment(context: typer.Context, name: Name, shop: ShopOption = DEFAULT_SHOP) -> None:
    """End an experiment for good. Later clicks and orders do not count."""
    opened = open_shop(shop_of(context, shop))
    opened.stop_experiment(name)
    print(printable(str(opened.experiment(name))))


@experiments.command("show")
def show_experiment(
    context: typer.Context,
    name: Name,
    shop: ShopOption = DEFAULT_SHOP,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """The figures and the verdict of an experiment, or of an audience's hold-out. Look as often as you like.

    Example: regulars experiments show win_back
    """
    from regulars.cli.output import show

    readout = open_shop(shop_of(context, shop)).experiment(name)
    if output or format in ("csv", "json"):
        show(readout.table, format, output)
        log.info("%s", "\n".join([readout.verdict, *readout.warnings]))
    else:
        print(printable(str(readout)))


def _name_and_share(text: str) -> tuple[str, float | None]:
    name, equals, share = text.partition("=")
    try:
        return name.strip(), float(share) if equals else None
    except ValueError:
        raise RegularsError(
            f"--arm {text!r} has no number after the =. Write it like hold-out=0.1."
        ) from None
