"""Streams a cube to ENVI, MATLAB, TIFF, NPZ or NPY."""

import html
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from tfspectral.cube import Cube, Raster
from tfspectral.errors import InputError
from tfspectral.io.atomic import require_room, staged
from tfspectral.io.matlab import write_matlab
from tfspectral.strips import strips

SUFFIXES = {"envi": ".hdr", "mat": ".mat", "tiff": ".tif", "npz": ".npz", "npy": ".npy"}
FORMATS = {suffix: name for name, suffix in SUFFIXES.items()} | {".img": "envi", ".envi": "envi", ".tiff": "tiff"}
_GDAL_METADATA_TAG = 42112


@dataclass
class Labels:
    """What travels with a cube's values."""

    wavelengths: np.ndarray
    units: str = ""
    model: str = ""


def uncertainty_path(cube: Path) -> Path:
    return cube.with_name(f"{cube.stem}.uncertainty{cube.suffix}")


def flags_path(cube: Path) -> Path:
    """A PNG in which red marks clipped pixels, and blue marks colours far from anything measured."""
    return cube.with_name(f"{cube.stem}.flags.png")


def write_cube(path: str | Path, cube: Cube) -> None:
    """Write `cube` in the format of the path's suffix. Masked pixels are written as NaN."""
    values = cube.values if cube.mask is None else np.where(cube.mask[..., None], cube.values, np.nan)
    write_raster(Path(path), values, Labels(cube.wavelengths, cube.units, cube.model))


def write_raster(path: Path, values: Raster, labels: Labels) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: a cube's name must end in one of {', '.join(FORMATS)}")
    require_room(path.parent, 4 * int(np.prod(values.shape)))
    with staged(path) as temporary:
        _WRITERS[FORMATS[path.suffix.lower()]](temporary, values, labels)


def _write_rows(file: IO[bytes], values: Raster) -> None:
    for _, block in strips(values):
        rows = np.ascontiguousarray(block, "<f4")
        if not file.seekable():  # A member of a zip archive. A small piece is still in the cache after its checksum.
            file.writelines(piece.data for piece in np.array_split(rows.ravel(), 1 + rows.nbytes // 2**19))
        else:
            rows.tofile(file)  # It reserves the space first, which is quicker.


def _write_array(file: IO[bytes], values: Raster) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": tuple(values.shape)})
    _write_rows(file, values)


def _write_npy(path: Path, values: Raster, labels: Labels) -> None:
    with path.open("wb") as file:
        _write_array(file, values)


def _write_npz(path: Path, values: Raster, labels: Labels) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        with archive.open("cube.npy", "w", force_zip64=True) as member:
            _write_array(member, values)
        for name, value in vars(labels).items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, value)


def _write_envi(path: Path, values: Raster, labels: Labels) -> None:
    from spectral.io import envi

    def plain(text: str) -> str:
        return " ".join(text.translate(str.maketrans("{}", "()")).split()).encode("ascii", "replace").decode()

    with (path.with_suffix(".img") if path.suffix.lower() == ".hdr" else path).open("wb") as file:
        _write_rows(file, values)
    header = dict(zip(("lines", "samples", "bands"), values.shape)) | {
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": 4,
        "interleave": "bip",
        "byte order": 0,
        "wavelength units": "Nanometers",
        "wavelength": labels.wavelengths.tolist(),
        "data units": plain(labels.units),
        "model": plain(labels.model),
    }
    envi.write_envi_header(str(path.with_suffix(".hdr")), header)


def _write_tiff(path: Path, values: Raster, labels: Labels) -> None:
    import tifffile

    items = [f'<Item name="model">{html.escape(labels.model, False)}</Item>']
    for band, wavelength in enumerate(labels.wavelengths):
        items += [
            f'<Item name="wavelength" sample="{band}">{wavelength}</Item>',
            f'<Item name="wavelength_units" sample="{band}">Nanometers</Item>',
            f'<Item name="DESCRIPTION" sample="{band}" role="description">{wavelength:g} nm</Item>',
            f'<Item name="UNITTYPE" sample="{band}" role="unittype">{html.escape(labels.units, False)}</Item>',
        ]
    for_gdal = f"<GDALMetadata>{''.join(items)}</GDALMetadata>".encode("ascii", "xmlcharrefreplace")
    placed = tifffile.imwrite(
        path,
        shape=values.shape,
        dtype="<f4",
        photometric="minisblack",
        planarconfig="contig",
        rowsperstrip=16,
        bigtiff=4 * np.prod(values.shape) > 2**32 - 2**25,
        description=json.dumps(vars(labels) | {"wavelengths": labels.wavelengths.tolist()}),
        metadata=None,
        extratags=[(_GDAL_METADATA_TAG, "s", 0, for_gdal, True)],
        returnoffset=True,
    )
    with path.open("r+b") as file:
        file.seek(placed[0])
        _write_rows(file, values)


_WRITERS: dict[str, Callable[[Path, Raster, Labels], None]] = {
    "envi": _write_envi,
    "mat": lambda path, values, labels: write_matlab(path, values, vars(labels)),
    "tiff": _write_tiff,
    "npz": _write_npz,
    "npy": _write_npy,
}
