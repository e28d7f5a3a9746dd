"""A picture's spectra, computed for whatever region is asked for, and equal to whole-picture prediction."""

from collections.abc import Callable
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from tfspectral.cube import Raster
from tfspectral.errors import InputError
from tfspectral.inference.colours import ByColour
from tfspectral.inference.ensemble import self_ensemble
from tfspectral.inference.predictor import Predictor
from tfspectral.io.pixels import to_unit_range
from tfspectral.strips import spans
from tfspectral.threads import in_parallel


class Prediction:
    """A raster of spectra. `ceiling` clips every pass of the ensemble, as Can and Timofte do."""

    def __init__(
        self, picture: Raster, predictor: Predictor, ensemble: bool = False, ceiling: float | None = None
    ) -> None:
        if ceiling is not None:
            predictor = predictor.followed_by(lambda spectra: np.minimum(spectra, ceiling))
        self.picture, self.predictor, self.ensemble = picture, predictor, ensemble
        self.shape = (*picture.shape[:2], len(predictor.camera.wavelengths))
        self.is_per_pixel = predictor.radius == 0 and predictor.is_on_cpu  # A server or a GPU wants large calls.
        self._by_colour = ByColour(picture, predictor.of_colours, self.shape[2], predictor.tile**2, predictor.workers)
        if predictor.radius is None and self.shape[0] * self.shape[1] > predictor.max_pixels:
            raise InputError(
                f"this network may look at the whole picture, so it cannot be tiled, and takes at most "
                f"{predictor.max_pixels:,} pixels. If it is local, give it a `receptive_field` attribute"
            )

    def __getitem__(self, region: tuple[slice, slice]) -> np.ndarray:
        if self.predictor.radius is None:
            return self._whole[region]
        if self.predictor.radius == 0:
            return self._by_colour[region]
        rows, columns = (range(*span.indices(size)) for span, size in zip(region, self.shape))
        if max(len(rows), len(columns)) <= self.predictor.tile:
            return self._tile(rows, columns)
        spectra = np.empty((len(rows), len(columns), self.shape[2]), np.float32)

        def fill(tile: tuple[slice, ...]) -> None:
            spectra[tile] = self._tile(rows[tile[0]], columns[tile[1]])

        tiles = product(spans(len(rows), self.predictor.tile), spans(len(columns), self.predictor.tile))
        self._each(fill, list(tiles), together=not self.ensemble)
        return spectra

    @cached_property
    def _whole(self) -> np.ndarray:
        return self._run_picture(self.picture[:, :])

    def _tile(self, rows: range, columns: range) -> np.ndarray:
        radius = self.predictor.radius or 0
        halo = self._with_halo(rows, self.shape[0]), self._with_halo(columns, self.shape[1])
        top, left, pixels = halo[0].start, halo[1].start, self.picture[halo]
        if self.predictor.crops:
            missing = [
                (max(0, radius - span.start), max(0, span.stop + radius - size))
                for span, size in zip((rows, columns), self.shape)
            ]
            return self._run_picture(np.pad(pixels, [*missing, (0, 0)], "edge"))
        spectra = self._run_picture(pixels)
        return spectra[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]

    def _with_halo(self, span: range, size: int) -> slice:
        """Both ends keep to the network's multiple, the far one counted from the far edge, since the ensemble flips."""
        radius, multiple = self.predictor.radius or 0, self.predictor.multiple
        start, stop = max(0, span.start - radius), min(size, span.stop + radius)
        return slice(start - start % multiple, stop + (size - stop) % multiple)

    def _run_picture(self, pixels: np.ndarray) -> np.ndarray:
        batch = to_unit_range(pixels)[None]
        return (
            self_ensemble(lambda views: self._each(self.predictor.run, views), batch)
            if self.ensemble
            else self.predictor.run(batch)
        )[0]

    def _each(self, function: Callable[[Any], Any], items: list[Any], together: bool = True) -> list[Any]:
        return in_parallel(function, items, self.predictor.workers if together else 1)
