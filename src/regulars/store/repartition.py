"""Passes rows from the tasks of one step to those of the next, so that no task reads more than its own."""

from dataclasses import dataclass

import polars as pl

from regulars.sorting import stable_order
from regulars.store.files import Files


@dataclass(frozen=True)
class Repartition:
    """Both steps have `tasks` tasks. Each of the first sends once."""

    files: Files
    name: str
    tasks: int

    def send(self, sender: int, rows: pl.DataFrame, to: pl.Expr) -> None:
        """`to` gives each row's receiver, modulo the number of tasks."""
        rows = rows.with_columns(receiver=(to % self.tasks).cast(pl.Int32))
        self.files.write_mapped_table(
            f"{self.name}-{sender}", rows[stable_order(rows["receiver"].to_numpy())]
        )

    def receive(self, receiver: int) -> pl.DataFrame:
        """In order of sender, and then as they were sent."""
        parts = []
        for sender in range(self.tasks):
            rows = self.files.mapped_table(f"{self.name}-{sender}")
            start, stop = rows["receiver"].to_numpy().searchsorted([receiver, receiver + 1])
            parts.append(rows[start:stop].drop("receiver"))
        return pl.concat(parts, rechunk=True)

    def remove(self) -> None:
        for sender in range(self.tasks):
            self.files.remove_mapped_table(f"{self.name}-{sender}")
