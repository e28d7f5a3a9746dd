import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tfspectral.cli.photo_options import Photos, takes_photos
from tfspectral.cli.sources import Variable
from tfspectral.errors import InputError, naming

if TYPE_CHECKING:
    import numpy as np

logger = logging.getLogger(__name__)


@takes_photos
def command(
    file: Annotated[
        Path, Argument(metavar="CUBE|PHOTO|SPECTRUM_FILE", help="A cube, a photo, or a spectrometer's text file.")
    ],
    photos: Photos,
    more: Annotated[list[str] | None, Argument(metavar="X,Y", help="More points, after the one of --at.")] = None,
    at: Annotated[list[str] | None, Option(metavar="X,Y", help="A point, from the top left.")] = None,
    radius: Annotated[float | None, Option(help="Average over a disc.")] = None,
    wavelengths: Annotated[
        str | None,
        Option(help="FIRST:LAST:STEP in nm: a spectrum's bands (400:700:10), or those of a cube without any."),
    ] = None,
    variable: Variable = None,
) -> None:
    """Print spectra as CSV: at points of a cube or photo, or a spectrometer's file as fit will see it."""
    from tfspectral.cube import wavelength_grid
    from tfspectral.inference.sources import Sources
    from tfspectral.io.cube_readers import is_cube_file
    from tfspectral.io.photos import PHOTO_SUFFIXES
    from tfspectral.io.spectra import read_spectrum

    points = [_point(text) for text in (at or []) + (more or [])]
    has_pixels = not file.is_file() or is_cube_file(file) or file.suffix.lower() in PHOTO_SUFFIXES
    if points and has_pixels:
        source = Sources([file], photos, wavelengths, variable).open(file)
        with naming(file):
            columns = [(f"x{x}_y{y}", source.spectrum_at(x, y, radius or 0)) for x, y in points]
        _print(source.labels.wavelengths, columns, source.labels.units)
    elif has_pixels and file.is_file():
        raise InputError(f"{file} is a cube or a photo: say where to probe it with --at X,Y")
    else:
        for option, value in (("--at", points or None), ("--radius", radius), ("--variable", variable)):
            if value is not None and file.is_file():
                raise InputError(f"{option} is for cubes and photos, and {file} is neither, by its name")
        photos.refuse_for(file, allowing=("column",))
        bands = wavelength_grid(wavelengths or "400:700:10")
        spectrum = read_spectrum(file, bands, photos.column)
        _print(bands, [("value", spectrum.values)], spectrum.units)


def _print(bands: "np.ndarray", columns: list[tuple[str, "np.ndarray"]], units: str) -> None:
    if units:
        logger.info("Units: %s", units)
    print(",".join(["wavelength", *(name for name, _ in columns)]))
    for row in zip(bands, *(values for _, values in columns)):
        print(",".join(f"{number:.7g}" for number in row))


def _point(text: str) -> tuple[int, int]:
    try:
        x, y = map(int, text.split(","))
    except ValueError:
        raise InputError(f"--at {text}: write X,Y as whole numbers") from None
    return x, y
