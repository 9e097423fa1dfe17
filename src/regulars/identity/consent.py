"""Who may be mailed, from all that customers have said about marketing.

A no in an order file goes by the order's date, so that files can be imported in any order. A posted or listed
no is lifted only by a yes that arrives after it and is dated after it. A yes under another id lifts nothing.

A list of customers has no date, and counts from its import. Its yes lifts a posted no only after a list has
shown that no. One that repeats an earlier list's yes lifts nothing, since it may be the older of the two.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from regulars.schema import TIME

ORDER_FILE, CUSTOMER_LIST, POSTING = "order file", "customer list", "posting"
STATEMENTS = pl.Schema(
    {
        "customer_id": pl.String(),  # the email, for someone who gave no id
        "email": pl.String(),
        "accepts_marketing": pl.Boolean(),  # null where only the email was given
        "stated_at": TIME,
        "received_at": TIME,  # both times are on the shop's clock
        "origin": pl.Enum([ORDER_FILE, CUSTOMER_LIST, POSTING]),
    }
)

_CUSTOMER, _EMAIL, _ANSWER = pl.col("customer_id"), pl.col("email"), pl.col("accepts_marketing")
ADDRESS = _EMAIL.fill_null(pl.when(_CUSTOMER.str.contains("@", literal=True)).then(_CUSTOMER))
DECLINED = ~_ANSWER.fill_null(True)
_LOCAL_PART, _LABEL = r"[\w!#$%&'*+/=?^`{|}~-]+", r"[^\W_]([\w-]*[^\W_])?"
HAS_VALID_ADDRESS = ADDRESS.str.contains(
    rf"^{_LOCAL_PART}(\.{_LOCAL_PART})*@({_LABEL}\.)+(\p{{L}}{{2,}}|xn--[a-z0-9-]+)$"
).fill_null(False)

# A marketplace forwards these to its buyer for the sake of an order, and forbids marketing through them.
_ANY_COUNTRY = r"(\.[a-z]{2,3}){1,2}"
_RELAY_DOMAINS = (
    rf"marketplace\.amazon{_ANY_COUNTRY}",
    rf"members\.ebay{_ANY_COUNTRY}",
    r"convos\.etsy\.com",
    rf"relay\.walmart{_ANY_COUNTRY}",
    rf"kaufland-(marktplatz|marketplace){_ANY_COUNTRY}",
    rf"allegromail{_ANY_COUNTRY}",
    r"verkopen\.bol\.com",
    rf"mail\.mercadoli[bv]re{_ANY_COUNTRY}",
    rf"scs\.tiktokw?{_ANY_COUNTRY}",
    r"mirakl\.net",
    r"shipping\.temuemail\.com",
    r"private-relay\.reverb\.com",
)
_RELAY = rf"(?i)@([a-z0-9-]+\.)*({'|'.join(_RELAY_DOMAINS)})\W*$"
HAS_RELAY_ADDRESS = pl.any_horizontal(
    pl.col("email", "customer_id").cast(pl.String).str.contains(_RELAY)
).fill_null(False)


@dataclass(frozen=True)
class Consent:
    """Each part holds ids and emails alike."""

    declined: pl.Series
    agreed: pl.Series  # said yes at some time
    lifted: pl.Series  # reached by a no that a later yes has lifted


def resolve_consent(statements: pl.DataFrame, merge: Mapping[str, str]) -> Consent:
    """`merge` is the owner's word that two ids are one customer."""
    statements = statements.with_columns(_CUSTOMER.replace(merge), email=ADDRESS)
    answers = _with_speakers(statements.drop_nulls("accepts_marketing"), _accounts(statements))
    noes, yeses = answers.filter(~_ANSWER).with_row_index("no"), answers.filter(_ANSWER)
    last_listed = pl.col("received_at").filter(pl.col("origin") == CUSTOMER_LIST).max().over("speaker")
    noes = noes.with_columns(reached_the_lists=(last_listed >= pl.col("received_at")).fill_null(False))
    keys = ["customer_id", "speaker"]
    # Few customers have said both, so the pairs are few.
    changed = pl.any_horizontal(pl.col(key).is_in(noes[key].implode()) for key in keys)
    candidates = _first_arrivals(yeses.filter(changed))
    pairs = pl.concat(
        _first_arrivals(noes.filter(pl.col(key).is_in(candidates[key].implode())))
        .join(candidates, on=key, suffix="_yes")
        .filter(_yes_is_later())
        .select("no")
        for key in keys
    )
    is_lifted = pl.col("no").is_in(pairs["no"].implode())
    return Consent(
        declined=_reached_by(noes.filter(~is_lifted), statements),
        agreed=pl.concat(yeses.select(keys).get_columns()),
        lifted=_reached_by(noes.filter(is_lifted), statements),
    )


def _accounts(statements: pl.DataFrame) -> pl.DataFrame:
    """For each `email` that also serves as an id: the first `account` to give it, and the `owner` of both.

    Whoever types the address under another id afterwards is somebody else.
    """
    is_bare, is_posted = _EMAIL == _CUSTOMER, pl.col("origin") == POSTING
    bare = statements.filter(is_bare)
    named = statements.filter(~is_bare, _EMAIL.is_in(bare["email"].implode()))
    bare = bare.filter(_EMAIL.is_in(named["email"].implode()))
    first, first_bare = (
        rows.sort(is_posted, "received_at", "stated_at", "customer_id").unique("email", keep="first")
        for rows in (named, bare)
    )
    owner = (
        pl.when(is_posted & (pl.col("origin_bare") != POSTING))
        .then(_EMAIL)  # the exports know the customer by email, and the storefront adds an id
        .when(~is_posted | (pl.col("received_at") < pl.col("received_at_bare")))
        .then(_CUSTOMER)
    )
    return first.join(first_bare, on="email", suffix="_bare").select("email", account=_CUSTOMER, owner=owner)


def _with_speakers(answers: pl.DataFrame, accounts: pl.DataFrame) -> pl.DataFrame:
    """Adds whom each answer speaks for. Anyone can type an address, so a guest's yes speaks for no account."""
    speaks_for_owner = (pl.col("account") == _CUSTOMER) | (
        (_CUSTOMER == _EMAIL) & (~_ANSWER | (pl.col("origin") == CUSTOMER_LIST))
    )
    speaker = pl.when(speaks_for_owner).then("owner").fill_null(_CUSTOMER)
    return answers.join(accounts, on="email", how="left").select(*STATEMENTS, speaker=speaker)


def _first_arrivals(answers: pl.DataFrame) -> pl.DataFrame:
    """An overlapping export repeats old answers, which does not make them new."""
    return answers.with_columns(pl.min("received_at").over("customer_id", "stated_at", "origin"))


def _yes_is_later() -> pl.Expr:
    """Of a no and a yes, whose columns end in `_yes`. In doubt the no stands."""
    origin, origin_yes = pl.col("origin"), pl.col("origin_yes")
    dated_later = pl.col("stated_at_yes") > pl.col("stated_at")
    came_later = pl.col("received_at_yes") >= pl.col("received_at")
    # Order files may be imported in any order, so their dates decide. A list has no date of its own.
    dates_decide = (origin == ORDER_FILE) & (origin_yes != CUSTOMER_LIST)
    # A no may be posted on an old order, while an export of the orders since then is still on its way.
    is_stale = (origin_yes == ORDER_FILE) & (origin == POSTING)
    is_stale &= pl.col("stated_at_yes") <= pl.col("received_at")
    # A list may have been saved before a no was posted, unless an earlier list has shown that no.
    is_stale |= (origin_yes == CUSTOMER_LIST) & (origin == POSTING) & ~pl.col("reached_the_lists")
    return dated_later & (came_later | dates_decide) & ~is_stale


def _reached_by(noes: pl.DataFrame, statements: pl.DataFrame) -> pl.Series:
    """Those who said no, every address that they have given, and whoever else has given one of those."""
    speakers = pl.concat([noes["customer_id"], noes["speaker"]]).unique()
    addresses = statements.filter(_CUSTOMER.is_in(speakers.implode()))["email"].drop_nulls()
    sharers = statements.filter(_EMAIL.is_in(addresses.implode()))["customer_id"]
    return pl.concat([speakers, addresses, sharers])
