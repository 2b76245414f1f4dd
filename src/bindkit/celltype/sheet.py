"""The sheet of cells, TF peak files and tracks."""

from dataclasses import dataclass
from pathlib import Path

from bindkit.errors import input_error, match_name
from bindkit.io.tables import Table, TableSource, read_table


@dataclass(frozen=True)
class Sheet:
    """A file is looked for only when its row is used. Names that differ just in case are one name."""

    table: Table
    cells: list[str]
    targets: list[str]
    roles: list[str]

    @classmethod
    def read(cls, source: TableSource) -> "Sheet":
        table = read_table(source, ["cell", "target", "role", "path"])

        def spelt_alike(names: list[str]) -> list[str]:
            first = {name.casefold(): name for name in reversed(names)}
            return [first[name.casefold()] for name in names]

        cells, targets = (spelt_alike(table.filled(column)) for column in ("cell", "target"))
        return cls(table, cells, targets, table.choices("role", ["peaks", "track"]))

    def names(self, role: str) -> tuple[list[str], list[str]]:
        """The cells and the targets that have rows of this role, in the sheet's order."""
        rows = [row for row, own in enumerate(self.roles) if own == role]
        return list(dict.fromkeys(self.cells[row] for row in rows)), list(
            dict.fromkeys(self.targets[row] for row in rows)
        )

    def paths(self, role: str, cell: str, target: str) -> list[Path]:
        """Several are replicates."""
        wanted, rows = (
            (role, cell.casefold(), target.casefold()),
            zip(self.roles, self.cells, self.targets, strict=True),
        )
        return [self.table.path(row) for row, own in enumerate(rows) if tuple(map(str.casefold, own)) == wanted]

    def peaks(self, tf: str) -> dict[str, list[Path]]:
        cells, tfs = self.names("peaks")
        if not tfs:
            raise input_error(
                self.table.source, "no row has the role `peaks`; add the TF's peak files, or give --sites"
            )
        tf = match_name(tf, tfs, "TF")
        return {cell: paths for cell in cells if (paths := self.paths("peaks", cell, tf))}
