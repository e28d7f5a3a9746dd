"""One photo's spectra, intervals and flags, each computed only where it is read."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tfspectral.cube import Raster
from tfspectral.inference.colours import BLOCK, ByColour
from tfspectral.inference.intervals import Intervals
from tfspectral.inference.picture import Picture
from tfspectral.inference.predictor import Predictor
from tfspectral.inference.tiling import Prediction
from tfspectral.io.cube_writers import Labels
from tfspectral.io.georeference import read_georeference
from tfspectral.io.photos import Photo
from tfspectral.strips import Computed

if TYPE_CHECKING:
    from tfspectral.references.check import Check
    from tfspectral.references.correction import Correction
    from tfspectral.references.overlay import Overlay

Region = tuple[slice, slice]
_GROUP = 128  # A CNN's scattered pixels are read in squares of this side.


class Readings(NamedTuple):
    """Pixels × bands spectra and 90% half-widths, and two flags for each pixel."""

    spectra: np.ndarray
    half_widths: np.ndarray | None
    clipped: np.ndarray
    unfamiliar: np.ndarray


@dataclass
class Reconstruction:
    """
    Attributes:
        source: the photo's file, unless it is an array.
        doubt: the half-width that wrong colours add, as a share of a spectrum's size.
        steps: what has been corrected, in words.
        correction: what spots or a guide do to the model's spectra.
        units: those of a guide, in place of the model's.
    """

    picture: Picture
    predictor: Predictor
    source: Path | None = None
    ensemble: bool = False
    doubt: float = 0.0
    steps: tuple[str, ...] = ()
    check: "Check | None" = None
    overlay: "Overlay | None" = None
    correction: "Correction | None" = None
    units: str | None = None

    def changed(self, step: str, **changes: Any) -> "Reconstruction":
        return replace(self, steps=(*self.steps, step), **changes)

    @cached_property
    def labels(self) -> Labels:
        notes = {"source": self.source.name} if self.source else {}
        notes["corrections"] = "; ".join(self.steps) or "none"
        if self.check:
            notes["check"] = str(self.check)
        return Labels(
            self.correction.wavelengths if self.correction else self.predictor.camera.wavelengths,
            self.predictor.units if self.units is None else self.units,
            self.predictor.identity,
            notes=notes,
            georeference=read_georeference(self.source) if self.source else None,
            no_data=self.photo.opaque is not None,
        )

    @property
    def photo(self) -> Photo:
        return self.picture.photo

    @cached_property
    def spectra(self) -> Raster:
        if self.correction:
            return self.correction.spectra
        return Prediction(self.picture, self.predictor, self.ensemble)

    @cached_property
    def half_widths(self) -> Raster | None:
        """Of the 90% intervals. None for a model that has none, unless references supply them."""
        if self.correction:
            return self.correction.half_widths
        if not (intervals := self._intervals):
            return None
        spectra, predictor, shape = self.spectra, self.predictor, self.spectra.shape
        if predictor.radius != 0:
            shares = ByColour(self.picture, lambda colours: intervals.of_colours(colours)[0], shape[2])
            return Computed(shape, lambda region: intervals.half_widths(shares[region], spectra[region]))

        def of_colours(colours: np.ndarray) -> np.ndarray:
            return intervals.half_widths(intervals.of_colours(colours)[0], predictor.of_colours(colours))

        return ByColour(self.picture, of_colours, shape[2], min(predictor.tile**2, BLOCK))

    @cached_property
    def flags(self) -> Raster:
        """Height × width × 3 bytes. Red marks clipped pixels, and blue marks colours far from anything measured."""
        picture, intervals = self.picture, self._intervals
        unfamiliar = ByColour(self.picture, intervals.is_unfamiliar, 1) if intervals else None

        def compute(region: Region) -> np.ndarray:
            clipped = picture.clipped(picture.photo.pixels[region])
            flags = np.zeros((*clipped.shape[:2], 3), bool)
            for channel in range(clipped.shape[2]):
                flags[..., 0] |= clipped[..., channel]
            if unfamiliar:
                flags[..., 2:] = unfamiliar[region]
            return flags.view(np.uint8) * np.uint8(255)

        return Computed((*picture.shape[:2], 3), compute, is_per_pixel=True)

    @cached_property
    def colours(self) -> Raster:
        """The calibrated linear colours."""
        return ByColour(self.picture, self.picture.camera.decode, self.picture.shape[2])

    @property
    def is_by_colour(self) -> bool:
        """Equal pixels of the file have equal spectra."""
        return self.predictor.radius == 0 and not self.picture.flat and not self.correction

    def of_colours(self, pixels: np.ndarray) -> Readings:
        """For pixels × channels of the file's own values, where `is_by_colour`."""
        colours = self.picture.encoded(pixels)
        return self._readings(pixels, colours, self._model_spectra_of(colours))

    def at(self, rows: np.ndarray, columns: np.ndarray) -> Readings:
        """For scattered pixels, without a pass over the whole photo."""
        colours = self.picture.at(rows, columns)
        spectra = self._model_spectra_of(colours) if self.predictor.radius == 0 else self._network_at(rows, columns)
        readings = self._readings(self.photo.pixels[rows, columns], colours, spectra)
        if not self.correction:
            return readings
        linear = self.picture.camera.decode(colours)
        spectra, half_widths = self.correction.at(rows, columns, spectra, linear, readings.half_widths)
        return readings._replace(spectra=spectra, half_widths=half_widths)

    def _model_spectra_of(self, colours: np.ndarray) -> np.ndarray:
        return Prediction(colours[None], self.predictor)[:, :][0]

    def _network_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        model = self._without_correction.spectra
        spectra = np.empty((len(rows), model.shape[2]), np.float32)
        squares = rows // _GROUP * model.shape[1] + columns // _GROUP
        order = np.argsort(squares)
        for group in np.split(order, np.flatnonzero(np.diff(squares[order])) + 1) if len(rows) else ():
            top, left = rows[group].min(), columns[group].min()
            block = model[top : rows[group].max() + 1, left : columns[group].max() + 1]
            spectra[group] = block[rows[group] - top, columns[group] - left]
        return spectra

    @cached_property
    def _without_correction(self) -> "Reconstruction":
        return replace(self, correction=None)

    def _readings(self, pixels: np.ndarray, colours: np.ndarray, spectra: np.ndarray) -> Readings:
        clipped = np.asarray(self.picture.clipped(pixels).any(-1))
        if not self._intervals:
            return Readings(spectra, None, clipped, np.zeros_like(clipped))
        shares, unfamiliar = self._intervals.of_colours(colours)
        return Readings(spectra, self._intervals.half_widths(shares, spectra), clipped, unfamiliar[:, 0])

    @cached_property
    def _intervals(self) -> Intervals | None:
        has_any = self.predictor.uncertainty or (self.check and self.doubt)
        return Intervals(self.predictor.camera, self.predictor.uncertainty, self.doubt) if has_any else None
