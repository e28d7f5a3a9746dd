from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from tfspectral.cli import options
from tfspectral.cli.photo_options import Photos, takes_photos
from tfspectral.cli.sources import Scale, Variable
from tfspectral.errors import InputError


@takes_photos
def command(
    files: Annotated[list[Path], Argument(metavar="PHOTO|CUBE", help="Photos, cubes, or folders of them.")],
    out: Annotated[Path, Option(help="The table, as CSV.")],
    photos: Photos,
    regions: Annotated[
        list[Path] | None, Option(help="A table of discs and polygons, as the viewer saves it. May be repeated.")
    ] = None,
    mask: Annotated[Path | None, Option(help="A picture of labels, or a folder with one for each picture.")] = None,
    index: Annotated[
        list[str] | None,
        Option("--index", "--formula", help="Add a column, such as pri or 'red=R670/R550'. May be repeated."),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="[IMAGE:]REGION", help="Add each row's ΔE00 and spectral angle from this region.")
    ] = None,
    lamp: Annotated[
        str | None,
        Option(help="The light of the second ΔE00: a name such as FL11, 3200K, or a lamp's file. By default A."),
    ] = None,
    figure: Annotated[Path | None, Option(help="Also draw the spectra: .svg, .pdf or .png.")] = None,
    spectra_only: Annotated[bool, Option("--spectra-only", help="Leave the pictures out of the figure.")] = False,
    scale: Scale = None,
    wavelengths: options.Wavelengths = None,
    variable: Variable = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Make a table of regions' mean spectra, colours and indices."""
    from tfspectral.inference.sources import Sources, list_sources
    from tfspectral.io.atomic import require_free
    from tfspectral.regions.survey import Survey
    from tfspectral.regions.table import require_figure_name

    if out.suffix.lower() != ".csv":
        raise InputError(f"--out {out}: the table's name must end in .csv")
    if figure:
        require_figure_name(figure)
    elif spectra_only:
        raise InputError("--spectra-only has no use without --figure")
    pictures = list_sources(files)
    sources = Sources(pictures, photos, wavelengths, variable)
    survey = Survey(pictures, sources, regions or [], mask, index or [], against, lamp, scale)
    require_free(filter(None, [out, figure]), survey.inputs, overwrite)
    table = survey.table()
    table.write(out)
    print(out)
    if figure:
        table.draw(figure, spectra_only)
        print(figure)
    if table.failures:
        raise Exit(1)
