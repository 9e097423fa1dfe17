"""Makes a build, and tells whether one is still current."""

import logging
from dataclasses import asdict

from regulars.build.inputs import fingerprint
from regulars.customers.forecasts import forecast
from regulars.customers.lifecycle import active_days
from regulars.customers.profiles import full_profiles
from regulars.customers.rfmq import sample
from regulars.customers.segments import segment_customers
from regulars.history.history import write_history
from regulars.history.records import Records
from regulars.recommend.histories import histories_of, store_histories, stored_histories
from regulars.recommend.interface import Recommender, Training
from regulars.recommend.lists import Lister
from regulars.recommend.methods import method_named
from regulars.store.batches import Batches
from regulars.store.files import Files
from regulars.store.folder import ShopFolder
from regulars.store.settings import NO_METHOD

log = logging.getLogger("regulars")


def make_build(folder: ShopFolder) -> None:
    with folder.publishing("builds") as draft:
        settings, imports, files = folder.settings(), folder.imports(), Files(draft.path)
        method = None if settings.recommend.method == NO_METHOD else method_named(settings.recommend.method)
        log.info("Netting returns against sales.")
        history = write_history(Records(Batches(imports), settings, None), files)
        training = Training(history, settings, lambda shard: stored_histories(files, shard))

        log.info("Drawing portraits and segments.")
        forecasts = forecast(history) if settings.forecasts.enabled else None
        profiles = full_profiles(history, training.customers, forecasts.table if forecasts else None)
        segmentation = segment_customers(profiles, settings.segments)
        files.write_table("customers", segmentation.customers)
        if segmentation.trials is not None:
            files.write_table("trials", segmentation.trials)

        method = method if history.products.table.height else None
        notes = _write_recommender(method, training, files) if method else []
        draft.details.update(
            inputs=fingerprint(imports, settings),
            settings=settings.model_dump(mode="json"),
            history=history.details(),
            customers=training.customers.height,
            products=history.products.table.height,
            segments=[asdict(segment) for segment in segmentation.segments],
            segment_notes=segmentation.notes,
            has_trials=segmentation.trials is not None,
            active_days=active_days(sample(training.customers)),
            forecast_notes=forecasts.notes if forecasts else [],
            forecast_backtest=forecasts.backtest if forecasts else None,
            recommends=method is not None,
            recommender_notes=notes,
        )


def _write_recommender(method: type[Recommender], training: Training, files: Files) -> list[str]:
    log.info("Learning what to recommend.")
    history = training.history
    for shard, histories in enumerate(history.map(lambda shard: histories_of(shard, history.now))):
        store_histories(files, shard, histories)
    recommender = method(method.fit(training), training.market)
    Lister(recommender, training.settings.restrictions)  # a mistake in the restrictions fails the build
    files.write_arrays("market", training.market.state)
    files.write_arrays("recommender", recommender.state)
    return recommender.notes()
