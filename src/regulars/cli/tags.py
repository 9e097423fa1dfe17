"""Commands on tags."""

from typing import Annotated

from typer import Option

from regulars.cli.app import (
    DEFAULT_SHOP,
    DescriptionOption,
    ExpressionArgument,
    NameArgument,
    ShopOption,
    command_group,
    open_shop,
)

tags = command_group(
    "tags",
    "List the tags, or add and change one.",
    lambda shop: shop.tags(),
    ("tag", "dimension", "state", "version", "customers", "coverage", "description", "problem"),
)


@tags.command("set")
def set_tag(
    name: NameArgument,
    expression: ExpressionArgument = None,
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

    opened = open_shop(shop)
    opened.set_tag(name, expression, description=description, dimension=dimension, state=state, force=force)
    saved = opened.tags().filter(tag=plain_name(name)).row(0, named=True)
    print(
        "{tag}, version {version}, is {state}.".format(**saved),
        f"It holds {saved['customers'] or 0:,} customers.",
    )
