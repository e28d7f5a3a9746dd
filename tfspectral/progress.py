"""Progress on standard error: a live bar on a terminal, and an occasional line elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

LINE_SECONDS = 10
logger = logging.getLogger(__name__)


def progress(title: str, total: int, start: int = 0) -> AbstractContextManager[Callable[..., None]]:
    """Yield `update(done, note="")`."""
    return (_bar if sys.stderr and sys.stderr.isatty() else _lines)(title, total, start)


@contextmanager
def _bar(title: str, total: int, start: int) -> Iterator[Callable[..., None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn(title, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    note_column = TextColumn("left  {task.fields[note]}", markup=False)
    with Progress(*columns, note_column, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, completed=start, note="")
        yield lambda done, note="": bar.update(task, completed=done, note=note)


@contextmanager
def _lines(title: str, total: int, start: int) -> Iterator[Callable[..., None]]:
    began = last_line = time.monotonic()

    def update(done: int, note: str = "") -> None:
        nonlocal last_line
        if (now := time.monotonic()) - last_line > LINE_SECONDS and start < done < total:
            minutes, seconds = divmod(round((now - began) * (total - done) / (done - start)), 60)
            logger.info("%s %d/%d, %d:%02d left  %s", title, done, total, minutes, seconds, note)
            last_line = now

    yield update
