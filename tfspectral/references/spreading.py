"""Spreads what a model gets wrong at measured spots over the pixels of like colour and place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d

from tfspectral.camera import Camera
from tfspectral.cube import Raster
from tfspectral.errors import InputError
from tfspectral.models.projection import Projection, negative_rows
from tfspectral.models.uncertainty import size_of
from tfspectral.references.correction import Correction, Pixels, band_widths, share_to_drop, with_grain
from tfspectral.references.process import (
    SPOT_KERNEL,
    Centres,
    Field,
    Places,
    Process,
    Regions,
    smooth_spectra,
    to_broad_bands,
)
from tfspectral.references.reference import Reference
from tfspectral.references.suspects import has_odd_colour, has_odd_shape, rms
from tfspectral.threads import serial_blas

MAX_CENTRES = 1000  # More spots than this all count, but through this many kernels.
_SAMPLES = 32  # Of a spot's pixels.
_SHAPE_NOISES = 0.006 * 4.0 ** np.arange(5)
_COLOUR_NOISES = 0.002 * 4.0 ** np.arange(9)
_WORTHWHILE, _LUCK = 0.05, 2  # More noise must lower the left-out errors by the first, plus the second over the count.
_SPOT_DEVIATION, _PIXEL_VARIANCE = 0.1, 0.025  # What each shares with no neighbour, against the process's own.
_PRIOR_SPOTS = 2  # The model's own intervals count as so many spots.
_PRIOR_WIDTH = 0.3  # Of the spectrum's size, for a model that has no intervals.


def spread(
    spectra: Raster,
    colours: Raster,
    camera: Camera,
    references: Sequence[Reference],
    half_widths: Raster | None = None,
) -> Correction:
    """Correct a model's spectra with references that are the scene's own materials.

    Args:
        spectra: height × width × bands, from the model.
        colours: height × width × channels, linear, as `camera` would have given them.
        references: one or more, on the camera's bands and in the units of `spectra`.
        half_widths: the model's own, which hold far from every reference.

    >>> from tfspectral.camera import load_camera
    >>> camera = load_camera("srgb", range(400, 701, 10))
    >>> truth = np.full((8, 8, 31), 0.5)
    >>> guess = truth + np.where(camera.wavelengths == 700, 0.2, 0)
    >>> spot = Reference("spot 1", np.array([4]), np.array([4]), truth[4, 4])
    >>> print(spread(guess, camera.respond(truth), camera, [spot]).spectra[4:5, 4:5][0, 0, -1].round(2))
    0.5
    """
    if not references:
        raise InputError("there is no measured spot to correct the spectra with")
    with serial_blas():
        return _Spreading(spectra, colours, camera, references, half_widths)


def _read(raster: Raster, reference: Reference) -> np.ndarray:
    top, left = reference.rows.min(), reference.columns.min()
    window = raster[top : reference.rows.max() + 1, left : reference.columns.max() + 1]
    return np.asarray(window[reference.rows - top, reference.columns - left], np.float32)


def _colour_change(spectra: np.ndarray, change: np.ndarray, camera: Camera) -> np.ndarray:
    """The change of each spectrum that moves its colour by `change`. It scales the spectrum, and tilts it smoothly."""
    broad = np.abs(camera.matrix) + 1e-3 * np.abs(camera.matrix).max()
    broad = gaussian_filter1d(broad, len(broad) / 15, axis=0)
    parts = np.abs(spectra)[:, :, None] * broad / broad.sum(1, keepdims=True)
    return (parts @ np.linalg.pinv(camera.matrix.T @ parts, 1e-4) @ change[:, :, None])[..., 0]


@dataclass
class _Fit:
    """The process on some of the spots.

    Attributes:
        shape, colour: spots × bands; the two parts of the model's error, which have a noise level each.
        detail: what the model's spectra have beyond a mixture of broad bands.
    """

    process: Process
    shape: np.ndarray
    colour: np.ndarray
    detail: np.ndarray

    def __post_init__(self) -> None:
        left_out, amplitudes = self.process.left_out_errors, self.process.amplitudes[:, None]
        noise, colour_noise = self._noise(self.shape, _SHAPE_NOISES), self._noise(self.colour, _COLOUR_NOISES)
        self._noises, errors = [noise, colour_noise, noise], left_out(self.shape, noise)
        changes = self.detail * left_out(amplitudes, noise) / amplitudes - left_out(self.detail, noise)
        self.dropped = share_to_drop(self.shape / amplitudes, self.detail / amplitudes)
        parts = errors - self.dropped * changes, left_out(self.colour, colour_noise)
        self.errors = parts[0] + parts[1]
        self.scores = parts[0] / self._deviations(noise) + parts[1] / self._deviations(colour_noise)

    def _deviations(self, noise: float) -> np.ndarray:
        return np.hypot(self.process.left_out_deviations(noise), _SPOT_DEVIATION * self.process.amplitudes[:, None])

    def field(self) -> Field:
        """Its outputs are what to add at each band, and last the amplitude times the share of detail to drop.

        That share fades with distance from the spots, and their own detail takes the place of what is dropped.
        """
        bands = self.shape.shape[1]
        amplitudes = self.process.amplitudes[:, None]
        values = np.hstack([self.shape + self.dropped * self.detail, self.colour, self.dropped * amplitudes])
        summed = np.eye(bands + 1)[[*range(bands), *range(bands + 1)]]
        return self.process.field(values, np.repeat(self._noises, [bands, bands, 1]), summed)

    def _noise(self, values: np.ndarray, levels: np.ndarray) -> float:
        errors = [(rms(self.process.left_out_errors(values, n)) / self.process.amplitudes).mean() for n in levels]
        return float(levels[np.argmax(errors <= (1 + _WORTHWHILE + _LUCK / len(values)) * np.min(errors))])


class _Spreading(Correction):
    def __init__(
        self,
        spectra: Raster,
        colours: Raster,
        camera: Camera,
        references: Sequence[Reference],
        half_widths: Raster | None,
    ) -> None:
        super().__init__(spectra, colours, half_widths)
        self.wavelengths, self._projection = camera.wavelengths, Projection(camera)
        self._to_broad, self._unit = to_broad_bands(camera), max(spectra.shape[:2]) / 2
        self.measured = np.array([reference.spectrum for reference in references], np.float64)
        discs = [_read(colours, reference) for reference in references]
        spots = Pixels(
            np.array([reference.rows.mean() for reference in references]),
            np.array([reference.columns.mean() for reference in references]),
            np.array([_read(spectra, reference).mean(0) for reference in references]),
            np.array([disc.mean(0) for disc in discs]),
        )
        # A spot's colour is known twice over. Where the two disagree, that may be noise, which must not be spread.
        disagreement = camera.respond(self.measured) - spots.colours
        of_colour = _colour_change(self.measured, disagreement, camera)
        self._to_detail = (np.eye(len(camera.matrix)) - camera.matrix @ smooth_spectra(camera)).astype(np.float32)
        parts = self.measured - spots.spectra - of_colour, of_colour, spots.spectra @ self._to_detail
        centres = self._places(spots)

        def fitted(used: np.ndarray) -> _Fit:
            chosen = np.random.default_rng(0).permutation(used)[:MAX_CENTRES]
            samples, shares = self._samples([references[index] for index in used], [discs[index] for index in used])
            process = Process(Regions.of(Centres(centres[chosen], SPOT_KERNEL), samples, shares))
            return _Fit(process, *(part[used] for part in parts))

        used = np.flatnonzero(~has_odd_colour(disagreement, discs))
        fit = fitted(used)
        while (odd := has_odd_shape(fit.errors, fit.scores, spots.spectra[used])).any():
            fit = fitted(used := used[~odd])
        self._field = fit.field()
        self.mismeasured = np.setdiff1d(np.arange(len(references)), used).tolist()

        self.left_out = self._spectra_at(spots).astype(np.float64)
        self.left_out[used] = np.maximum(self.measured[used] - fit.errors, 0)
        self._band_widths = band_widths(fit.scores)
        self._trust = len(used) / (len(used) + _PRIOR_SPOTS)

    def _places(self, pixels: Pixels) -> Places:
        return Places.of(pixels.colours @ self._to_broad, pixels.rows, pixels.columns, self._unit)

    def _samples(self, references: list[Reference], discs: list[np.ndarray]) -> tuple[Places, sparse.sparray]:
        picks = [np.linspace(0, len(disc) - 1, min(len(disc), _SAMPLES)).astype(int) for disc in discs]
        rows, columns, colours = (
            np.concatenate([values[pick] for values, pick in zip(part, picks)])
            for part in ([spot.rows for spot in references], [spot.columns for spot in references], discs)
        )
        counts = np.array([len(pick) for pick in picks])
        shares = sparse.csr_array(((1 / counts).repeat(counts), np.arange(counts.sum()), [0, *counts.cumsum()]))
        return Places.of(colours @ self._to_broad, rows, columns, self._unit), shares

    def _spectra_at(self, pixels: Pixels) -> np.ndarray:
        places = self._places(pixels)
        learned, spectra = self._field.mean(places), pixels.spectra @ self._to_detail
        spectra *= (-learned[:, -1] / places.amplitudes)[:, None]
        spectra += learned[:, :-1]
        spectra += pixels.spectra
        negative = negative_rows(spectra)
        self._projection.repair_rows(spectra, negative, self._projection.camera.respond(spectra[negative]))
        return spectra

    def _half_widths_at(self, pixels: Pixels) -> np.ndarray:
        """The left-out errors set them near the spots. The model's own take over far away, or if spots are few."""
        places = self._places(pixels)
        unexplained = self._field.unexplained(places)
        from_spots = places.amplitudes[:, None] * self._band_widths
        from_model = _PRIOR_WIDTH * size_of(pixels.spectra, 0) if pixels.half_widths is None else pixels.half_widths
        trust = (self._trust * (1 - unexplained**4))[:, None]
        widths = trust * from_spots + (1 - trust) * np.maximum(from_model, from_spots)
        widths *= np.sqrt((unexplained + _PIXEL_VARIANCE) / (1 + _PIXEL_VARIANCE))[:, None]
        return with_grain(widths, pixels.spectra, places)
