"""`plan`: writes a table of the spots that are most worth measuring, and overlays that show where they are."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tfspectral.errors import InputError, naming
from tfspectral.io.atomic import require_free, staged
from tfspectral.io.photos import list_photos, read_photo
from tfspectral.io.spots import Spot, SpotTable, append_spots, read_spots, write_spots
from tfspectral.lab.overlays import SpotMap
from tfspectral.references.choice import NEXT_SPOTS, choose_spots
from tfspectral.references.discs import DEFAULT_RADIUS, Survey, survey
from tfspectral.regions.masks import Masks
from tfspectral.threads import in_parallel

logger = logging.getLogger(__name__)

MAX_SPOTS = 10_000


def plan(
    pictures: Iterable[str | Path],
    k: int,
    out: str | Path,
    *,
    radius: float = DEFAULT_RADIUS,
    measured: str | Path | None = None,
    mask: str | Path | None = None,
    encoding: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> list[Spot]:
    """Write `out` with k new spots, and a numbered overlay of each photo in a folder beside it. Returns the new spots.

    Any first n of them are a good plan too. The log says how much the next ten would gain.

    Args:
        radius: the probe's, in pixels.
        measured: a table of earlier spots. The new spots fill the gaps that those leave, and follow its rows, which
            stay as they are. It may be `out` itself.
        mask: a picture that is 0 wherever no spot may lie, or a folder with one for each photo.

    >>> from PIL import Image
    >>> Image.new("RGB", (40, 30), "olive").save("wall.png")
    >>> [spot.number for spot in plan(["wall.png"], 3, "wall-spots.csv")]
    [1, 2, 3]
    """
    out, measured = Path(out), Path(measured) if measured else None
    if not 1 <= k <= MAX_SPOTS or not 0 <= radius < np.inf:
        raise InputError(f"--k {k} --radius {radius:g}: k must be from 1 to {MAX_SPOTS}, and the radius not negative")
    earlier = read_spots(measured).spots if measured else []
    masks = Masks(Path(mask)) if mask else None
    offered = list_photos([Path(pictures)] if isinstance(pictures, str | Path) else map(Path, pictures))
    offered = masks.without_masks(offered) if masks else offered
    photos = list_photos([*(spot.image for spot in earlier), *offered])
    overlays = _overlay_paths(photos, out)
    _require_free(out, measured, overlays, [*photos, *(masks.used(offered) if masks else ())], earlier, overwrite)

    numbers = {photo.resolve(): number for number, photo in enumerate(photos)}
    marks: list[list[Spot]] = [[] for _ in photos]
    for spot in earlier:
        marks[numbers[spot.image.resolve()]].append(spot)
    is_offered = np.isin(np.arange(len(photos)), [numbers[photo.resolve()] for photo in offered])

    def surveyed(number: int) -> tuple[Survey, SpotMap]:
        path, rng = photos[number], np.random.default_rng([seed, number])
        photo = read_photo(path, encoding)
        size = photo.pixels.shape[:2]
        with naming(path):
            allowed = np.zeros(size, bool) if not is_offered[number] else masks.marked(path, *size) if masks else None
            found = survey(photo, radius, rng, allowed, marks[number], effort=max(1, k / 5000) / len(offered))
        return found, SpotMap.of(photo)

    surveys, spot_maps = zip(*in_parallel(surveyed, range(len(photos))))
    with naming(f"--k {k} --radius {radius:g}"):
        choice = choose_spots(surveys, k, np.random.default_rng(seed))
    spots = []
    for number, (photo, (y, x)) in enumerate(zip(choice.photos, choice.centres.tolist()), len(earlier) + 1):
        spots.append(Spot(number, photos[photo], x, y, radius))
        marks[photo].append(spots[-1])

    if measured:
        append_spots(measured, spots, out)
    else:
        write_spots(out, SpotTable(spots, np.empty(0)))
    in_parallel(lambda number: _redraw(spot_maps[number], marks[number], overlays[number]), range(len(photos)))
    gain = f"about {choice.next_gain:.0%}" if choice.next_gain >= 0.01 else "under 1%"
    logger.info("The next %d spots would lower the uncertainty by %s.", NEXT_SPOTS, gain)
    return spots


def overlay_folder(table: Path) -> Path:
    return table.with_name(f"{table.stem}-overlays")


def _overlay_paths(photos: list[Path], table: Path) -> list[Path]:
    """Each photo's stem, numbered from its second use on."""
    paths, uses = [], Counter[str]()
    for photo in photos:
        uses[stem := photo.stem.casefold()] += 1
        paths.append(overlay_folder(table) / f"{photo.stem}{f' ({uses[stem]})' if uses[stem] > 1 else ''}.jpg")
    return paths


def _require_free(
    out: Path, measured: Path | None, overlays: list[Path], inputs: list[Path], earlier: list[Spot], overwrite: bool
) -> None:
    """Adding to a table needs no flag."""
    extends = measured is not None and out.exists() and out.samefile(measured)
    if out.is_dir():
        raise InputError(f"--out {out} is a folder: name the table's file")
    require_free([out, *overlays], [*inputs, *(spot.file for spot in earlier)], overwrite=True)
    if out.exists() and not (extends or overwrite):
        raise InputError(
            f"{out} exists, and may hold measurements: add to it with --measured {out}, choose another --out, "
            f"or pass --overwrite"
        )
    require_free(overlays, [], extends or overwrite)


def _redraw(spot_map: SpotMap, spots: list[Spot], path: Path) -> None:
    if not spots:
        path.unlink(missing_ok=True)  # It shows the spots of a plan that has been replaced.
        return
    with staged(path) as temporary:
        spot_map.save_with(spots, temporary)
