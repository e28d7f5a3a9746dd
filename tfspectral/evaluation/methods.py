"""Finds runs and folders of predictions, and groups the folds and seeds of each method."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfspectral import runtime
from tfspectral.errors import InputError, reading
from tfspectral.io.cube_readers import READERS
from tfspectral.models.archive import MODEL_FILE

if TYPE_CHECKING:
    from tfspectral.models.spectral_model import SpectralModel

_FOLD_OR_SEED = re.compile(r"[-_ .]*(fold|seed)[-_= ]?(\d+)", re.IGNORECASE)
_RUN_FILES = (MODEL_FILE, "run.json", "metrics.json")
_DEPTH = 2  # Of folders inside a given one.


@dataclass(frozen=True, eq=False)
class Entry:
    """A run folder, a `.keras` file or a folder of predictions. `path` is absolute."""

    path: Path
    is_model: bool

    @cached_property
    def model(self) -> "SpectralModel":
        runtime.load_tensorflow()
        from tfspectral.models.storage import load_model

        return load_model(self.path)

    @cached_property
    def record(self) -> dict[str, Any]:
        return self.model.record if self.is_model else {}

    @cached_property
    def scores(self) -> dict[str, Any]:
        """What the run itself measured, if anything."""
        return self._json("metrics.json")

    @property
    def files(self) -> list[Path]:
        if self.is_model:
            return [self.path, *(self.path / name for name in _RUN_FILES)]
        return [file for file in self.path.rglob("*") if file.suffix.lower() in READERS]

    @property
    def fold(self) -> int | None:
        """As the model records it, or else as the folder is named."""
        return self.record.get("data", {}).get("fold") if self.is_model else self._named("fold")

    @property
    def seed(self) -> int | None:
        return self.record.get("settings", {}).get("seed") if self.is_model else self._named("seed")

    @property
    def place(self) -> tuple[str, ...]:
        """The parts of its path, less any that name a fold or a seed."""
        path = self.path.with_suffix("") if self.path.is_file() else self.path
        parts = path.parts[:-1] if self.path.name == MODEL_FILE else path.parts
        return tuple(filter(None, (_FOLD_OR_SEED.sub("", part).strip("-_ ") for part in parts)))

    @property
    def kind(self) -> Hashable:
        """What the folds and seeds of one method share."""
        if "data" not in self.record:
            return self.place
        settings = {name: value for name, value in self.record.get("settings", {}).items() if value is not None}
        command = self._json("run.json").get("command", {})
        described = (
            re.sub(r"_\d+$", "", self.model.network.name),  # Keras numbers each further network of a process.
            self.model.network.count_params(),
            sorted((name, value) for name, value in settings.items() if name not in ("fold", "seed")),
            [command.get(digest) for digest in ("network_file", "objects")],
        )
        return _FOLD_OR_SEED.sub("", str(described))  # A teacher or a starting model may be named by its fold.

    def _named(self, word: str) -> int | None:
        found = _FOLD_OR_SEED.findall("/".join(self.path.parts[-_DEPTH:]))
        return next((int(number) for name, number in reversed(found) if name.lower() == word), None)

    def _json(self, name: str) -> dict[str, Any]:
        if not (file := self.path / name).is_file():
            return {}
        with reading(file, "a run's JSON"):
            return dict(json.loads(file.read_bytes()))


def find_entries(paths: Iterable[str | Path]) -> list[Entry]:
    """Each path is an entry, or a folder that holds some. One that is given twice counts once."""
    entries: dict[Path, Entry] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not (found := list(_entries_in(Path(os.path.abspath(path)), _DEPTH))):
            raise InputError(f"{path}: it holds no run and no predicted cubes")
        for entry in found:
            entries.setdefault(entry.path.resolve(), entry)
    if not entries:
        raise InputError("give at least one run or folder of predictions")
    return list(entries.values())


def _entries_in(path: Path, depth: int) -> Iterator[Entry]:
    if path.is_file() or any((path / name).exists() for name in _RUN_FILES[:2]):
        yield Entry(path, is_model=True)
        return
    inside = sorted(path.glob("[!.]*"))
    if any(file.suffix.lower() in READERS for file in inside):
        yield Entry(path, is_model=False)
    elif depth:
        for each in inside:
            yield from _entries_in(each, depth - 1) if each.is_dir() or each.suffix == ".keras" else ()


def grouped(entries: list[Entry]) -> dict[str, list[Entry]]:
    """Each method's entries, under a name from their folders. Two of the same fold and seed are never one method."""
    groups = [group for kind in _split(entries, lambda entry: entry.kind) for group in _without_repeats(kind)]
    lengths = [1] * len(groups)
    for _ in range(_DEPTH + 1):
        names = [_name(group, length) for group, length in zip(groups, lengths)]
        lengths = [length + (names.count(name) > 1) for name, length in zip(names, lengths)]
    counts = Counter(names)
    return {name if counts[name] == 1 else str(group[0].path): group for name, group in zip(names, groups)}


def _split(entries: list[Entry], key: Callable[[Entry], Hashable]) -> list[list[Entry]]:
    groups: dict[Hashable, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(key(entry), []).append(entry)
    return list(groups.values())


def _without_repeats(entries: list[Entry]) -> list[list[Entry]]:
    def is_distinct(group: list[Entry]) -> bool:
        return len({(entry.fold, entry.seed) for entry in group}) == len(group)

    groups = [entries] if is_distinct(entries) else _split(entries, lambda entry: entry.place)
    return [part for group in groups for part in ([group] if is_distinct(group) else [[entry] for entry in group])]


def _name(group: list[Entry], length: int) -> str:
    names = ["/".join(entry.place[-length:]) for entry in group]
    return os.path.commonprefix(names).rstrip("-_ ./") or group[0].model.network.name
