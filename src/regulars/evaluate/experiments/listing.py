"""Finds a shop's experiments and hold-outs, and reads them out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

import polars as pl

from regulars.audiences.names import plain_name
from regulars.errors import RegularsError, did_you_mean
from regulars.evaluate.experiments.arms import arm_shares, rule_treatments, validate_name
from regulars.evaluate.experiments.assignment import Assignment, audience_assignment, storefront_assignment
from regulars.evaluate.experiments.orders import orders_since
from regulars.evaluate.experiments.readout import Readout, read_out
from regulars.evaluate.experiments.visitors import Visitors
from regulars.messages import Action, Hint
from regulars.pipeline.snapshot import Snapshot
from regulars.schema import TIME
from regulars.store.database.storefront.experiments import Experiment, Experiments
from regulars.store.database.storefront.journal import Journal
from regulars.store.database.storefront.merchandising import RuleStore, rule_key
from regulars.store.database.storefront.visit_links import VisitLinks
from regulars.store.database.storefront.visitor_expiry import exposures_with_expired

_LISTING = pl.Schema(
    {
        **dict.fromkeys(("experiment", "kind", "state"), pl.String()),
        "arms": pl.List(pl.String()),
        "started_at": TIME,
        "stopped_at": TIME,
        "customers": pl.Int64(),
        "verdict": pl.String(),
    }
)


def start_experiment(
    snapshot: Snapshot, name: str, arms: Sequence[str] | Mapping[str, float | None]
) -> Experiment:
    name, shares = validate_name(name), arm_shares(arms)
    if not snapshot.recommends:
        raise RegularsError(
            "This shop has no recommendations to test.", Hint(" ", Action("status"), " says why.")
        )
    from regulars.serving.service import service_of  # loads Numba

    settings = snapshot.folder.settings()
    treatments = rule_treatments(
        shares, lambda rule: service_of(snapshot).merchandising.require(rule), settings.recommend.method
    )
    return Experiments(snapshot.folder.manifest).start(name, shares, settings.clock(), treatments)


def experiment_table(snapshot: Snapshot) -> pl.DataFrame:
    rows = [
        (
            *(read.name, read.kind, read.state, read.table["arm"].to_list()),
            *(read.started_at, read.stopped_at, read.table["customers"].sum(), read.verdict),
        )
        for read in _read_out(snapshot, _by_name(snapshot))
    ]
    return pl.DataFrame(rows, schema=_LISTING, orient="row")


def storefront_readouts(snapshot: Snapshot) -> list[Readout]:
    return _read_out(snapshot, {found.name: found for found in Experiments(snapshot.folder.manifest).all()})


def held_out_audiences(snapshot: Snapshot) -> dict[str, str]:
    """Each by the name of its readout."""
    return {name: source for name, source in _by_name(snapshot).items() if isinstance(source, str)}


def readout_of(snapshot: Snapshot, name: str) -> Readout:
    known = _by_name(snapshot)
    for spelling in (name.strip(), plain_name(name)):
        if spelling in known:
            return _read_out(snapshot, {spelling: known[spelling]})[0]
    raise RegularsError(
        f"There is no experiment {name!r}, and no audience of that name was exported with a hold-out."
        + did_you_mean(name, known)
    )


def _by_name(snapshot: Snapshot) -> dict[str, Experiment | str]:
    """Each storefront experiment, and the name of each audience that has a hold-out."""
    store = Experiments(snapshot.folder.manifest)
    known: dict[str, Experiment | str] = {experiment.name: experiment for experiment in store.all()}
    for audience in store.held_out_audiences():
        known[f"{audience} (audience)" if audience in known else audience] = audience
    return known


def _read_out(snapshot: Snapshot, wanted: Mapping[str, Experiment | str]) -> list[Readout]:
    if not wanted:
        return []
    sources = [
        source if isinstance(source, Experiment) else _audience_assignment(snapshot, name, source)
        for name, source in wanted.items()
    ]
    # An order may have only a date, or be stored on a clock that is behind.
    orders = orders_since(snapshot, min(source.started_at for source in sources) - timedelta(days=2))
    clicks, now = Journal(snapshot.folder.manifest).events(["click"]), snapshot.folder.settings().clock()
    clicks = clicks.with_columns(clicks=pl.lit(1, pl.Int64))
    return [
        read_out(*_on_the_storefront(snapshot, source, orders, clicks), now)
        if isinstance(source, Experiment)
        else read_out(source, orders.drop_nulls("customer_id"), clicks.clear(), now)
        for source in sources
    ]


def _on_the_storefront(
    snapshot: Snapshot, experiment: Experiment, orders: pl.DataFrame, clicks: pl.DataFrame
) -> tuple[Assignment, pl.DataFrame, pl.DataFrame]:
    """The members, the orders and the clicks, with each visitor under the customer whom they became."""
    manifest = snapshot.folder.manifest
    visitors = Visitors(snapshot, experiment.started_at, experiment.stopped_at)
    exposures = visitors.of_exposures(exposures_with_expired(manifest, experiment))
    assignment = storefront_assignment(experiment, exposures.drop("clicks"))
    is_member = pl.col("customer_id").is_in(assignment.members["customer_id"].implode())
    orders = visitors.of_orders(orders).with_columns(
        pl.when(is_member).then("customer_id").otherwise("visitor")
    )
    known = {rule_key(rule.name) for rule in RuleStore(manifest).rules()}
    switched = {name for _, on, off in experiment.treatments.values() for name in (*on, *off)}
    removed = [
        f"The rule {name!r} has been removed, so the arms no longer differ by it."
        for name in sorted(switched)
        if rule_key(name) not in known and not experiment.stopped_at
    ]
    warnings = [*assignment.warnings, *removed, *_storage_warnings(snapshot, experiment)]
    expired = exposures.filter(pl.col("clicks") > 0).select("customer_id", "clicks", occurred_at="at")
    clicks = pl.concat([visitors.identified(clicks).select(expired.columns), expired])
    return replace(assignment, warnings=warnings), orders, clicks


def _storage_warnings(snapshot: Snapshot, experiment: Experiment) -> list[str]:
    manifest, megabytes = snapshot.folder.manifest, snapshot.folder.settings().serve.anonymous_megabytes
    if experiment.stopped_at:
        return []
    if not VisitLinks(manifest).has_room(megabytes):
        missing = "Further orders are not tied to their visits"
    elif not Experiments(manifest).has_room(experiment.name, megabytes):
        missing = "Further visitors are not counted"
    else:
        return []
    return [f"{missing}, in any arm: the {megabytes:g} MB that are allowed for visitors are full."]


def _audience_assignment(snapshot: Snapshot, name: str, audience: str) -> Assignment:
    recipients = Experiments(snapshot.folder.manifest).recipients(audience)
    utc, clock = recipients["at"].unique(), snapshot.folder.settings().clock_at_utc
    local = pl.col("at").replace(utc, list(map(clock, utc)))
    # Customers may have been merged, or an email linked to an id, since the rows were written.
    customers = snapshot.ids_of(recipients["customer_id"])
    return audience_assignment(name, recipients.with_columns(local, customer_id=customers))
