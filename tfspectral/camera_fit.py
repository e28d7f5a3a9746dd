"""Fits a camera to pixels whose spectra are known."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize, nnls

from tfspectral import colorimetry
from tfspectral.camera import TONE_KNOTS, Camera
from tfspectral.errors import InputError

MAX_SAMPLES = 2000
_BASE_TRANSFERS = ("srgb", "2.2", "1.0")
_GAIN_ROUNDS = 30
_TONE_TERMS = 4
_TONE_PRIOR = 0.3  # Standard deviation of each term of the contrast curve's log slope.
_CURVE_WIDTH_NM = 25
_FIXED_EXPOSURE = 0.02  # Gains that agree this well are one exposure.
_NOISE_FLOOR = 5e-4


@dataclass
class CameraFit:
    """`linear` are the samples' linear colours under the fitted transfer function.

    `misfit` is their typical error over their spread, and `cost` the negative log probability of the fit.
    """

    camera: Camera
    linear: np.ndarray
    cost: float
    misfit: float


def fit_camera(
    linear_colours: Callable[[Camera], np.ndarray],
    spectra: np.ndarray,
    wavelengths: np.ndarray,
    usable: np.ndarray,
    transfer: str | None = None,
    curves: np.ndarray | None = None,
) -> CameraFit:
    """Estimate whichever of the curves and the transfer function is not given.

    Args:
        linear_colours: gives the samples' linear colours, samples × channels, under a trial camera's transfer.
        usable: which samples are unclipped.
        curves: known bands × channels sensitivities; only each channel's gain is then fitted.
    """
    if usable.sum() < 4:
        raise InputError(f"the camera cannot be fitted: only {usable.sum()} measured pixels are unclipped")
    chosen = np.flatnonzero(usable)
    chosen = chosen[:: -(-len(chosen) // MAX_SAMPLES)]
    blank = Camera("fitted", wavelengths, np.ones((len(wavelengths), 3)))
    basis = _curve_basis(wavelengths)
    designs = spectra[chosen].astype(np.float64) @ (basis if curves is None else curves)

    def trial(base: str, terms: np.ndarray) -> CameraFit:
        camera = replace(blank, transfer=base, tone=_tone(terms) if terms.any() else None)
        linear = linear_colours(camera)
        weights, spread = [], 0.0
        for channel, values in enumerate(linear[chosen].T):
            design = designs if curves is None else designs[:, channel : channel + 1]
            weight, variance = _robust_fit(design, values, smooth=curves is None)
            weights.append(weight)
            spread += np.log(variance) - 2 * np.log(np.diff(np.quantile(_compressed(values), (0.1, 0.9)))[0] + 1e-9)
        matrix = basis @ np.transpose(weights) if curves is None else curves * np.concatenate(weights)
        cost = 0.5 * min(len(chosen), 200) * spread + 0.5 * np.sum((terms / _TONE_PRIOR) ** 2)
        return CameraFit(replace(camera, matrix=matrix), linear, cost, float(np.exp(spread / 2 / linear.shape[1])))

    flat = np.zeros(_TONE_TERMS)
    if transfer:
        return trial(transfer, flat)
    plain = min((trial(base, flat) for base in _BASE_TRANSFERS), key=lambda fit: fit.cost)
    base = plain.camera.transfer
    found = minimize(lambda terms: trial(base, terms).cost, flat, method="BFGS", options={"eps": 1e-3, "maxiter": 25})
    return trial(base, found.x) if found.fun < plain.cost - 3 * _TONE_TERMS else plain


def fit_to_pictures(
    colours: np.ndarray,
    spectra: np.ndarray,
    pictures: np.ndarray,
    wavelengths: np.ndarray,
    transfer: str | None = None,
    curves: np.ndarray | None = None,
) -> Camera:
    """Like `fit_camera`, with a gain for each picture. `pictures` numbers the picture that each pixel is from."""
    usable = is_unclipped(colours, transfer == "linear")
    numbers = np.unique(pictures[usable])

    def fitted(gains: np.ndarray, transfer: str | None) -> CameraFit:
        return fit_camera(
            lambda camera: camera.decode(colours), spectra * gains[:, None], wavelengths, usable, transfer, curves
        )

    def gains_under(base: str) -> np.ndarray:
        """Curves and gains are fitted in turn. Each can mimic the other, so it takes many rounds."""
        logs = np.zeros(len(colours))
        for _ in range(_GAIN_ROUNDS):
            offsets = _log_gains(fitted(np.exp(logs), base), spectra * np.exp(logs)[:, None])
            for number in numbers:
                logs[pictures == number] += 1.5 * np.median(offsets[usable & (pictures == number)])
            logs -= np.median(logs)
        return np.exp(logs)

    plain = fitted(np.ones(len(colours)), transfer)
    if usable.sum() < 4 * len(numbers):  # Too few pixels in each picture to tell its gain.
        return replace(plain.camera, exposed_per_picture=bool(_log_gains(plain, spectra)[usable].std() > 0.1))
    trials = [(base, gains_under(base)) for base in ([transfer] if transfer else _BASE_TRANSFERS)]
    gains = min(trials, key=lambda trial: fitted(trial[1], trial[0]).cost)[1]
    exposed = fitted(gains, transfer)
    if np.log(gains).std() < _FIXED_EXPOSURE or exposed.misfit > 0.8 * plain.misfit:
        return plain.camera
    return replace(exposed.camera, exposed_per_picture=True)


def is_unclipped(colours: np.ndarray, is_linear: bool) -> np.ndarray:
    return np.ones(len(colours), bool) if is_linear else ((colours > 0) & (colours < 1)).all(-1)


def _log_gains(fit: CameraFit, spectra: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(fit.linear.sum(1), 1e-6) / np.maximum(fit.camera.respond(spectra).sum(1), 1e-6))


def _tone(terms: np.ndarray) -> tuple[float, ...]:
    """A rising curve through 0 and 1, whose log slope is a sum of cosines."""
    middles = np.linspace(0, 1, 2 * len(TONE_KNOTS) - 1)[1::2]
    slopes = np.exp(np.clip(np.cos(np.pi * np.outer(middles, np.arange(1, len(terms) + 1))) @ terms, -4, 4))
    heights = np.concatenate([[0], np.cumsum(slopes * np.diff(TONE_KNOTS))])
    return tuple((heights / heights[-1]).tolist())


def _curve_basis(wavelengths: np.ndarray) -> np.ndarray:
    """Smooth bumps across the visible range: a colour camera's filter cuts off the rest."""
    centres = np.arange(400, 691, _CURVE_WIDTH_NM * 0.8)
    bumps = np.exp(-2 * ((wavelengths[:, None] - centres) / _CURVE_WIDTH_NM) ** 2)
    bumps = bumps[:, bumps.max(0) > 0.1] * colorimetry.band_widths(wavelengths)[:, None]
    if bumps.shape[1] < 3:
        raise InputError("the bands must span enough of 400–700 nm for a camera to be fitted")
    return bumps / bumps.sum(0).max()


def _compressed(linear: np.ndarray) -> np.ndarray:
    """A scale on which a photo's errors are about even."""
    return np.sqrt(np.maximum(linear, 0) + 0.01 * np.abs(linear).mean() + 1e-12)


def _robust_fit(design: np.ndarray, values: np.ndarray, smooth: bool) -> tuple[np.ndarray, float]:
    """Least squares that a few mismeasured samples cannot sway. Returns the weights and the errors' typical square."""
    weights = precision = 0.5 / _compressed(values)
    count = design.shape[1]
    # A penalty on size and roughness, as strong as the noise, settles what few samples cannot.
    penalty = np.vstack([np.eye(count), 2 * np.diff(np.eye(count), axis=0)]) * np.abs(design).sum(1).mean()
    penalty *= 3 / (np.abs(values).mean() + 1e-12) if smooth else 0
    noise = 0.02 * _compressed(values).mean()
    for _ in range(5):
        system = np.vstack([design * weights[:, None], noise * penalty])
        goal = np.concatenate([values * weights, np.zeros(len(penalty))])
        solution = np.linalg.solve(system.T @ system, system.T @ goal) if smooth else nnls(system, goal)[0]
        errors = (design @ solution - values) * precision
        noise = max(1.5 * np.median(np.abs(errors)), _NOISE_FLOOR)
        weights = precision / np.sqrt(1 + (errors / (3 * noise)) ** 2)
    return solution, float(np.exp(np.mean(np.log(errors**2 + noise**2))))
