"""What a mail is given on each recipient: their details, and products with name, link, picture and price."""

import re
from dataclasses import replace

import polars as pl

from regulars.audiences.reordering import reminders
from regulars.conditions.evaluation import Argument
from regulars.errors import RegularsError, require_choice
from regulars.ingest.import_log import is_demo
from regulars.messages import Message, Option, Setting
from regulars.pipeline.snapshot import Snapshot
from regulars.schema import from_money
from regulars.store.database.storefront.merchandising import EMAIL

MOST_PRODUCTS = 20
DUE = "due"
MAIL_GOALS = ("any", "new", "again", DUE)
_NO_PRODUCTS = pl.lit([], pl.List(pl.String))
_PUBLIC_SITE = r"https://[\w.-]+\.(?!(local|localhost|test)$)[a-z][\w-]+"
_TITLE = r"(?i)^((mr|mrs|ms|miss|mx|dr|prof|herr|frau|mme|mlle|sr|sra|dhr|mevr)\.?\s+)+"
_SUFFIX = r"(?i),\s*(jr|sr|ii|iii|phd|md)\.?$"


def check_products(count: int, goal: str | None) -> None:
    if not 0 <= count <= MOST_PRODUCTS:
        raise RegularsError("Give ", Option("products"), f" a number from 0 to {MOST_PRODUCTS}.")
    require_choice("goal", goal or "any", MAIL_GOALS)


def offers(
    snapshot: Snapshot,
    customers: pl.Series,
    count: int,
    goal: str,
    *,
    due: tuple[Argument, ...] = (),
    only: tuple[str, ...] = (),
) -> pl.DataFrame:
    """`customer_id, product_id`, each customer's best first; and a `score`, unless they are `due`."""
    from regulars.serving.requests import ListOptions, build_request
    from regulars.serving.service import service_of

    if not (count and snapshot.recommends):
        return pl.DataFrame(schema={"customer_id": pl.String, "product_id": pl.String, "score": pl.Float64})
    if goal == DUE:
        return reminders(snapshot, due, customers).filter(pl.col("rank") <= count)
    service = service_of(snapshot)
    options = ListOptions(n=count, goal=goal, products=only, placement=EMAIL)
    return service.for_customers(customers, replace(build_request(options, service), other_sizes=False), None)


def with_offers(members: pl.DataFrame, offered: pl.DataFrame) -> pl.DataFrame:
    """Adds each member's `product_ids`."""
    lists = offered.group_by("customer_id").agg(product_ids="product_id")
    members = members.join(lists, on="customer_id", how="left", maintain_order="left")
    return members.with_columns(pl.col("product_ids").fill_null(_NO_PRODUCTS))


def with_content(members: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """To portraits with `product_ids`, adds `first_name, value, risk, next_order, currency, products`."""

    def forecast(name: str, dtype: type[pl.DataType]) -> pl.Expr:
        return (pl.col(name) if name in members else pl.lit(None)).cast(dtype)

    offered = members.select("customer_id", product_id="product_ids").explode(
        "product_id", empty_as_null=False
    )
    offered = offered.join(_catalogue(snapshot), on="product_id", maintain_order="left")
    products = offered.select("customer_id", products=pl.struct(pl.exclude("customer_id")))
    lists = products.group_by("customer_id").agg("products")
    return members.join(lists, on="customer_id", how="left", maintain_order="left").with_columns(
        pl.col("products").fill_null([]),
        first_name=first_name(pl.col("customer_name").cast(pl.String)),
        value=forecast("expected_spend_365d", pl.Float64).round(2),
        risk=forecast("churn_risk", pl.Float64).round(2),
        next_order=forecast("next_order_on", pl.Date),
        currency=pl.lit(snapshot.info.history.currency, pl.String),
    )


def first_name(name: pl.Expr) -> pl.Expr:
    """Of "Dr. Ann Lee", "Lee, Ann" or "ANN LEE". An initial is none."""
    given = name.str.replace(_SUFFIX, "").str.split(",").list.last().str.strip_chars().str.replace(_TITLE, "")
    word = given.str.extract(r"^(\S+)")
    is_one_case = (word == word.str.to_uppercase()) | (word == word.str.to_lowercase())
    word = pl.when(is_one_case).then(word.str.to_titlecase()).otherwise(word)
    return pl.when(~word.str.contains(r"^\p{Lu}$|[.@\d]")).then(word)


def missing_site(snapshot: Snapshot) -> Message | None:
    """A mail needs whole links, and an export of products may give only paths, such as `/products/mug`."""
    paths = pl.col("url", "image_url").cast(pl.String).str.contains("^/[^/]")
    has_paths = snapshot.history.products.variants.select(pl.any_horizontal(paths).any()).item()
    if not has_paths or _site(snapshot) or is_demo(snapshot.folder):
        return None
    return Message(
        "The products' links would not work in a mail without your shop's address. Give it as ",
        Setting("site", 'site = "https://shop.example"'),
        ".",
    )


def _site(snapshot: Snapshot) -> str:
    """By default the widget's, if just one is a public site."""
    settings = snapshot.folder.settings()
    public = [origin for origin in settings.serve.origins if re.fullmatch(_PUBLIC_SITE, origin)]
    return settings.site or (public[0] if len(public) == 1 else "")


def _catalogue(snapshot: Snapshot) -> pl.DataFrame:
    links = pl.col("url", "image_url").cast(pl.String)
    return snapshot.history.products.variants.select(
        pl.col("product_id").cast(pl.String),
        pl.coalesce("product_name", "product_id").cast(pl.String).alias("name"),
        links.str.replace("^//", "https://").str.replace("^/", f"{_site(snapshot)}/"),
        from_money(pl.col("price")).round(2),
    )
