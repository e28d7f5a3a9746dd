"""Chooses spots that a probe can hit, and that cover the photos' colours in order of worth."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfspectral.camera import SRGB_ENCODING
from tfspectral.cube import disc_pixels
from tfspectral.errors import InputError, naming
from tfspectral.io.atomic import staged
from tfspectral.io.photos import Photo, list_photos, read_photo, to_eight_bits, to_unit_range
from tfspectral.io.spots import Spot, SpotTable, read_spots, write_spots
from tfspectral.lab.covering import covering_order
from tfspectral.lab.overlays import OVERLAY_SIDE, draw_overlay
from tfspectral.threads import in_parallel

MAX_SPOTS = 10_000
DEFAULT_RADIUS = 3
MAX_UNEVENNESS = 0.08  # Of pixel values over the disc and its margin: standard deviation over mean.
DARKEST_PIXEL = 0.02
_TRIED_DISCS = 60_000
_TRIED_COLOURS = 16_000


@dataclass
class _Survey:
    """One photo's usable discs, and a sample of all its colours. Colours are linear."""

    places: np.ndarray
    colours: np.ndarray
    unevenness: np.ndarray
    everywhere: np.ndarray
    measured: np.ndarray
    thumbnail: np.ndarray
    stride: int


def plan(
    pictures: Iterable[str | Path],
    k: int,
    out: str | Path,
    *,
    radius: float = DEFAULT_RADIUS,
    measured: str | Path | None = None,
    encoding: str | None = None,
    seed: int = 0,
) -> list[Spot]:
    """Write `out` with k new spots, and a numbered overlay of each photo in a folder beside it. Returns the new spots.

    Any first n of them are a good plan too. With `measured`, a table of earlier spots, its rows come first and the
    new spots fill the gaps that those leave.
    """
    out = Path(out)
    if not 1 <= k <= MAX_SPOTS or not radius >= 0:
        raise InputError(f"--k {k} --radius {radius:g}: k must be from 1 to {MAX_SPOTS}, and the radius not negative")
    extends = measured is not None and out.exists() and Path(measured).exists() and out.samefile(measured)
    if out.exists() and not extends:
        raise InputError(
            f"{out} exists, and may hold measurements: add to it with --measured {out}, or choose another --out"
        )
    earlier = read_spots(Path(measured)) if measured else SpotTable([], np.empty(0))
    listed = [Path(pictures)] if isinstance(pictures, str | Path) else map(Path, pictures)
    offered = list_photos(listed)
    photos = list_photos([*offered, *(spot.image for spot in earlier.spots)])
    earlier_in: dict[Path, list[Spot]] = {photo.resolve(): [] for photo in photos}
    for spot in earlier.spots:
        earlier_in[spot.image.resolve()].append(spot)
    share = max(1, k / 5000) / len(offered)
    surveys = in_parallel(
        lambda n: _survey(photos[n], earlier_in[photos[n].resolve()], [seed, n], radius, encoding, share),
        range(len(photos)),
    )

    numbers = np.repeat(np.arange(len(offered)), [len(found.places) for found in surveys[: len(offered)]])
    places, colours, unevenness, everywhere = (
        np.concatenate([getattr(found, name) for found in surveys[: len(offered)]])
        for name in ("places", "colours", "unevenness", "everywhere")
    )
    if len(places) < k:
        raise InputError(
            f"--k {k}: the photos have only {len(places)} uniform, unclipped discs of radius {radius:g}: "
            f"ask for fewer, or a smaller --radius"
        )
    known = np.concatenate([found.measured for found in surveys])
    preference = 1 - 0.5 * unevenness / MAX_UNEVENNESS
    chosen = covering_order(colours, preference, everywhere, known, k, np.random.default_rng(seed))
    spots = [Spot(0, photos[numbers[index]], int(places[index, 1]), int(places[index, 0]), radius) for index in chosen]

    marks: dict[int, dict[int, Spot]] = {}
    for number, (spot, index) in enumerate(zip(spots, chosen), len(earlier.spots) + 1):
        marks.setdefault(int(numbers[index]), {})[number] = spot
    names, suffix = [photo.stem for photo in photos], f"-from-{len(earlier.spots) + 1}" if earlier.spots else ""

    def write_overlay(index: int) -> None:
        name = names[index] if names.count(names[index]) == 1 else f"{names[index]}-{index + 1}"
        with staged(overlay_folder(out) / f"{name}{suffix}.jpg") as temporary:
            draw_overlay(surveys[index].thumbnail, surveys[index].stride, marks[index], temporary)

    in_parallel(write_overlay, marks)
    write_spots(out, SpotTable(earlier.spots + spots, earlier.wavelengths, earlier.other_columns))
    return spots


def overlay_folder(table: Path) -> Path:
    return table.with_name(f"{table.stem}-overlays")


def _linear(photo: Photo, pixels: np.ndarray) -> np.ndarray:
    return pixels if photo.is_linear else SRGB_ENCODING.decode(pixels)


def _survey(
    path: Path, earlier: list[Spot], seed: list[int], radius: float, encoding: str | None, share: float
) -> _Survey:
    photo, rng = read_photo(path, encoding), np.random.default_rng(seed)
    height, width, channels = photo.pixels.shape
    reach = int(np.ceil(1.25 * radius + 1))  # A probe is never placed exactly.
    if 2 * reach >= min(height, width):
        raise InputError(f"{path}: it is too small for a disc of --radius {radius:g}")
    # Discs lie on a grid, so that no two overlap.
    spacing = 2 * int(radius) + 1
    grid = [len(range(reach, side - reach, spacing)) for side in (height, width)]
    cells = rng.choice(grid[0] * grid[1], min(grid[0] * grid[1], max(500, int(_TRIED_DISCS * share))), replace=False)
    places = reach + spacing * np.stack(np.divmod(cells, grid[1]), -1)
    for spot in earlier:
        places = places[np.square(places - (spot.y, spot.x)) @ (1, 1) > (radius + spot.radius) ** 2]
    offsets = np.stack(disc_pixels((2 * reach + 1,) * 2, reach, reach, reach), -1) - reach
    # Samples × discs, so that NumPy sums whole rows.
    around = (rng.permutation(offsets)[:120] @ (width, 1))[:, None] + places @ (width, 1)
    pixels = photo.pixels.reshape(-1, channels).take(around, axis=0)
    discs = to_unit_range(pixels)
    shown = SRGB_ENCODING.encode(discs) if photo.is_linear else discs
    level = shown.mean(0).max(-1)
    unevenness = shown.std(0).max(-1) / (level + 0.05)
    has_black = np.any([pixels[..., channel] <= 0 for channel in range(channels)], axis=0)
    usable = (unevenness < MAX_UNEVENNESS) & (level > DARKEST_PIXEL) & (has_black.mean(0) < 0.05)
    if photo.pixels.dtype.kind == "u":
        usable &= discs.max(0).max(-1) < 0.99
    if photo.opaque is not None:
        usable &= photo.opaque.take(around).all(0)
    if photo.pixels.dtype.kind == "u":  # The sample above may miss a small highlight in a large disc.
        for index in np.flatnonzero(usable) if len(offsets) > 120 else ():
            row, column = places[index]
            usable[index] = (
                photo.pixels[row - reach : row + reach + 1, column - reach : column + reach + 1].max()
                < np.iinfo(photo.pixels.dtype).max
            )

    count = max(200, int(_TRIED_COLOURS * share))
    everywhere = to_unit_range(photo.pixels[rng.integers(height, size=count), rng.integers(width, size=count)])
    measured = np.empty((len(earlier), channels))
    for colour, spot in zip(measured, earlier):
        with naming(f"row {spot.row} of the measured spots"):
            colour[:] = _linear(
                photo, to_unit_range(photo.pixels[disc_pixels((height, width), spot.x, spot.y, spot.radius)])
            ).mean(0)
    stride = -(-max(height, width) // OVERLAY_SIDE)
    thumbnail = photo.pixels[::stride].take(range(0, width, stride), axis=1)[..., :3]
    if photo.is_linear or thumbnail.dtype != np.uint8:
        thumbnail = to_eight_bits(SRGB_ENCODING.encode(_linear(photo, to_unit_range(thumbnail))))
    return _Survey(
        places[usable],
        _linear(photo, discs).mean(0)[usable],
        unevenness[usable],
        _linear(photo, everywhere),
        measured,
        np.ascontiguousarray(thumbnail),
        stride,
    )
