"""A text file's table of numbers, as named columns against wavelength."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfspectral.cube import in_nanometres
from tfspectral.errors import InputError
from tfspectral.io.grids import WAVELENGTH_HEADING, find_grid
from tfspectral.io.text import read_lines


@dataclass
class SpectralTable:
    """Named columns of values at rising wavelengths in nm. A missing value is NaN."""

    wavelengths: np.ndarray
    values: np.ndarray
    names: list[str]


def read_table(path: Path) -> SpectralTable:
    grid = find_grid(read_lines(path))
    values, names = grid.values, grid.names
    used = np.flatnonzero(np.isfinite(values).any(0))
    axis = _wavelength_column(values, names, used)
    if not np.isfinite(values[:, axis]).all():
        raise InputError(f"line {grid.lines[np.isfinite(values[:, axis]).argmin()]} has no wavelength")
    values = np.unique(values, axis=0) if len(np.unique(values[:, axis])) < len(values) else values
    values = values[np.argsort(values[:, axis])]
    repeated = values[1:, axis][np.diff(values[:, axis]) == 0]
    if repeated.size:
        raise InputError(f"the wavelength {repeated[0]:g} appears twice, with different values")
    kept = [
        column
        for column in range(len(names))
        if column != axis and (not _counts_rows(values[:, column]) if column in used else names[column])
    ]
    if not kept:
        raise InputError("the table has wavelengths but no values")
    return SpectralTable(in_nanometres(values[:, axis]), values[:, kept], [names[column] for column in kept])


def _counts_rows(column: np.ndarray) -> bool:
    return bool(np.nanmin(column) in (0, 1) and (np.abs(np.diff(column)) == 1).all())


def _wavelength_column(values: np.ndarray, names: list[str], used: np.ndarray) -> int:
    plausible = [
        int(column)
        for column in used
        if not _counts_rows(values[:, column]) and np.nanmin(in_nanometres(values[:, column])) >= 100
    ]
    named = [column for column in plausible if WAVELENGTH_HEADING.search(names[column])]
    first = next((column for column in used if not _counts_rows(values[:, column])), None)
    if not named and first not in plausible:
        raise InputError("its first column does not hold wavelengths in nm or µm")
    return (named or plausible)[0]
