"""Names and writes the files of `predict`."""

from pathlib import Path

import numpy as np

from tfspectral.errors import InputError, require_choice
from tfspectral.inference.reconstruction import Reconstruction
from tfspectral.io.atomic import require_room, staged
from tfspectral.io.cube_writers import FORMATS, SUFFIXES, cube_files, flags_path, uncertainty_path, write_raster
from tfspectral.io.picture_writers import encode_png
from tfspectral.strips import map_strips, masked


def output_paths(pictures: list[Path], out: Path, format_name: str | None) -> list[Path]:
    """One cube for each picture. Refuses before any work if two would collide."""
    if format_name:
        require_choice("--format", format_name, SUFFIXES)
    if out.suffix.lower() in FORMATS and not out.is_dir():
        if len(pictures) > 1:
            raise InputError(f"--out {out} is one file, and there are {len(pictures)} pictures: give a folder")
        if format_name not in (None, FORMATS[out.suffix.lower()]):
            raise InputError(f"--out {out} and --format {format_name} disagree")
        return [out]
    if out.is_file():
        raise InputError(f"--out {out} is a file, and not of a cube's format")
    outputs = [out / (picture.stem + SUFFIXES[format_name or "envi"]) for picture in pictures]
    owners: dict[str, Path] = {}
    for picture, output in zip(pictures, outputs):
        for path in files_of(output):
            if (owner := owners.setdefault(path.name.casefold(), picture)) != picture:
                raise InputError(
                    f"{owner} and {picture} would both write {path}: rename one, or predict them separately"
                )
    return outputs


def overlay_path(cube: Path) -> Path:
    return cube.with_name(f"{cube.stem}.check.jpg")


def files_of(cube: Path) -> list[Path]:
    """All that belongs to a cube. Writing it replaces them or, since they would then mislead, removes them."""
    return [*cube_files(cube), *cube_files(uncertainty_path(cube)), flags_path(cube), overlay_path(cube)]


def write_outputs(result: Reconstruction, path: Path, with_uncertainty: bool) -> None:
    half_widths = result.half_widths if with_uncertainty else None
    if with_uncertainty and half_widths is None:
        raise InputError("--uncertainty: this model has no intervals, because no spectra were held back for them")
    require_room(path.parent, 4 * int(np.prod(result.spectra.shape)) * (1 + with_uncertainty))
    with staged(path) as temporary:
        write_raster(temporary, masked(result.spectra, result.photo.opaque), result.labels)
        if half_widths:
            write_raster(uncertainty_path(temporary), masked(half_widths, result.photo.opaque), result.labels)
            flags = map_strips(result.flags, lambda strip: strip.astype(np.uint8))
            flags_path(temporary).write_bytes(encode_png(flags))
        if result.overlay:
            result.overlay.save(overlay_path(temporary))
        stale = [file for file in files_of(path) if not (temporary.parent / file.name).exists()]
    for file in stale:
        file.unlink(missing_ok=True)
