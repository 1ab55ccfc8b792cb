"""Writing a table as an .xlsx file in which words stay text."""

import io
from collections.abc import Iterable, Sequence
from typing import IO, Any, NamedTuple

from pictolex.core.errors import InputError
from pictolex.formats.escapes import escape_controls

MAX_ROWS, MAX_CELL_LENGTH = 1_048_575, 32_767  # Excel's limits; the header takes one more row
TEXT = "@"  # the number format under which what is typed stays text
PICTURE_HEIGHT, PICTURE_WIDTH, PICTURE_MARGIN = 72, 96, 3  # pixels
PICTURE_COLUMN_WIDTH = 14  # characters, of 7 pixels each
MOVE_WITH_CELL = 1  # so that a picture follows its row when the sheet is sorted or filtered


class Column(NamedTuple):
    """`width` counts characters. `choices` are offered in a drop-down list."""

    name: str
    width: int = 16
    number_format: str = TEXT
    choices: Sequence[str] = ()


class CellPicture(NamedTuple):
    jpeg: bytes
    description: str


Cell = str | float | CellPicture | None


def write_workbook(file: IO[bytes], columns: Sequence[Column], rows: Iterable[Sequence[Cell]]) -> None:
    """One sheet with a header and a filter, whose first two columns stay in view."""
    import xlsxwriter

    # The workbook is built in memory, so a full disk can only show in the one write at the end.
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet("dictionary")
        styles = [book.add_format({"num_format": column.number_format, "valign": "vcenter"}) for column in columns]
        for index, column in enumerate(columns):
            sheet.set_column(index, index, column.width, styles[index])
            sheet.write_string(
                0, index, escape_controls(column.name), book.add_format({"bold": True, "num_format": TEXT})
            )
            if column.choices:
                sheet.data_validation(1, index, MAX_ROWS, index, {"validate": "list", "source": [*column.choices]})
        number = 0
        for number, row in enumerate(rows, 1):
            if number > MAX_ROWS:
                raise InputError(f"A sheet holds at most {MAX_ROWS:,} rows. Lower `top`, or write a .tsv file.")
            for index, cell in enumerate(row):
                if isinstance(cell, CellPicture):
                    _add_picture(sheet, number, index, cell)
                elif isinstance(cell, str) and cell:
                    sheet.write_string(number, index, _check_length(escape_controls(cell)), styles[index])
                elif isinstance(cell, int | float):
                    sheet.write_number(number, index, cell, styles[index])
        sheet.freeze_panes(1, 2)
        sheet.autofilter(0, 0, number, len(columns) - 1)
    file.write(content.getbuffer())


def _check_length(text: str) -> str:
    if len(text) > MAX_CELL_LENGTH:
        raise InputError(f"{text[:20]!r}… is over a cell's limit of {MAX_CELL_LENGTH:,} characters. Write a .tsv file.")
    return text


def _add_picture(sheet: Any, row: int, column: int, picture: CellPicture) -> None:
    from PIL import Image

    image, small = Image.open(io.BytesIO(picture.jpeg)), io.BytesIO()
    image.thumbnail((PICTURE_WIDTH, PICTURE_HEIGHT))
    image.save(small, "JPEG", quality=85)
    sheet.set_row_pixels(row, PICTURE_HEIGHT + 2 * PICTURE_MARGIN)
    placing = {"x_offset": PICTURE_MARGIN, "y_offset": PICTURE_MARGIN, "object_position": MOVE_WITH_CELL}
    sheet.insert_image(
        row,
        column,
        "picture.jpg",
        {"image_data": small, "description": escape_controls(picture.description), **placing},
    )
