"""Reads ENVI, MATLAB, TIFF, NPZ and NPY cubes, mapping the file in place where its layout allows."""

import json
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike

from tfspectral.cube import Cube, in_nanometres, same_bands, wavelength_grid
from tfspectral.errors import InputError, naming, reading
from tfspectral.io.matlab import read_matlab

ENVI_DATA_SUFFIXES = (".img", ".raw", ".dat", ".envi", ".bil", ".bip", ".bsq", ".bin", "")
_CUBE_NAMES = ("cube", "rad", "ref", "tensor")
_WAVELENGTH_NAMES = ("wavelengths", "wavelength", "bands", "wl", "lambda")


@dataclass
class StoredCube:
    """A file's array as it lies there, with whatever the file says about it."""

    array: np.ndarray
    wavelengths: np.ndarray | None = None
    units: str = ""
    model: str = ""
    scale: float | None = None
    ignore_value: float | None = None
    variable: str = ""
    bands_last: bool = False

    def to_cube(self, wavelengths: ArrayLike | None = None) -> Cube:
        """`wavelengths` serves files that carry none."""
        given = None if wavelengths is None else np.asarray(wavelengths, float)
        grid = given if self.wavelengths is None else in_nanometres(self.wavelengths.astype(float).ravel())
        if grid is None:
            raise InputError("it carries no wavelengths: give them with --wavelengths FIRST:LAST:STEP")
        if given is not None and not same_bands(np.sort(given), np.sort(grid)):
            raise InputError(f"its own {len(grid)} wavelengths differ from the {len(given)} that were given")
        values = self.array if self.bands_last else with_bands_last(self.array, len(grid))
        if values.shape[2] != len(grid):
            raise InputError(f"it has {values.shape[2]} bands and {len(grid)} wavelengths")
        if (np.diff(grid) < 0).any():
            values, grid = values[..., np.argsort(grid)], np.sort(grid)
        mask = None if self.ignore_value is None else (values != self.ignore_value).all(-1)
        return Cube(values / np.float32(self.scale) if self.scale else values, grid, mask, self.units, self.model)


def read_cube(path: str | Path, wavelengths: ArrayLike | None = None) -> Cube:
    """The cube in a file, in its own units. `wavelengths`, in nm or as FIRST:LAST:STEP, serves files without any."""
    wavelengths = wavelength_grid(wavelengths) if isinstance(wavelengths, str) else wavelengths
    stored = read_stored(Path(path))
    with naming(path):
        return stored.to_cube(wavelengths)


def is_cube_file(path: Path) -> bool:
    return path.suffix.lower() in READERS or (path.suffix.lower() in ENVI_DATA_SUFFIXES and bool(_envi_header(path)))


def read_stored(path: Path) -> StoredCube:
    with reading(path, "a cube"):
        path.stat()
        if not is_cube_file(path):
            raise InputError(f"it is not a cube: use one of {', '.join(READERS)}")
        stored = READERS.get(path.suffix.lower(), _read_envi)(path)
        if stored.array.ndim != 3 or stored.array.dtype.kind not in "uif" or not stored.array.size:
            raise InputError(f"it holds {stored.array.dtype} of shape {stored.array.shape}, not height × width × bands")
        return stored


def with_bands_last(array: np.ndarray, bands: int) -> np.ndarray:
    axes = [axis for axis in (2, 0, 1) if array.shape[axis] == bands]
    if not axes:
        raise InputError(f"no axis of its shape {array.shape} has the {bands} bands expected")
    if len(axes) > 1 and axes[0] != 2:
        raise InputError(f"its shape {array.shape} does not show which axis is the {bands} bands: put them last")
    return np.moveaxis(array, axes[0], 2)


def _from_variables(variables: Mapping[str, Any]) -> StoredCube:
    arrays = [name for name, value in variables.items() if np.ndim(value) == 3]
    names = [name for name in arrays if name in _CUBE_NAMES] or arrays
    if len(names) != 1:
        raise InputError(f"it has {len(names)} three-dimensional variables: name the right one `cube`")
    wavelengths = next((value for name, value in variables.items() if name.lower() in _WAVELENGTH_NAMES), None)
    units, model = (str(variables.get(name, "")).strip() for name in ("units", "model"))
    return StoredCube(variables[names[0]], wavelengths, units, model, variable=names[0])


def _read_npz(path: Path) -> StoredCube:
    with np.load(path) as archive:
        return _from_variables(dict(archive))


def _read_tiff(path: Path) -> StoredCube:
    import tifffile

    with tifffile.TiffFile(path) as file:
        page, series = file.pages[0], file.series[0]
        labels = json.loads(page.description) if page.description.startswith("{") else {}
        from_gdal = ElementTree.fromstring(page.tags.valueof("GDAL_METADATA", "<none/>"))
        listed = labels.get("wavelengths") or [item.text for item in from_gdal.findall("Item[@name='wavelength']")]
        array = series.asarray() if series.dataoffset is None else tifffile.memmap(path, mode="r")
        ignored = page.tags.valueof("GDAL_NODATA")
    wavelengths = np.array(listed, float) if listed else None
    ignore_value = None if ignored is None else float(ignored)
    return StoredCube(array, wavelengths, labels.get("units", ""), labels.get("model", ""), ignore_value=ignore_value)


def _envi_header(path: Path) -> Path | None:
    candidates = [base + suffix for base in (str(path.with_suffix("")), str(path)) for suffix in (".hdr", ".HDR")]
    return next((Path(name) for name in candidates if Path(name).is_file()), None)


def _read_envi(path: Path) -> StoredCube:
    from spectral.io import envi

    with warnings.catch_warnings(action="ignore"):
        header = envi.read_envi_header(str(_envi_header(path)))
    if path.suffix.lower() == ".hdr":
        stem = str(path.with_suffix(""))
        candidates = [Path(stem + form) for suffix in ENVI_DATA_SUFFIXES for form in (suffix, suffix.upper())]
        data = next((candidate for candidate in candidates if candidate.is_file()), None)
        if data is None:
            raise InputError(f"its data file, such as {path.stem}.img, is missing")
        path = data
    missing = {"lines", "samples", "bands", "data type", "interleave"} - header.keys()
    if missing:
        raise InputError(f"its header lacks {', '.join(sorted(missing))}")
    order = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (2, 0, 1)}[header["interleave"].lower()]
    shape = tuple(int(header[("lines", "samples", "bands")[axis]]) for axis in order)
    dtype = np.dtype(envi.envi_to_dtype[header["data type"]]).newbyteorder("<>"[int(header.get("byte order", 0))])
    offset = int(header.get("header offset", 0))
    size = offset + dtype.itemsize * int(np.prod(shape))
    if path.stat().st_size != size:
        raise InputError(f"its header describes {size} bytes, and {path.name} has {path.stat().st_size}")
    if header.get("wavelength units", "").lower() in ("wavenumber", "ghz", "mhz", "index"):
        raise InputError(f"its bands are in {header['wavelength units']}, not nm or µm")
    return StoredCube(
        np.memmap(path, dtype, "r", offset, shape).transpose(np.argsort(order)),
        np.array([value for value in header["wavelength"] if value], float) if "wavelength" in header else None,
        header.get("data units", ""),
        header.get("model", ""),
        scale=float(header.get("reflectance scale factor", 0)) or None,
        ignore_value=float(header["data ignore value"]) if "data ignore value" in header else None,
        bands_last=True,
    )


READERS: dict[str, Callable[[Path], StoredCube]] = {
    ".hdr": _read_envi,
    ".mat": lambda path: _from_variables(read_matlab(path)),
    ".tif": _read_tiff,
    ".tiff": _read_tiff,
    ".npz": _read_npz,
    ".npy": lambda path: StoredCube(np.load(path, mmap_mode="r")),
}
