"""Orders candidate colours so that any first n of them cover the photos' colours."""

import numpy as np
from scipy.spatial import KDTree

from tfspectral.models.features import chromaticity_and_brightness, colour_position
from tfspectral.threads import serial_blas

BRIGHTNESS_WEIGHT = 0.07
_CANDIDATES_PER_PICK = 200
_BLOCK_VALUES = 2**17  # So many stay in the processor's cache.


def covering_order(
    candidates: np.ndarray,
    preference: np.ndarray,
    everywhere: np.ndarray,
    known: np.ndarray,
    k: int,
    rng: np.random.Generator,
) -> list[int]:
    """Greedily, the candidate that most shortens the distance from the photos' colours to their nearest spot.

    Colours are linear, and `known` ones have a spot already. Bright colours count for more, since they make the
    absolute error. `preference` multiplies each candidate's worth.
    """
    positions, targets, spots = (colour_position(c, BRIGHTNESS_WEIGHT) for c in (candidates, everywhere, known))
    brightness = chromaticity_and_brightness(everywhere)[1][:, 0]
    # Each colour is stood for by its nearest candidate, so the work does not grow with the photos.
    owners = KDTree(positions, balanced_tree=False).query(targets, workers=-1)[1]
    weights = np.bincount(owners, 1 + brightness / brightness.mean(), len(positions))
    needed = np.flatnonzero(weights)
    own_gaps = _squared_gaps(spots, positions) if len(spots) else np.ones(len(positions))
    cover = _Cover(positions, needed, weights[needed], own_gaps[needed])
    free, refreshed = np.ones(len(positions), bool), 0
    chosen: list[int] = []
    with serial_blas():
        while (before := len(chosen)) < k:
            if before > 2 * refreshed:  # These only keep a long plan going once the needed colours are covered.
                own_gaps = np.minimum(own_gaps, _squared_gaps(positions[chosen[refreshed:]], positions))
                refreshed = before
            odds = 1e-3 * own_gaps + 1e-12
            odds[needed] += cover.shortfall()
            totals = np.cumsum(odds * free)
            # Finding the odds is costly, so late in a long plan they serve many picks.
            picks = 1 if before < _CANDIDATES_PER_PICK else min(before // 10, k - before)
            count = max(2, min(_CANDIDATES_PER_PICK, 20_000 // (1 + before)))
            for tried in np.searchsorted(totals, totals[-1] * (1 - rng.random((picks, count)))):
                best = int(tried[(cover.gains(tried) * preference[tried]).argmax()])
                if free[best]:
                    chosen.append(best)
                    free[best] = False
                    cover.add(best)
    return chosen


def _squared_gaps(spots: np.ndarray, points: np.ndarray) -> np.ndarray:
    return KDTree(spots).query(points, workers=-1)[0] ** 2


class _Cover:
    """Each needed colour's squared gap to its nearest spot.

    What a candidate c would take off the gap at n is gap² − |c|² + 2 c·n − |n|², which is one matrix product.
    """

    def __init__(self, positions: np.ndarray, needed: np.ndarray, weights: np.ndarray, gaps: np.ndarray) -> None:
        centred = (positions - positions[needed].mean(0)).astype(np.float32)
        squares, ones = np.square(centred).sum(1), np.ones(len(centred), np.float32)
        self._candidates = np.column_stack([2 * centred, -squares, ones])
        self._squares, self._weights = squares[needed], weights.astype(np.float32)
        self._needed = np.vstack([centred[needed].T, ones[needed], gaps - self._squares], dtype=np.float32)
        self._needed = np.ascontiguousarray(self._needed)
        self._zeros = np.zeros((1 + _BLOCK_VALUES // len(needed), len(needed)), np.float32)
        self._scratch = np.empty_like(self._zeros)

    def shortfall(self) -> np.ndarray:
        return self._weights * np.maximum(self._needed[-1] + self._squares, 0)

    def gains(self, tried: np.ndarray) -> np.ndarray:
        step = len(self._scratch)
        return np.concatenate([self._taken(tried[at : at + step]) @ self._weights for at in range(0, len(tried), step)])

    def add(self, candidate: int) -> None:
        self._needed[-1] -= self._taken(np.array([candidate]))[0]

    def _taken(self, tried: np.ndarray) -> np.ndarray:
        taken = np.matmul(self._candidates[tried], self._needed, out=self._scratch[: len(tried)])
        return np.maximum(taken, self._zeros[: len(tried)], out=taken)
