"""Spreads NumPy's work over the cores."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import lru_cache, partial
from typing import Any, TypeVar

WORKERS = min(4, os.cpu_count() or 1)
Item = TypeVar("Item")
Result = TypeVar("Result")
_thread = threading.local()


def one_ahead(compute: Callable[[Item], Result], items: Sequence[Item], workers: int = 1) -> Iterator[Result]:
    """`map`, with each worker computing a later result while the caller uses this one.

    The caller computes the first, so whatever that sets up for the others is set up once.
    """
    if not items:
        return
    with _pool(workers) as pool:
        first = compute(items[0])
        pending = deque(pool.submit(compute, item) for item in items[1 : 1 + workers])
        yield first
        del first
        for item in items[1 + workers :]:
            pending.append(pool.submit(compute, item))
            yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], workers: int = WORKERS) -> list[Result]:
    """`map` in threads, unless this thread is one of several already. The first failure, in order, is raised."""
    items = list(items)
    if min(len(items), workers) <= 1 or getattr(_thread, "has_siblings", False):
        return [function(item) for item in items]
    with _pool(workers) as pool:
        return list(pool.map(function, items))


@contextmanager
def _pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    marked = partial(setattr, _thread, "has_siblings", workers > 1)
    with serial_blas() if workers > 1 else nullcontext(), ThreadPoolExecutor(workers, initializer=marked) as pool:
        yield pool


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
