"""Moves spectra that have negative values to the nearest that have none, keeping their colours."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfspectral.camera import Camera

# How much a spectrum's change counts, against 1 for missing its colour.
_EXACT, _SOFT = 1e-10, 1e-2
_CONVERGED = 1e-6
_REACHED = 1e-3


class _NumpyOps:
    """NumPy, with the few names of `keras.ops` that it lacks."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    convert_to_tensor = cast = staticmethod(np.asarray)

    def while_loop(self, condition: Callable[..., Any], body: Callable[..., Any], state: Any) -> Any:
        while condition(*state):
            state = body(*state)
        return state

    def scatter_update(self, values: np.ndarray, index: np.ndarray, updates: np.ndarray) -> np.ndarray:
        values = values.copy()
        values[index[:, 0]] = updates
        return values


class Projection:
    """Call it on pixels × bands and their linear colours. Few pixels need it, so only they pay for it.

    A colour that no non-negative spectrum gives is only approached, since forcing it would raise wild spikes.
    So is every colour of a fitted camera, whose curves are too rough to say where that edge lies.
    `ops` is `keras.ops` on the named back end, or by default NumPy.
    """

    def __init__(self, camera: Camera, ops: Any = None, back_end: str = "numpy") -> None:
        self.camera, self.back_end = camera, back_end
        self.ops: Any = ops or _NumpyOps()
        self.precision = "float64" if back_end in ("numpy", "tensorflow") else "float32"  # The others narrow it.
        basis, triangle = np.linalg.qr(camera.matrix)
        products = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
        self._constants = basis, basis.T.copy(), products, np.linalg.pinv(triangle), np.eye(camera.channels).ravel()

    def __call__(self, spectra: Any, colours: Any) -> Any:
        repair = self._soft if self.camera.is_fitted else self._exact
        return self._replaced(spectra, self.ops.any(spectra < 0, axis=-1), repair, spectra, colours)

    def _exact(self, spectra: Any, colours: Any) -> Any:
        """A few steps settle nearly every pixel."""
        found, missed = self._nearest(spectra, colours, _EXACT, 8)
        return self._replaced(found, missed > 10 * _CONVERGED, self._patient, spectra, colours)

    def _patient(self, spectra: Any, colours: Any) -> Any:
        found, missed = self._nearest(spectra, colours, _EXACT, 80)
        return self._replaced(found, missed > _REACHED, self._soft, spectra, colours)

    def _soft(self, spectra: Any, colours: Any) -> Any:
        return self._nearest(spectra, colours, _SOFT, 20)[0]

    def _replaced(self, values: Any, where: Any, compute: Callable[..., Any], *inputs: Any) -> Any:
        ops = self.ops
        if self.back_end == "jax":  # It compiles only fixed shapes.
            return ops.cond(ops.any(where), lambda: ops.where(where[:, None], compute(*inputs), values), lambda: values)
        index = ops.nonzero(where)[0]
        if index.shape[0] == 0:  # In a graph the length is unknown, and an empty batch goes through.
            return values
        return ops.scatter_update(values, index[:, None], compute(*(ops.take(part, index, axis=0) for part in inputs)))

    def _nearest(self, spectra: Any, colours: Any, slack: float, steps: int) -> tuple[Any, Any]:
        """The answer has the form max(0, spectrum + matrix · m). Damped Newton steps find m, a number for each channel.

        Also returns by how much each colour is missed, relative to the spectrum's size.
        """
        ops, channels = self.ops, self.camera.channels
        to_colour, to_bands, products, rotation, identity = (
            ops.convert_to_tensor(array, self.precision) for array in self._constants
        )
        start = ops.cast(spectra, self.precision)
        size = ops.mean(ops.abs(start), axis=-1, keepdims=True)
        start, goal = start / size, (ops.cast(colours, self.precision) @ rotation) / size

        def total(values: Any) -> Any:  # A product is quicker than a sum along a short axis.
            return values @ ops.ones((values.shape[1], 1), self.precision)

        def spectrum(m: Any) -> Any:
            return ops.maximum(start + m @ to_bands, ops.zeros((), self.precision))

        def dual(m: Any, current: Any) -> Any:
            return total(current * current) / 2 + total(m * (slack / 2 * m - goal))

        def state(step: Any, m: Any, damping: Any) -> tuple[Any, ...]:
            current = spectrum(m)
            return step, m, damping, current, goal - current @ to_colour - slack * m

        def is_pending(residual: Any) -> Any:
            return total(ops.abs(residual)) > _CONVERGED

        def newton_step(step: Any, m: Any, damping: Any, current: Any, residual: Any) -> tuple[Any, ...]:
            curvature = ops.cast(current > 0, self.precision) @ products + (slack + damping) * identity
            trial = m + _solve(ops.reshape(curvature, (-1, channels, channels)), residual, ops)
            better = ops.logical_and(is_pending(residual), dual(trial, spectrum(trial)) <= dual(m, current))
            return state(step + 1, ops.where(better, trial, m), ops.where(better, damping / 16, damping * 8))

        found = ops.while_loop(
            lambda step, *rest: ops.logical_and(step < steps, ops.any(is_pending(rest[-1]))),
            newton_step,
            state(0, ops.zeros_like(goal), 1e-4 * ops.ones_like(size)),
        )[3]
        return ops.cast(found * size, "float32"), total(ops.abs(goal - found @ to_colour))[:, 0]


def _solve(matrices: Any, vectors: Any, ops: Any) -> Any:
    """Gauss–Jordan elimination across the batch: far quicker than a library call for each tiny system."""
    count = vectors.shape[-1]
    system = ops.transpose(ops.concatenate([matrices, vectors[:, :, None]], axis=-1), (1, 2, 0))
    rows = [system[row] for row in range(count)]
    for pivot in range(count):
        unit = rows[pivot] / rows[pivot][pivot]
        rows = [unit if index == pivot else row - row[pivot] * unit for index, row in enumerate(rows)]
    return ops.stack([row[-1] for row in rows], axis=-1)
