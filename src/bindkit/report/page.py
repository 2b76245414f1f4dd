"""A folder of tables and figures, with one `report.html` that shows them all and needs no other file."""

import base64
from types import TracebackType
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from bindkit.io.files import FilePath, file_name, open_output, output_folder
from bindkit.io.writers import significant, write_frame
from bindkit.report.figures import save_figure


def _shown(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)


class Report:
    """Use it in a `with` block; the page is written only if the block finishes."""

    def __init__(self, folder: FilePath, title: str) -> None:
        self.folder, self._title = output_folder(folder), title
        self._blocks: list[dict[str, Any]] = []

    def __enter__(self) -> "Report":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is None:
            template = Environment(loader=PackageLoader("bindkit.report", "."), autoescape=True).get_template(
                "page.html"
            )
            with open_output(self.folder / "report.html") as stream:
                stream.write(template.render(title=self._title, blocks=self._blocks).encode())

    def section(self, heading: str, text: str = "") -> None:
        self._blocks.append({"kind": "section", "heading": heading, "text": text})

    def save(self, name: str, table: pd.DataFrame) -> None:
        """A table that is written as `name.tsv` but not shown."""
        rounded = (
            table.apply(lambda column: significant(column, 5) if column.dtype.kind == "f" else column)
            if len(table)
            else table
        )
        write_frame(rounded, self.folder / f"{file_name(name)}.tsv")

    def table(self, name: str, table: pd.DataFrame, caption: str = "", most_rows: int = 200) -> None:
        self.save(name, table)
        rows = [[_shown(value) for value in row] for row in table.head(most_rows).itertuples(index=False)]
        source = f"{file_name(name)}.tsv" + (f" has all {len(table):,} rows" if len(table) > most_rows else "")
        self._blocks.append(
            {"kind": "table", "titles": list(table), "rows": rows, "caption": caption, "source": source}
        )

    def figure(self, name: str, figure: Figure, caption: str = "") -> None:
        path = self.folder / f"{file_name(name)}.png"
        save_figure(figure, path)
        self._blocks.append(
            {"kind": "figure", "data": base64.b64encode(path.read_bytes()).decode(), "caption": caption}
        )

    def logos(self, cards: list[tuple[str, str, Any]]) -> None:
        """Many small logos, each a title, a remark and letter heights. The browser draws them, which is quick."""
        self._blocks.append({"kind": "logos", "cards": cards})
