"""Each metric, defined once. Score each scene, then average."""

from collections.abc import Iterable, Mapping

import numpy as np

from tfspectral import colorimetry
from tfspectral.errors import InputError
from tfspectral.threads import in_parallel

METRICS = ("mrae", "mae", "rmse", "rrmse", "rmse_over_mean", "psnr", "sam", "delta_e")
_BLOCK = 2**13


def mrae(prediction: np.ndarray, truth: np.ndarray) -> float:
    """Mean of |prediction − truth| / truth, where truth > 0."""
    return _mean(np.abs(_relative_errors(prediction, truth)))


def rmse(prediction: np.ndarray, truth: np.ndarray) -> float:
    return _mean(np.square(prediction - truth)) ** 0.5


def score(prediction: np.ndarray, truth: np.ndarray, wavelengths: np.ndarray) -> dict[str, float]:
    """Every metric over spectra of shape ... × bands, on the 0–1 scale. One that is undefined is NaN."""
    if not truth.size:
        raise InputError("no valid pixel is left to score")
    prediction, truth = (values.reshape(-1, len(wavelengths)) for values in (prediction, truth))
    to_xyz = colorimetry.xyz_matrix(wavelengths)

    def sums(start: int) -> dict[str, tuple[float, int]]:
        terms = _terms(prediction[start : start + _BLOCK], truth[start : start + _BLOCK], to_xyz)
        return {name: (values.sum(dtype=np.float64), values.size) for name, values in terms.items()}

    blocks = in_parallel(sums, range(0, len(truth), _BLOCK))
    totals = {name: np.sum([block[name] for block in blocks], axis=0) for name in blocks[0]}
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = {name: total / count for name, (total, count) in totals.items()}
        root = np.sqrt(mean["squared"])
        derived = {"rmse": root, "rrmse": np.sqrt(mean["relative_squared"]), "rmse_over_mean": root / mean["truth"]}
        scores = mean | derived | {"psnr": -20 * np.log10(root)}
    return {name: float(scores[name]) for name in METRICS}


def average(scores: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """The mean of each metric over the scenes where it is defined."""
    table = np.array([[scene[name] for name in METRICS] for scene in scores])
    return {name: _mean(column[~np.isnan(column)]) for name, column in zip(METRICS, table.T)}


def _mean(values: np.ndarray) -> float:
    return float(values.mean(dtype=np.float64)) if values.size else float("nan")


def _relative_errors(prediction: np.ndarray, truth: np.ndarray) -> np.ndarray:
    positive = truth > 0
    return (prediction - truth) / truth if positive.all() else (prediction - truth)[positive] / truth[positive]


def _terms(prediction: np.ndarray, truth: np.ndarray, to_xyz: np.ndarray) -> dict[str, np.ndarray]:
    """The values whose means make up the metrics."""
    difference, relative = prediction - truth, _relative_errors(prediction, truth)
    prediction, truth = prediction.astype(np.float64), truth.astype(np.float64)  # Small angles need it.
    lengths = np.sqrt(np.einsum("pb,pb->p", prediction, prediction) * np.einsum("pb,pb->p", truth, truth))
    cosines = np.einsum("pb,pb->p", prediction, truth)[lengths > 0] / lengths[lengths > 0]
    return {
        "truth": truth,
        "mae": np.abs(difference),
        "squared": np.square(difference),
        "mrae": np.abs(relative),
        "relative_squared": np.square(relative),
        "sam": np.degrees(np.arccos(np.clip(cosines, -1, 1))),
        "delta_e": _colour_differences(prediction, truth, to_xyz),
    }


def _colour_differences(prediction: np.ndarray, truth: np.ndarray, to_xyz: np.ndarray) -> np.ndarray:
    white = to_xyz.sum(0)
    if not white.all():
        return np.empty(0)
    first, second = (colorimetry.to_lab(spectra @ to_xyz, white) for spectra in (prediction, truth))
    return colorimetry.colour_science().delta_E(first, second, method="CIE 2000")
