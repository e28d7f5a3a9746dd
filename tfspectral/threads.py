"""Spreads NumPy's work over the cores."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, TypeVar

WORKERS = min(4, os.cpu_count() or 1)
Item = TypeVar("Item")
Result = TypeVar("Result")


def one_ahead(compute: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map`, with the next result computed in a thread while the caller uses this one."""
    if len(items) == 1:
        yield compute(items[0])
        return
    with ThreadPoolExecutor(1) as pool:
        pending = None
        for item in items:
            previous, pending = pending, pool.submit(compute, item)
            if previous:
                yield previous.result()
        if pending:
            yield pending.result()


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], workers: int = WORKERS) -> list[Result]:
    """`map` in threads. The first failure, in the items' order, is raised."""
    items = list(items)
    if min(len(items), workers) <= 1:
        return [function(item) for item in items]
    with serial_blas(), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))


class _SerialBlas:
    """Counts its users, since the limit is the whole process's and threads leave in any order."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.close()


# BLAS's own threads spin after each product, and would take a core from ours or from TensorFlow's.
serial_blas = _SerialBlas()


@lru_cache(1)
def _libraries(imported_modules: int) -> Any:
    """The search takes milliseconds, so it is repeated only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
