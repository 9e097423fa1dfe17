"""Reads the sheets of a workbook."""

import re
import zipfile
from collections.abc import Iterator

from regulars.errors import RegularsError
from regulars.ingest.readers.limits import MAX_SHEET_CELLS, check_columns
from regulars.ingest.readers.table import Table, numbered
from regulars.schema import TEXT


def read_workbook(name: str, data: bytes, only_sheet: str | None) -> Iterator[Table]:
    import fastexcel

    try:
        workbook = fastexcel.read_excel(data)
        sheets = workbook.sheet_names
        if only_sheet and only_sheet not in sheets:
            raise RegularsError(f"{name} has no sheet {only_sheet!r}. It has: {', '.join(sheets)}.")
        for title in [only_sheet] if only_sheet else sheets:
            sheet = workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if sheet.height and (only_sheet or sheet.visible == "visible"):
                check_columns(name, sheet.width)
                names_the_sheet = len(sheets) > 1 or not re.fullmatch(r"\D+1", title)
                label = f"{name}, sheet {title!r}" if names_the_sheet else name
                cells = numbered(sheet.to_polars().cast(TEXT))
                yield Table(label, cells, has_header=False, numbers_are_typed=True)
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise RegularsError(
            f"{name} cannot be opened as a workbook ({reason}). If it has a password, save it without one."
        ) from None


def check_extent(name: str, workbook: zipfile.ZipFile) -> None:
    """The reader takes memory for every cell up to the last, and aborts the process if there is too little."""
    for member in workbook.namelist():
        if member.startswith("xl/worksheets/") and member.endswith(".xml"):
            with workbook.open(member) as sheet:
                last = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})([0-9]{1,9})"', sheet.read(4096))
            if last:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last[1])))
                if columns * int(last[2]) > MAX_SHEET_CELLS:
                    raise RegularsError(
                        f"{name} has a sheet that reaches to {(last[1] + last[2]).decode()}, past the limit of "
                        f"{MAX_SHEET_CELLS:,} cells. Delete the rows and columns beyond the table, or save it as CSV."
                    )
