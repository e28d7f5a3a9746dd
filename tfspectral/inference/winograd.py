"""Convolution in Winograd's form down the rows: 40% of the products at 5 × 5, and half at 3 × 3.

By Toom–Cook, output = A · ((G · kernel) * (B · input)), where each matrix evaluates a polynomial at a few points.
"""

from typing import Any

import numpy as np
import tensorflow as tf

OUTPUTS = 4
_POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])


def convolve(features: Any, kernel: np.ndarray, bias: np.ndarray, same: bool, relu: bool) -> Any:
    taps = len(kernel)
    kernels = np.tensordot(_evaluation(taps, taps), kernel, 1).astype(np.float32)[:, None]
    rows = _transformed_rows(features, taps, same)
    products = [tf.nn.conv2d(row, part, 1, "SAME" if same else "VALID") for row, part in zip(rows, kernels)]
    return _output_rows(products, bias, features.shape[1] - (0 if same else taps - 1), relu)


def _evaluation(taps: int, terms: int) -> np.ndarray:
    """The last point is infinity."""
    return np.vstack([np.vander(_POINTS[: OUTPUTS + taps - 2], terms, increasing=True), np.eye(terms)[-1]])


def _combined(weights: np.ndarray, terms: list[Any]) -> Any:
    return tf.add_n([float(weight) * term for weight, term in zip(weights, terms) if abs(weight) > 1e-9])


@tf.function(jit_compile=True, autograph=False)
def _transformed_rows(features: Any, taps: int, same: bool) -> list[Any]:
    above = taps // 2 if same else 0
    blocks = -(-(features.shape[1] + 2 * above - taps + 1) // OUTPUTS)
    features = tf.pad(features, [(0, 0), (above, OUTPUTS * (blocks + 1) - features.shape[1] - above), (0, 0), (0, 0)])
    grouped = tf.reshape(features, (-1, blocks + 1, OUTPUTS, *features.shape[2:]))
    rows = [grouped[:, first : first + blocks, row] for first in (0, 1) for row in range(OUTPUTS)]
    return [_combined(weights, rows) for weights in np.linalg.inv(_evaluation(taps, OUTPUTS + taps - 1)).T]


@tf.function(jit_compile=True, autograph=False)
def _output_rows(products: list[Any], bias: Any, height: int, relu: bool) -> Any:
    weights = _evaluation(len(products) - OUTPUTS + 1, OUTPUTS).T
    rows = [_combined(row, products) + bias for row in weights]
    rows = tf.stack([tf.nn.relu(row) for row in rows] if relu else rows, axis=2)
    return tf.reshape(rows, (rows.shape[0], -1, *rows.shape[3:]))[:, :height]
