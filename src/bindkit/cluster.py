"""Running the same task functions on a Dask cluster."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from distributed import Client, WorkerPlugin, get_worker

from bindkit.errors import BindkitError

_CONNECT_SECONDS = 15


class _Work(WorkerPlugin):
    """Carries the task function, and the model inside it, to each worker once: also to one that joins later."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self.work = work


class _Task:
    """Hides a task from Dask, which would search its lists and tuples for keys."""

    def __init__(self, plugin: str, task: Any) -> None:
        self.plugin, self.task = plugin, task

    def __call__(self) -> Any:
        plugin: Any = get_worker().plugins[self.plugin]
        return plugin.work(self.task)


@contextmanager
def cluster(address: str, work: Callable[[Any], Any]) -> Iterator[tuple[Callable[[Any], Any], int]]:
    """A function that submits one task, and how many tasks the cluster can run at once."""
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BindkitError(f"no Dask scheduler answers at {address} ({error})") from error
    name = f"bindkit-{uuid.uuid4().hex}"
    with client:
        client.wait_for_workers(1)
        client.register_plugin(_Work(work), name)
        try:
            slots = sum(client.nthreads().values())
            yield lambda task: client.submit(_Task(name, task), key=f"bindkit-{uuid.uuid4().hex}"), slots
        finally:
            client.unregister_worker_plugin(name)
