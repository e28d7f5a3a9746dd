"""Names and writes the files of `predict`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfspectral.errors import InputError, require_choice
from tfspectral.inference.api import Reconstruction
from tfspectral.inference.colours import ByColour
from tfspectral.inference.predictor import Predictor
from tfspectral.io.atomic import require_room, staged
from tfspectral.io.cube_writers import FORMATS, SUFFIXES, flags_path, uncertainty_path, write_raster
from tfspectral.io.photos import encode_png, to_unit_range
from tfspectral.strips import spans
from tfspectral.threads import in_parallel

_BLOCK = 8192


def output_paths(pictures: list[Path], out: Path, format_name: str | None, uncertainty: bool) -> list[Path]:
    """One path for each picture. Refuses before any work if two would collide, or one would replace an input."""
    if format_name:
        require_choice("--format", format_name, SUFFIXES)
    if out.suffix.lower() in FORMATS and not out.is_dir():
        if len(pictures) > 1:
            raise InputError(f"--out {out} is one file, and there are {len(pictures)} pictures: give a folder")
        if format_name not in (None, FORMATS[out.suffix.lower()]):
            raise InputError(f"--out {out} and --format {format_name} disagree")
        outputs = [out]
    elif out.is_file():
        raise InputError(f"--out {out} is a file, and not of a cube's format")
    else:
        outputs = [out / (picture.stem + SUFFIXES[format_name or "envi"]) for picture in pictures]
    inputs = {str(picture.resolve()).casefold() for picture in pictures}
    owners: dict[str, Path] = {}
    for picture, output in zip(pictures, outputs):
        for path in (output, uncertainty_path(output), flags_path(output)) if uncertainty else (output,):
            key = str(path.resolve()).casefold()
            if key in inputs:
                raise InputError(f"{path} is an input, and would be overwritten: choose another --out")
            if owners.setdefault(key, picture) != picture:
                raise InputError(
                    f"{owners[key]} and {picture} would both write {path}: rename one, or predict them separately"
                )
    return outputs


@dataclass
class _Computed:
    shape: tuple[int, ...]
    compute: Callable[[tuple[slice, slice]], np.ndarray]

    def __getitem__(self, region: tuple[slice, slice]) -> np.ndarray:
        return self.compute(region)


def require_uncertainty(predictor: Predictor) -> None:
    if "uncertainty" not in predictor.record:
        raise InputError(
            "--uncertainty: this model has no intervals, because no spectra were held back to calibrate them"
        )


def write_outputs(reconstruction: Reconstruction, path: Path, with_uncertainty: bool) -> None:
    spectra = reconstruction.spectra
    require_room(path.parent, 4 * int(np.prod(spectra.shape)) * (1 + with_uncertainty))
    with staged(path) as temporary:
        write_raster(temporary, spectra, spectra.predictor.labels)
        if with_uncertainty:
            _write_uncertainty(reconstruction, temporary)
    stale = uncertainty_path(path)
    if not with_uncertainty and stale.exists() and flags_path(path).exists():  # They belong to the cube just replaced.
        companions = (
            [stale.with_suffix(".hdr"), stale.with_suffix(".img")] if FORMATS[path.suffix.lower()] == "envi" else []
        )
        for file in (stale, flags_path(path), *companions):
            file.unlink(missing_ok=True)


def _write_uncertainty(reconstruction: Reconstruction, cube_path: Path) -> None:
    from tfspectral.models.uncertainty import Uncertainty

    spectra, pixels = reconstruction.spectra, reconstruction.photo.pixels
    predictor, picture = spectra.predictor, spectra.picture
    uncertainty, camera = Uncertainty(**predictor.record["uncertainty"]), predictor.camera
    flags = np.zeros((*spectra.shape[:2], 3), np.uint8)
    ceiling = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else np.inf if camera.is_linear else 1
    for channel in range(pixels.shape[2]):
        flags[pixels[..., channel] >= ceiling, 0] = 255

    def of_colours(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Half-widths, which a CNN's spectra must still scale, and the flag for far colours."""
        widths, far = np.empty((len(colours), spectra.shape[2]), np.float32), np.empty((len(colours), 1), np.uint8)

        def fill(block: slice) -> None:
            values = np.asfortranarray(to_unit_range(colours[block]))
            distance = uncertainty.distance(values, camera)[:, None]
            far[block], widths[block] = (
                255 * (distance > uncertainty.far),
                uncertainty.relative(values, distance, camera),
            )
            if predictor.radius == 0:
                widths[block] *= uncertainty.size(spectra.of_pixels(values))

        in_parallel(fill, spans(len(widths), _BLOCK))
        return widths, far

    by_colour = ByColour(picture, of_colours, spectra.shape[2])

    def half_widths(region: tuple[slice, slice]) -> np.ndarray:
        widths, flags[(*region, slice(2, 3))] = by_colour[region]
        return widths if predictor.radius == 0 else np.multiply(widths, uncertainty.size(spectra[region]), out=widths)

    write_raster(uncertainty_path(cube_path), _Computed(spectra.shape, half_widths), predictor.labels)
    flags_path(cube_path).write_bytes(encode_png(flags))
