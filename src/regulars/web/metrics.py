"""The Prometheus metrics."""

import time
from datetime import UTC, datetime
from functools import cache, partial

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from regulars.connectors.connections import connected
from regulars.store.database.storefront.journal import TRAINING_KINDS, Journal
from regulars.sync.schedule import next_runs
from regulars.web.state import ServerState

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 2.5)


class _QuotaCollector(Collector):
    def __init__(self, state: ServerState) -> None:
        self._state = state

    def collect(self) -> list[Metric]:
        quota = GaugeMetricFamily(
            "regulars_event_quota",
            "Events that a public key may post a day.",
            self._state.settings.daily_events,
        )
        used = GaugeMetricFamily("regulars_event_quota_used", "A public key's events today.", labels=["key"])
        for key, events in self._state.keys.quotas_used().items():
            used.add_metric([key], events)
        refused = CounterMetricFamily("regulars_events_refused", "Events beyond a quota.", labels=["limit"])
        for limit, events in self._state.quota.refused.items():
            refused.add_metric([limit], events)
        return [quota, used, refused]


class _SyncCollector(Collector):
    def __init__(self, state: ServerState) -> None:
        self._state = state

    def collect(self) -> list[Metric]:
        described = {
            "last_success_timestamp_seconds": "When a store was last synced; 0 for never.",
            "last_error_timestamp_seconds": "When a sync last failed; 0 for never.",
            "next_run_timestamp_seconds": "When the next sync is due.",
            "failing": "1 if the latest sync failed.",
        }
        gauges = [
            GaugeMetricFamily(f"regulars_sync_{name}", text, labels=["store"])
            for name, text in described.items()
        ]
        runs = next_runs(self._state.folder)
        for kind, found in connected(self._state.folder).items():
            if kind in runs:
                values = found.succeeded_at, found.failed_at, runs[kind] or time.time(), bool(found.error)
                for gauge, value in zip(gauges, values, strict=True):
                    gauge.add_metric([kind], value or 0)
        return list(gauges)


class Metrics:
    def __init__(self, state: ServerState) -> None:
        self._state = state
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        requests = Histogram(
            "regulars_request_seconds",
            "Time to answer the API.",
            ["route", "status"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._requests = cache(requests.labels)
        gauge = partial(Gauge, registry=registry)
        self._built = gauge("regulars_build_timestamp_seconds", "When the build in use was made; 0 for none.")
        self._behind = gauge("regulars_build_behind", "1 if something was posted since that build.")
        self._failed = gauge("regulars_job_failed", "1 if the latest job failed.")
        registry.register(_QuotaCollector(state))
        registry.register(_SyncCollector(state))

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).observe(seconds)

    def text(self) -> bytes:
        service, job = self._state.storefront.service, self._state.jobs.latest()
        built = datetime.fromisoformat(service.snapshot.entry.created_at) if service else None
        self._built.set(built.replace(tzinfo=UTC).timestamp() if built else 0)
        position = service.snapshot.info.history.journal_position if service else 0
        self._behind.set(Journal(self._state.folder.manifest).latest(TRAINING_KINDS) > position)
        self._failed.set(job is not None and job.state == "failed")
        return generate_latest(self._registry)
