import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from tfspectral.cli import options
from tfspectral.cli.photo_options import Photos, takes_photos
from tfspectral.cli.sources import Scale, Variable, require_positive
from tfspectral.errors import InputError


@takes_photos
def command(
    files: Annotated[list[Path], Argument(metavar="CUBE|PHOTO", help="Cubes, photos, or folders of them.")],
    formula: Annotated[
        str, Option(help="pri, ari, cri, npci, ngrdi, vari, ndvi, or an expression such as 'R670 / R550'.")
    ],
    out: Annotated[Path, Option(help="The map, as a float TIFF, or a folder. Each map has a STEM.preview.png.")],
    photos: Photos,
    limits: Annotated[
        str | None, Option(metavar="LOW,HIGH", help="The previews' colour scale. By default, one that suits all maps.")
    ] = None,
    scale: Scale = None,
    wavelengths: options.Wavelengths = None,
    variable: Variable = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Map an index or a band formula."""
    from tfspectral.cube import full_scale
    from tfspectral.evaluation.previews import preview_path, write_map, write_previews
    from tfspectral.inference.indices import needs_reflectance, parse_formula, require_formula
    from tfspectral.inference.sources import Source, Sources, list_sources
    from tfspectral.io.atomic import require_free

    require_formula(formula)
    require_positive(scale)
    colour_scale = _limits(limits) if limits else None
    maps = _map_paths(list_sources(files), out)
    sources = Sources(list(maps), photos, wavelengths, variable)
    require_free([*maps.values(), *map(preview_path, maps.values())], sources.inputs, overwrite)
    written: dict[Path, str] = {}

    def write(source: Source) -> None:
        labels = source.labels
        white = source.white_level(scale) if needs_reflectance(formula) else scale or full_scale(labels.units)
        evaluate = parse_formula(formula, labels.wavelengths, scale=white)
        values = source.mapped(lambda spectra: evaluate(spectra)[..., None], 1)[..., 0]
        notes = {"source": source.path.name} | labels.notes | {"formula": formula}
        write_map(maps[source.path], values, notes, labels.georeference)
        written[maps[source.path]] = f"{source.path.name}: {formula}"

    failures = sources.each(write)
    write_previews(written, colour_scale)
    for path in written:
        print(f"{path}\n{preview_path(path)}")
    if failures:
        raise Exit(1)


def _map_paths(sources: list[Path], out: Path) -> dict[Path, Path]:
    if out.suffix.lower() in (".tif", ".tiff") and not out.is_dir():
        if len(sources) > 1:
            raise InputError(f"--out {out} is one map, and there are {len(sources)} inputs: give a folder")
        return {sources[0]: out}
    if out.is_file() or (out.suffix[1:].isalpha() and not out.is_dir()):
        raise InputError(f"--out {out}: give a name that ends in .tif, or a folder")
    owners: dict[str, Path] = {}
    for source in sources:
        if (other := owners.setdefault(source.stem.casefold(), source)) != source:
            raise InputError(
                f"{other} and {source} would both write {out / source.stem}.tif: rename one, or leave it out"
            )
    return {source: out / f"{source.stem}.tif" for source in sources}


def _limits(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        low = high = 0
    if not -math.inf < low < high < math.inf:
        raise InputError(f"--limits {text}: write LOW,HIGH, with the lower number first")
    return low, high
