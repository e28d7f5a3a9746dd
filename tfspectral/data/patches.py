"""Cuts batches of patches from scenes. Every batch is a pure function of its key: the seed and the step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tfspectral.camera import Camera
from tfspectral.data.degradation import CLEAN, Degradation, through_jpeg
from tfspectral.data.scenes import WHOLE, Scene
from tfspectral.models.augmentation import draw_changes
from tfspectral.models.batches import Batch, rendered

POOL_PIXELS = 2**21
CROP = 64
HELD_BYTES = 2 * 2**30  # Rendered and shrunk scenes stay in memory up to this size.
DEGRADED_SHARES = (0.5, 0.4, 0.25)  # Of the patches: for noise, exposure and JPEG.
_JPEG_BLOCK = 16


@dataclass
class PatchSource:
    """Draws patches from scenes, each flipped, turned and shrunk at random.

    Attributes:
        camera: for spectra on the 0–1 scale.
        scale: the scenes' value that means 1.
        shape: rows and columns of the network's output. Pools of shuffled pixels have one column.
        sizes: the factors by which a scene may shrink. From 0.5 down, pixels are skipped, which sharpens.
        augment: give the spectra with random changes, and leave the step to render their pictures.
        teacher: maps pictures to the spectra, on the 0–1 scale, that replace the true ones.
        degradation: the strengths of what happens to some of the pictures.
        holds: render and shrink the scenes once, if they fit in memory. That repays only many batches.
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
    degradation: Degradation = CLEAN
    holds: bool = True

    @cached_property
    def _outer(self) -> tuple[int, int]:
        return self.shape[0] + 2 * self.margin, self.shape[1] + 2 * self.margin

    @cached_property
    def _views(self) -> list[list[tuple[Scene, int]]]:
        """Each scene at each size that a patch fits in, with the stride to read it at."""
        shrunk_area = sum(size**2 for size in self.sizes if 0.5 < size < 1)
        depth = self.camera.channels * (1 + shrunk_area) + len(self.camera.wavelengths) * shrunk_area
        holds = self.holds and 4 * depth * sum(np.prod(scene.size) for scene in self.scenes) <= HELD_BYTES

        def at_sizes(scene: Scene) -> list[tuple[Scene, int]]:
            if holds and not self.augment:
                scene = replace(scene, picture=scene.picture[WHOLE])
            sizes = _possible(self.sizes, scene.size, self._outer)
            shrunk = (_shrunk(scene, size) for size in sizes if 0.5 < size < 1)
            strided = [(scene, round(1 / size)) for size in sizes if not 0.5 < size < 1]
            return strided + [(each.part(WHOLE) if holds else each, 1) for each in shrunk]

        return [at_sizes(scene) for scene in self.scenes]

    def batch(self, *key: int, share: slice = slice(None)) -> Batch:
        """Some or all of the batch's patches. A share must start at an even one, since changes work on pairs."""
        rng = np.random.default_rng(key)
        batch: Batch = self._cut(rng.random((self.count, 5))[share])
        if self.augment:
            changes = draw_changes(self.count, self.camera.wavelengths, rng)
            batch["changes"] = {name: values[share] for name, values in changes.items()}
        if self.teacher or self.degradation:
            batch = rendered(batch, self.camera)
        if self.teacher:
            batch["spectra"] = self.teacher(batch["picture"])[(slice(None), *self._inner)]
        if self.degradation:
            self._degrade(batch, rng.integers(2**63, size=self.count)[share])
        return batch

    @cached_property
    def _inner(self) -> tuple[slice, ...]:
        return tuple(slice(self.margin, self.margin + side) for side in self.shape)

    def _cut(self, draws: np.ndarray) -> Batch:
        bands, outer, inner = len(self.camera.wavelengths), self._outer, self._inner
        parts: dict[str, tuple[str, int, tuple[slice, ...]]] = {"picture": ("picture", self.camera.channels, WHOLE)}
        parts = {"originals": ("values", bands, WHOLE)} if self.augment else parts
        if not self.augment and self.scenes[0].values is not None:
            parts["spectra"] = "values", bands, inner
        batch = {
            name: _aligned((len(draws), *(outer if kept is WHOLE else self.shape), depth))
            for name, (_, depth, kept) in parts.items()
        }
        mask = np.ones((len(draws), *self.shape), np.float32)
        for index, (which, size, top, left, turn) in enumerate(draws.tolist()):
            views = self._views[int(which * len(self.scenes))]
            scene, stride = views[int(size * len(views))]
            region, turn = _region(scene.size, outer, stride, (top, left)), int(turn * 8) * (outer[0] == outer[1])
            for name, (raster, _, kept) in parts.items():
                block = getattr(scene, raster)[region]
                _as_pixels(batch[name][index])[:] = _turned(_as_pixels(_padded(block, outer, "edge")), turn)[kept]
            if scene.mask is not None or block.shape[:2] != outer:
                mask[index] = _turned(_padded(scene.valid(region), outer, "constant"), turn)[inner]
        for name in batch.keys() - {"picture"} if self.scale != 1 else ():
            batch[name] /= np.float32(self.scale)
        return batch | {"mask": mask}

    def _degrade(self, batch: Batch, seeds: np.ndarray) -> None:
        """Each kind befalls some patches. Noise varies up to twice either way, and exposure up to its factor."""
        camera, pictures, strength, compressed = self.camera, batch["picture"], self.degradation, []
        for index, rng in enumerate(map(np.random.default_rng, seeds)):
            noisy, exposed, saved = rng.random(3) < DEGRADED_SHARES
            drawn = Degradation(
                noise=strength.noise * 2 ** rng.uniform(-1, 1) if noisy and strength.noise else None,
                exposure=strength.exposure ** rng.uniform(-1, 1) if exposed and strength.exposure else None,
            )
            if drawn.noise or drawn.exposure:
                pictures[index] = drawn.picture(camera.decode(pictures[index]), camera, rng)
                batch["spectra"][index] *= drawn.exposure or 1
            compressed += [index] * bool(saved)
        if strength.jpeg and compressed:  # One tall JPEG holds them all, with a block between each and the next.
            height = pictures.shape[1]
            apart = np.pad(
                pictures[compressed],
                [(0, 0), (_JPEG_BLOCK, _JPEG_BLOCK + -height % _JPEG_BLOCK), (0, 0), (0, 0)],
                "edge",
            )
            tall = through_jpeg(np.concatenate(apart), camera, int(strength.jpeg))
            pictures[compressed] = tall.reshape(apart.shape)[:, _JPEG_BLOCK : _JPEG_BLOCK + height]


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """An empty array that starts at a multiple of 64 bytes, which TensorFlow takes without a copy."""
    size = int(np.prod(shape))
    spare = np.empty(size + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][:size].reshape(shape)


def _as_pixels(block: np.ndarray) -> np.ndarray:
    """Rows × columns of whole float32 pixels, which NumPy moves sooner than their bands."""
    block = block if block.dtype == np.float32 and block.strides[2] == 4 else np.ascontiguousarray(block, np.float32)
    return block.view(f"V{4 * block.shape[2]}")[..., 0]


def _possible(sizes: Sequence[float], size: tuple[int, int], shape: tuple[int, int]) -> list[float]:
    return [factor for factor in sizes if shape[0] <= factor * size[0] and shape[1] <= factor * size[1]] or [1.0]


def _region(size: tuple[int, int], shape: tuple[int, int], stride: int, draws: Sequence[float]) -> tuple[slice, ...]:
    """A place for `shape` in a scene, from two uniform draws."""
    height, width = min(size[0], shape[0] * stride), min(size[1], shape[1] * stride)
    top, left = int(draws[0] * (size[0] - height + 1)), int(draws[1] * (size[1] - width + 1))
    return slice(top, top + height, stride), slice(left, left + width, stride)


def _padded(block: np.ndarray, shape: tuple[int, int], mode: Any) -> np.ndarray:
    if block.shape[:2] == shape:
        return block
    gaps = (shape[0] - block.shape[0], shape[1] - block.shape[1], 0)
    return np.pad(block, [(gap // 2, gap - gap // 2) for gap in gaps[: block.ndim]], mode)


def _turned(block: np.ndarray, turn: int) -> np.ndarray:
    block = block[:: -1 if turn & 1 else 1, :: -1 if turn & 2 else 1]
    return block.swapaxes(0, 1) if turn & 4 else block


@dataclass
class _Shrunk:
    """A raster through a triangle filter as wide as the shrinking. A mask holds where all that it covers holds."""

    source: Any
    factor: float

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return (*(int(side * self.factor) for side in self.source.shape[:2]), *self.source.shape[2:])

    def __getitem__(self, region: tuple[slice, ...]) -> np.ndarray:
        (rows, down), (columns, across) = (self._filter(region[axis], axis) for axis in (0, 1))
        block = self.source[rows, columns]
        shorter = down @ block.reshape(len(block), -1).astype(np.float32, copy=False)
        shrunk = across @ shorter.reshape(len(down), block.shape[1], -1)
        return shrunk if block.ndim == 3 else shrunk[..., 0] > 0.999

    def _filter(self, span: slice, axis: int) -> tuple[slice, np.ndarray]:
        centres = (np.arange(*span.indices(self.shape[axis])) + 0.5) / self.factor - 0.5
        first, stop = max(0, int(centres[0]) - 1), min(self.source.shape[axis], int(centres[-1]) + 3)
        weights = np.maximum(0, 1 - np.abs(centres[:, None] - np.arange(first, stop)) * self.factor)
        return slice(first, stop), (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _shrunk(scene: Scene, factor: float) -> Scene:
    rasters = {name: getattr(scene, name) for name in ("picture", "values", "mask")}
    shrunk: dict[str, Any] = {name: _Shrunk(raster, factor) for name, raster in rasters.items() if raster is not None}
    return replace(scene, **shrunk)


def pixel_pools(scenes: Sequence[Scene], seed: int, total: int = POOL_PIXELS) -> list[Scene]:
    """Each scene as one column of its valid pixels in random order, so that any run of rows is a fair sample.

    A scene that is one column already keeps all of its pixels.
    """
    rng, count = np.random.default_rng(seed), max(256, min(2**16, total // len(scenes)))
    return [scene.part(scene.random_pixels(scene.size[0] if scene.size[1] == 1 else count, rng)) for scene in scenes]


def crops(scenes: Sequence[Scene], sizes: Sequence[float], side: int, seed: int) -> list[Scene]:
    """The scenes in memory, or as many random crops of them as `POOL_PIXELS` allows."""
    if sum(scene.size[0] * scene.size[1] for scene in scenes) <= POOL_PIXELS:
        return [scene.part(WHOLE) for scene in scenes]
    shape = (max(CROP, side),) * 2
    skipping = [factor for factor in sizes if not 0.5 < factor < 1]

    def crop(scene: Scene, size: float, *corner: float) -> Scene:
        factors = _possible(skipping, scene.size, shape)
        return scene.part(_region(scene.size, shape, round(1 / factors[int(size * len(factors))]), corner))

    draws = np.random.default_rng(seed).random((max(len(scenes), POOL_PIXELS // shape[0] ** 2), 3))
    return [crop(scenes[index % len(scenes)], *draw) for index, draw in enumerate(draws)]
