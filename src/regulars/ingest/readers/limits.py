"""Limits far above real use, past which input is refused quickly."""

from regulars.errors import RegularsError

MAX_COLUMNS = 2_000
MAX_FIELD_CHARACTERS = 100_000
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_PACKING = 200  # times smaller, for a file that is read in chunks; exports pack 5 to 30 times
MAX_SHEET_CELLS = 200_000_000
MAX_FILES = 10_000
MAX_NUMBER = 1e12


def check_columns(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise RegularsError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns. Export fewer.")


def check_packing(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(MAX_UNPACKED_BYTES // 16, MAX_PACKING * packed):
        raise RegularsError(
            f"{name} unpacks to more than the limit of {MAX_PACKING} times its size. Unpack it first."
        )


def check_size(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise RegularsError(
            f"{name} holds more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB, unpacked. "
            "Export shorter periods and import them one after another."
        )
