"""Moves spectra that have negative values to the nearest that have none, keeping their colours."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfspectral.camera import Camera

# How much a spectrum's change counts, against 1 for missing its colour.
_EXACT, _SOFT = 1e-10, 1e-2
_CONVERGED = 1e-5
_REACHED = 1e-3
_PLAIN_STEPS = 4  # They settle nearly every pixel.


class _NumpyOps:
    """NumPy, with the few names of `keras.ops` that it lacks."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    convert_to_tensor = cast = staticmethod(np.asarray)

    def transpose(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values.T)

    def while_loop(self, condition: Callable[..., Any], body: Callable[..., Any], state: Any) -> Any:
        while condition(*state):
            state = body(*state)
        return state

    def scatter_update(self, values: np.ndarray, index: np.ndarray, updates: np.ndarray) -> np.ndarray:
        values = values.copy()
        values[index[:, 0]] = updates
        return values


class Projection:
    """Call it on pixels × bands and their linear colours. Only those with a negative value pay for it.

    A colour that no non-negative spectrum gives is only approached, since forcing it would raise wild spikes.
    So is every colour of a fitted camera, whose curves are too rough to say where that edge lies.
    `ops` is `keras.ops` on the named back end, or by default NumPy.
    """

    def __init__(self, camera: Camera, ops: Any = None, back_end: str = "numpy") -> None:
        self.camera, self.back_end = camera, back_end
        self.ops: Any = ops or _NumpyOps()
        self.precision = "float64" if back_end in ("numpy", "tensorflow") else "float32"  # The others narrow it.
        self._first_precision = "float32" if back_end == "numpy" else self.precision  # On a GPU that would be TF32.
        basis, triangle = np.linalg.qr(camera.matrix)
        products = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
        self._constants = basis.T.copy(), basis, products.T.copy(), np.eye(camera.channels).reshape(-1, 1)
        self._rotation, self._faces = np.linalg.pinv(triangle), _faces_of(basis)

    def __call__(self, spectra: Any, colours: Any) -> Any:
        return self._replaced(spectra, self.ops.any(spectra < 0, axis=-1), self._repair, spectra, colours)

    def repair_rows(self, spectra: np.ndarray, rows: np.ndarray, colours: np.ndarray) -> None:
        """In place, in NumPy. `colours` are those rows' own. A call costs a millisecond, so give it many."""
        if len(rows):
            spectra[rows] = self._repair(spectra[rows], colours)

    def _repair(self, spectra: Any, colours: Any) -> Any:
        """For spectra that all have a negative value. Each stage takes those that the one before left unsettled."""
        ops = self.ops
        goal = ops.cast(colours, self.precision) @ ops.convert_to_tensor(self._rotation, self.precision)
        size = ops.abs(spectra) @ ops.ones((spectra.shape[1], 1), "float32") / spectra.shape[1]
        goal = goal / ops.cast(size, self.precision)
        excess = ops.max(ops.convert_to_tensor(self._faces, self.precision) @ ops.transpose(goal), axis=0)
        slack = ops.where(ops.logical_or(excess > _REACHED, self.camera.is_fitted), _SOFT, _EXACT)[:, None]
        problem = spectra / size, goal, slack
        found, is_pending, _ = self._nearest(*problem, _PLAIN_STEPS, damped=False)
        return self._replaced(found, is_pending, self._patient, *problem) * size

    def _patient(self, start: Any, goal: Any, slack: Any) -> Any:
        found, _, missed = self._nearest(start, goal, slack, 80)
        is_out_of_reach = self.ops.logical_and(missed > _REACHED, slack[:, 0] < _SOFT / 2)
        return self._replaced(found, is_out_of_reach, self._soft, start, goal)

    def _soft(self, start: Any, goal: Any) -> Any:
        return self._nearest(start, goal, _SOFT * self.ops.ones_like(goal[:, :1]), 20)[0]

    def _replaced(self, values: Any, where: Any, compute: Callable[..., Any], *inputs: Any) -> Any:
        ops = self.ops
        if self.back_end == "jax":  # It compiles only fixed shapes.
            return ops.cond(ops.any(where), lambda: ops.where(where[:, None], compute(*inputs), values), lambda: values)
        index = ops.nonzero(where)[0]
        if index.shape[0] == 0:  # In a graph the length is unknown, and an empty batch goes through.
            return values
        return ops.scatter_update(values, index[:, None], compute(*(ops.take(part, index, axis=0) for part in inputs)))

    def _nearest(self, start: Any, goal: Any, slack: Any, steps: int, damped: bool = True) -> tuple[Any, Any, Any]:
        """The answer has the form max(0, start + basis · m). Newton steps find m, a number for each channel.

        Also returns which pixels have not converged, and by how much each misses its goal.
        `damped` steps are slower, and cannot overshoot. Pixels lie in columns here, where NumPy is quickest.
        """
        ops, channels = self.ops, self.camera.channels
        precision = self.precision if damped else self._first_precision
        to_colour, to_bands, products, identity = (ops.convert_to_tensor(part, precision) for part in self._constants)
        start, goal, slack = (ops.transpose(ops.cast(part, precision)) for part in (start, goal, slack))
        zeros = ops.zeros_like(slack)

        def spectrum(m: Any) -> Any:
            return ops.maximum(start + to_bands @ m, zeros)

        def dual(m: Any, current: Any) -> Any:
            return ops.sum(current * current, axis=0) / 2 + ops.sum(m * (slack / 2 * m - goal), axis=0)

        def state(step: Any, m: Any, damping: Any) -> tuple[Any, ...]:
            current = spectrum(m)
            return step, m, damping, current, goal - to_colour @ current - slack * m

        def is_pending(residual: Any) -> Any:
            return ops.logical_not(ops.sum(ops.abs(residual), axis=0) <= _CONVERGED)  # True for NaN.

        def newton_step(step: Any, m: Any, damping: Any, current: Any, residual: Any) -> tuple[Any, ...]:
            curvature = products @ ops.cast(current > 0, precision) + (slack + damping) * identity
            trial = m + _solve(ops.reshape(curvature, (channels, channels, -1)), residual, ops)
            if not damped:
                return state(step + 1, trial, damping)
            better = ops.logical_and(is_pending(residual), dual(trial, spectrum(trial)) <= dual(m, current))
            return state(step + 1, ops.where(better, trial, m), ops.where(better, damping / 16, damping * 8))

        *_, found, residual = ops.while_loop(
            lambda step, *rest: ops.logical_and(step < steps, ops.any(is_pending(rest[-1]))),
            newton_step,
            state(0, ops.zeros_like(goal), zeros + (1e-4 if damped else 1e-6)),
        )
        missed = ops.sum(ops.abs(goal - to_colour @ found), axis=0)
        return ops.cast(ops.transpose(found), "float32"), is_pending(residual), missed


def negative_rows(spectra: np.ndarray) -> np.ndarray:
    """The numbers of the rows that have a negative value."""
    if spectra.min() >= 0:
        return np.empty(0, np.intp)
    rows = np.flatnonzero(spectra < 0) // spectra.shape[1]
    return rows[np.diff(rows, prepend=-1) > 0]


def _faces_of(basis: np.ndarray) -> np.ndarray:
    """Directions × channels, along each of which no band responds. So no spectrum has a colour that lies along one.

    They only spare the search for such a spectrum, so they need not be complete.
    """
    normals = np.zeros((1, basis.shape[1]))
    if basis.shape[1] == 3 and len(basis) <= 100:
        normals = np.cross(basis[:, None], basis).reshape(-1, 3)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
    valid = normals[(normals @ basis.T).max(1) < 1e-9]
    return np.unique(valid, axis=0)


def _solve(matrices: Any, vectors: Any, ops: Any) -> Any:
    """Gauss–Jordan elimination along the last axis: far quicker than a library call for each tiny system."""
    count = vectors.shape[0]
    system = ops.concatenate([matrices, vectors[:, None]], axis=1)
    rows = [system[row] for row in range(count)]
    for pivot in range(count):
        unit = rows[pivot] / rows[pivot][pivot]
        rows = [unit if index == pivot else row - row[pivot] * unit for index, row in enumerate(rows)]
    return ops.stack([row[-1] for row in rows])
