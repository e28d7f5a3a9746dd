import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tfspectral
from tfspectral.cli import options


def command(
    spots: Annotated[Path, Argument(help="The table of measured spots.")],
    out: Annotated[Path, Option(help="The run folder.")],
    camera: Annotated[Path | None, Option(help="The camera's curves. By default, they are estimated.")] = None,
    transfer: options.Transfer = None,
    wavelengths: Annotated[str, Option(help="FIRST:LAST:STEP in nm.")] = "400:700:10",
    column: options.Column = None,
    units: Annotated[
        str | None, Option(help="What the spectra are, such as 'reflectance (%)', if their files do not say.")
    ] = None,
    white: options.White = None,
    flat: options.Flat = None,
    encoding: options.Encoding = None,
    steps: Annotated[int | None, Option(help="Training steps.")] = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a model to spots measured with a point spectrometer."""
    tfspectral.fit(**locals())

    from tfspectral.cli.tables import print_scores

    results = json.loads((out / "metrics.json").read_bytes())
    title = f"Cross-validated on {results['spots']} spots, leaving out {results['left_out']}. Units: {results['units']}"
    print_scores(title, {"Gaussian process": results["mean"], **results["baselines"]})
    print(f"Model:  {out}\nReport: {out / 'report.html'}")
