"""Chooses the spots that most lower the uncertainty of the process that will spread them.

A process's variance does not depend on the measured values, so this needs no model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfspectral.errors import InputError
from tfspectral.references.discs import Survey
from tfspectral.references.process import SPOT_KERNEL, Centres, Places, spread_out
from tfspectral.threads import serial_blas

NEXT_SPOTS = 10
_GREEDY_SPOTS = 300  # Past so many, each spot matters little, and it is enough to spread them out.
_CANDIDATES, _TARGETS = 1500, 2000
_NOISE, _UNEVEN_NOISE = 0.01, 2.0  # Misplacing the probe on an uneven disc adds noise.
# Powers of a pixel's amplitude: 2 would serve the absolute error alone, and 0 the relative. A plan over several
# photos is for `fit`, which has no model to fall back on in the dark.
_POWER_IN_ONE, _POWER_IN_SEVERAL = 1.4, 0.7
_PIXEL_VARIANCE = 0.05


@dataclass
class Choice:
    """
    Attributes:
        photos: for each spot, the index of its photo's survey.
        centres: spots × 2; the row and column of each.
        next_gain: the share of the remaining uncertainty that `NEXT_SPOTS` more would remove.
    """

    photos: np.ndarray
    centres: np.ndarray
    next_gain: float


@dataclass(frozen=True)
class _Set:
    """Places in several photos."""

    places: Places
    photos: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[Places]) -> "_Set":
        return cls(Places.joined(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts]))

    def __getitem__(self, index: np.ndarray) -> "_Set":
        return _Set(self.places[index], self.photos[index])

    def __add__(self, other: "_Set") -> "_Set":
        return _Set(Places.joined([self.places, other.places]), np.concatenate([self.photos, other.photos]))

    def kernel(self, other: "_Set", is_one_photo: bool) -> np.ndarray:
        """Among several photos, the broad term goes by colour alone, and the local one holds only within a photo."""
        if is_one_photo:
            return Centres(other.places, SPOT_KERNEL).kernel(self.places).T
        broad, local = replace(SPOT_KERNEL[0], position=0), SPOT_KERNEL[1]
        across, within = (Centres(other.places, [term]).kernel(self.places).T for term in (broad, local))
        return across + within * (self.photos[:, None] == other.photos)


def choose_spots(surveys: Sequence[Survey], count: int, rng: np.random.Generator) -> Choice:
    """The next `count` spots after the surveys' earlier ones, in order of worth, so any first few are a good plan."""
    discs, pixels, earlier = (_Set.of([getattr(s, part) for s in surveys]) for part in ("discs", "pixels", "earlier"))
    if len(discs.photos) < count:
        raise InputError(
            f"there are only {len(discs.photos)} even, well-exposed discs for {count} spots: "
            f"ask for fewer, or a smaller radius"
        )
    noise = _NOISE + _UNEVEN_NOISE * np.concatenate([survey.unevenness for survey in surveys]) ** 2
    worth, known = discs.places.amplitudes / noise, len(earlier.photos)
    with serial_blas():
        tried = spread_out(discs.places, worth, _CANDIDATES, SPOT_KERNEL, rng)
        weights = pixels.places.amplitudes.astype(np.float64) ** (
            _POWER_IN_ONE if len(surveys) == 1 else _POWER_IN_SEVERAL
        )
        targets, repeats = _by_weight(weights, rng)
        given = rng.permutation(known)[:_GREEDY_SPOTS]
        steps = min(min(count, _GREEDY_SPOTS - len(given)) + NEXT_SPOTS, len(tried))
        order, variances = _greedy_order(
            earlier[given] + discs[tried],
            np.concatenate([np.full(len(given), _NOISE), noise[tried]]),
            pixels[targets],
            repeats / _TARGETS,
            len(given),
            steps,
        )
        chosen = tried[order[:count]]
        if len(chosen) < count:
            rest = np.delete(np.arange(len(noise)), chosen)
            taken = Places.joined([earlier.places, discs.places[chosen]])
            more = spread_out(discs.places[rest], worth[rest], count - len(chosen), SPOT_KERNEL, rng, taken)
            chosen = np.concatenate([chosen, rest[more]])
    before = count if count <= steps and steps == len(tried) else steps - NEXT_SPOTS
    gain = 1 - np.sqrt((variances[-1] + _PIXEL_VARIANCE) / (variances[before] + _PIXEL_VARIANCE))
    gain *= (len(given) + before) / (known + count)  # In a long plan, the gain falls as one over its length.
    return Choice(discs.photos[chosen], np.vstack([survey.centres for survey in surveys])[chosen], float(gain))


def _by_weight(weights: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """`_TARGETS` draws in proportion to the weights: the indices, and how often each came up."""
    totals = np.cumsum(weights)
    draws = (np.arange(_TARGETS) + rng.random()) / _TARGETS * totals[-1]
    return np.unique(np.searchsorted(totals, draws), return_counts=True)


def _greedy_order(
    candidates: _Set, noise: np.ndarray, targets: _Set, weights: np.ndarray, given: int, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """After the first `given` candidates, each next one that most lowers the weighted variance at the targets.

    Returns their indices among the rest, and that variance before the first and after each. Every spot adds a row
    to a Cholesky factor, from which each candidate's covariances with the targets follow without being stored.
    """
    is_one_photo = len(np.union1d(candidates.photos, targets.photos)) == 1
    among = candidates.kernel(candidates, is_one_photo)
    prior = candidates.kernel(targets, is_one_photo) * np.sqrt(weights, dtype=np.float32)
    at_candidates, at_targets = (np.zeros((given + steps, size), np.float32) for size in prior.shape)
    variance, reach = 1 + noise, np.square(prior, dtype=np.float64).sum(1)
    order, left = [], [1.0]
    for step in range(given + steps):
        best = step if step < given else int((reach / variance).argmax())
        rows, target_rows, deviation = at_candidates[:step], at_targets[:step], np.float32(np.sqrt(variance[best]))
        at_candidates[step] = new = (among[best] - rows[:, best] @ rows) / deviation
        at_targets[step] = learned = (prior[best] - rows[:, best] @ target_rows) / deviation
        gain = float(learned @ learned)
        reach -= new * (2 * (prior @ learned - (target_rows @ learned) @ rows) - new * gain)
        variance = np.maximum(variance - new**2, noise)
        reach[best] = -np.inf
        order.append(best - given)
        left.append(left[-1] - gain)
    return np.array(order[given:], int), np.array(left[given:])
