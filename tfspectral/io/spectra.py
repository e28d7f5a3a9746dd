"""One measured spectrum from a spectrometer's text export."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from tfspectral.cube import resampling_matrix
from tfspectral.errors import InputError, reading
from tfspectral.io.tables import SpectralTable, read_table

UNNAMED_UNITS = "as measured"
_QUANTITIES = {
    "reflectance": re.compile(r"r[eé]fle[ckx]|riflett|% ?r\b|\br ?[(\[]?%", re.IGNORECASE),
    "transmittance": re.compile(r"trans?mi|% ?t\b|\bt ?[(\[]?%", re.IGNORECASE),
}


@dataclass
class Spectrum:
    values: np.ndarray
    units: str


def read_spectrum(path: Path, wavelengths: np.ndarray, column: str | None = None) -> Spectrum:
    """The file's spectrum averaged over each band. `column` is a header, or a number counted from 1."""
    with reading(path, "a spectrum"):
        table = read_table(path)
        index = _choose_column(table, column)
        return Spectrum(band_means(table.wavelengths, table.values[:, index], wavelengths), _units(table.names[index]))


def band_means(sampled_at: np.ndarray, samples: np.ndarray, wavelengths: np.ndarray) -> np.ndarray:
    """Average samples over each band. A missing sample is left out, but a band with none left is refused."""
    weights = _weights(*(np.asarray(grid, float).tobytes() for grid in (sampled_at, wavelengths)))
    known = np.isfinite(samples)
    share = known @ weights
    if (share < 0.25).any():
        raise InputError(f"it has no value at {wavelengths[share.argmin()]:g} nm")
    return np.where(known, samples, 0) @ weights / share


@lru_cache(2)
def _weights(sampled_at: bytes, wavelengths: bytes) -> np.ndarray:
    """One spectrometer's files share their wavelengths."""
    return resampling_matrix(np.frombuffer(sampled_at), np.frombuffer(wavelengths))


def _choose_column(table: SpectralTable, column: str | None) -> int:
    names = [name.casefold() for name in table.names]
    if column is None:
        found = [index for index, name in enumerate(names) if _quantity(name)] or np.flatnonzero(
            np.isfinite(table.values).any(0)
        ).tolist()
    elif column.isdecimal():
        found = [index for index in range(len(names)) if index + 2 == int(column)]
    else:
        wanted = column.casefold()
        found = [index for index, name in enumerate(names) if wanted in (name, re.split(r" ?[\[(]", name)[0])]
    if len(found) != 1:
        listed = ", ".join(f"{index + 2} ({name or 'unnamed'})" for index, name in enumerate(table.names))
        cause = "it is unclear which column is the spectrum" if column is None else f"no single column is {column!r}"
        raise InputError(f"{cause}: pass --column with one of {listed}")
    return found[0]


def _quantity(name: str) -> str | None:
    return next((quantity for quantity, pattern in _QUANTITIES.items() if pattern.search(name)), None)


def _units(name: str) -> str:
    quantity = _quantity(name)
    if quantity:
        return f"{quantity} (%)" if "%" in name else quantity
    return "counts" if "count" in name.casefold() else "%" if "%" in name else UNNAMED_UNITS
