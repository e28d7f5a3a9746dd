import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tfspectral.cli import options
from tfspectral.errors import InputError, naming

logger = logging.getLogger(__name__)


def command(
    file: Annotated[Path, Argument(metavar="CUBE|SPECTRUM_FILE", help="A cube, or a spectrometer's text file.")],
    more: Annotated[list[str] | None, Argument(metavar="[X,Y]...", help="More points, after the one of --at.")] = None,
    at: Annotated[list[str] | None, Option(metavar="X,Y", help="A point of the cube, from its top left.")] = None,
    radius: Annotated[float, Option(help="Average over a disc.")] = 0,
    wavelengths: Annotated[
        str | None,
        Option(help="FIRST:LAST:STEP in nm: a spectrum's bands (400:700:10), or those of a cube without any."),
    ] = None,
    column: options.Column = None,
) -> None:
    """Print spectra as CSV: at points of a cube, or a spectrometer's file as fit will see it."""
    from tfspectral.cube import wavelength_grid
    from tfspectral.io.cube_readers import is_cube_file, read_cube
    from tfspectral.io.spectra import read_spectrum

    points = (at or []) + (more or [])
    if points:
        cube = read_cube(file, wavelengths)
        bands, units = cube.wavelengths, cube.units
        with naming(file):
            columns = [(f"x{x}_y{y}", cube.spectrum_at(x, y, radius)) for x, y in map(_point, points)]
    elif file.is_file() and is_cube_file(file):
        raise InputError(f"{file} is a cube: say where to probe it with --at X,Y")
    else:
        bands = wavelength_grid(wavelengths or "400:700:10")
        spectrum = read_spectrum(file, bands, column)
        columns, units = [("value", spectrum.values)], spectrum.units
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
