"""The verbs on experiments."""

from collections.abc import Mapping, Sequence
from datetime import UTC
from typing import TYPE_CHECKING

import polars as pl

from regulars.audiences.library import plain_name
from regulars.errors import RegularsError, did_you_mean
from regulars.schema import TIME
from regulars.shop.marketing import Marketing
from regulars.store.database.experiments import Experiment, Experiments
from regulars.store.database.journal import Journal

if TYPE_CHECKING:
    from regulars.evaluate.experiments import Readout
    from regulars.evaluate.trials import Trial

_LISTING = pl.Schema(
    {
        "experiment": pl.String(),
        "kind": pl.String(),
        "state": pl.String(),
        "arms": pl.List(pl.String()),
        "started_at": TIME,
        "stopped_at": TIME,
        "customers": pl.Int64(),
        "verdict": pl.String(),
    }
)


class Experimenting(Marketing):
    def start_experiment(self, name: str, arms: Sequence[str] | Mapping[str, float | None]) -> Experiment:
        """Divide the storefront's named customers between recommenders, or `"hold-out"` for none.

        The first arm is the control. Arms without a share divide what the others leave.
        """
        from regulars.evaluate.arms import checked_name, shares_of

        name, shares = checked_name(name), shares_of(arms)
        if not self._current().entry.details["recommends"]:
            raise RegularsError("This shop has no recommendations to test. `regulars status` says why.")
        return self._experiments().start(name, shares, self.settings().clock())

    def stop_experiment(self, name: str) -> None:
        """Give everyone the shop's own recommender again. Later clicks and orders do not count."""
        self._experiments().stop(name.strip(), self.settings().clock())

    def experiments(self) -> pl.DataFrame:
        """Every storefront experiment, and every audience that was exported with a hold-out."""
        rows = [
            (
                *(read.name, read.kind, read.state, read.table["arm"].to_list()),
                *(read.started_at, read.stopped_at, read.table["customers"].sum(), read.verdict),
            )
            for read in self._read_out(self._tested())
        ]
        return pl.DataFrame(rows, schema=_LISTING, orient="row")

    def experiment(self, name: str) -> "Readout":
        """The figures of each arm and the verdict, which stay valid however often they are looked at."""
        tested = self._tested()
        for spelling in (name.strip(), plain_name(name)):
            if spelling in tested:
                return self._read_out({spelling: tested[spelling]})[0]
        raise RegularsError(
            f"There is no experiment {name!r}, and no audience of that name was exported with a hold-out."
            + did_you_mean(name, tested)
        )

    def _experiments(self) -> Experiments:
        self._imported()
        return Experiments(self._folder.manifest)

    def _tested(self) -> dict[str, Experiment | str]:
        """By the name that is listed: an experiment, or the name of an audience."""
        store = self._experiments()
        tested: dict[str, Experiment | str] = {known.name: known for known in store.all()}
        for audience in store.held_out_audiences():
            tested[f"{audience} (audience)" if audience in tested else audience] = audience
        return tested

    def _read_out(self, tested: Mapping[str, Experiment | str]) -> list["Readout"]:
        from regulars.evaluate.experiments import read_out

        trials = [self._trial(name, source) for name, source in tested.items()]
        if not trials:
            return []
        orders = self._orders_since(min(trial.started_at for trial in trials))
        clicks = self._resolved(Journal(self._folder.manifest).events(["click"]).drop_nulls("customer_id"))
        return [read_out(trial, orders, clicks, self.settings().clock()) for trial in trials]

    def _trial(self, name: str, source: Experiment | str) -> "Trial":
        from regulars.evaluate.trials import audience_trial, storefront_trial

        if isinstance(source, Experiment):
            return storefront_trial(source, self._resolved(self._experiments().exposures(source.name)))
        recipients, clock = self._experiments().recipients(source), self.settings().clock
        utc = recipients["at"].unique()
        on_the_wall = pl.col("at").replace(utc, [clock(at.replace(tzinfo=UTC).astimezone()) for at in utc])
        return audience_trial(name, self._resolved(recipients.with_columns(on_the_wall)))

    def _resolved(self, table: pl.DataFrame) -> pl.DataFrame:
        """Customers may have been merged, or an email linked to an id, since the rows were written."""
        return table.with_columns(customer_id=self._current().ids_of(table["customer_id"].cast(pl.String)))
