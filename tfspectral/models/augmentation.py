"""Random changes to spectra, which stand in for materials and lights that the training scenes lack.

The host draws a few numbers for each patch, and the training step applies them. Patches come in pairs: the first is
changed, and either may be mixed with the other. `ops` is NumPy or `keras.ops`.
"""

from typing import Any

import numpy as np

from tfspectral.runtime import Tensor

MIXED_SHARE = 0.3
TILT, EXPOSURE, POWER = 0.2, 0.4, 0.2  # Standard deviations of logarithms.
SHIFT_NM = 10.0
DARK = 0.02  # Changes fade out below this level, where a spectrum is mostly the sensor's own.
_TILT_KNOTS = 6


def draw_changes(count: int, wavelengths: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """For each patch: the band that each band moves from, gains, a power, and the share that its partner gives."""
    position = (wavelengths - wavelengths[0]) / max(np.ptp(wavelengths), 1) * (_TILT_KNOTS - 1)
    bumps = np.exp(-0.5 * ((position - np.arange(_TILT_KNOTS)[:, None]) / 0.8) ** 2)
    bumps /= np.linalg.norm(bumps, axis=0)
    shifts = np.clip(rng.normal(0, SHIFT_NM, (count, 1)), -2 * SHIFT_NM, 2 * SHIFT_NM)
    changes = {
        "from_band": np.interp(wavelengths + shifts, wavelengths, np.arange(len(wavelengths))),
        "log_gain": rng.normal(0, TILT, (count, _TILT_KNOTS)) @ bumps + rng.normal(0, EXPOSURE, (count, 1)),
        "log_power": rng.normal(0, POWER, (count, 1)),
        "mixed": rng.uniform(0, 0.5, count) * (rng.random(count) < MIXED_SHARE),
    }
    return {name: values.astype(np.float32) for name, values in changes.items()}


def changed_patches(spectra: Tensor, mask: Tensor, changes: dict[str, Tensor], ops: Any = np) -> tuple[Tensor, Tensor]:
    """Batch × height × width × bands on the 0–1 scale, and their mask, after the changes."""
    shape = ops.shape(spectra)
    pixels = ops.reshape(spectra, (shape[0], -1, shape[3]))
    first = changed(pixels[::2], {name: values[::2] for name, values in changes.items()}, ops)
    numbers = ops.arange(shape[0])
    partners = ops.minimum(numbers + 1 - 2 * (numbers % 2), shape[0] - 1)
    both = ops.concatenate([first, pixels[1::2]], axis=0)
    own, other = (ops.take(both, n // 2 + n % 2 * ((shape[0] + 1) // 2), axis=0) for n in (numbers, partners))
    mixed = changes["mixed"][:, None, None]
    mask = ops.where(mixed > 0, mask * ops.take(mask, partners, axis=0), mask)
    return ops.reshape(own + mixed * (other - own), shape), mask


def changed(pixels: Tensor, changes: dict[str, Tensor], ops: Any = np) -> Tensor:
    """Groups × pixels × bands, each group after its own change. Nothing is mixed."""
    from_band, log_gain, log_power = (changes[name][:, None] for name in ("from_band", "log_gain", "log_power"))
    bands = np.arange(pixels.shape[-1], dtype=np.float32)[:, None]
    pixels = ops.maximum(pixels, 1e-9)
    level = ops.mean(pixels, axis=-1, keepdims=True)
    strength = level / (level + DARK)
    pixels += strength * (ops.matmul(pixels, ops.maximum(1 - ops.abs(from_band - bands), 0.0)) - pixels)
    peak = ops.max(pixels, axis=-1, keepdims=True)
    pixels = peak * ops.exp(ops.log(pixels / peak) * ops.exp(strength * log_power) + strength * log_gain)
    return pixels / ops.maximum(ops.max(pixels, axis=-1, keepdims=True) / ops.maximum(peak, 1.0), 1.0)
