"""The manual's fenced commands run, in the demo's folder, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"```(bash|python)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem)
def test_examples(page, example, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(example, tmp_path / "demo"))
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, names)
        for words in map(shlex.split, code.splitlines() if language == "bash" else ()):
            done = cli(*words[1:])
            assert done.status == 0, done.err
            assert Path(words[words.index("-o") + 1]).stat().st_size if "-o" in words else done.out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text().lower().replace("-", " ")
