from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tfspectral.cli import options
from tfspectral.errors import InputError, naming


def command(
    source: Annotated[Path, Argument(metavar="CUBE|PICTURE", help="A cube, or a picture to predict from.")],
    formula: Annotated[
        str, Option(help="pri, ari, cri, npci, ngrdi, vari, ndvi, or an expression such as 'R670 / R550'.")
    ],
    out: Annotated[Path, Option(help="The map, as a float TIFF. Its preview is STEM.preview.png.")],
    model: options.Model = None,
    encoding: options.Encoding = None,
    white: options.White = None,
    flat: options.Flat = None,
    wavelengths: options.Wavelengths = None,
) -> None:
    """Map an index or a band formula."""
    import numpy as np

    from tfspectral.evaluation.previews import preview_path, write_map
    from tfspectral.inference.api import Reconstruction, predictor_for
    from tfspectral.inference.exposure import read_flat_field
    from tfspectral.inference.indices import parse_formula
    from tfspectral.io.atomic import require_distinct
    from tfspectral.io.cube_readers import read_cube
    from tfspectral.io.photos import holds_photo, read_photo
    from tfspectral.io.spots import WhiteRegions
    from tfspectral.strips import map_strips

    if out.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(f"--out {out}: the map's name must end in .tif")
    require_distinct(out, source)
    require_distinct(preview_path(out), source)
    spectra: Any
    if model or holds_photo(source):
        photo, predictor = read_photo(source, encoding), predictor_for(model)
        with naming(source):
            region = WhiteRegions(white).region(source, photo.exposure is not None)
            spectra = Reconstruction.of(photo, predictor, False, region, read_flat_field(flat, encoding)).spectra
        bands, valid = predictor.camera.wavelengths, photo.opaque
    else:
        cube = read_cube(source, wavelengths)
        spectra, bands, valid = cube.values, cube.wavelengths, cube.mask
    values = map_strips(spectra, parse_formula(formula, bands))
    write_map(out, values if valid is None else np.where(valid, values, np.nan), formula)
    print(f"{out}\n{preview_path(out)}")
