"""Taking a backup, and downloading it."""

from starlette.responses import FileResponse, Response

from regulars.jobs.kinds import BackupJob
from regulars.store.database.jobs import Links
from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.downloads import finished_upload
from regulars.web.dashboard.rendering import link
from regulars.web.dashboard.routes import Routes

routes = Routes()
_GONE = "That backup is no longer kept here. Take another on the Data page."


@routes.post("/data/backup")
def take(context: RequestContext) -> Response:
    job = BackupJob(upload=context.state.uploads.create().id)
    return context.start_job(job, Links(link("/data/backup", id=job.upload), back="/data"))


@routes.get("/data/backup")
def taken(context: RequestContext) -> Response:
    upload = finished_upload(context, "backup", _GONE)
    [path] = upload.files()
    return context.page("backup", id=upload.id, name=path.name, megabytes=path.stat().st_size / 1e6)


@routes.get("/data/backup/file", is_download=True)
def download(context: RequestContext) -> Response:
    [path] = finished_upload(context, "backup", _GONE).files()
    return FileResponse(path, filename=path.name)
