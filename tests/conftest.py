import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from bindkit.cli.main import run as run_bindkit

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of published data sets (see docs/benchmarks.md); tests that ask for it skip without it."""
    folder = Path(os.environ.get("BINDKIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the published data sets; set BINDKIT_DATA")
    return folder


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Runs the command line in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            run_bindkit([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        code = stop.value.code
        return Run(1, out, err + code) if isinstance(code, str) else Run(code or 0, out, err)

    return run
