"""Outputs that appear whole or not at all."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tfspectral.errors import InputError

STAGING_PREFIX = ".partial-"


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """A scratch folder on `parent`'s disk, removed afterwards. A failed write is reported against `parent`.

    Its owner holds a lock beside it, which tells it apart from what a killed command left.
    """
    try:
        parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(parent)
        with tempfile.NamedTemporaryFile(prefix=STAGING_PREFIX, suffix=".lock", dir=parent, delete=False) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            folder = Path(lock.name).with_suffix("")
            try:
                folder.mkdir()
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
                os.unlink(lock.name)  # While it is held, or another writer could clear it first.
    except OSError as error:
        raise InputError(f"cannot write in {parent}: {os.strerror(error.errno) if error.errno else error}") from error


def _clear_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{STAGING_PREFIX}{'[a-z0-9_]' * 8}"):
        lock_file = folder.with_suffix(".lock")
        with suppress(OSError), lock_file.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder, ignore_errors=True)
            lock_file.unlink()


@contextmanager
def staged(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a path to write. It, and any file written beside it, move into place on success.

    `durable` also waits for the disk, so that the file survives a power cut.
    """
    with staging_folder(path.parent) as folder:
        yield folder / path.name
        for written in sorted(folder.iterdir(), key=lambda file: file.name == path.name):
            if durable:
                with written.open("rb+") as file:
                    os.fsync(file.fileno())
            written.replace(path.parent / written.name)


def write_text(path: Path, text: str) -> None:
    with staged(path, durable=True) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def require_room(folder: Path, size: int) -> None:
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if size > free:
        raise InputError(f"{folder}: the output needs {size / 1e6:,.1f} MB, and the disk has {free / 1e6:,.1f} MB free")


def require_free(outputs: Iterable[Path], inputs: Iterable[Path | None], overwrite: bool) -> None:
    """Refuse to replace any of `inputs`, or without `overwrite` anything at all. Call it before any work."""
    existing = [output for output in outputs if output.exists()]
    sources = {_identity(path) for path in inputs if path and path.exists()}
    for output in existing:
        if _identity(output) in sources:
            raise InputError(f"{output} is an input, and would be overwritten: choose another --out")
    if existing and not overwrite:
        others = f", with {len(existing) - 1} more of the outputs" if len(existing) > 1 else ""
        raise InputError(f"{existing[0]} exists already{others}: choose another --out, or pass --overwrite")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
