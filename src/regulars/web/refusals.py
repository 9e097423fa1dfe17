"""Every error of the API is `{"detail": "what is wrong"}`."""

import logging

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from regulars.errors import NotFoundError, NotReadyError, StorageError, first_problem
from regulars.web.replies import Reply

log = logging.getLogger("regulars")


def refusal(error: Exception) -> Reply:
    if isinstance(error, HTTPException):
        return Reply({"detail": error.detail}, error.status_code, error.headers)
    if isinstance(error, NotReadyError | StorageError):
        # What is wrong with the folder is for the log: it names paths, and anybody may hold a public key.
        if isinstance(error, StorageError):
            log.error("%s", error)
        detail = str(error) if isinstance(error, NotReadyError) else "The shop's storage failed. Try again."
        return Reply({"detail": detail}, 503, {"Retry-After": "5"})
    is_invalid = isinstance(error, RequestValidationError | ValidationError)
    detail = f"{first_problem(error.errors())}." if is_invalid else str(error)  # type: ignore[attr-defined]
    return Reply(
        {"detail": detail.encode(errors="replace").decode()}, 404 if isinstance(error, NotFoundError) else 422
    )
