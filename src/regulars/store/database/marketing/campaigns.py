"""Whether each campaign is on, and how its runs have gone. Its definition is in the `AudienceStore`."""

from dataclasses import dataclass
from datetime import datetime

from regulars.store.database.manifest import Manifest
from regulars.store.database.marketing.mailings import stored_time


@dataclass(frozen=True)
class CampaignState:
    """Times are in UTC."""

    is_on: bool = False
    switched_at: datetime | None = None
    ran_at: datetime | None = None
    checked_at: datetime | None = None  # when a server last queued its work
    waiting: str | None = None  # why the run that is due needs a yes
    problem: str | None = None  # why it failed


class CampaignStates:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def all(self) -> dict[str, CampaignState]:
        """Those that were ever switched on."""
        query = "SELECT name, is_on, switched_at, ran_at, checked_at, waiting, problem FROM campaign_states"
        return {
            name: CampaignState(bool(is_on), _time(switched), _time(ran), _time(checked), waiting, problem)
            for name, is_on, switched, ran, checked, waiting, problem in self._manifest.rows(query)
        }

    def of(self, name: str) -> CampaignState:
        return self.all().get(name, CampaignState())

    def switch(self, name: str, at: datetime, *, on: bool) -> None:
        statement = """
            INSERT INTO campaign_states (name, is_on, switched_at) VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE
            SET is_on = excluded.is_on, switched_at = excluded.switched_at, checked_at = NULL, waiting = NULL,
                problem = NULL
            WHERE is_on != excluded.is_on"""
        self._manifest.execute(statement, name, on, stored_time(at))

    def remove(self, name: str) -> None:
        self._manifest.execute("DELETE FROM campaign_states WHERE name = ?", name)

    def record_check(self, at: datetime) -> None:
        self._manifest.execute("UPDATE campaign_states SET checked_at = ?", stored_time(at))

    def clear_check(self) -> None:
        self._manifest.execute("UPDATE campaign_states SET checked_at = NULL")

    def record_run(self, name: str, at: datetime) -> None:
        statement = "UPDATE campaign_states SET ran_at = ?, waiting = NULL, problem = NULL WHERE name = ?"
        self._manifest.execute(statement, stored_time(at), name)

    def record_halt(self, name: str, *, waiting: str | None = None, problem: str | None = None) -> None:
        statement = "UPDATE campaign_states SET waiting = ?, problem = ? WHERE name = ?"
        self._manifest.execute(statement, waiting, problem, name)


def _time(stored: str | None) -> datetime | None:
    return datetime.fromisoformat(stored) if stored else None
