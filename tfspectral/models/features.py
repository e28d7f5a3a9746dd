"""Colour as chromaticity and brightness: a brighter spectrum of the same shape moves only the second."""

from typing import Any

import numpy as np

DARKEST = 1e-3  # Keeps the chromaticity of black defined.
BRIGHTNESS_WEIGHT = 0.1


def chromaticity_and_brightness(linear: Any, ops: Any = np) -> tuple[Any, Any]:
    """Chromaticity has a mean of 1 over the channels. Brightness keeps a last axis of length 1."""
    lifted = ops.maximum(linear, 0.0) + DARKEST
    brightness = ops.mean(lifted, axis=-1, keepdims=True)
    return lifted / brightness, brightness


def colour_position(linear: np.ndarray, brightness_weight: float = BRIGHTNESS_WEIGHT) -> np.ndarray:
    """Coordinates in which near colours tend to have spectra of the same shape."""
    chromaticity, brightness = chromaticity_and_brightness(linear)
    return np.concatenate([chromaticity / linear.shape[-1], brightness_weight * np.log(brightness)], -1)
