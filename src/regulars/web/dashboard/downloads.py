"""Responses that a browser saves as a file."""

import polars as pl
from starlette.responses import Response

from regulars.errors import RegularsError
from regulars.store.listings import encoded
from regulars.store.uploads import Upload
from regulars.web.dashboard.context import RequestContext


def attachment(content: str | bytes, name: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type=media_type)


def csv_download(table: pl.DataFrame, name: str) -> Response:
    return attachment(encoded(table, "csv"), f"{name}.csv", "text/csv")


def finished_upload(context: RequestContext, record: str, gone: str) -> Upload:
    """The files that a job made, once it has written its `record`. Otherwise the error says `gone`."""
    upload = context.state.uploads.find(context.text("id"))
    if not (upload and upload.read_json(record)):
        raise RegularsError(gone)
    return upload
