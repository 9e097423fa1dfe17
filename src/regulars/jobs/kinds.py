"""The kinds of job. A worker may be killed at any line, so `run` must be safe to call again."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from pydantic import BaseModel

from regulars.engine.choice import choose_engine
from regulars.errors import RegularsError
from regulars.identity.ids import stored_id
from regulars.ingest import import_log
from regulars.ingest.import_log import is_demo
from regulars.ingest.options import ImportOptions
from regulars.messages import Message
from regulars.pipeline.freshness import Snapshots
from regulars.shop import Shop
from regulars.store.database.jobs import JobQueue, JobSpec
from regulars.store.database.marketing.campaigns import CampaignStates
from regulars.store.database.storefront.compaction import compact
from regulars.store.folder import ShopFolder
from regulars.store.mentions import Mentions
from regulars.store.uploads import Uploads

KINDS: dict[str, type["Job"]] = {}  # every subclass of `Job`, by its `kind`
_TURN_SECONDS = 120  # after which a sync or a sending leaves what can wait, since other jobs wait for it


@dataclass(frozen=True)
class JobContext:
    shop: Shop
    folder: ShopFolder
    checkpoint: Callable[[], None]  # stores the job's fields as they are now, for the next attempt


class Job(BaseModel):
    """The fields are the job's arguments, and its checkpoints."""

    kind: ClassVar[str]  # stored in the database, so it never changes
    title: ClassVar[str]

    def __init_subclass__(cls) -> None:
        KINDS[cls.kind] = cls

    def run(self, context: JobContext) -> Message | None:
        """Do the work. What is returned is shown on the job's page."""
        raise NotImplementedError

    def key(self) -> str:
        """A job joins an unfinished job with the same key."""
        return f"{self.kind} {self.model_dump_json()}"

    def spec(self) -> JobSpec:
        return JobSpec(self.kind, self.title, self.model_dump(mode="json"), self.key(), None)


class BuildJob(Job):
    kind, title = "build", "Updating the results"

    cause: str  # names the inputs that call for the build
    with_postings: bool = False  # otherwise they alone outdate nothing

    def run(self, context: JobContext) -> None:
        if self.with_postings:
            context.shop.refresh()
        _bring_up_to_date(context)


class RebuildJob(Job):
    kind, title = "rebuild", "Working out all results anew"

    def run(self, context: JobContext) -> None:
        context.shop.build()
        _bring_up_to_date(context)


class RatesJob(Job):
    kind, title = "rates", "Fetching the exchange rates"

    def run(self, context: JobContext) -> None:
        context.shop.update_rates()


class CompactionJob(Job):
    kind, title = "compaction", "Tidying up posted orders and events"

    def run(self, context: JobContext) -> None:
        compact(context.folder.manifest, context.folder.settings().serve)


class SyncJob(Job):
    """Also updates the results, which spares the lists the start of another process."""

    kind, title = "sync", "Syncing with your store"

    store: str

    def run(self, context: JobContext) -> Message:
        from regulars.sync.running import sync

        [synced] = sync(context.folder, self.store, seconds=_TURN_SECONDS)
        if synced.counts.total():
            with suppress(RegularsError):  # the server's own build then fails, and reports it
                context.shop.status()
        return synced.message


class ReportJob(Job):
    kind, title = "report", "Writing the report"

    def run(self, context: JobContext) -> None:
        context.shop.report()


class BacktestJob(Job):
    kind, title = "backtest", "Running the backtest"

    def run(self, context: JobContext) -> None:
        _ = context.shop.contents().backtest  # kept with the build


class RuleBacktestJob(Job):
    kind, title = "rule backtest", "Backtesting the rules"

    def run(self, context: JobContext) -> None:
        _ = context.shop.contents().rule_costs  # kept with the build


class MovementJob(Job):
    kind, title = "movement", "Working out who moved"

    def run(self, context: JobContext) -> None:
        _ = context.shop.contents().movement  # kept with the build


class SegmentMethodsJob(Job):
    kind, title = "segment methods", "Trying each way of segmenting"

    def run(self, context: JobContext) -> None:
        _ = context.shop.contents().segments_by_method  # kept with the build


class DemoJob(Job):
    kind, title = "demo", "Making up a shop"

    def run(self, context: JobContext) -> None:
        if not is_demo(context.folder):
            context.shop.demo()
        _bring_up_to_date(context)


class PreviewJob(Job):
    kind, title = "preview", "Reading your file"

    upload: str
    options: ImportOptions = ImportOptions()

    def key(self) -> str:
        return f"upload {self.upload}"

    def run(self, context: JobContext) -> None:
        self._write_preview(context)

    def _write_preview(self, context: JobContext, problem: Message | None = None) -> None:
        upload = Uploads(context.folder).get(self.upload)
        preview = context.shop.preview(*upload.files(), **vars(self.options))
        preview.problem = problem or preview.problem
        upload.write_json("preview", preview.model_dump(mode="json"))


class ImportJob(PreviewJob):
    """Imports an upload, deletes it, and builds. After a refusal, the upload's preview holds the question."""

    kind, title = "import", "Importing and analysing"

    step: Literal["new", "importing", "imported"] = "new"
    previous_import: str | None = None

    def run(self, context: JobContext) -> None:
        if self.step != "imported":
            self._import(context)
        if upload := Uploads(context.folder).find(self.upload):
            upload.delete()
        _bring_up_to_date(context)
        CampaignStates(context.folder.manifest).clear_check()  # a run may be waiting for these orders

    def _import(self, context: JobContext) -> None:
        upload, latest = Uploads(context.folder).get(self.upload), latest_import(context.folder)
        if self.step == "importing" and latest != self.previous_import:
            raise RegularsError(
                "This import was interrupted, and the shop's imports have changed since it began. "
                "Look on the Data page, and import the file again only if it is not there."
            )
        self.step, self.previous_import = "importing", latest
        context.checkpoint()
        try:
            context.shop.import_(*upload.files(), **vars(self.options))
        except RegularsError as error:
            self._write_preview(context, error.message)
            raise
        self.step = "imported"
        context.checkpoint()


class UndoJob(Job):
    """Takes back one particular import, and only while that is the latest."""

    kind, title = "undo", "Undoing the import"

    import_id: str
    has_begun: bool = False

    def key(self) -> str:
        return f"undo {self.import_id}"

    def run(self, context: JobContext) -> None:
        if self.has_begun and all(entry.path.name != self.import_id for entry in context.folder.imports()):
            return
        with context.folder.write_lock():  # so that no import comes between the check and the undo
            import_log.require_latest(context.folder, self.import_id)
            self.has_begun = True
            context.checkpoint()
            import_log.undo_import(context.folder, self.import_id)


class ExportOptions(BaseModel):
    where: str | None = None
    products: int = 3
    goal: str | None = None
    skip_recent: int = 0


class ExportJob(Job):
    """Exports an audience into a new upload, for a browser to fetch."""

    kind, title = "export", "Exporting the audience"

    upload: str
    audience: str
    format: str
    options: ExportOptions = ExportOptions()
    number: int | None = None  # of an earlier export, to be written again
    earlier_exports: int | None = None

    def key(self) -> str:
        return f"export {self.model_dump_json(include={'audience', 'format', 'options', 'number'})}"

    def run(self, context: JobContext) -> None:
        upload = Uploads(context.folder).get(self.upload)
        if upload.read_json("summary"):
            return
        upload.mark_as_download()
        [path] = upload.files() or [upload.new_file(f"{self.audience}.{self.format}")]
        exports = context.shop.exports().filter(audience=self.audience)
        # An export is recorded after its file is written. A second record would count as a second mailing.
        if self.number:
            summary = Message(str(context.shop.fetch_export(self.number, path)))
        elif path.stat().st_size and exports.height != self.earlier_exports:
            summary = Message(f"{exports['recipients'][-1]:,} customers were exported.")
        else:
            self.earlier_exports = exports.height
            context.checkpoint()
            try:
                mailing = context.shop.export_audience(self.audience, path, **vars(self.options))
            except Exception:
                upload.delete()
                raise
            summary = Message(str(mailing))
        upload.write_json("summary", summary.to_json())


class BackupJob(Job):
    """Takes a backup into a new upload, for a browser to fetch."""

    kind, title = "backup", "Taking a backup"

    upload: str

    def key(self) -> str:
        return self.kind

    def run(self, context: JobContext) -> None:
        from regulars.backup.taking import backup_name

        upload = Uploads(context.folder).get(self.upload)
        upload.mark_as_download()
        [path] = upload.files()[-1:] or [upload.new_file(backup_name(context.folder))]
        context.shop.backup(path)
        upload.write_json("backup", True)


class CampaignsJob(Job):
    kind, title = "campaigns", "Running the campaigns"

    def run(self, context: JobContext) -> Message:
        return Message.of_lines(run.message for run in context.shop.run_campaigns(seconds=_TURN_SECONDS))


class CampaignRunJob(Job):
    """A run that was recorded before an interruption is not made again: its recipients have had the campaign."""

    kind, title = "campaign run", "Running the campaign"

    name: str
    yes: bool = False
    has_begun: bool = False

    def key(self) -> str:
        return f"{self.kind} {self.name}"

    def run(self, context: JobContext) -> Message:
        is_again, self.has_begun = self.has_begun, True
        context.checkpoint()
        if is_again:
            context.shop.run_campaigns(seconds=_TURN_SECONDS)
            return Message(
                "The run was interrupted. Whoever it had chosen is being sent; see the campaign's runs."
            )
        return context.shop.run_campaign(self.name, yes=self.yes, seconds=_TURN_SECONDS).message


class CampaignPauseJob(Job):
    kind, title = "campaign pause", "Emptying the campaign's list"

    name: str
    remove: bool = False

    def run(self, context: JobContext) -> None:
        if self.name in context.shop.campaigns()["campaign"]:
            end = context.shop.remove_campaign if self.remove else context.shop.pause_campaign
            end(self.name, seconds=_TURN_SECONDS)


class CampaignPreviewJob(Job):
    """Writes some of the mails, and examples of who is left out, into an upload."""

    kind, title = "campaign preview", "Working out who would get what"

    upload: str
    name: str

    def run(self, context: JobContext) -> None:
        upload, preview = Uploads(context.folder).get(self.upload), context.shop.preview_campaign(self.name)
        upload.mark_as_download()
        examples = preview.left_out.group_by("reason").head(3)
        shown = {
            "mails": preview.table.head(6)
            .select("customer_id", "email", "first_name", "products")
            .to_dicts(),
            "left_out": examples.to_dicts(),
            "recipients": preview.table.height,
            "counts": preview.counts,
            "waiting": preview.waiting,
            "time_to_result": preview.time_to_result,
        }
        upload.write_json("campaign", shown)


class ForgetJob(Job):
    """Neither its row nor its result names the customer once they are forgotten."""

    kind, title = "forget", "Forgetting a customer"

    customer: str | None = None

    def spec(self) -> JobSpec:
        spec = super().spec()
        if self.customer:
            return spec._replace(customer_id=stored_id(self.customer))
        return spec._replace(key=None)

    def run(self, context: JobContext) -> Message:
        result = Message("The customer is forgotten.")
        if self.customer:
            forgotten = context.shop.forget(self.customer)
            if not forgotten.already:
                notes = list(map(Mentions(forgotten.keys, []).without, forgotten.notes))
                result = replace(forgotten, keys=["the customer"], notes=notes).message
            self.customer = None
            context.checkpoint()
        JobQueue(context.folder.manifest).purge_old_values()
        return result


def _bring_up_to_date(context: JobContext) -> None:
    """Builds, unless the build is current, and works out what the server otherwise would on first use."""
    from regulars.serving.due import prepare_due_dates

    context.shop.status()
    prepare_due_dates(Snapshots(context.folder, choose_engine("local", None), may_build=False).current())


def latest_import(folder: ShopFolder) -> str | None:
    """The name of the latest import's folder. Unlike an import's number, it is never used again."""
    imports = folder.imports()
    return imports[-1].path.name if imports else None
