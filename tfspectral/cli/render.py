from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tfspectral.cli import options
from tfspectral.errors import InputError


def command(
    cube: Annotated[Path, Argument(help="The cube.")],
    out: Annotated[Path, Option(help="The picture: .png, .jpg, .webp, .tif or .npy.")],
    camera: Annotated[str, Option(help="srgb, cie1964 or a file of curves.")] = "srgb",
    transfer: options.Transfer = None,
    illuminant: Annotated[str | None, Option(help="The light, such as A, D50 or FL11.")] = None,
    scale: Annotated[
        float | None, Option(help="The cube's value that means 1. By default 1, or 100 for percent.")
    ] = None,
    wavelengths: options.Wavelengths = None,
) -> None:
    """Show a cube as a camera would see it."""
    import numpy as np

    from tfspectral.camera import load_camera
    from tfspectral.io.atomic import require_distinct
    from tfspectral.io.cube_readers import read_cube
    from tfspectral.io.photos import write_picture
    from tfspectral.strips import map_strips

    require_distinct(out, cube)
    spectra = read_cube(cube, wavelengths)
    if scale is not None and not scale > 0:
        raise InputError(f"--scale {scale:g}: it must be positive")
    if scale is None:
        scale = 100 if "%" in spectra.units else 1
        if (level := np.quantile(np.nan_to_num(spectra.values[::8, ::8]), 0.9)) > 8 * scale:
            raise InputError(f"{cube}: its values reach {level:g}: say which value is white with --scale")
    seen_by = load_camera(camera, spectra.wavelengths, transfer, illuminant).scaled(1 / scale)
    write_picture(out, map_strips(spectra.values, seen_by.capture), seen_by.is_linear)
    print(out)
