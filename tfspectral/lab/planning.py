"""Chooses spots that a probe can hit, and that cover the photos' colours in order of worth."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tfspectral.camera import SRGB_ENCODING
from tfspectral.cube import disc_pixels
from tfspectral.errors import InputError, naming
from tfspectral.io.atomic import staged
from tfspectral.io.photos import Photo, list_photos, read_photo, to_eight_bits, to_unit_range
from tfspectral.io.spots import Spot, SpotTable, read_spots, write_spots
from tfspectral.lab.overlays import OVERLAY_SIDE, draw_overlay
from tfspectral.models.features import chromaticity_and_brightness, colour_position

MAX_SPOTS = 10_000
DEFAULT_RADIUS = 3
BRIGHTNESS_WEIGHT = 0.07
MAX_UNEVENNESS = 0.08  # Of pixel values over the disc and its margin: standard deviation over mean.
DARKEST_PIXEL = 0.02
_TRIED_DISCS = 60_000
_TRIED_COLOURS = 16_000
_CANDIDATES_PER_PICK = 200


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
    earlier_in = {
        photo: [spot for spot in earlier.spots if spot.image.resolve() == photo.resolve()] for photo in photos
    }
    survey = partial(_survey, radius=radius, encoding=encoding, share=max(1, k / 5000) / len(offered))
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        surveys = list(pool.map(survey, photos, earlier_in.values(), [[seed, number] for number in range(len(photos))]))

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
    chosen = _covering_order(colours, unevenness, everywhere, known, k, np.random.default_rng(seed))
    spots = [Spot(0, photos[numbers[index]], int(places[index, 1]), int(places[index, 0]), radius) for index in chosen]

    table = SpotTable(earlier.spots + spots, earlier.wavelengths, earlier.other_columns)
    names = [photo.stem for photo in photos]
    for index, (photo, found) in enumerate(zip(photos, surveys)):
        marks = {
            number: spot
            for number, spot in enumerate(table.spots, 1)
            if number > len(earlier.spots) and spot.image == photo
        }
        if marks:
            name = photo.stem if names.count(photo.stem) == 1 else f"{photo.stem}-{index + 1}"
            suffix = f"-from-{len(earlier.spots) + 1}" if earlier.spots else ""
            with staged(overlay_folder(out) / f"{name}{suffix}.jpg") as temporary:
                draw_overlay(found.thumbnail, found.stride, marks, temporary)
    write_spots(out, table)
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
    grid = np.mgrid[reach : height - reach : spacing, reach : width - reach : spacing].reshape(2, -1).T
    places = grid[rng.choice(len(grid), min(len(grid), max(500, int(_TRIED_DISCS * share))), replace=False)]
    for spot in earlier:
        places = places[np.hypot(*(places - (spot.y, spot.x)).T) > radius + spot.radius]
    offsets = np.stack(disc_pixels((2 * reach + 1,) * 2, reach, reach, reach), -1) - reach
    around = places[:, None] + rng.permutation(offsets)[:120]
    discs = to_unit_range(photo.pixels[around[..., 0], around[..., 1]])
    shown = SRGB_ENCODING.encode(discs) if photo.is_linear else discs
    unevenness = shown.std(1).max(-1) / (shown.mean(1).max(-1) + 0.05)
    usable = (
        (unevenness < MAX_UNEVENNESS) & (shown.mean(1).max(-1) > DARKEST_PIXEL) & ((discs <= 0).any(-1).mean(1) < 0.05)
    )
    if photo.pixels.dtype.kind == "u":
        usable &= discs.max((1, 2)) < 0.99
    if photo.opaque is not None:
        usable &= photo.opaque[around[..., 0], around[..., 1]].all(1)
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
    thumbnail = photo.pixels[::stride, ::stride, :3]
    if photo.is_linear or thumbnail.dtype != np.uint8:
        thumbnail = to_eight_bits(SRGB_ENCODING.encode(_linear(photo, to_unit_range(thumbnail))))
    return _Survey(
        places[usable],
        _linear(photo, discs[usable]).mean(1),
        unevenness[usable],
        _linear(photo, everywhere),
        measured,
        thumbnail.copy(),
        stride,
    )


def _covering_order(
    candidates: np.ndarray,
    unevenness: np.ndarray,
    everywhere: np.ndarray,
    known: np.ndarray,
    k: int,
    rng: np.random.Generator,
) -> list[int]:
    """Greedily, the candidate that most shortens the distance from the photos' colours to their nearest spot.

    Bright colours count for more, since they make the absolute error.
    """
    positions, targets = (
        colour_position(colours, BRIGHTNESS_WEIGHT).astype(np.float32) for colours in (candidates, everywhere)
    )
    brightness = chromaticity_and_brightness(everywhere)[1][:, 0]
    # Each colour is stood for by its nearest candidate, so the work does not grow with the photos.
    weights = np.bincount(KDTree(positions).query(targets)[1], 1 + brightness / brightness.mean(), len(positions))
    needed, weights = positions[weights > 0], weights[weights > 0].astype(np.float32)
    gaps, own_gaps = (
        KDTree(colour_position(known, BRIGHTNESS_WEIGHT)).query(points)[0] if len(known) else np.ones(len(points))
        for points in (needed, positions)
    )
    owners = KDTree(positions).query(needed)[1]
    preference = 1 - 0.5 * unevenness / MAX_UNEVENNESS
    free = np.ones(len(positions), bool)
    chosen: list[int] = []
    while len(chosen) < k:
        # Weighing every candidate is costly, so late in a long plan one weighing serves many picks.
        before = len(chosen)
        picks = 1 if before < _CANDIDATES_PER_PICK else min(before // 10, k - before)
        odds = free * (np.bincount(owners, weights * gaps**2, len(positions)) + 1e-3 * own_gaps**2 + 1e-12)
        count = max(2, min(_CANDIDATES_PER_PICK, 20_000 // (1 + before)))
        for tried in rng.choice(len(positions), (picks, count), p=odds / odds.sum()):
            distances = cdist(positions[tried], needed)
            best = int((np.maximum(gaps**2 - distances**2, 0) @ weights * preference[tried]).argmax())
            if free[tried[best]]:
                chosen.append(int(tried[best]))
                free[tried[best]], gaps = False, np.minimum(gaps, distances[best])
        own_gaps = np.minimum(own_gaps, KDTree(positions[chosen[before:]]).query(positions)[0])
    return chosen
