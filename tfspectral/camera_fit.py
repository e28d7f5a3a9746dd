"""Fits a camera to pixels whose spectra are known."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from tfspectral import colorimetry
from tfspectral.camera import TONE_KNOTS, Camera
from tfspectral.errors import InputError

MAX_SAMPLES = 2000
_BASE_TRANSFERS = ("srgb", "2.2", "1.0")
_GAIN_ROUNDS = 30
_SAMPLES_FOR_A_GAIN = 4
_GOOD_FIT = 0.7 / 255
_TONE_TERMS = 4
_TONE_PRIOR = 0.3  # Standard deviation of each term of the contrast curve's log slope.
_CURVE_WIDTH_NM = 25
_FIXED_EXPOSURE = 0.02  # Gains that agree this well are one exposure.
_NOISE_FLOOR = 5e-4


@dataclass
class CameraFit:
    """`linear` are the samples' linear colours under the fitted transfer function.

    `misfit` is their typical error in pixel values, and `cost` the negative log probability of the fit.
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
        values = linear[chosen]
        # Errors are judged in pixel values, which stay put whatever transfer function is tried.
        encode = _compressed if camera.is_linear else camera.encode
        pixels, step = encode(values), 0.02 * np.abs(values) + 1e-4
        slopes = (encode(values + step) - pixels) / step
        inputs = [designs if curves is None else designs[:, [channel]] for channel in range(values.shape[1])]
        weights = [_robust_fit(*problem) for problem in zip(inputs, values.T, slopes.T)]
        matrix = basis @ np.transpose(weights) if curves is None else curves * np.concatenate(weights)
        errors = encode(spectra[chosen] @ matrix) - pixels
        log_misfit = 0.5 * np.log(errors**2 + np.median(errors**2) + _NOISE_FLOOR**2).mean()
        cost = 3 * min(len(chosen), 200) * log_misfit + 0.5 * np.sum((terms / _TONE_PRIOR) ** 2)
        return CameraFit(replace(camera, matrix=matrix), linear, cost, float(np.exp(log_misfit)))

    flat = np.zeros(_TONE_TERMS)
    if transfer:
        return trial(transfer, flat)
    plain = min((trial(base, flat) for base in _BASE_TRANSFERS), key=lambda fit: fit.cost)
    base = plain.camera.transfer
    found = minimize(lambda terms: trial(base, terms).cost, flat, method="BFGS", options={"eps": 1e-3, "maxiter": 25})
    return trial(base, found.x) if found.fun < plain.cost - 3 * _TONE_TERMS else plain


def fit_with_exposures(
    linear_colours: Callable[[Camera], np.ndarray],
    spectra: np.ndarray,
    wavelengths: np.ndarray,
    usable: np.ndarray,
    pictures: np.ndarray,
    transfer: str | None = None,
    curves: np.ndarray | None = None,
) -> CameraFit:
    """Like `fit_camera`, with a gain for each picture if that fits clearly better. `pictures` numbers each sample's."""
    counts = np.bincount(pictures[usable], minlength=pictures.max() + 1)

    def fitted(
        logs: np.ndarray, transfer: str | None, colours: Callable[[Camera], np.ndarray] = linear_colours
    ) -> CameraFit:
        return fit_camera(colours, spectra * np.exp(logs)[:, None], wavelengths, usable, transfer, curves)

    def log_gains_under(base: str) -> tuple[float, np.ndarray]:
        """Curves and gains are fitted in turn. Each can mimic the other, so it takes many rounds."""
        logs = np.zeros(len(spectra))
        linear = (fit := fitted(logs, base)).linear
        for _ in range(_GAIN_ROUNDS):
            offsets = _log_gains(fit, spectra) - logs
            for number in np.flatnonzero(counts >= _SAMPLES_FOR_A_GAIN):
                logs[pictures == number] += 1.5 * np.median(offsets[usable & (pictures == number)])
            logs -= np.median(logs)
            fit = fitted(logs, base, lambda _: linear)
        return fit.cost, logs

    plain = fitted(np.zeros(len(spectra)), transfer)
    if plain.misfit < _GOOD_FIT or len(counts) == 1:
        return plain
    logs = min(map(log_gains_under, [transfer] if transfer else _BASE_TRANSFERS), key=lambda trial: trial[0])[1]
    exposed = fitted(logs, transfer)
    if logs.std() > _FIXED_EXPOSURE and exposed.misfit < 0.7 * plain.misfit:
        return replace(exposed, camera=replace(exposed.camera, exposed_per_picture=True))
    if np.median(counts) < _SAMPLES_FOR_A_GAIN and _log_gains(plain, spectra)[usable].std() > 0.2:
        return replace(plain, camera=replace(plain.camera, exposed_per_picture=True))
    return plain


def fit_to_pictures(
    colours: np.ndarray,
    spectra: np.ndarray,
    pictures: np.ndarray,
    wavelengths: np.ndarray,
    transfer: str | None = None,
    curves: np.ndarray | None = None,
) -> Camera:
    """The camera behind single pixels of given pictures."""
    usable: Any = np.all((colours > 0) & (colours < 1), axis=1) | (transfer == "linear")
    return fit_with_exposures(
        lambda camera: camera.decode(colours), spectra, wavelengths, usable, pictures, transfer, curves
    ).camera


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
    """A scale on which a linear photo's errors are about even."""
    return np.sqrt(np.maximum(linear, 0) + 1e-3)


def _robust_fit(design: np.ndarray, values: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Least squares that a few mismeasured samples cannot sway. A colour matrix gives curves negative lobes."""
    count = design.shape[1]
    total = (np.abs(values).mean() + 1e-12) / (np.abs(design).mean() + 1e-30)  # About what the weights sum to.
    # A prior on size and roughness settles what few samples cannot.
    prior = np.vstack([np.eye(count), np.diff(np.eye(count), axis=0)]) * (3 / total if count > 1 else 0)
    weights, noise = precision, 0.01
    for _ in range(5):
        system = np.vstack([design * weights[:, None], noise * prior])
        solution = np.linalg.lstsq(system.T @ system, (design * weights[:, None] ** 2).T @ values)[0]
        errors = (design @ solution - values) * precision
        noise = max(1.5 * np.median(np.abs(errors)), _NOISE_FLOOR)
        weights = precision / np.sqrt(1 + (errors / (3 * noise)) ** 2)
    return solution
