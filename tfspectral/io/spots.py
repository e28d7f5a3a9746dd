"""Tables of places in photos: `spots.csv`, and white regions."""

import csv
import io
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import zip_longest
from pathlib import Path

import numpy as np

from tfspectral.cube import in_nanometres
from tfspectral.errors import InputError, naming, reading
from tfspectral.io import text
from tfspectral.io.atomic import write_text

PLACE_COLUMNS = ("image", "x", "y", "radius")


@dataclass
class Spot:
    """A disc in a photo. It has been measured if it has a spectrometer's `file`, or `samples` of its own."""

    row: int
    image: Path
    x: int
    y: int
    radius: float
    file: Path | None = None
    samples: np.ndarray | None = None
    in_percent: bool = False
    notes: list[str] = field(default_factory=list)


@dataclass
class SpotTable:
    """`wavelengths` are those of the spots' `samples`, and `other_columns` head their `notes`."""

    spots: list[Spot]
    wavelengths: np.ndarray
    other_columns: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class WhiteRegion:
    """`level` is the region's reflectance: 1 for white, 0.18 for the usual grey card."""

    x: int
    y: int
    radius: float
    level: float = 1.0

    @classmethod
    def of(cls, numbers: Sequence[float]) -> "WhiteRegion":
        if (
            len(numbers) not in (3, 4)
            or not np.isfinite(numbers).all()
            or not all(0 < level <= 1.5 for level in numbers[3:])
        ):
            raise InputError("a white region is X,Y,RADIUS, then for a grey one its reflectance from 0 to 1")
        return cls(round(numbers[0]), round(numbers[1]), *numbers[2:])


class _Table:
    """The rows under the header that names the place columns, whatever the separator, case or title."""

    def __init__(self, path: Path) -> None:
        self.path, self.file = path, cache(self._find)
        lines = text.read_lines(path)
        likely = [line if "radius" in line.casefold() else "" for line in lines[:200]]
        for delimiter in text.DELIMITERS:
            headings = text.split_rows(likely, delimiter)
            header = next((row for row in headings if set(PLACE_COLUMNS) <= set(map(_column_name, row.cells))), None)
            if header:
                break
        else:
            raise InputError(f"it needs a header with the columns {', '.join(PLACE_COLUMNS)}")
        self.headings, self.names = header.cells, [_column_name(cell) for cell in header.cells]
        if repeated := [name for name in self.names if name and self.names.count(name) > 1]:
            raise InputError(f"the column {repeated[0]} appears twice")
        self.rows = [
            row
            for row in text.split_rows(lines, delimiter)
            if row.line > header.line
            and len(row.cells) > 1
            and row.cells != header.cells
            and not row.cells[0].startswith("# ")
        ]
        if self.rows and not any(map(text.is_number, self.rows[0].cells)) and max(map(len, self.rows[0].cells)) < 9:
            del self.rows[0]  # A row of units.
        numeric = [
            index
            for index, name in enumerate(self.names)
            if name in ("x", "y", "radius", "level") or text.is_number(name)
        ]
        cells = (row.cells[index] for row in self.rows for index in numeric if index < len(row.cells))
        self.mark = text.decimal_mark(cells, delimiter)

    @contextmanager
    def cells(self, row: text.Row) -> Iterator[dict[str, str]]:
        with naming(f"row {row.line}"):
            if len(row.cells) > len(self.names):
                raise InputError(
                    f"it has {len(row.cells)} cells under {len(self.names)} headings. "
                    f"Is there an unquoted decimal comma?"
                )
            yield dict(zip_longest(self.names, row.cells, fillvalue=""))

    def place(self, cells: dict[str, str]) -> tuple[Path, float, float, float]:
        if empty := [name for name in PLACE_COLUMNS if not cells[name]]:
            raise InputError(f"{empty[0]} is empty")
        x, y, radius = text.to_numbers([cells[name] for name in PLACE_COLUMNS[1:]], self.mark)
        if not math.isfinite(x + y + radius):
            raise InputError("its place is not a finite number")
        return self.file(cells["image"]), x, y, radius

    def _find(self, cell: str) -> Path:
        """Windows writes backslashes, and ignores letter case."""
        path = self.path.parent / cell.replace("\\", "/")
        if not path.exists() and path.parent.is_dir():
            matches = [file for file in path.parent.iterdir() if file.name.casefold() == path.name.casefold()]
            return matches[0] if len(matches) == 1 else path
        return path


def _column_name(cell: str) -> str:
    return re.sub(r"\s*[(\[](px|pixels?|nm|[µμu]m)[)\]]$|(?<=\d)\s*(nm|[µμu]m)$", "", cell.lstrip("# ").casefold())


def read_spots(path: Path) -> SpotTable:
    with reading(path, "a table of spots"):
        table = _Table(path)
        bands = {
            name: float(name.replace(",", "."))
            for name in table.names
            if re.fullmatch(r"\d+([.,]\d+)?(e[+-]?\d+)?", name)
        }
        columns = sorted(bands, key=bands.__getitem__)
        if len(set(bands.values())) < len(bands):
            raise InputError("a wavelength heads two columns")
        others = [index for index, name in enumerate(table.names) if name not in (*PLACE_COLUMNS, "spectrum", *bands)]
        spots = []
        for row in table.rows:
            with table.cells(row) as cells:
                image, x, y, radius = table.place(cells)
                spot = Spot(
                    row.line, image, round(x), round(y), radius, notes=[cells[table.names[index]] for index in others]
                )
                if cells.get("spectrum"):
                    spot.file = table.file(cells["spectrum"])
                if any(values := [cells[name] for name in columns]):
                    if spot.file:
                        raise InputError("it has both a spectrum file and values: keep one")
                    spot.samples = np.array(text.to_numbers(values, table.mark))
                    spot.in_percent = "%" in "".join(values)
                spots.append(spot)
        if not spots:
            raise InputError("it lists no spots")
        return SpotTable(
            spots,
            in_nanometres(np.array(sorted(bands.values()))) if bands else np.empty(0),
            [table.headings[index] for index in others],
        )


def write_spots(path: Path, table: SpotTable) -> None:
    @cache
    def relative(file: Path) -> str:
        return text.as_text_cell(Path(os.path.relpath(file.absolute(), path.parent.absolute())).as_posix(), guard="./")

    content = io.StringIO()
    writer = csv.writer(content)
    writer.writerow(
        [
            *PLACE_COLUMNS,
            "spectrum",
            *(f"{wavelength:.10g}" for wavelength in table.wavelengths),
            *map(text.as_text_cell, table.other_columns),
        ]
    )
    for spot in table.spots:
        samples = [np.nan] * len(table.wavelengths) if spot.samples is None else list(spot.samples)
        values = ["" if np.isnan(value) else f"{value}{'%' * spot.in_percent}" for value in samples]
        writer.writerow(
            [
                relative(spot.image),
                spot.x,
                spot.y,
                f"{spot.radius:g}",
                relative(spot.file) if spot.file else "",
                *values,
                *map(text.as_text_cell, spot.notes),
            ]
        )
    write_text(path, content.getvalue())


class WhiteRegions:
    """`--white`: one region for every photo as X,Y,RADIUS[,LEVEL], or a table with a row for each photo."""

    def __init__(self, option: str | Path | None) -> None:
        self._option, self._everywhere = option, None
        self._by_photo: dict[Path, WhiteRegion] = {}
        if option is None:
            return
        if re.fullmatch(r"[\d\s.,+-]+", str(option)):
            with reading(f"--white {option}", "X,Y,RADIUS"):
                self._everywhere = WhiteRegion.of([float(number) for number in str(option).split(",")])
            return
        with reading(option, "a table of white regions"):
            table = _Table(Path(option))
            for row in table.rows:
                with table.cells(row) as cells:
                    image, *place = table.place(cells)
                    level = cells.get("level") or "1"
                    share = text.to_number(level, table.mark) / (100 if level.endswith("%") else 1)
                    if image.resolve() in self._by_photo:
                        raise InputError(f"{image.name} has a white region already")
                    self._by_photo[image.resolve()] = WhiteRegion.of([*place, share])

    def region(self, photo: Path, has_exif: bool) -> WhiteRegion | None:
        found = self._everywhere or self._by_photo.get(photo.resolve())
        if self._option and not found and not has_exif:
            raise InputError(f"it has no row in {self._option}, and no exposure in EXIF")
        return found
