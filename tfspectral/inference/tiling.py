"""A picture's spectra, computed for whatever region is asked for, and equal to whole-picture prediction."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from tfspectral.cube import Raster
from tfspectral.errors import InputError
from tfspectral.inference.colours import ByColour
from tfspectral.inference.ensemble import self_ensemble
from tfspectral.inference.predictor import Predictor
from tfspectral.io.photos import to_unit_range
from tfspectral.strips import spans
from tfspectral.threads import in_parallel


class Prediction:
    """A raster of spectra. `ceiling` clips every pass of the ensemble, as Can and Timofte do."""

    def __init__(
        self, picture: Raster, predictor: Predictor, ensemble: bool = False, ceiling: float | None = None
    ) -> None:
        self.picture, self.predictor, self.ensemble, self.ceiling = picture, predictor, ensemble, ceiling
        self.shape = (*picture.shape[:2], len(predictor.camera.wavelengths))
        self._by_colour: ByColour | None = None
        if predictor.radius is None and self.shape[0] * self.shape[1] > predictor.max_pixels:
            raise InputError(
                f"this network may look at the whole picture, so it cannot be tiled, and takes at most "
                f"{predictor.max_pixels:,} pixels. If it is local, give it a `receptive_field` attribute"
            )

    def __getitem__(self, region: tuple[slice, slice]) -> np.ndarray:
        if self.predictor.radius is None:
            return self._whole[region]
        if self.predictor.radius == 0:
            self._by_colour = self._by_colour or self._colour_table()
            return self._by_colour[region][0]
        rows, columns = (range(*span.indices(size)) for span, size in zip(region, self.shape))
        if max(len(rows), len(columns)) <= self.predictor.tile:
            return self._tile(rows, columns)
        spectra = np.empty((len(rows), len(columns), self.shape[2]), np.float32)

        def fill(tile: tuple[slice, ...]) -> None:
            spectra[tile] = self._tile(rows[tile[0]], columns[tile[1]])

        tiles = product(spans(len(rows), self.predictor.tile), spans(len(columns), self.predictor.tile))
        self._each(fill, list(tiles), together=not self.ensemble)
        return spectra

    def _colour_table(self) -> ByColour:
        twin = copy(self)  # Holding `self` would make a cycle, and keep the picture in memory until a collection.
        return ByColour(self.picture, lambda colours: [twin.of_pixels(colours)], self.shape[2])

    @cached_property
    def _whole(self) -> np.ndarray:
        return self._run_picture(self.picture[:, :])

    def _tile(self, rows: range, columns: range) -> np.ndarray:
        radius = self.predictor.radius or 0
        top, left = max(0, rows.start - radius), max(0, columns.start - radius)
        pixels = self.picture[top : rows.stop + radius, left : columns.stop + radius]
        if self.predictor.crops:
            missing = [
                (max(0, radius - span.start), max(0, span.stop + radius - size))
                for span, size in zip((rows, columns), self.shape)
            ]
            return self._run_picture(np.pad(pixels, [*missing, (0, 0)], "edge"))
        spectra = self._run_picture(pixels)
        return spectra[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]

    def _run_picture(self, pixels: np.ndarray) -> np.ndarray:
        batch = to_unit_range(pixels)[None]
        return (
            self_ensemble(lambda views: self._each(self._run, views), batch) if self.ensemble else self._run(batch)
        )[0]

    def of_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels × bands from pixels × channels, for a per-pixel network."""
        if len(pixels) <= self.predictor.tile**2:
            return self._run(to_unit_range(pixels[None, None]))[0, 0]
        spectra = np.empty((len(pixels), self.shape[2]), np.float32)

        def fill(block: slice) -> None:
            spectra[block] = self._run(to_unit_range(pixels[None, None, block]))[0, 0]

        self._each(fill, spans(len(pixels), self.predictor.tile**2))
        return spectra

    def _run(self, batch: np.ndarray) -> np.ndarray:
        spectra = self.predictor.run(batch)
        return spectra if self.ceiling is None else np.minimum(spectra, self.ceiling)

    def _each(self, function: Callable[[Any], Any], items: list[Any], together: bool = True) -> list[Any]:
        return in_parallel(function, items, self.predictor.workers if together else 1)
