"""Progress bars, shown on a terminal only."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

_quiet_depth = 0


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    if not sys.stderr.isatty() or _quiet_depth:
        return items
    from rich import console, progress

    return progress.track(items, description, total, console=console.Console(stderr=True), transient=True)


@contextmanager
def quiet(logger: str) -> Iterator[None]:
    """For a job made of many trainings: no new bar starts, and `logger` keeps to warnings."""
    global _quiet_depth
    log = logging.getLogger(logger)
    level, _quiet_depth = log.level, _quiet_depth + 1
    log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        _quiet_depth -= 1
        log.setLevel(level)
