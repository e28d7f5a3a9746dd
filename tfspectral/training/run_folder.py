"""A run folder: who may write in it, and how results appear in it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from tfspectral.errors import InputError, reading
from tfspectral.io.atomic import STAGING_PREFIX, staging_folder, write_text
from tfspectral.training.settings import option

RUN_FILE = "run.json"
_LOCK_FILE = ".lock"


class RunFolder:
    """`command` is everything that decides the result. Only the same command may resume an unfinished run."""

    def __init__(self, path: Path, command: dict[str, Any], overwrite: bool) -> None:
        self.path, self.command, self.overwrite = path, json.loads(json.dumps(command)), overwrite
        self.checkpoints, self.logs = path / "checkpoints", path / "logs"

    def check(self) -> bool:
        """Whether there is a run to resume. Raises if the folder may not be used. Writes nothing."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--out {self.path}: it is a file, not a folder")
        if not (self.path / RUN_FILE).exists():
            if self.path.exists() and any(not file.name.startswith(".") for file in self.path.iterdir()):
                raise InputError(f"--out {self.path}: it holds other files and no run: choose a new or empty folder")
            return False
        with reading(self.path / RUN_FILE, "a run's settings"):
            earlier = json.loads((self.path / RUN_FILE).read_bytes())
            finished, command = earlier["finished"], earlier["command"]
        if not finished and command == self.command:
            return True
        if self.overwrite:
            return False
        if finished:
            raise InputError(f"{self.path} holds a finished run: pass --overwrite to replace it, or another --out")
        differences = [
            f"{option(name) if ' ' not in name else name} was {_shown(command.get(name))} and is now {_shown(value)}"
            for name, value in (dict.fromkeys(command) | self.command).items()
            if command.get(name) != value
        ]
        raise InputError(
            f"{self.path} holds an unfinished run of another command ({'; '.join(differences)}): "
            f"repeat that one, or pass --overwrite"
        )

    def require_free(self) -> None:
        if (self.path / _LOCK_FILE).exists():
            self._lock().release()

    def _lock(self) -> Any:
        lock = filelock.FileLock(self.path / _LOCK_FILE)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.path} is in use by another process") from None
        return lock

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the folder and begin or resume. An overwritten run's results stay until the new ones are ready."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = self._lock()
        try:
            resumes = self.check()
            stale = [*self.path.rglob(f"{STAGING_PREFIX}*"), *([] if resumes else [self.checkpoints, self.logs])]
            for folder in stale:
                shutil.rmtree(folder, ignore_errors=True)
            self._write_state(finished=False)
            yield
        finally:
            lock.release()

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yield a folder for the results. They move in together, and the run is then finished."""
        with staging_folder(self.path) as staging:
            results, replaced = staging / "results", staging / "replaced"
            results.mkdir()
            replaced.mkdir()
            yield results
            for version in self.path.iterdir():
                if version.name.isdecimal() and (version / "saved_model.pb").exists():
                    version.rename(replaced / version.name)
            for result in results.iterdir():
                result.replace(self.path / result.name)
        self._write_state(finished=True)

    def _write_state(self, finished: bool) -> None:
        write_text(self.path / RUN_FILE, json.dumps({"finished": finished, "command": self.command}, indent=1))


def is_finished(path: Path) -> bool:
    return (path / RUN_FILE).exists() and json.loads((path / RUN_FILE).read_bytes())["finished"]


def _shown(value: Any) -> str:
    return "not given" if value is None else str(value)
