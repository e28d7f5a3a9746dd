"""90% intervals, calibrated on the errors at spectra that the predictor had not seen."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tfspectral.camera import Camera
from tfspectral.io.palettes import ALL_COLOURS, colours_of, keys_of
from tfspectral.models.features import chromaticity_and_brightness, colour_position

COVERAGE = 0.9
_NEAR = 0.03  # Closer than this to a measured colour, the error no longer falls.
_PRIOR_POWERS, _PRIOR_STRENGTH = (0.3, -0.2), 20.0


@dataclass
class Uncertainty:
    """Half-width = the band's factor × the size of the estimate × powers of two causes of error.

    They are the distance to a known colour, and brightness. What rounding to 8 bits can do is added in quadrature.
    """

    known_colours: list[list[float]]
    band_factors: list[float]
    powers: list[float]
    floor: float
    far: float

    @classmethod
    def calibrate(
        cls,
        known: np.ndarray,
        linear: np.ndarray,
        distances: np.ndarray,
        predictions: np.ndarray,
        truth: np.ndarray,
        share: float = COVERAGE,
    ) -> "Uncertainty":
        """`known` are linear colours. The rest describe the held-out spectra, of which `share` must lie inside."""
        from scipy.ndimage import gaussian_filter1d

        floor = 0.01 * float(np.abs(truth).mean()) + 1e-30
        errors = np.abs(predictions - truth) / size_of(predictions, floor)
        causes = _log_causes(linear, distances[:, None])
        centred, prior = causes - causes.mean(0), _PRIOR_STRENGTH * np.eye(2)
        powers = np.linalg.solve(
            centred.T @ centred + prior, centred.T @ np.log(errors.mean(1) + 1e-4) + prior @ _PRIOR_POWERS
        )
        powers = np.clip(powers, (0, -0.5), (1, 0))
        errors = errors / np.exp(causes @ powers)[:, None]
        shape = gaussian_filter1d(np.quantile(errors, 0.8, axis=0), 1.0, mode="nearest") + 1e-6
        factors = shape * np.quantile(errors / shape, share)
        far = max(2 * _NEAR, 1.5 * float(np.quantile(distances, 0.9)))
        return cls(np.round(known.astype(float), 6).tolist(), factors.tolist(), powers.tolist(), floor, far)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Uncertainty":
        """Some models of format 1 have only the distance's power, as `growth`."""
        fields = dict(config)
        if "growth" in fields:
            fields["powers"] = [fields.pop("growth"), 0.0]
        return cls(**fields)

    def to_config(self) -> dict[str, Any]:
        return asdict(self)

    @cached_property
    def _known(self) -> np.ndarray:
        return np.array(self.known_colours)

    @cached_property
    def _searched(self) -> np.ndarray:
        return np.zeros(ALL_COLOURS, np.float32)

    def distance(self, colours: np.ndarray, camera: Camera) -> np.ndarray:
        """From each encoded colour to the nearest known one. Past `far`, it is unlike anything measured.

        Where the known colours had 8 bits, these are rounded too, so that each is searched for only once.
        """
        if camera.is_linear or camera.channels != 3:
            return distances_to(self._known, camera.decode(colours))
        levels = np.rint(colours * 255)
        is_beyond = ((levels < 0) | (levels > 255)).any(-1)
        keys = keys_of(np.where(is_beyond[..., None], 0, levels).astype(np.uint8)).reshape(is_beyond.shape)
        new = np.unique(keys[self._searched.take(keys) == 0])
        rounded = colours_of(new) / np.float32(255)
        found = distances_to(self._known, camera.decode(np.concatenate([rounded, colours[is_beyond]])))
        self._searched[new] = found[: len(new)]
        distances = self._searched.take(keys)
        distances[is_beyond] = found[len(new) :]
        return distances

    def squared_shares(self, picture: np.ndarray, distance: np.ndarray, camera: Camera) -> np.ndarray:
        """Each half-width as a share of `size_of` its spectrum, squared. `distance` has a last axis of length 1."""
        linear = camera.decode(picture)
        causes = np.exp(_log_causes(linear, distance) @ np.array(self.powers, np.float32))[..., None]
        step = np.float32(0 if camera.is_linear else 0.5 / 255)
        rounding = (camera.decode(picture + step) - linear).mean(-1, keepdims=True)
        sources = np.concatenate([causes, rounding / chromaticity_and_brightness(linear)[1]], -1)
        factors = np.array([self.band_factors, [1.0] * len(self.band_factors)], np.float32)
        return np.square(sources) @ np.square(factors)


def distances_to(known: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """From each linear colour to the nearest known one. Comparing with all is as quick as a tree, at these sizes."""
    anchors, places = (colour_position(colours).astype(np.float32) for colours in (known, linear))
    centre = anchors.mean(0)
    anchors, rows = anchors - centre, (places - centre).reshape(-1, places.shape[-1])
    terms = np.vstack([-2 * anchors.T, np.square(anchors).sum(1)])
    blocks = np.array_split(np.pad(rows, ((0, 0), (0, 1)), constant_values=1), 1 + len(rows) // 128)
    nearest = np.concatenate([(block @ terms).argmin(1) for block in blocks])
    return np.linalg.norm(rows - anchors[nearest], axis=1).reshape(places.shape[:-1])


def _log_causes(linear: np.ndarray, distance: np.ndarray) -> np.ndarray:
    return np.log(np.concatenate([distance + _NEAR, chromaticity_and_brightness(linear)[1]], -1))


def size_of(spectra: np.ndarray, floor: float) -> np.ndarray:
    """What an error at each band grows with: halfway between that band and the mean, plus `floor`."""
    mean = spectra @ np.full((spectra.shape[-1], 1), 1 / spectra.shape[-1], spectra.dtype)  # Quicker than `mean`.
    size = spectra + (mean + 2 * floor)
    size *= 0.5
    return size
