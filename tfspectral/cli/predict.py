import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from tfspectral.cli import options
from tfspectral.errors import InputError, naming

logger = logging.getLogger(__name__)


def command(
    pictures: Annotated[list[Path], Argument(help="Pictures, or folders of them.")],
    out: Annotated[Path, Option(help="A file (.hdr, .mat, .tif, .npz, .npy), or a folder.")],
    model: options.Model = None,
    server: Annotated[
        str | None, Option(help="Predict through TensorFlow Serving: http://HOST:8501/v1/models/NAME.")
    ] = None,
    format: Annotated[str | None, Option(help="In a folder: envi (the default), mat, tiff, npz or npy.")] = None,
    ensemble: options.Ensemble = False,
    uncertainty: Annotated[bool, Option("--uncertainty", help="Also write the half-width of a 90% interval.")] = False,
    encoding: options.Encoding = None,
    white: options.White = None,
    flat: options.Flat = None,
    timeout: Annotated[float, Option(help="Seconds to wait for each of the server's answers.")] = 60,
) -> None:
    """Turn pictures into cubes."""
    from tfspectral.inference.api import Reconstruction, predictor_for
    from tfspectral.inference.exposure import read_flat_field
    from tfspectral.inference.outputs import output_paths, require_uncertainty, write_outputs
    from tfspectral.io.photos import list_photos, read_photo
    from tfspectral.io.spots import WhiteRegions
    from tfspectral.progress import progress

    if model and server:
        raise InputError("give --model or --server, not both")
    pictures = list_photos(pictures)
    outputs = output_paths(pictures, out, format, uncertainty)
    whites, flat_field = WhiteRegions(white), read_flat_field(flat, encoding)
    predictor, failures = None, 0
    with progress("predicting", len(pictures)) as update:
        for done, (picture, output) in enumerate(zip(pictures, outputs), 1):
            try:
                photo = read_photo(picture, encoding)
            except InputError as error:
                logger.error("Error: %s", error)
                failures += 1
                continue
            if predictor is None:  # Loading the model takes seconds, so a bad picture is refused first.
                if server:
                    from tfspectral.serving.client import remote_predictor

                    predictor, in_graph = remote_predictor(server, timeout)
                    ensemble = ensemble and not in_graph
                else:
                    predictor = predictor_for(model)
                if uncertainty:
                    require_uncertainty(predictor)
            try:
                with naming(picture):
                    region = whites.region(picture, photo.exposure is not None)
                    write_outputs(
                        Reconstruction.of(photo, predictor, ensemble, region, flat_field), output, uncertainty
                    )
                print(output)
            except InputError as error:
                logger.error("Error: %s", error)
                failures += 1
            update(done)
    if failures:
        if len(pictures) > 1:
            logger.error("%d of %d pictures failed.", failures, len(pictures))
        raise Exit(1)
