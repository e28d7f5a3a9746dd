"""Each metric, defined once. Score each scene, then average."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfspectral import colorimetry
from tfspectral.errors import InputError
from tfspectral.strips import spans
from tfspectral.threads import in_parallel

DEFINITIONS = {
    "mrae": "Mean relative absolute error: each value's error as a share of the true value, where that is above 0.",
    "mae": "Mean absolute error, on the 0–1 scale.",
    "rmse": "Root mean squared error, on the 0–1 scale. It stresses large errors.",
    "rrmse": "Root mean square of the relative errors. It stresses dark values.",
    "rmse_over_mean": "The rmse as a share of the scene's mean value.",
    "psnr": "Peak signal-to-noise ratio: −20 log₁₀ rmse, in dB. Higher is better.",
    "sam": "Spectral angle: the mean angle between true and recovered spectra, in degrees. It ignores brightness.",
    "delta_e": "Mean CIEDE2000 colour difference in daylight (D65). About 1 is just visible.",
    "ssim": "Structural similarity of each band to the true one, averaged. Higher is better, and 1 is perfect.",
    "ergas": "Each band's rmse as a percentage of that band's mean, and the root mean square of those.",
}
METRICS = tuple(DEFINITIONS)
HIGHER_IS_BETTER = ("psnr", "ssim")
NEAR_ZERO = 0.01  # Of a scene's mean value.
_BLOCK = 2**14
_SSIM_ROWS = 100  # A strip's bands stay in the processor's cache.
_SSIM_RADIUS, _SSIM_SIGMA, _SSIM_CONSTANTS = 5, 1.5, (0.01**2, 0.03**2)


class Measures(NamedTuple):
    """One scene's `scores`, its `rmse` in each band, and the part of its `mrae` that values near zero make up."""

    scores: dict[str, float]
    rmse_by_band: np.ndarray
    mrae_near_zero: float


def mrae(prediction: np.ndarray, truth: np.ndarray) -> float:
    """Mean of |prediction − truth| / truth, where truth > 0."""
    return _mean(_relative(np.abs(prediction - truth), truth)[truth > 0])


def rmse(prediction: np.ndarray, truth: np.ndarray) -> float:
    return _mean(np.square(prediction - truth)) ** 0.5


def ssim(prediction: np.ndarray, truth: np.ndarray, valid: np.ndarray | None = None) -> float:
    """Mean structural similarity (Wang et al., 2004) of height × width × bands values on the 0–1 scale.

    Windows are 11 × 11 Gaussians with σ = 1.5, and count only where they lie wholly on `valid` pixels.
    It is NaN if none does, or if the spectra do not form a picture.
    """
    side = 2 * _SSIM_RADIUS + 1
    if truth.ndim != 3 or min(truth.shape[:2]) < side:
        return float("nan")
    import cv2

    inner = np.s_[_SSIM_RADIUS:-_SSIM_RADIUS, _SSIM_RADIUS:-_SSIM_RADIUS]
    whole = None if valid is None else cv2.erode(valid.astype(np.uint8), np.ones((side, side), np.uint8))[inner] > 0
    for_means, for_variances = _SSIM_CONSTANTS

    def local_mean(plane: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(plane, (side, side), _SSIM_SIGMA)[inner]

    def of_band(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        mean_x, mean_y = local_mean(x), local_mean(y)
        product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
        covariance, variances = local_mean(x * y) - product, local_mean(x**2 + y**2) - squares
        brightness = (2 * product + for_means) / (squares + for_means)
        return brightness * (2 * covariance + for_variances) / (variances + for_variances)

    def of_strip(rows: slice) -> np.ndarray:
        blocks = (values[rows.start : rows.stop + side - 1].transpose(2, 0, 1) for values in (prediction, truth))
        total = np.asarray(sum(map(of_band, *(np.ascontiguousarray(block, np.float32) for block in blocks))))
        return np.ravel(total if whole is None else total[whole[rows]])

    return _mean(np.concatenate(in_parallel(of_strip, spans(len(truth) - side + 1, _SSIM_ROWS)))) / truth.shape[2]


def score(
    prediction: np.ndarray, truth: np.ndarray, wavelengths: np.ndarray, valid: np.ndarray | None = None
) -> dict[str, float]:
    """Every metric over the `valid` spectra of shape ... × bands, on the 0–1 scale. One that is undefined is NaN.

    >>> scores = score(np.array([[0.3, 0.3]]), np.array([[0.2, 0.4]]), np.array([500.0, 600.0]))
    >>> round(scores["rmse"], 3), round(scores["mrae"], 3)
    (0.1, 0.375)
    """
    return measure(prediction, truth, wavelengths, valid).scores


def measure(
    prediction: np.ndarray, truth: np.ndarray, wavelengths: np.ndarray, valid: np.ndarray | None = None
) -> Measures:
    """`score`, with the details that explain it."""
    valid = None if valid is None or valid.all() else valid
    similarity = ssim(prediction, truth, valid)
    prediction, truth = (v.reshape(-1, len(wavelengths)) if valid is None else v[valid] for v in (prediction, truth))
    if not truth.size:
        raise InputError("no valid pixel is left to score")
    to_xyz, floor = colorimetry.xyz_matrix(wavelengths), NEAR_ZERO * _mean(truth)

    blocks = in_parallel(lambda rows: _sums(prediction[rows], truth[rows], to_xyz, floor), spans(len(truth), _BLOCK))
    with np.errstate(divide="ignore", invalid="ignore"):
        totals = {name: np.array([block[name][0] for block in blocks], float).sum(0) for name in blocks[0]}
        means = {name: total / sum(block[name][1] for block in blocks) for name, total in totals.items()}
        mean = {name: values.mean() for name, values in means.items()}
        root, lit = np.sqrt(mean["squared"]), means["truth"] > 0
        scores = mean | {
            "rmse": root,
            "rrmse": np.sqrt(mean["relative_squared"]),
            "rmse_over_mean": root / mean["truth"],
            "psnr": -20 * np.log10(root),
            "ssim": similarity,
            "ergas": 100 * _mean(means["squared"][lit] / means["truth"][lit] ** 2) ** 0.5,
        }
    return Measures(
        {name: float(scores[name]) for name in METRICS}, np.sqrt(means["squared"]), float(mean["near_zero"])
    )


def average(scores: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """The mean of each metric over the scenes where it is defined."""
    scenes = list(scores)
    columns = {name: np.array([scene[name] for scene in scenes]) for name in scenes[0]}
    return {name: _mean(column[~np.isnan(column)]) for name, column in columns.items()}


def _mean(values: np.ndarray) -> float:
    return float(values.mean(dtype=np.float64)) if values.size else float("nan")


def _relative(error: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each error as a share of its true value, or 0 where that is not above 0."""
    return np.divide(error, truth, out=np.zeros(error.shape, np.result_type(error, np.float32)), where=truth > 0)


def _sums(prediction: np.ndarray, truth: np.ndarray, to_xyz: np.ndarray, floor: float) -> dict[str, tuple[Any, int]]:
    """The totals and counts whose means make up the metrics. NumPy's pairwise sums keep float32's digits."""
    prediction, truth = (v.astype(np.result_type(v, np.float32), copy=False) for v in (prediction, truth))
    error = np.abs(prediction - truth)
    relative, count = _relative(error, truth), np.count_nonzero(truth > 0)
    angles, differences = _angles(prediction, truth), _colour_differences(prediction, truth, to_xyz)
    return {
        "truth": (truth.sum(0, dtype=np.float64), len(truth)),
        "squared": (np.square(error).sum(0, dtype=np.float64), len(truth)),
        "mae": (error.sum(), error.size),
        "mrae": (relative.sum(), count),
        "near_zero": ((relative * (truth < floor)).sum(), count),
        "relative_squared": (np.square(relative).sum(), count),
        "sam": (angles.sum(), len(angles)),
        "delta_e": (differences.sum(), len(differences)),
    }


def _angles(prediction: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """In degrees, where neither is zero. They come from the tangent, since a small angle's cosine loses its digits."""
    dot = partial(np.einsum, "pb,pb->p")
    along, square = dot(prediction, truth), dot(truth, truth)
    rest = prediction - truth * (along / np.where(square > 0, square, np.inf))[:, None]
    across = np.sqrt(dot(rest, rest)) * np.sqrt(square)
    return np.degrees(np.arctan2(across, along)[(across > 0) | (along != 0)])


def _colour_differences(prediction: np.ndarray, truth: np.ndarray, to_xyz: np.ndarray) -> np.ndarray:
    white = to_xyz.sum(0)
    if not white.all():
        return np.empty(0)
    first, second = (colorimetry.to_lab(v @ to_xyz.astype(v.dtype), white) for v in (prediction, truth))
    return colorimetry.colour_science().delta_E(first, second, method="CIE 2000")
