"""Commands on experiments."""

from typing import Annotated

from typer import Option

from regulars.cli.app import (
    NameArgument,
    OpenShop,
    Out,
    app,
    command_group,
    log,
)
from regulars.cli.output import printable
from regulars.errors import RegularsError

experiments = command_group(
    "experiments",
    "List the A/B tests and hold-outs, or start and read one.",
    lambda shop: shop.experiments(),
    ("experiment", "kind", "state", "customers", "verdict"),
)


@experiments.command("start")
def start_experiment(
    shop: OpenShop,
    name: NameArgument,
    arm: Annotated[
        list[str],
        Option(
            metavar="ARM[=SHARE]",
            help="A recommender, hold-out for none, or 'with RULE' or 'without RULE'. The first is the control.",
        ),
    ],
) -> None:
    """Divide the storefront's customers and consenting visitors between two arms or more.

    Example: regulars experiments start spring --arm auto --arm hold-out=0.1
    """
    from regulars.evaluate.experiments.arms import require_distinct

    arms = [_name_and_share(text) for text in arm]
    require_distinct([method for method, _ in arms])
    started = shop.start_experiment(name, dict(arms))
    shares = ", ".join(f"{method} {share:.0%}" for method, share in started.arms.items())
    print(
        f"{started.name} is running: {shares}. Shoppers join when `regulars serve` is asked for their list."
    )


@experiments.command("stop")
def stop_experiment(shop: OpenShop, name: NameArgument) -> None:
    """End an experiment for good. Later clicks and orders do not count."""
    shop.stop_experiment(name)
    print(printable(shop.experiment(name)))


@experiments.command("show")
def show_experiment(shop: OpenShop, out: Out, name: NameArgument) -> None:
    """The figures and the verdict of an experiment, or of an audience's hold-out. Look as often as you like.

    Example: regulars experiments show win_back
    """
    readout = shop.experiment(name)
    if not out.is_for_reading:
        out.show(readout.table)
        log.info("%s", "\n".join([readout.verdict, *readout.warnings]))
    else:
        print(printable(readout))


@app.command()
def attribution(
    shop: OpenShop,
    out: Out,
    days: Annotated[int | None, Option(help="The latest so many days. By default 30.")] = None,
) -> None:
    """Each placement's impressions and clicks, and the orders and revenue that followed a click.

    Example: regulars attribution --days 7
    """
    out.show(shop.attribution(days))
    log.info(
        "This is attribution, not lift: many would have ordered anyway. "
        "`regulars experiments start` with a hold-out measures what the lists add."
    )


def _name_and_share(text: str) -> tuple[str, float | None]:
    name, equals, share = text.rpartition("=") if "=" in text else (text, "", "")
    try:
        return name.strip(), float(share) if equals else None
    except ValueError:
        raise RegularsError(
            f"--arm {text!r} has no number after the =. Write it like hold-out=0.1."
        ) from None
