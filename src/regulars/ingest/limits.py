"""Limits far above real use, past which input is refused quickly."""

from regulars.errors import RegularsError

MAX_COLUMNS = 2_000
MAX_FIELD_CHARACTERS = 100_000
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_SHEET_CELLS = 200_000_000
MAX_FILES = 10_000
MAX_NUMBER = 1e12


def check_columns(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise RegularsError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns. Export fewer.")


def check_size(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise RegularsError(
            f"{name} holds more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB, unpacked. "
            "Export shorter periods and import them one after another."
        )
