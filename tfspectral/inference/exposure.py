"""Corrects a photo's exposure, white balance and vignetting, from a white region, a flat field or EXIF."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfspectral.camera import Camera
from tfspectral.cube import disc_pixels, interpolation_matrix
from tfspectral.errors import InputError, naming
from tfspectral.io.photos import Photo, read_photo, to_unit_range
from tfspectral.io.spots import WhiteRegion

FLAT_CELLS = 64
MAX_WHITE_PIXELS = 256


class FlatField:
    """A photo of an evenly lit blank surface, averaged into cells so that its noise is gone."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        photo = read_photo(path, encoding, allow_grey=True)
        self.path, self.size, self.is_linear = path, photo.pixels.shape[:2], photo.is_linear
        edges = [np.linspace(0, side, min(side, FLAT_CELLS) + 1).round().astype(int) for side in self.size]
        bands = [to_unit_range(rows).mean(0) for rows in np.split(photo.pixels, edges[0][1:-1])]
        self._cells = np.add.reduceat(bands, edges[1][:-1], axis=1) / np.diff(edges[1])[:, None].astype(np.float32)
        self._centres = [(edge[1:] + edge[:-1] - 1) / 2 for edge in edges]
        self.peak = np.quantile(self._cells, 0.99, axis=(0, 1)).astype(np.float32)
        if (
            (photo.pixels.dtype.kind == "u" and self._cells.max() > 0.998)
            or (self._cells < 0.03 * self.peak).any()
            or not self.peak.all()
        ):
            raise InputError(f"--flat {path}: part of it is clipped or black, so it does not show the fall-off")

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Pixel values at scattered points."""
        across = (self._weights(0, rows) @ self._cells.reshape(len(self._cells), -1)).reshape(
            len(rows), *self._cells.shape[1:]
        )
        return np.einsum("pw,pwc->pc", self._weights(1, columns), across)

    def over(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Pixel values on a grid."""
        return self._weights(1, columns) @ np.tensordot(self._weights(0, rows), self._cells, 1)

    def _weights(self, axis: int, points: np.ndarray) -> np.ndarray:
        return interpolation_matrix(self._centres[axis], points).T.astype(np.float32)

    def require_fit(self, photo: Photo) -> None:
        if photo.is_linear != self.is_linear:
            raise InputError(f"it and the flat field {self.path} do not hold the same kind of pixel")
        if photo.pixels.shape[:2] != self.size:
            sizes = (f"{width} × {height}" for height, width in (photo.pixels.shape[:2], self.size))
            raise InputError(f"it is {next(sizes)} pixels, and the flat field {self.path} is {next(sizes)}")


def read_flat_field(path: str | Path | None, encoding: str | None) -> FlatField | None:
    return FlatField(Path(path), encoding) if path else None


@dataclass
class Samples:
    """Pixel values, with the flat field's values at the same places and at its brightest."""

    pixels: np.ndarray
    flat: np.ndarray | None = None
    flat_peak: np.ndarray | None = None

    @classmethod
    def of_disc(cls, photo: Photo, x: int, y: int, radius: float, flat: FlatField | None, most: int) -> "Samples":
        rows, columns = disc_pixels(photo.pixels.shape, x, y, radius)
        if len(rows) > most:
            chosen = np.random.default_rng(0).choice(len(rows), most, replace=False)
            rows, columns = rows[chosen], columns[chosen]
        return cls.at(photo, rows, columns, flat)

    @classmethod
    def at(cls, photo: Photo, rows: np.ndarray, columns: np.ndarray, flat: FlatField | None) -> "Samples":
        pixels = to_unit_range(photo.pixels[rows, columns])
        return cls(pixels, flat.at(rows, columns), flat.peak) if flat else cls(pixels)

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        flats = [part.flat for part in parts if part.flat is not None]
        return cls(
            np.concatenate([part.pixels for part in parts]),
            np.concatenate(flats) if flats else None,
            parts[0].flat_peak,
        )

    def linear(self, camera: Camera) -> np.ndarray:
        return self.evened(camera.decode(self.pixels), camera)

    def evened(self, linear: np.ndarray, camera: Camera) -> np.ndarray:
        return linear if self.flat is None else linear * (camera.decode(self.flat_peak) / camera.decode(self.flat))


@dataclass
class Reference:
    """What a model's photos were corrected to: the linear colour of a perfect white, and the EXIF exposure."""

    white: list[float] | None = None
    exposure: float | None = None
    flat: bool = False


@dataclass
class Lighting:
    """What one photo shows of its own light."""

    white: Samples | None = None
    level: float = 1.0
    exposure: float | None = None

    @classmethod
    def of(cls, photo: Photo, region: WhiteRegion | None, flat: FlatField | None) -> "Lighting":
        if flat:
            flat.require_fit(photo)
        if region is None:
            return cls(exposure=photo.exposure)
        with naming("its white region"):
            white = Samples.of_disc(photo, region.x, region.y, region.radius, flat, MAX_WHITE_PIXELS)
            if photo.pixels.dtype.kind == "u" and (white.pixels >= 1).any(-1).mean() > 0.2:
                raise InputError(
                    "it is clipped, so it does not show the exposure: use a grey region, or a darker photo"
                )
            if white.pixels.mean(0).min() < 0.005:
                raise InputError("it is black")
        return cls(white, region.level, photo.exposure)

    def white_colour(self, camera: Camera) -> np.ndarray | None:
        return None if self.white is None else self.white.linear(camera).mean(0) / self.level

    def gain(self, camera: Camera, reference: Reference) -> Any:
        if (white := self.white_colour(camera)) is not None:
            return (np.array(reference.white) / white).astype(np.float32)
        return reference.exposure / self.exposure if reference.exposure and self.exposure else 1.0


def common_reference(lightings: Sequence[Lighting], camera: Camera, flat: bool) -> Reference:
    """The typical photo, which correction then leaves about as it is."""
    with_white = [lighting for lighting in lightings if lighting.white]
    timed = [lighting for lighting in lightings if lighting.exposure]
    exposure = float(np.median([lighting.exposure or 0 for lighting in timed])) if timed else None
    by_exif = Reference(exposure=exposure)
    whites = [
        light.white_colour(camera) * Lighting(exposure=light.exposure).gain(camera, by_exif) for light in with_white
    ]
    return Reference(np.median(whites, axis=0).tolist() if whites else None, exposure, flat)


@dataclass
class CorrectedPicture:
    """A raster of the photo as the reference light would show it, in the camera's encoding and not clipped."""

    pixels: np.ndarray
    camera: Camera
    gain: Any
    flat: FlatField | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape

    def __getitem__(self, region: tuple[slice, slice]) -> np.ndarray:
        samples = Samples(to_unit_range(self.pixels[region]))
        if self.flat:
            samples.flat = self.flat.over(*(np.arange(side)[span] for side, span in zip(self.shape, region)))
            samples.flat_peak = self.flat.peak
        return self.correct(samples)

    def correct(self, samples: Samples) -> np.ndarray:
        return self.camera.encode(samples.linear(self.camera) * self.gain).astype(np.float32, copy=False)


def corrected(photo: Photo, camera: Camera, reference: Reference, lighting: Lighting, flat: FlatField | None) -> Any:
    """The photo's own pixels, if there is nothing to correct."""
    gain = lighting.gain(camera, reference)
    return CorrectedPicture(photo.pixels, camera, gain, flat) if flat or np.any(gain != 1) else photo.pixels
