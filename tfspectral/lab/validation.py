"""Cross-validation of a fit, and what it shows about the measurements."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tfspectral import metrics
from tfspectral.camera import Camera
from tfspectral.models.gaussian_process import GaussianProcess, Kernel
from tfspectral.models.regression import LookupTable, Regression
from tfspectral.models.uncertainty import distances_to
from tfspectral.threads import in_parallel

MAX_FOLDS = 10
SMOOTH = "Gaussian process"
EXPOSURE_STOPS = 0.25
_CURVE_SPOTS = 2000

Fitter = Callable[[np.ndarray, np.ndarray], Callable[[np.ndarray], np.ndarray]]


@dataclass
class CrossValidation:
    """Each spot as predicted, by each method, from the spots outside its fold."""

    by_photo: bool
    folds: np.ndarray
    predictions: dict[str, np.ndarray]
    distances: np.ndarray


def _methods(camera: Camera, kernel: Kernel) -> dict[str, Fitter]:
    """Each takes linear colours and spectra, and gives a function of linear colours."""
    linear = Camera("linear", camera.wavelengths, camera.matrix)

    def lookup(colours: np.ndarray, spectra: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        table = LookupTable(camera.encode(colours), spectra)
        return lambda others: table(camera.encode(others))

    return {
        SMOOTH: lambda colours, spectra: GaussianProcess(colours, spectra, kernel),
        "linear": lambda colours, spectra: Regression.fit([(colours, spectra)], linear, 1),
        "root_polynomial": lambda colours, spectra: Regression.fit([(colours, spectra)], linear, 2),
        "lookup": lookup,
    }


def cross_validate(
    linear: np.ndarray, spectra: np.ndarray, photos: np.ndarray, camera: Camera, kernel: Kernel
) -> CrossValidation:
    """Whole photos are left out, unless there is one, or one holds nearly every spot."""
    by_photo = bool(len(photos) - np.bincount(photos).max() >= 5)
    count = MAX_FOLDS if len(photos) <= _CURVE_SPOTS else 4
    folds = (
        np.unique(photos, return_inverse=True)[1] if by_photo else np.random.default_rng(0).permutation(len(photos))
    ) % count
    if np.bincount(folds).max() > len(photos) - 5:
        folds = np.unique(photos, return_inverse=True)[1]
    methods = _methods(camera, kernel)
    result = CrossValidation(by_photo, folds, {name: np.empty_like(spectra) for name in methods}, np.empty(len(photos)))

    def leave_out(fold: int) -> None:
        held = folds == fold
        result.distances[held] = distances_to(linear[~held], linear[held])
        for name, fit in methods.items():
            result.predictions[name][held] = fit(linear[~held], spectra[~held])(linear[held])

    in_parallel(leave_out, np.unique(folds))
    return result


def error_by_count(linear: np.ndarray, spectra: np.ndarray, folds: np.ndarray, kernel: Kernel) -> dict[int, float]:
    """Cross-validated MRAE from random subsets of the spots."""
    most = min(len(folds) - np.bincount(folds).max(), _CURVE_SPOTS)
    rng = np.random.default_rng(0)
    held = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]

    def predicted(sets: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        return GaussianProcess(linear[sets[0]], spectra[sets[0]], kernel)(linear[sets[1]])

    def error(count: int) -> float:
        used = [rng.choice(np.delete(np.arange(len(folds)), spots), count, replace=False) for spots in held]
        return metrics.mrae(np.concatenate(in_parallel(predicted, zip(used, held))), spectra[np.concatenate(held)])

    counts = np.unique(np.geomspace(min(5, most), most, 6).round().astype(int)).tolist()
    return {count: float(np.mean([error(count) for _ in range(4 if count <= 100 else 1)])) for count in counts}


def stops_off(linear: np.ndarray, spectra: np.ndarray, camera: Camera) -> np.ndarray:
    """Spots × channels: how much brighter each spot's pixels are than its spectrum implies, in stops."""
    floor = 0.05 * linear.mean(1, keepdims=True) + 2e-3
    return np.log2((np.maximum(linear, 0) + floor) / (np.maximum(camera.respond(spectra), 0) + floor))


def exposure_outliers(stops: np.ndarray, photos: np.ndarray) -> dict[int, float]:
    """Photos of at least two spots that are all off in the same direction, with their offsets."""
    offsets = {int(photo): stops[photos == photo].mean(1) for photo in np.unique(photos)}
    typical = np.median([np.median(values) for values in offsets.values()])
    return {
        photo: float(np.median(values) - typical)
        for photo, values in offsets.items()
        if len(values) > 1
        and np.quantile((values - typical) * np.sign(np.median(values) - typical), 0.25) > EXPOSURE_STOPS
    }


def suspect_spots(
    stops: np.ndarray, photos: np.ndarray, clipped: np.ndarray, exposure: dict[int, float]
) -> dict[int, float]:
    """Unclipped spots whose spectrum does not give their colour, with how many stops the worst channel is off."""
    misfit = np.abs(stops - np.array([exposure.get(photo, 0) for photo in photos])[:, None]).max(1)
    limit = max(0.4, 5 * float(np.median(misfit)))
    return {int(index): float(misfit[index]) for index in np.flatnonzero((misfit > limit) & ~clipped)}


def unseen_bands(camera: Camera) -> np.ndarray:
    """Where no channel has 2% of its peak. Fitted curves are too rough to say so within 400–700 nm."""
    unseen = (np.abs(camera.matrix) / np.maximum(camera.matrix.max(0), 1e-30)).max(1) < 0.02
    return camera.wavelengths[unseen & (np.abs(camera.wavelengths - 550) > 150 if camera.is_fitted else True)]
