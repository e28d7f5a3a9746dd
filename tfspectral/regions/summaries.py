"""A region's mean spectrum, spread, interval and flags. Only the region's own pixels are read or computed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tfspectral.inference.reconstruction import Reconstruction
from tfspectral.io.cube_writers import Labels
from tfspectral.io.palettes import colours_of, keys_of
from tfspectral.regions.shapes import Shape, Window
from tfspectral.regions.subjects import Block, Subject
from tfspectral.strips import spans

_VALUES_AT_ONCE = 2**21
_COLOURS_AT_ONCE = 2**23

Cell = str | int | float


@dataclass
class Summary:
    """
    Attributes:
        pixels: how many have a value in any band.
        mean, spread: each band's mean and standard deviation over the pixels that have a value there.
        half_width: the mean of the pixels' 90% half-widths. A model errs alike on pixels of one material, so the
            interval of their mean is no narrower.
        flagged: the share of pixels that are clipped, or far from any measured colour.
    """

    pixels: int
    mean: np.ndarray
    spread: np.ndarray
    half_width: np.ndarray | None
    flagged: float | None


@dataclass
class Measurement:
    """One region of one picture.

    Attributes:
        white: the value that means a reflectance of 1.
        derived: by column, what follows from its mean, such as Lab.
    """

    image: str
    region: str
    summary: Summary
    labels: Labels
    white: float
    verdict: str
    check: str
    derived: dict[str, Cell] = field(default_factory=dict)


class _Moments:
    """Sums for each band, about a first estimate so that a small spread keeps its digits."""

    def __init__(self, bands: int) -> None:
        self._origin: np.ndarray | None = None
        self._sums = np.zeros((3, bands))

    def add(self, values: np.ndarray, counts: np.ndarray) -> None:
        known = np.isfinite(values)
        if self._origin is None:
            self._origin = np.where(known[0], values[0], 0).astype(np.float64)
        offsets = np.where(known, values - self._origin, 0)
        self._sums += [counts @ known, counts @ offsets, counts @ np.square(offsets)]

    def mean_and_spread(self) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(invalid="ignore"):
            offset, squares = self._sums[1:] / self._sums[0]
        return offset + (0 if self._origin is None else self._origin), np.sqrt(np.maximum(squares - offset**2, 0))


class _Tally:
    """One region's pixels so far."""

    def __init__(self, bands: int) -> None:
        self._spectra, self._half_widths = _Moments(bands), _Moments(bands)
        self._pixels = self._flagged = 0.0

    def add(self, block: Block, counts: np.ndarray) -> None:
        """`counts` says how many of the region's pixels each row of the block stands for."""
        counts = counts * np.isfinite(block.spectra).any(1).astype(float)
        self._pixels += counts.sum()
        self._spectra.add(block.spectra, counts)
        if block.half_widths is not None:
            self._half_widths.add(block.half_widths, counts)
        if block.flags is not None:
            self._flagged += counts @ block.flags.any(1)

    def summary(self, subject: Subject) -> Summary:
        return Summary(
            int(self._pixels),
            *self._spectra.mean_and_spread(),
            None if subject.half_widths is None else self._half_widths.mean_and_spread()[0],
            None if subject.flags is None or not self._pixels else float(self._flagged / self._pixels),
        )


class _Request(NamedTuple):
    """Some of a region's pixels in a photo, as a row each of either a colour or a place."""

    tally: _Tally
    pixels: np.ndarray
    counts: np.ndarray


def summarise(subject: Subject, shapes: Sequence[Shape]) -> list[Summary]:
    bands = subject.spectra.shape[2]
    at_once, tallies = max(1, _VALUES_AT_ONCE // bands), [_Tally(bands) for _ in shapes]
    if subject.reconstruction:
        _tally_photo(subject, subject.reconstruction, zip(shapes, tallies), at_once)
    else:
        for shape, tally in zip(shapes, tallies):
            for window, inside in _strips(subject, shape, at_once):
                tally.add(subject[window].at(inside), np.ones(np.count_nonzero(inside)))
    return [tally.summary(subject) for tally in tallies]


def _tally_photo(
    subject: Subject, photo: Reconstruction, regions: Iterable[tuple[Shape, _Tally]], at_once: int
) -> None:
    """Small regions share a call of the model. An 8-bit region has few colours, and each is computed once."""
    pixels = photo.photo.pixels
    by_colour = photo.is_by_colour and pixels.dtype == np.uint8 and pixels.shape[2] == 3

    def requests() -> Iterator[_Request]:
        for shape, tally in regions:
            for window, inside in _strips(subject, shape, _COLOURS_AT_ONCE if by_colour else at_once):
                rows, counts = _colours(pixels[window], inside) if by_colour else _places(window, inside)
                yield from (_Request(tally, rows[span], counts[span]) for span in spans(len(rows), at_once))

    for batch in _batches(requests(), at_once):
        asked = np.concatenate([request.pixels for request in batch])
        readings = photo.of_colours(asked) if by_colour else photo.at(*asked.T)
        block = Block(readings.spectra, readings.half_widths, np.stack([readings.clipped, readings.unfamiliar], -1))
        start = 0
        for request in batch:
            request.tally.add(block.at(slice(start, start := start + len(request.counts))), request.counts)


def _batches(requests: Iterable[_Request], at_once: int) -> Iterator[list[_Request]]:
    batch: list[_Request] = []
    size = 0
    for request in requests:
        if batch and size + len(request.counts) > at_once:
            yield batch
            batch, size = [], 0
        batch.append(request)
        size += len(request.counts)
    if batch:
        yield batch


def _strips(subject: Subject, shape: Shape, at_once: int) -> Iterator[tuple[Window, np.ndarray]]:
    """Windows of about `at_once` pixels, with where the shape has valid ones."""
    rows, columns = shape.window(*subject.spectra.shape[:2])
    height, width = rows.stop - rows.start, columns.stop - columns.start
    for span in spans(height, max(1, at_once // width)) if height > 0 and width > 0 else ():
        window = slice(rows.start + span.start, rows.start + span.stop), columns
        inside = shape.inside(window) if subject.valid is None else shape.inside(window) & subject.valid[window]
        if inside.any():
            yield window, inside


def _places(window: Window, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.argwhere(inside) + [span.start for span in window]
    return places, np.ones(len(places))


def _colours(pixels: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct colours inside, and how many pixels have each."""
    keys, counts = np.unique(keys_of(pixels)[inside.ravel()], return_counts=True)
    return colours_of(keys), counts
