"""A camera's measured sensitivity curves: a text table, rawtoaces JSON, or MATLAB with `CRF` and `F`."""

import json
import re
from pathlib import Path

import numpy as np

from tfspectral.cube import checked_wavelengths, interpolation_matrix, require_coverage
from tfspectral.errors import InputError, reading
from tfspectral.io.matlab import read_matlab
from tfspectral.io.tables import SpectralTable, read_table

_CHANNEL_NAMES = (r"r|red|rot|rouge|rojo", r"g|green|grün|vert|verde", r"b|blue|blau|bleu|azul")


def read_curves(path: Path, wavelengths: np.ndarray) -> np.ndarray:
    """Bands × channels sensitivities at `wavelengths`. Columns named red, green and blue come in that order."""
    with reading(path, "camera curves"):
        table = {".json": _from_json, ".mat": _from_matlab}.get(path.suffix.lower(), read_table)(path)
        order = np.argsort(table.wavelengths)
        sampled_at, curves = checked_wavelengths(table.wavelengths[order]), table.values[order][:, _channels(table)]
        if curves.shape[1] < 3:
            raise InputError(f"a camera needs at least three curves, and this has {curves.shape[1]}")
        if not np.isfinite(curves).all():
            raise InputError(f"a value is missing at {sampled_at[np.isfinite(curves).all(1).argmin()]:g} nm")
        require_coverage(sampled_at, wavelengths)
        curves = interpolation_matrix(sampled_at, wavelengths).T @ curves
        if (curves.sum(0) <= 0).any():
            raise InputError("a channel has no sensitivity in these bands")
        return curves


def _channels(table: SpectralTable) -> list[int]:
    named = [
        [index for index, name in enumerate(table.names) if re.search(rf"(^|[\W_])({pattern})($|[\W_])", name.lower())]
        for pattern in _CHANNEL_NAMES
    ]
    first = [found[0] for found in named if len(found) == 1]
    first = first if len(set(first)) == 3 else []
    return first + [
        index for index, column in enumerate(table.values.T) if index not in first and np.isfinite(column).any()
    ]


def _from_json(path: Path) -> SpectralTable:
    content = json.loads(path.read_bytes())["spectral_data"]
    rows = content["data"]["main"]
    return SpectralTable(np.array(list(rows), float), np.array(list(rows.values()), float), content["index"]["main"])


def _from_matlab(path: Path) -> SpectralTable:
    variables = read_matlab(path)
    if not {"CRF", "F"} <= variables.keys():
        raise InputError("it needs the variables CRF (channels × bands) and F (wavelengths)")
    wavelengths, curves = variables["F"].ravel().astype(float), variables["CRF"]
    curves = curves.T if curves.shape[1] == len(wavelengths) else curves
    return SpectralTable(wavelengths, curves, [""] * curves.shape[1])
