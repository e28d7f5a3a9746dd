"""Spreads a few known spectra over all the colours of the training pictures."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from tfspectral.camera import Camera
from tfspectral.data.scenes import Scene
from tfspectral.models.augmentation import changed, draw_changes
from tfspectral.models.features import chromaticity_and_brightness, colour_position
from tfspectral.models.gaussian_process import GaussianProcess, Kernel
from tfspectral.strips import spans
from tfspectral.threads import in_parallel

KERNEL = Kernel(brightness_weight=0.1, length=0.3, noise=0.1)  # It beat one that is tuned to the few spectra at hand.
_BLOCK = 2**13
_DRAWN_SPECTRA, _CHANGES, _ANCHORS = 4096, 3, 1000


def smooth_labels(camera: Camera, colours: np.ndarray, spectra: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """A spectrum for each of `pixels` (n × channels), from the known `spectra` of `colours`.

    A Gaussian process spreads the spectra's fourth roots, so that a band's error is in proportion to its value.
    That loses the colour, so it spreads the camera's response too. Each band then moves, in proportion, to give it.
    """
    known, matrix = camera.decode(colours), camera.matrix.astype(np.float32)
    level = chromaticity_and_brightness(known)[1]
    roots = level * (np.maximum(spectra, 0) / level) ** 0.25
    process = GaussianProcess(known, np.hstack([roots, spectra @ matrix]), KERNEL)
    pairs = (matrix[:, :, None] * matrix[:, None]).reshape(len(matrix), -1)
    ridge = 1e-6 * np.eye(camera.channels, dtype=np.float32)

    def labelled(block: slice) -> np.ndarray:
        linear = camera.decode(pixels[block])
        spread, response = np.hsplit(process(linear), [len(matrix)])
        brightness = chromaticity_and_brightness(linear)[1]
        guess = brightness * np.square(np.square(spread / brightness))
        room = guess + 1e-3 * guess.mean(1, keepdims=True) + 1e-12
        system = (room @ pairs).reshape(len(linear), *ridge.shape)
        system += ridge * np.trace(system, axis1=1, axis2=2)[:, None, None]
        change = np.linalg.solve(system, (response - guess @ matrix)[..., None])[..., 0]
        return np.maximum(guess + room * (change @ matrix.T), 0)

    return np.concatenate(in_parallel(labelled, spans(len(pixels), _BLOCK)))


def guessed_labels(camera: Camera, scale: float, scenes: Sequence[Scene], seed: int, pixels: np.ndarray) -> np.ndarray:
    """A spectrum for each of `pixels` (n × channels), from a few `scenes` that lack most of their colours.

    Their spectra are changed again and again, to reach other colours. The ones nearest to the pixels are spread.
    """
    rng, count = np.random.default_rng(seed), -(-_DRAWN_SPECTRA // len(scenes))
    rounds = [np.concatenate([scene.values[scene.random_pixels(count, rng)] for scene in scenes]) / np.float32(scale)]
    for _ in range(_CHANGES):
        rounds.append(changed(rounds[-1], draw_changes(len(rounds[0]), camera.wavelengths, rng)))
    spectra = np.concatenate(rounds)[:, 0] * np.float32(scale)
    colours = camera.capture(spectra)
    sample = camera.decode(rng.choice(pixels, 32 * _ANCHORS))
    odds = np.sqrt(chromaticity_and_brightness(sample)[1][:, 0], dtype=np.float64)
    wanted = colour_position(rng.choice(sample, _ANCHORS, p=odds / odds.sum()))
    nearest = np.unique(KDTree(colour_position(camera.decode(colours))).query(wanted)[1])
    return np.minimum(smooth_labels(camera, colours[nearest], spectra[nearest], pixels), spectra.max())
