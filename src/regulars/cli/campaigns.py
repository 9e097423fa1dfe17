"""Commands on campaigns."""

from typing import Annotated, Any

from typer import Argument, Exit, Option

from regulars.cli.app import (
    DescriptionOption,
    NameArgument,
    OpenShop,
    Out,
    comma_separated,
    command_group,
    log,
)
from regulars.cli.output import print_table, printable
from regulars.errors import RegularsError

_PREVIEWED = 5

campaigns = command_group(
    "campaigns",
    "List the campaigns, or set up, preview and run one.",
    lambda shop: shop.campaigns(),
    ("campaign", "state", "destination", "schedule", "priority", "result", "problem"),
)


@campaigns.command("set")
def set_campaign(
    shop: OpenShop,
    name: NameArgument,
    like: Annotated[str | None, Option(metavar="NAME", help="Start from this campaign.")] = None,
    audience: Annotated[str | None, Option(metavar="NAME", help='Whom it is for; "" is everyone.')] = None,
    products: Annotated[int | None, Option(help="Products for each customer.  [3]")] = None,
    goal: Annotated[str | None, Option(help="Of those products: any, new, again or due.")] = None,
    offer: Annotated[
        list[str] | None, Option(metavar="P,P", help="Only these products, to their likeliest buyers.")
    ] = None,
    size: Annotated[int | None, Option(help="With --offer: how many buyers.  [a fifth]")] = None,
    destination: Annotated[str | None, Option(help="file, or a connected mailer, store or webhook.")] = None,
    schedule: Annotated[str | None, Option(help="daily, weekly, monthly or manual.  [weekly]")] = None,
    priority: Annotated[int | None, Option(help="From 0 to 100. The higher wins a customer.  [25]")] = None,
    holdout: Annotated[float | None, Option(help="The share that is not mailed.  [0.1]")] = None,
    repeat_days: Annotated[int | None, Option(help="Days before it chooses someone again.  [30]")] = None,
    description: DescriptionOption = None,
    on: Annotated[bool | None, Option("--on/--off", help="Switch it on, or pause it.")] = None,
) -> None:
    """Add a campaign, or change one. It sends nothing until it is switched on.

    Example: regulars campaigns set win_back --destination klaviyo --holdout 0.2 --on
    """
    options: dict[str, Any] = {"audience": audience, "products": products, "goal": goal, "size": size}
    options |= {"destination": destination, "schedule": schedule, "priority": priority, "holdout": holdout}
    options |= {"repeat_days": repeat_days, "description": description}
    shop.set_campaign(name, like=like, on=on, offer=offer and comma_separated(offer), **options)
    print(printable(shop.campaign(name)))


@campaigns.command("preview")
def preview(shop: OpenShop, name: NameArgument, out: Out) -> None:
    """Show who would get what, and who is left out and why. It records and sends nothing."""
    shown = shop.preview_campaign(name)
    if not out.is_for_reading:
        out.show(shown.listing())
        log.info("%s", shown)
        return
    for row in shown.table.head(_PREVIEWED).to_dicts():
        print(printable(f"To {row['email'] or row['customer_id']}:"))
        for product in row["products"]:
            price = product["price"] and f"{product['price']:,.2f} {row['currency'] or ''}".strip()
            print(printable("  ".join(["", *filter(None, (product["name"], price, product["url"]))])))
    print(printable(shown))
    log.info("Nothing was recorded or sent. To list everyone, add --output FILE.")


@campaigns.command("run")
def run(
    shop: OpenShop,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Without it, all that are due.")] = None,
    yes: Annotated[bool, Option("--yes", help="Go ahead on stale data, or with a far larger run.")] = False,
) -> None:
    """Run a campaign now, or all that are due. It ends with status 1 if one waits or fails."""
    if yes and not name:
        raise RegularsError("A yes is for one campaign. Give its name.")
    runs = [shop.run_campaign(name, yes=yes)] if name else shop.run_campaigns()
    for done in runs:
        print(printable(done), *([printable(f"The list: {done.file}")] if done.file else []), sep="\n")
    if not runs:
        log.info("No campaign is due.")
    if any(done.waiting or done.problem or done.sent.problems for done in runs):
        raise Exit(1)


@campaigns.command("show")
def show(shop: OpenShop, name: NameArgument, out: Out) -> None:
    """Show a campaign's result and runs. With --output or --format, list its deliveries."""
    report = shop.campaign(name)
    if not out.is_for_reading:
        out.show(report.deliveries)
        log.info("%s", report)
        return
    print(printable(report))
    if report.runs.height:
        print_table(report.runs.reverse())


@campaigns.command("pause")
def pause(shop: OpenShop, name: NameArgument) -> None:
    """Switch a campaign off, and empty its list. `set NAME --on` resumes it."""
    print(printable(f"Paused. {shop.pause_campaign(name)}"))


@campaigns.command("remove")
def remove(shop: OpenShop, name: NameArgument) -> None:
    """Pause and remove a campaign, or reset a ready-made one."""
    shop.remove_campaign(name)
