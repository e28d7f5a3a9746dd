from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tfspectral import runtime
from tfspectral.cli import options


def command(
    checkpoint: Annotated[Path, Argument(help="The checkpoint's folder, such as CAVE/set0.")],
    camera: Annotated[str, Option(help="cie1964, or for the NUS weights the file of the Canon 1D Mark III's curves.")],
    out: Annotated[Path, Option(help="The run folder.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Import the weights that Can and Timofte released."""
    runtime.load_tensorflow()
    from tfspectral.training.released_weights import import_weights

    import_weights(checkpoint, camera, out, overwrite)
    print(out)
