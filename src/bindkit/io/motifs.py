"""Motif files: MEME, JASPAR, TRANSFAC and HOMER. Probabilities are read as written, never rounded to counts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from bindkit.errors import input_error
from bindkit.io.files import FilePath, open_output, read_lines

MAX_COLUMNS = 200
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
_MATRIX_ROW = re.compile(rf"\s*(?:[ACGT]\s*[:|]?)?\s*\[?\s*((?:{_NUMBER}(?:\s+|(?=\])|$))+)\]?\s*[A-Za-z]?\s*")
_ACCESSION = re.compile(r"[A-Z]{2}\d{4}\.\d+")


@dataclass(frozen=True)
class Motif:
    """`probabilities` has shape (width, 4). `sites` is how many sequences it was made from."""

    accession: str
    name: str
    probabilities: np.ndarray
    sites: float

    @property
    def tf(self) -> str:
        """The name without a database's decorations, as in `ALX3_full_1` or `CTCF(Zf)/CD4+-CTCF`."""
        return re.sub(r"(_(DBD|full|FL)(_\d+)?|_(HUMAN|MOUSE)\..*|\(.*\)/.*)$", "", self.name)


@dataclass
class _Draft:
    line: int
    accession: str = ""
    name: str = ""
    sites: float = 20
    width: int | None = None
    rows: list[list[float]] = field(default_factory=list)
    letters: str = ""

    def finish(self, kind: str, source: FilePath) -> Motif:
        name = self.name.removeprefix(f"{self.accession}.") or self.accession or f"motif{self.line}"
        rows = [row[1:] for row in self.rows] if kind == "transfac" else self.rows
        is_by_base = kind == "jaspar" and len(rows) == 4
        if not rows or len({len(row) for row in rows}) > 1 or not (is_by_base or len(rows[0]) == 4):
            raise input_error(source, f"the motif {name} needs four numbers (A, C, G, T) a position", self.line)
        matrix = np.array(rows).T if is_by_base else np.array(rows)
        if sorted(self.letters) == list("ACGT"):
            matrix = matrix[:, np.argsort(list(self.letters))]
        totals = matrix.sum(axis=1, keepdims=True)
        if self.width not in (None, len(matrix)) or len(matrix) > MAX_COLUMNS or not (totals > 0).all():
            wanted = f"{self.width or f'1 to {MAX_COLUMNS}'} positions, none empty"
            raise input_error(source, f"the motif {name} should have {wanted}; is the file cut short?", self.line)
        sites = float(np.median(totals)) if totals.max() > 1.5 else self.sites
        return Motif(self.accession or name, name, matrix / totals, sites)


def _kind(lines: list[str]) -> str:
    if any(line.startswith(("MOTIF", "MEME version")) for line in lines):
        return "meme"
    if any(re.match(r"P[O0]\s", line) for line in lines):
        return "transfac"
    return "homer" if any(re.match(r">[A-Z]+\t.*\t-?\d", line) for line in lines) else "jaspar"


def read_motifs(path: FilePath) -> list[Motif]:
    lines = [(number, line.strip()) for number, line in read_lines(path)]
    kind, drafts = _kind([line for _, line in lines]), list[_Draft]()
    is_open = in_matrix = False
    for number, line in lines:
        words = line.lstrip(">").split()
        if kind == "transfac" and not is_open and words[:1] in (["AC"], ["ID"], ["DE"], ["PO"], ["P0"]):
            drafts.append(_Draft(number))
            is_open = True
        if line.startswith("MOTIF" if kind == "meme" else ">"):
            names = words[1:3] if kind == "meme" else words[1:2] if kind == "homer" else words[:2]
            # The second word is the TF in JASPAR's files, but an attribute in others'.
            is_pair = len(names) == 2 and (kind != "meme" or _ACCESSION.fullmatch(names[0]) or "=" not in line)
            drafts.append(_Draft(number, *names[: 2 if is_pair else 1]))  # type: ignore[arg-type]
            is_open, in_matrix = True, kind != "meme"
        elif row := _MATRIX_ROW.fullmatch(line[:20_000]):
            if kind == "jaspar" and not drafts:
                drafts.append(_Draft(number))
                in_matrix = True
            if in_matrix:
                drafts[-1].rows.append([float(value) for value in row[1].split()])
                drafts[-1].letters += line[0] if line[0] in "ACGT" else ""
        elif kind == "meme":
            in_matrix = is_open and line.startswith("letter-probability")
            if in_matrix and (width := re.search(r"\bw\s*=\s*(\d{1,9})", line)):
                drafts[-1].width = int(width[1])
            if in_matrix and (sites := re.search(rf"nsites\s*=\s*({_NUMBER})", line)):
                drafts[-1].sites = float(sites[1])
        elif kind == "transfac" and is_open and words:
            is_open, in_matrix = words[0] != "//", words[0] in ("PO", "P0")
            if in_matrix:
                drafts[-1].letters = "".join(words[1:]).upper()
            elif words[0] in ("AC", "ID", "NA") and len(words) > 1:
                setattr(drafts[-1], "accession" if words[0] == "AC" else "name", words[1])
        elif kind != "transfac" and not line.startswith("#"):
            raise input_error(path, "this is no motif file: MEME, JASPAR, TRANSFAC and HOMER are read", number)
    if not drafts:
        raise input_error(path, "no motif was found")
    return [draft.finish(kind, path) for draft in drafts]


def write_meme(motifs: Iterable[Motif], path: FilePath) -> None:
    lines = ["MEME version 4", "", "ALPHABET= ACGT", "", "strands: + -", ""]
    lines += ["Background letter frequencies", "A 0.25 C 0.25 G 0.25 T 0.25", ""]
    for motif in motifs:
        header = f"letter-probability matrix: alength= 4 w= {len(motif.probabilities)} nsites= {motif.sites:g} E= 0"
        lines += ["MOTIF " + "_".join(motif.name.split()), header]
        lines += [" ".join(f"{value:.6f}" for value in row) for row in motif.probabilities] + [""]
    with open_output(path) as stream:
        stream.write("\n".join(lines).encode())
