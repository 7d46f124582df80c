"""One pool of threads for all numerical work.

Whole batches run side by side, each on one core. That scales better than splitting every small
tensor operation, and a batch's result does not depend on the number of cores.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Task = TypeVar("Task")
Result = TypeVar("Result")

_thread = threading.local()


def spare_cores() -> int:
    """The cores that this thread may spread work over: torch's setting, or 1 inside the pool."""
    return torch.get_num_threads()


def in_parallel(work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """`map` over the pool: in order, and only a few tasks ahead of the consumer."""
    if getattr(_thread, "pooled", False):
        yield from map(work, tasks)
        return
    cores = spare_cores()
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(_pool(cores).submit(work, task))
            if len(pending) > 4 * cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@cache
def _pool(cores: int) -> ThreadPoolExecutor:
    everyone = threading.Barrier(cores)

    def enlist(_: int) -> None:
        _thread.pooled = True
        # Torch sets a thread up on first use, which would undo the next line.
        torch.get_num_threads()
        torch.set_num_threads(1)
        everyone.wait()

    pool = ThreadPoolExecutor(cores, thread_name_prefix="engine")
    list(pool.map(enlist, range(cores)))
    torch.set_num_threads(cores)  # the last value set is what the application's new threads get
    return pool
