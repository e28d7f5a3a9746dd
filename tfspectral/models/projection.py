"""Moves spectra that have negative values to the nearest that have none, keeping their colours."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from keras import backend, ops

from tfspectral.camera import Camera

# How much a spectrum's change counts, against 1 for missing its colour.
_EXACT, _SOFT = 1e-10, 1e-2
_CONVERGED = 1e-6
_REACHED = 1e-3
_PRECISE = "float64" if backend.backend() == "tensorflow" else "float32"  # The other back ends narrow it.


def without_negatives(spectra: Any, colours: Any, camera: Camera) -> Any:
    """Pixels × bands, given their linear colours. Few pixels need this, so only they pay for it.

    A colour that no non-negative spectrum gives is only approached, since forcing it would raise wild spikes.
    So is every colour of a fitted camera, whose curves are too rough to say where that edge lies.
    """

    soft = partial(_soft, camera=camera)

    def patient(spectra: Any, colours: Any) -> Any:
        found, missed = _nearest(spectra, colours, camera.matrix, _EXACT, 80)
        return _replaced(found, missed > _REACHED, soft, spectra, colours)

    def exact(spectra: Any, colours: Any) -> Any:
        found, unfinished = first_attempt(spectra, colours, camera)
        return _replaced(found, unfinished, patient, spectra, colours)

    return _replaced(spectra, ops.any(spectra < 0, axis=-1), soft if camera.is_fitted else exact, spectra, colours)


def first_attempt(spectra: Any, colours: Any, camera: Camera) -> tuple[Any, Any]:
    """A few steps, which settle nearly every pixel, and which pixels they did not. Its shapes are fixed, for XLA."""
    if camera.is_fitted:
        return _soft(spectra, colours, camera), ops.zeros_like(spectra[:, 0], "bool")
    found, missed = _nearest(spectra, colours, camera.matrix, _EXACT, 8)
    return found, missed > 10 * _CONVERGED


def _soft(spectra: Any, colours: Any, camera: Camera) -> Any:
    return _nearest(spectra, colours, camera.matrix, _SOFT, 20)[0]


def _replaced(values: Any, where: Any, compute: Callable[..., Any], *inputs: Any) -> Any:
    index = ops.nonzero(where)[0]
    return ops.scatter_update(values, index[:, None], compute(*(ops.take(array, index, axis=0) for array in inputs)))


def _nearest(spectra: Any, colours: Any, matrix: np.ndarray, slack: float, steps: int) -> tuple[Any, Any]:
    """The answer has the form max(0, spectrum + matrix · m). Damped Newton steps find m, one number for each channel.

    Also returns by how much each colour is missed, relative to the spectrum's size.
    """
    channels = matrix.shape[1]
    basis, triangle = np.linalg.qr(matrix)
    products = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    constants = basis, basis.T, products, np.linalg.pinv(triangle), np.eye(channels).ravel()
    to_colour, to_bands, products, rotation, identity = (
        ops.convert_to_tensor(array.copy(), _PRECISE) for array in constants
    )
    start = ops.cast(spectra, _PRECISE)
    size = ops.mean(ops.abs(start), axis=-1, keepdims=True)
    start, goal = start / size, (ops.cast(colours, _PRECISE) @ rotation) / size

    def total(values: Any) -> Any:
        return ops.sum(values, axis=-1, keepdims=True)

    def spectrum(m: Any) -> Any:
        return ops.relu(start + m @ to_bands)

    def dual(m: Any, current: Any) -> Any:
        return total(current * current) / 2 + total(m * (slack / 2 * m - goal))

    def newton_step(step: Any, m: Any, damping: Any, _: Any) -> tuple[Any, ...]:
        current = spectrum(m)
        residual = goal - current @ to_colour - slack * m
        pending = total(ops.abs(residual)) > _CONVERGED
        curvature = ops.sign(current) @ products + (slack + damping) * identity
        trial = m + _solve(ops.reshape(curvature, (-1, channels, channels)), residual)
        better = ops.logical_and(pending, dual(trial, spectrum(trial)) <= dual(m, current))
        damping = ops.where(better, damping / 16, damping * 8)
        return step + 1, ops.where(better, trial, m), damping, ops.any(pending)

    first = 0, ops.zeros_like(goal), 1e-4 * ops.ones_like(size), ops.convert_to_tensor(True)
    found = spectrum(
        ops.while_loop(lambda step, *state: ops.logical_and(step < steps, state[-1]), newton_step, first)[1]
    )
    return ops.cast(found * size, "float32"), total(ops.abs(goal - found @ to_colour))[:, 0]


def _solve(matrices: Any, vectors: Any) -> Any:
    """Gauss–Jordan elimination across the batch: far quicker than a library call for each tiny system."""
    count = vectors.shape[-1]
    rows = [ops.concatenate([matrices[:, row], vectors[:, row : row + 1]], axis=-1) for row in range(count)]
    for pivot in range(count):
        unit = rows[pivot] / rows[pivot][:, pivot : pivot + 1]
        rows = [unit if index == pivot else row - row[:, pivot : pivot + 1] * unit for index, row in enumerate(rows)]
    return ops.stack([row[:, -1] for row in rows], axis=-1)
