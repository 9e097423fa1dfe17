"""The stages of a build: what each depends on, and what it records beside its files.

    history ─┬─ portraits ── segments
             │      └ forecast models
             └─ signals ── recommender
                               └ trees

A stage is redone only if its fingerprint changes. Settings that are in no fingerprint, such as the restrictions,
are read when they are needed. Postings are in none either: they wait until the history is next written.

The forecast models and the trees are trained along with the stage above them, and lie in its folder. Their
fingerprints leave out imports that only add orders, so they outlast that stage; `retraining.py` says how long.
"""

from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any

from pydantic import BaseModel

from regulars.identity.coverage import Strays
from regulars.store.currencies import shop_currency
from regulars.store.database.manifest import Entry
from regulars.store.folder import ShopFolder
from regulars.store.imports import corrections
from regulars.store.settings import NO_METHOD, Settings

# Raise this when a build's files or their meaning change. Older builds are then made again from the imports.
BUILD_LAYOUT = 19


class Stage(BaseModel):
    run: str = ""  # names the files' contents: a build that reuses them keeps it


class HistoryStage(Stage):
    imports: list[str]  # their folders
    posted: dict[str, Any]  # describes the copy of the journal, as an import's entry would
    journal_position: int  # of the last posting in that copy
    by_email: bool  # whether the exports know customers by email rather than by id
    made_at: float  # Unix seconds
    first: datetime
    now: datetime
    early: Strays | None
    beyond: Strays | None
    quiet_days: int
    currency: str | None
    shards: int
    products: int
    attributes: list[str]
    counts: dict[str, int]  # of lines, products and the like, which show how much the data has changed


class ModelStage(Stage):
    """When models were trained, and on which history."""

    trained_at: float  # Unix seconds
    first: datetime
    now: datetime
    counts: dict[str, int]


class PortraitStage(Stage):
    forecast_notes: list[str] = []
    forecast_backtest: dict[str, Any] | None = None
    revenue_notes: list[str] = []
    revenue_obstacle: str | None  # why the shop's revenue is not forecast


class SegmentStage(Stage):
    customers: int
    columns: list[str]
    segments: list[tuple[str, str, str]]  # the name, description and action of each
    notes: list[str]
    has_trials: bool
    active_days: int


class SignalStage(Stage):
    indexed: list[str]  # the folders of the imports in the main index of order lines


class RecommenderStage(Stage):
    notes: list[str]


class BuildInfo(BaseModel):
    """A stage is None if the settings turn it off, or if the shop has too little data to train on."""

    layout: int = BUILD_LAYOUT
    settings: Settings
    fingerprints: dict[str, str]
    history: HistoryStage
    portraits: PortraitStage
    segments: SegmentStage
    signals: SignalStage | None
    recommender: RecommenderStage | None
    forecast_models: ModelStage | None
    trees: ModelStage | None

    @property
    def trained_at(self) -> float | None:
        """Of the oldest models in use."""
        return min((stage.trained_at for stage in (self.forecast_models, self.trees) if stage), default=None)


def readable_build(folder: ShopFolder) -> Entry | None:
    """The latest build, unless its files have another layout."""
    entry = folder.latest_build()
    return entry if entry and entry.details.get("layout") == BUILD_LAYOUT else None


def fingerprints(imports: Sequence[Entry], settings: Settings) -> dict[str, str]:
    """A hash of each stage's inputs."""

    def hashed(*inputs: object, settings_read: str = "") -> str:
        values = settings.model_dump_json(include=set(settings_read.split()))
        return sha256(repr((*inputs, values)).encode()).hexdigest()

    method, folders = settings.recommend.method, [entry.path.name for entry in imports]
    history = hashed(
        BUILD_LAYOUT,
        folders,
        settings.fetched_rates and settings.fetched_rates.digest,
        settings_read="currency rates rates_currency lines_per_shard products customers attributes",
    )
    portraits = hashed(history, settings_read="forecasts")
    signals = hashed(history, method == NO_METHOD)
    learned_from = hashed(
        BUILD_LAYOUT,
        corrections(imports),
        shop_currency(settings, imports),
        {code: rate for entry in imports for code, rate in entry.details["rates"].items()},
        settings_read="rates rates_currency products customers",
    )
    return {
        "history": history,
        "portraits": portraits,
        "segments": hashed(portraits, settings_read="segments"),
        "signals": signals,
        "recommender": hashed(
            signals, settings_read="recommend segments" if method == "segment-cf" else "recommend"
        ),
        "forecast_models": hashed(learned_from, settings_read="forecasts"),
        "trees": hashed(learned_from, settings_read="recommend"),
    }
