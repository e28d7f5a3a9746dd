from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tfspectral
from tfspectral.cli import options


def command(
    out: Annotated[Path, Option(help="A TensorFlow Serving base path.")],
    model: Annotated[
        Path | None, Argument(help="A run folder or .keras file. By default, the model that ships.")
    ] = None,
    ensemble: options.Ensemble = False,
    max_pixels: Annotated[
        int | None, Option(help="The largest picture that the graph takes. By default, 2048 × 2048.")
    ] = None,
) -> None:
    """Write a model as the next numbered SavedModel."""
    print(tfspectral.export(model, out, ensemble, max_pixels))
