"""A 5 × 5 convolution in Winograd's form down the rows, which needs 40% of the products.

By Toom–Cook, output = A · ((G · kernel) * (B · input)), where each matrix evaluates a polynomial at eight points.
"""

from typing import Any

import numpy as np
import tensorflow as tf

OUTPUTS, TAPS = 4, 5
_POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])  # And infinity.


def convolve(features: Any, kernel: np.ndarray, bias: np.ndarray) -> Any:
    """Unpadded. The height must be a multiple of `OUTPUTS`."""
    kernels = np.tensordot(_evaluation(TAPS), kernel, 1).astype(np.float32)[:, None]
    products = [tf.nn.conv2d(rows, part, 1, "VALID") for rows, part in zip(_transformed_rows(features), kernels)]
    return _output_rows(products, bias)


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _combined(weights: np.ndarray, terms: list[Any]) -> Any:
    return tf.add_n([float(weight) * term for weight, term in zip(weights, terms) if abs(weight) > 1e-9])


@tf.function(jit_compile=True, autograph=False)
def _transformed_rows(features: Any) -> list[Any]:
    blocks = features.shape[1] // OUTPUTS - 1
    grouped = tf.reshape(features, (-1, blocks + 1, OUTPUTS, *features.shape[2:]))
    rows = [grouped[:, first : first + blocks, row] for first in (0, 1) for row in range(OUTPUTS)]
    return [_combined(weights, rows) for weights in np.linalg.inv(_evaluation(OUTPUTS + TAPS - 1)).T]


@tf.function(jit_compile=True, autograph=False)
def _output_rows(products: list[Any], bias: Any) -> Any:
    rows = tf.stack([_combined(weights, products) + bias for weights in _evaluation(OUTPUTS).T], axis=2)
    return tf.reshape(rows, (rows.shape[0], -1, *rows.shape[3:]))
