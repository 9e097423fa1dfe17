"""Reads what a browser posts, within limits, and only with the session's CSRF token."""

import hmac
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import BinaryIO
from urllib.parse import parse_qsl

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException

from regulars.store.writing import sync
from regulars.web.dashboard.context import RequestContext

MAX_FORM_BYTES = 2**20
MAX_FIELDS = 10_000
MAX_UPLOAD_BYTES = 2**30
MAX_FILES = 50
_MAX_HEADER_BYTES = 4096


async def read_form(context: RequestContext) -> None:
    chunks = _stream_limited(context, MAX_FORM_BYTES, "A form holds at most 1 MB.")
    body = b"".join([chunk async for chunk in chunks]).decode(errors="replace")
    try:
        fields = parse_qsl(body, keep_blank_values=True, max_num_fields=MAX_FIELDS)
    except ValueError:
        raise HTTPException(413, f"A form has at most {MAX_FIELDS:,} fields.") from None
    context.fields = ImmutableMultiDict(fields)
    _check_csrf(context, context.text("csrf").encode())


async def read_files(context: RequestContext) -> None:
    """Stream files into the shop's private folder, since `forget` cannot reach the system's temporary one."""
    boundary = parse_options_header(context.request.headers.get("content-type"))[1].get(b"boundary")
    too_large = "An upload holds at most 1 GB. Zip the files, or export shorter periods."
    with ExitStack() as on_failure:
        parts = _MultipartUpload(context)
        on_failure.callback(parts.discard)
        try:
            if boundary:
                parser = parts.parser(boundary)
                async for chunk in _stream_limited(context, MAX_UPLOAD_BYTES, too_large):
                    await run_in_threadpool(parser.write, chunk)
        except FormParserError:
            parts.is_complete = False
        _check_csrf(context, parts.token)
        if not parts.is_complete:
            raise HTTPException(400, "The upload was cut short. Send it again.")
        for path in context.upload.files() if context.upload else ():
            await run_in_threadpool(sync, path)  # a job may read it after a power failure
        on_failure.pop_all()


async def _stream_limited(context: RequestContext, most: int, message: str) -> AsyncIterator[bytes]:
    declared, seen = context.request.headers.get("content-length", ""), 0
    if declared.isdecimal() and int(declared) > most:
        raise HTTPException(413, message)
    async for chunk in context.request.stream():
        seen += len(chunk)
        if seen > most:
            raise HTTPException(413, message)
        yield chunk


def _check_csrf(context: RequestContext, token: bytes) -> None:
    if not (context.session and hmac.compare_digest(token, context.csrf.encode())):
        raise HTTPException(
            403, "The form is out of date, or came from another site. Reload it and try again."
        )


class _MultipartUpload:
    """A multipart form whose first part is the CSRF token, so that no file is stored before that is checked."""

    def __init__(self, context: RequestContext) -> None:
        self.token = b""
        self.is_complete = False
        self._context = context
        self._count = 0
        self._header = b""
        self._file: BinaryIO | None = None

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_value": self._read_header,
                "on_header_end": lambda: self._read_header(b";", 0, 1),
                "on_headers_finished": self._begin,
                "on_part_data": self._write,
                "on_part_end": self._close,
                "on_end": self._end,
            },
        )

    def discard(self) -> None:
        self._close()
        if self._context.upload:
            self._context.upload.delete()

    def _read_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]
        if len(self._header) > _MAX_HEADER_BYTES:
            raise HTTPException(400, "A file's name is too long.")

    def _begin(self) -> None:
        name = parse_options_header(self._header)[1].get(b"filename")
        self._header, self._count = b"", self._count + 1
        if self._count == 1 and name is None:
            return
        _check_csrf(self._context, self.token)
        if self._count > MAX_FILES + 1:
            raise HTTPException(413, f"An upload has at most {MAX_FILES} files. Zip them into one.")
        if name:
            upload = self._context.upload = self._context.upload or self._context.state.uploads.create()
            self._file = upload.new_file(name.decode(errors="replace")).open("wb")

    def _write(self, data: bytes, start: int, end: int) -> None:
        if self._file:
            self._file.write(data[start:end])
        elif self._count == 1:
            self.token = (self.token + data[start:end])[:_MAX_HEADER_BYTES]

    def _close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _end(self) -> None:
        self.is_complete = True
