from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tfspectral.cli import options


def command(
    cube: Annotated[Path, Argument(help="The cube.")],
    out: Annotated[Path | None, Option(help="The page. By default, STEM.html beside the cube.")] = None,
    wavelengths: options.Wavelengths = None,
) -> None:
    """Write one self-contained page for looking at a cube."""
    from tfspectral.errors import InputError
    from tfspectral.evaluation.viewer import viewer_page
    from tfspectral.io.atomic import write_text

    out = out or cube.parent / f"{cube.stem}.html"
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out}: the page's name must end in .html")
    write_text(out, viewer_page(cube, wavelengths))
    print(out)
