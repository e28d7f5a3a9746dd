"""Batches of patches. Every batch is a pure function of its key: the seed and the step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from tfspectral.camera import Camera
from tfspectral.data.augmentation import augment_spectra
from tfspectral.data.scenes import Scene

POOL_PIXELS = 2**21
CROP = 64


class Batch(NamedTuple):
    """`picture` has the network's margin around it. `spectra` are on the 0–1 scale, and zero where there are none."""

    picture: np.ndarray
    spectra: np.ndarray
    mask: np.ndarray


@dataclass
class PatchSource:
    """Draws patches from scenes, each flipped, turned and shrunk at random.

    Attributes:
        camera: for spectra on the 0–1 scale.
        scale: the scenes' value that means 1.
        shape: rows and columns of the network's output. Pools of shuffled pixels have one column.
        sizes: the factors by which a scene may shrink. From 0.5 down, pixels are skipped, which sharpens.
        augment: change the spectra, and render the picture from them again.
        teacher: maps pictures to the spectra, on the 0–1 scale, that replace the true ones.
    """

    scenes: Sequence[Scene]
    camera: Camera
    scale: float
    count: int
    shape: tuple[int, int]
    margin: int = 0
    sizes: tuple[float, ...] = (1.0,)
    augment: bool = False
    teacher: Callable[[np.ndarray], np.ndarray] | None = None

    def batch(self, *key: int) -> Batch:
        rng = np.random.default_rng(key)
        shape = (self.count, *(side + 2 * self.margin for side in self.shape))
        picture = np.zeros((*shape, self.camera.channels), np.float32)
        spectra = np.zeros((*shape, len(self.camera.wavelengths)), np.float32)
        mask = np.zeros(shape, np.float32)
        for index, draws in enumerate(rng.random((self.count, 5)).tolist()):
            scene = self.scenes[int(draws[0] * len(self.scenes))]
            region, shrink = place_patch(scene.size, shape[1:], self.sizes, draws[1:4])
            turn = int(draws[4] * 8) if shape[1] == shape[2] else 0
            if not self.augment:
                picture[index] = _turned(_fitted(scene.picture[region], shape[1:], shrink, "edge"), turn)
            if scene.values is not None:
                spectra[index] = _turned(_fitted(scene.values[region], shape[1:], shrink, "edge"), turn)
            mask[index] = (
                _turned(_fitted(scene.valid(region)[..., None], shape[1:], shrink, "constant"), turn)[..., 0] > 0.999
            )
        if self.scale != 1:
            spectra /= np.float32(self.scale)
        if self.augment:
            augment_spectra(spectra, mask, self.camera.wavelengths, rng)
            picture = self.camera.capture(spectra)
        if self.teacher:
            spectra = self.teacher(picture)
        inner = np.s_[:, self.margin : shape[1] - self.margin, self.margin : shape[2] - self.margin]
        return Batch(picture, np.ascontiguousarray(spectra[inner]), np.ascontiguousarray(mask[inner]))


def place_patch(
    size: tuple[int, ...], shape: tuple[int, ...], sizes: Sequence[float], draws: Sequence[float]
) -> tuple[tuple[slice, ...], bool]:
    """A region of a scene, from three uniform draws, and whether it must still be shrunk to `shape`."""
    possible = [factor for factor in sizes if shape[0] / factor <= size[0] and shape[1] / factor <= size[1]] or [1.0]
    factor = possible[int(draws[0] * len(possible))]
    region = []
    for length, side, draw in zip(size, shape, draws[1:]):
        extent = min(length, round(side / factor))
        start = int(draw * (length - extent + 1))
        region.append(slice(start, start + extent, round(1 / factor) if factor <= 0.5 else 1))
    return tuple(region), 0.5 < factor < 1


def _fitted(block: np.ndarray, shape: tuple[int, ...], shrink: bool, padding: str) -> np.ndarray:
    if shrink:
        rows = _shrinking(block.shape[0], shape[0]) @ block.reshape(len(block), -1).astype(np.float32, copy=False)
        return _shrinking(block.shape[1], shape[1]) @ rows.reshape(shape[0], *block.shape[1:])
    if block.shape[:2] == shape:
        return block
    missing = [(gap // 2, gap - gap // 2) for gap in (shape[0] - block.shape[0], shape[1] - block.shape[1], 0)]
    return np.pad(block, missing, padding)  # type: ignore[call-overload]


@cache
def _shrinking(source: int, target: int) -> np.ndarray:
    """Target × source weights of a triangle filter as wide as the shrinking."""
    step = source / target
    weights = np.maximum(0, 1 - np.abs((np.arange(target)[:, None] + 0.5) * step - 0.5 - np.arange(source)) / step)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _turned(block: np.ndarray, turn: int) -> np.ndarray:
    block = block[:: -1 if turn & 1 else 1, :: -1 if turn & 2 else 1]
    return block.swapaxes(0, 1) if turn & 4 else block


def pixel_pools(scenes: Sequence[Scene], seed: int, total: int = POOL_PIXELS) -> list[Scene]:
    """Each scene as one column of its valid pixels in random order, so that any run of rows is a fair sample."""
    rng = np.random.default_rng(seed)
    return [scene.part(scene.random_pixels(max(256, min(2**16, total // len(scenes))), rng)) for scene in scenes]


def crops(scenes: Sequence[Scene], sizes: Sequence[float], side: int, seed: int) -> list[Scene]:
    """The scenes in memory, or as many random crops of them as `POOL_PIXELS` allows."""
    if sum(scene.size[0] * scene.size[1] for scene in scenes) <= POOL_PIXELS:
        return [scene.part(np.s_[:, :]) for scene in scenes]
    side = max(CROP, side)
    skipping = [factor for factor in sizes if factor <= 0.5 or factor == 1]
    draws = np.random.default_rng(seed).random((max(len(scenes), POOL_PIXELS // side**2), 3))
    chosen = [scenes[index % len(scenes)] for index in range(len(draws))]
    return [scene.part(place_patch(scene.size, (side, side), skipping, draw)[0]) for scene, draw in zip(chosen, draws)]
