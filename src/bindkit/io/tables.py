"""Tables and sheets, as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeGuard, Union

from bindkit.errors import BindkitError, input_error
from bindkit.io.files import MAX_LINE_BYTES, FilePath, NumberedLines, read_lines

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = Union[FilePath, "pd.DataFrame"]

HEADER_SEARCH_LINES = 100
DELIMITERS = "\t,; "
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GUARDED_FORMULA = re.compile(r"^'(?=[=+\-@])")

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True)
class Table:
    """Text cells by column. Columns are keyed in lower case; `titles` keeps their spelling."""

    source: str
    titles: list[str]
    columns: dict[str, list[str]]
    lines: list[int]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, column: str) -> list[str]:
        """An absent column is all empty."""
        return self.columns.get(column.casefold(), [""] * len(self))

    def error(self, row: int, problem: str) -> BindkitError:
        return input_error(self.source, problem, self.lines[row])

    def filled(self, column: str) -> list[str]:
        """A column that may have no empty cell."""
        cells = self[column]
        if "" in cells:
            raise self.error(cells.index(""), f"the `{column}` cell is empty; fill it in or remove the row")
        return cells

    def choices(self, column: str, allowed: Sequence[str]) -> list[str]:
        """In lower case. `ChIP-seq` passes for `chip`, `HT-SELEX` for `selex` and `Tracks` for `track`."""
        spellings = {own: name for name in allowed for own in (name, f"{name}s", name[:-1], f"{name}seq", f"ht{name}")}
        cells = [spellings.get(re.sub(r"[-_ ]", "", cell.casefold()), "") for cell in self.filled(column)]
        if "" in cells:
            raise self.error(
                row := cells.index(""), f"`{column}` must be {' or '.join(allowed)}, not {self[column][row]!r}"
            )
        return cells

    def path(self, row: int) -> Path:
        """The `path` cell, relative to the table's own folder. Windows separators are understood."""
        path = Path(self.source).parent / Path(self.filled("path")[row].replace("\\", "/")).expanduser()
        if not path.exists():
            raise self.error(row, f"{path} does not exist; paths are relative to the sheet")
        return path


def split_cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def find_header(head: Sequence[tuple[int, str]], required: Sequence[str]) -> tuple[int, str] | None:
    """The index in `head` of the line that names all the required columns, and its delimiter."""
    for delimiters in (DELIMITERS[:-1], DELIMITERS[-1]):
        for index, (_, line) in enumerate(head):
            for delimiter in delimiters if required[0] in line[:100_000].casefold() else "":
                titles = split_cells(line.lstrip("#"), delimiter)
                # Words in a title or comment must not pass for a space-separated header.
                is_prose = delimiter == " " and any(
                    len(row.split()) > len(titles) or len(row.split()) < len(required) or row[0] == ">"
                    for _, row in head[index:]
                )
                if not is_prose and set(required) <= {title.casefold() for title in titles}:
                    return index, delimiter
    return None


def parse_table(
    lines: NumberedLines, source: object, required: Sequence[str], batch_characters: float
) -> Iterator[Table]:
    """A table in batches of rows. Titles above the header, comments and empty rows are passed over."""
    head = list(islice(lines, HEADER_SEARCH_LINES))
    if not (header := find_header(head, required)):
        found = head[0][1][:80] if head else ""
        raise input_error(source, f"no header names the columns {', '.join(required)}; the file starts {found!r}")
    index, delimiter = header
    titles = split_cells(head[index][1].lstrip("#"), delimiter)
    cells_by_row: list[str] = []
    numbers: list[int] = []
    size, any_rows = 0, False
    for number, cells in _split_rows(chain(head[index + 1 :], lines), delimiter, source):
        if not any(cells) or cells == titles or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if len(cells) != len(titles):
            if any(cells[len(titles) :]):
                problem = f"{len(cells)} cells stand under {len(titles)} columns; quote cells that hold a delimiter"
                raise input_error(source, problem, number)
            cells = (cells + [""] * len(titles))[: len(titles)]
        if size >= batch_characters:
            yield _table(source, titles, _transposed(cells_by_row, len(titles)), numbers)
            cells_by_row, numbers, size = [], [], 0
        cells_by_row += cells
        numbers.append(number)
        size, any_rows = size + 32 + sum(map(len, cells)), True
    if not any_rows:
        raise input_error(source, "the table has a header but no rows")
    yield _table(source, titles, _transposed(cells_by_row, len(titles)), numbers)


def _split_rows(lines: NumberedLines, delimiter: str, source: object) -> Iterator[tuple[int, list[str]]]:
    for number, line in lines:
        if '"' not in line and "'" not in line and delimiter != " ":
            yield number, list(map(str.strip, line.split(delimiter)))
            continue
        # A quoted cell may go on over several lines.
        more = (text for _, text in islice(lines, HEADER_SEARCH_LINES))
        texts = (text.strip(" ") + " " for text in chain([line], more))
        reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
        cells = next(reader)
        if reader.line_num > 1 and (line.count('"') % 2 == 0 or delimiter in "".join(cells).strip()):
            raise input_error(source, "a quote opens and is not closed in its cell; close or remove it", number)
        yield number, [_GUARDED_FORMULA.sub("", cell.strip()) for cell in cells]


def _transposed(cells_by_row: list[str], width: int) -> list[list[str]]:
    return [cells_by_row[index::width] for index in range(width)]


def _table(source: object, titles: list[str], by_column: list[list[str]], lines: list[int]) -> Table:
    columns: dict[str, list[str]] = {}
    for title, cells in zip(titles, by_column, strict=True):
        if title and columns.setdefault(title.casefold(), cells) != cells:
            raise input_error(source, f"two different columns are named {title!r}; rename or remove one")
    return Table(str(source), [title for title in titles if title], columns, lines)


def is_frame(source: object) -> "TypeGuard[pd.DataFrame]":
    """Without importing pandas, which most commands never need."""
    return hasattr(source, "columns")


def _frame_table(frame: "pd.DataFrame", required: Sequence[str]) -> Table:
    titles = [str(title).strip() for title in frame.columns]
    if missing := set(required) - {title.casefold() for title in titles}:
        raise input_error("DataFrame", f"it lacks the columns {', '.join(sorted(missing))}")
    if frame.empty:
        raise input_error("DataFrame", "it has no rows")
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().T.tolist()
    columns = [[str(cell).strip() for cell in column] for column in cells]
    return _table("DataFrame", titles, columns, list(range(1, len(frame) + 1)))


def stream_tables(source: TableSource, required: Sequence[str], batch_characters: float) -> Iterator[Table]:
    """A file or a DataFrame in batches of rows. `required` is in lower case."""
    if is_frame(source):
        return iter([_frame_table(source, required)])
    return parse_table(read_lines(source), source, required, batch_characters)


def read_table(source: TableSource, required: Sequence[str]) -> Table:
    return next(stream_tables(source, required, float("inf")))
