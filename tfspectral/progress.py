"""Progress on standard error: a live bar on a terminal, and an occasional line elsewhere."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LINE_SECONDS = 10
logger = logging.getLogger(__name__)


@contextmanager
def progress(title: str, total: int, start: int = 0) -> Iterator[Callable[..., None]]:
    """Yield `update(done, note="")`."""
    console = Console(stderr=True)
    columns = TextColumn(title, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    note_column = TextColumn("left  {task.fields[note]}", markup=False)
    began = last_line = time.monotonic()
    with Progress(
        *columns, note_column, console=console, disable=not console.is_terminal, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=total, completed=start, note="")

        def update(done: int, note: str = "") -> None:
            nonlocal last_line
            bar.update(task, completed=done, note=note)
            if (
                not console.is_terminal
                and (now := time.monotonic()) - last_line > LINE_SECONDS
                and start < done < total
            ):
                minutes, seconds = divmod(round((now - began) * (total - done) / (done - start)), 60)
                logger.info("%s %d/%d, %d:%02d left  %s", title, done, total, minutes, seconds, note)
                last_line = now

        yield update
