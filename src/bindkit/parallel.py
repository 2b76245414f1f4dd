"""Threads. Compiled kernels release the GIL, and work is cut up the same way for any thread count."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from bindkit.errors import BindkitError, require

Task = TypeVar("Task")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """`threads`, or by default the cores this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise BindkitError(f"threads must be 1 or more, not {threads}")
    return threads


@cache
def _keep_freed_memory() -> None:
    """Once glibc has freed a block this large it reuses smaller ones, and tasks stop faulting their pages in anew."""
    bytes(30 << 20)


def in_order(submit: Callable[[Task], Any], tasks: Iterable[Task], ahead: int) -> Iterator[Any]:
    """The results of submitted tasks. Only a few are read ahead, so a stream stays a stream."""
    running: deque[Any] = deque()
    try:
        for task in tasks:
            running.append(submit(task))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def ordered_map(
    work: Callable[[Task], Result], tasks: Iterable[Task], threads: int | None = None, scheduler: str | None = None
) -> Iterator[Result]:
    """`map` on threads, or on the Dask cluster at the address `scheduler`."""
    if scheduler is not None:
        require("distributed", "cluster", "--scheduler")
        from bindkit.cluster import cluster

        with cluster(scheduler, work) as (submit, slots):
            yield from in_order(submit, tasks, 2 * slots)
    elif (threads := thread_count(threads)) == 1:
        yield from map(work, tasks)
    else:
        _keep_freed_memory()
        with ThreadPoolExecutor(threads) as pool:
            yield from in_order(lambda task: pool.submit(work, task), tasks, threads + 1)


def slices(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def single_threaded_blas() -> AbstractContextManager:
    """Matrix products then run on our own threads, and sum in an order that no thread count changes."""
    return threadpool_limits(1, "blas")
