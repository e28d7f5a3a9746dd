"""Random changes to spectra, which stand in for materials and lights that the training scenes lack."""

import numpy as np

from tfspectral.cube import interpolation_matrix

CHANGED_SHARE = 0.5
MIXED_SHARE = 0.3
TILT, EXPOSURE, POWER = 0.2, 0.4, 0.2  # Standard deviations of logarithms.
SHIFT_NM = 10.0
DARK = 0.02  # Changes fade out below this level, where a spectrum is mostly the sensor's own.
_TILT_KNOTS = 6


def augment_spectra(spectra: np.ndarray, mask: np.ndarray, wavelengths: np.ndarray, rng: np.random.Generator) -> None:
    """Change patches (batch × height × width × bands, on the 0–1 scale) and their mask in place."""
    position = (wavelengths - wavelengths[0]) / max(np.ptp(wavelengths), 1) * (_TILT_KNOTS - 1)
    bumps = np.exp(-0.5 * ((position - np.arange(_TILT_KNOTS)[:, None]) / 0.8) ** 2)
    bumps /= np.linalg.norm(bumps, axis=0)

    chosen = rng.permutation(len(spectra))[: rng.binomial(len(spectra), CHANGED_SHARE)]
    count, bands = len(chosen), len(wavelengths)
    if count:
        shifts = np.clip(rng.normal(0, SHIFT_NM, count), -2 * SHIFT_NM, 2 * SHIFT_NM)
        shifting = interpolation_matrix(wavelengths, (wavelengths + shifts[:, None]).ravel()).reshape(
            bands, count, bands
        )
        log_gain = rng.normal(0, TILT, (count, 1, _TILT_KNOTS)) @ bumps + rng.normal(0, EXPOSURE, (count, 1, 1))
        log_power = rng.normal(0, POWER, (count, 1, 1))
        # Bands first, so that NumPy's inner loops run along the pixels.
        pixels = np.maximum(spectra[chosen].reshape(count, -1, bands).transpose(0, 2, 1), 1e-9, order="C")
        changes = (
            array.astype(np.float32) for array in (shifting.transpose(1, 2, 0), log_gain.transpose(0, 2, 1), log_power)
        )
        spectra[chosen] = _changed(pixels, *changes).transpose(0, 2, 1).reshape(count, *spectra.shape[1:])

    for index in np.flatnonzero(rng.random(len(spectra)) < MIXED_SHARE):
        spectra[index] += np.float32(rng.uniform(0, 0.5)) * (spectra[index - 1] - spectra[index])
        mask[index] *= mask[index - 1]


def _changed(pixels: np.ndarray, shifting: np.ndarray, log_gain: np.ndarray, log_power: np.ndarray) -> np.ndarray:
    level = pixels.mean(1, keepdims=True)
    strength = level / (level + DARK)
    pixels += strength * (shifting @ pixels - pixels)
    peak = pixels.max(1, keepdims=True)
    changed = peak * np.exp(np.log(pixels / peak) * np.exp(strength * log_power) + strength * log_gain)
    return changed / np.maximum(1, changed.max(1, keepdims=True) / np.maximum(peak, 1))
