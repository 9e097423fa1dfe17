"""Makes a build."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from regulars.customers.forecasts import forecast
from regulars.history.history import History, write_history
from regulars.ingest.posted import posted_aliases, posted_lines, posted_orders, posted_tables, under_known_ids
from regulars.pipeline.customers import write_customers
from regulars.pipeline.stages import BUILD_LAYOUT, fingerprint
from regulars.recommend.eligibility import Eligibility
from regulars.recommend.interface import Recommender, Training
from regulars.recommend.methods import method_named
from regulars.store.database.journal import TELLING, Journal
from regulars.store.files import Files
from regulars.store.folder import Draft, ShopFolder
from regulars.store.imports import StoredImports, posted_folder, shop_currency, with_posted, write_import
from regulars.store.settings import NO_METHOD, Settings
from regulars.threads import side_by_side

log = logging.getLogger("regulars")


def make_build(folder: ShopFolder) -> None:
    with folder.publishing("builds") as draft:
        settings, imports, files = folder.settings(), folder.imports(), Files(draft.path)
        method = None if settings.recommend.method == NO_METHOD else method_named(settings.recommend.method)
        log.info("Netting returns against sales.")
        posted = _write_posted(Journal(folder.manifest), StoredImports(imports), settings, draft.path)
        history = write_history(with_posted(imports, draft.path, posted), settings, None, files)

        for details in side_by_side(
            partial(_write_portraits, history, settings, files),
            partial(_write_recommender, method, history, settings, files),
            at_once=history.shards == 1,
        ):
            draft.details.update(details)
        draft.details.update(
            inputs=fingerprint(imports, settings),
            layout=BUILD_LAYOUT,
            posted=posted,
            settings=settings.model_dump(mode="json"),
            history=history.details(),
            products=history.products.table.height,
        )


def _write_posted(journal: Journal, held: StoredImports, settings: Settings, path: Path) -> dict[str, Any]:
    """The build keeps its own copy of the journal, so that its backtests see the same orders."""
    postings = journal.table(TELLING)
    currency, position = shop_currency(settings, held.imports), postings["number"].max() or 0
    draft = Draft(path, {"currency": currency, "rates": {}, "position": position, "lines": 0, "tables": []})
    aliases = posted_aliases(postings, held)
    Files(path).write_table(
        "aliases", pl.DataFrame(list(aliases.items()), {"id": pl.String, "email": pl.String}, orient="row")
    )
    if postings.height:
        postings = under_known_ids(postings, aliases)
        draft.path = posted_folder(path)
        draft.path.mkdir()
        orders = posted_orders(postings)
        tables = posted_tables(postings, orders, held)
        write_import(draft, posted_lines(orders, held, settings), tables, settings.lines_per_shard)
        draft.seal()
    return draft.details


def _write_portraits(history: History, settings: Settings, files: Files) -> dict[str, Any]:
    log.info("Drawing portraits and segments.")
    forecasts = forecast(history) if settings.forecasts.enabled else None
    return {
        **write_customers(history, forecasts, settings.segments, files),
        "forecast_notes": forecasts.notes if forecasts else [],
        "forecast_backtest": forecasts.backtest if forecasts else None,
    }


def _write_recommender(
    method: type[Recommender] | None, history: History, settings: Settings, files: Files
) -> dict[str, Any]:
    if method is None or history.products.table.is_empty():
        return {"recommends": False, "recommender_notes": []}
    log.info("Learning what to recommend.")
    training = Training.stored_in(files, history, settings)
    Eligibility(training.market, settings.restrictions)  # a mistake in the restrictions fails the build
    recommender = method(training.fit(method), training.market)
    files.write_arrays("market", training.market.state)
    files.write_arrays("recommender", recommender.state)
    return {"recommends": True, "recommender_notes": recommender.notes()}
