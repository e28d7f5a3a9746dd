"""The classical baselines, fitted and run in NumPy: least squares and the lookup table."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from tfspectral.camera import Camera

Pairs = Iterable[tuple[np.ndarray, np.ndarray]]


def polynomial_terms(linear: Any, degree: int, ops: Any = np) -> Any:
    """The channels, and at degree 2 the root of each pair's product (Finlayson's root-polynomial)."""
    if degree == 1:
        return linear
    positive = ops.maximum(linear, 0.0)
    roots = [ops.sqrt(positive[..., i] * positive[..., j]) for i, j in combinations(range(linear.shape[-1]), 2)]
    return ops.concatenate([linear, ops.stack(roots, axis=-1)], axis=-1)


def least_squares(pairs: Pairs, ridge: float = 0.0) -> np.ndarray:
    """The weights that best map inputs to targets over all (inputs, targets) blocks. `ridge` is relative."""
    gram: Any = 0
    moments: Any = 0
    for inputs, targets in pairs:
        inputs = inputs.astype(np.float64)
        gram, moments = gram + inputs.T @ inputs, moments + inputs.T @ targets
    return np.linalg.lstsq(gram + ridge * np.trace(gram) / len(gram) * np.eye(len(gram)), moments, rcond=1e-12)[0]


@dataclass
class Regression:
    """Linear (degree 1) or root-polynomial (degree 2) least squares from linear colour to spectrum."""

    camera: Camera
    degree: int
    weights: np.ndarray

    @classmethod
    def fit(cls, pairs: Pairs, camera: Camera, degree: int) -> "Regression":
        terms = ((polynomial_terms(camera.decode(colours), degree), spectra) for colours, spectra in pairs)
        return cls(camera, degree, least_squares(terms).astype(np.float32))

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        return np.maximum(polynomial_terms(self.camera.decode(picture), self.degree) @ self.weights, 0)


class LookupTable:
    """Each pixel takes the spectrum of the nearest measured colour."""

    def __init__(self, colours: np.ndarray, spectra: np.ndarray) -> None:
        self.colours, first = np.unique(colours, axis=0, return_index=True)
        self.spectra = spectra[first]
        self._tree = KDTree(self.colours)

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        nudged = picture + tie_breaker(picture.shape[-1])
        return np.maximum(self.spectra, 0)[self._tree.query(nudged, workers=-1)[1]]


def tie_breaker(channels: int) -> np.ndarray:
    """8-bit colours are often equally near. A tiny uneven nudge makes every search pick the same one."""
    return 1e-9 * np.sqrt(np.arange(1, channels + 1))
