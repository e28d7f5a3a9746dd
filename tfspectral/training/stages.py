"""Lays a run out as stages: optional pre-training, the validated main stage, and a refit on what was held back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tfspectral.data.patches import Batch, PatchSource, crops, pixel_pools
from tfspectral.data.scenes import WHOLE, Scene
from tfspectral.errors import InputError
from tfspectral.models.gaussian_process import GaussianProcess
from tfspectral.models.geometry import Geometry
from tfspectral.models.regression import LookupTable
from tfspectral.training.recipes import Recipe
from tfspectral.training.regimes import REGIMES, Cycle, Step
from tfspectral.training.supervision import Spots, Supervision

VALIDATION_BATCHES = 4
MAX_HELD_SPOTS = 500
MEASURED_SHARE = 0.5  # Of a per-pixel network's groups, when few spectra are measured; the rest are pseudo-labels.
PRIOR_SHARE = 0.07
_PSEUDO_PIXELS = 2**18
_CONTEXT = 8


@dataclass
class Stage:
    """`rate` gives the learning rate at each of the stage's steps. With `validation`, it ends on its best weights."""

    name: str
    steps: int
    cycle: Cycle
    sources: dict[str, PatchSource]
    rate: Callable[[int], float]
    validation: list[Batch] = field(default_factory=list)
    tolerance: float = 0.0

    def step(self, index: int) -> Step:
        return self.cycle[index % len(self.cycle)]


@dataclass
class StagePlanner:
    supervision: Supervision
    recipe: Recipe
    geometry: Geometry
    seed: int

    def stages(self) -> list[Stage]:
        recipe, supervision = self.recipe, self.supervision
        labelled, validation, refit_labelled = (
            self._from_spots(supervision.spots) if supervision.spots else self._from_scenes()
        )
        refit_steps = int(recipe.steps * recipe.refit_share) if validation and refit_labelled else 0
        main_steps = recipe.steps - refit_steps
        checked = sum(batch.mask.sum() for batch in validation)
        tolerance = max(recipe.tolerance, 2 / max(checked, 1) ** 0.5) if recipe.tolerance else 0
        sources = self._sources(labelled, recipe.cycle)
        stages = [
            Stage(
                "training",
                main_steps,
                recipe.cycle,
                sources,
                lambda step: recipe.rate(step, recipe.steps),
                validation,
                tolerance,
            )
        ]
        if recipe.pretrain_steps:
            cycle, steps = REGIMES["unsupervised"], recipe.pretrain_steps
            stages.insert(
                0, Stage("pre-training", steps, cycle, self._sources([], cycle), lambda step: recipe.rate(step, steps))
            )
        if refit_steps and refit_labelled:
            sources = self._sources(refit_labelled(), recipe.cycle)
            stages.append(
                Stage(
                    "refit",
                    refit_steps,
                    recipe.cycle,
                    sources,
                    lambda step: recipe.rate(main_steps + step, recipe.steps),
                )
            )
        return stages

    @property
    def _per_pixel(self) -> bool:
        return self.geometry.radius == 0

    @property
    def _side(self) -> int:
        """The side of an input patch, which some networks need to be a multiple of something."""
        side = self.recipe.patch + 2 * self.geometry.margin
        return side + -side % self.geometry.multiple

    @cached_property
    def _pictures(self) -> list[Scene]:
        return self._drawable(self.supervision.pictures)

    def _drawable(self, scenes: list[Scene]) -> list[Scene]:
        return pixel_pools(scenes, self.seed) if self._per_pixel and scenes else scenes

    def _source(self, scenes: Sequence[Scene], augment: bool = False) -> PatchSource:
        margin, scale = self.geometry.margin, self.supervision.scale
        shape = (self.recipe.patch**2, 1) if self._per_pixel else (self._side - 2 * margin,) * 2
        sizes = (1.0,) if self._per_pixel else self.recipe.sizes
        return PatchSource(
            scenes, self.supervision.camera.scaled(scale), scale, self.recipe.batch, shape, margin, sizes, augment
        )

    def _sources(self, labelled: list[Scene], cycle: Cycle) -> dict[str, PatchSource]:
        # A nearest-neighbour label does not render to its pixel's colour, so its picture must be kept.
        keeps_pictures = not self.supervision.may_render or (self.supervision.spots and self.recipe.labels == "nearest")
        augment = self.recipe.augment and not keeps_pictures
        if prior := self.supervision.prior:
            if not self._per_pixel:
                raise InputError("--prior applies only to a per-pixel network, such as compact")
            labelled = labelled + [prior] * max(1, round(PRIOR_SHARE * len(labelled)))
        taught = replace(self._source(labelled, augment), teacher=self.supervision.teacher)
        return {step.source: taught if step.source == "labelled" else self._source(self._pictures) for step in cycle}

    def _from_scenes(self) -> tuple[list[Scene], list[Batch], Callable[[], list[Scene]] | None]:
        supervision = self.supervision
        scenes = self._drawable(supervision.labelled + supervision.validation)
        labelled, held = scenes[: len(supervision.labelled)], scenes[len(supervision.labelled) :]
        source = replace(self._source(held), sizes=(1.0,), teacher=supervision.teacher)
        validation = [source.batch(0, number) for number in range(VALIDATION_BATCHES)] if held else []
        return labelled, validation, (lambda: scenes) if supervision.refit_scenes else None

    def _from_spots(self, spots: Spots) -> tuple[list[Scene], list[Batch], Callable[[], list[Scene]] | None]:
        order = np.random.default_rng(self.seed).permutation(len(spots.spectra))
        held, kept = np.split(order, [min(MAX_HELD_SPOTS, len(order) // 10)])
        pictures = self.supervision.pictures
        if self._per_pixel:
            pictures = pixel_pools(pictures, self.seed, _PSEUDO_PIXELS)
        else:
            pictures = crops(pictures, self.recipe.sizes, self._side, self.seed)
        validation = [self._spot_batch(spots, held)] if len(held) else []
        return self._pseudo_cubes(pictures, spots, kept), validation, lambda: self._pseudo_cubes(pictures, spots, order)

    def _pseudo_cubes(self, pictures: list[Scene], spots: Spots, known: np.ndarray) -> list[Scene]:
        camera, colours, spectra = self.supervision.camera, spots.colours[known], spots.spectra[known]
        pixels = np.concatenate([scene.picture[WHOLE].reshape(-1, camera.channels) for scene in pictures])
        if self.recipe.labels == "nearest":
            labels = LookupTable(colours, spectra)(pixels)
        else:
            labels = GaussianProcess(camera.decode(colours), spectra)(camera.decode(pixels))
        parts = np.split(labels, np.cumsum([scene.size[0] * scene.size[1] for scene in pictures])[:-1])
        scenes = [replace(scene, values=part.reshape(*scene.size, -1)) for scene, part in zip(pictures, parts)]
        if self._per_pixel and self.recipe.labels == "smooth":
            draws = np.random.default_rng(self.seed).integers(len(known), size=(2**16, 1))
            share = MEASURED_SHARE * min(1.0, 100 / len(known))
            scenes += [Scene("measured", colours[draws], spectra[draws])] * round(len(scenes) * share / (1 - share))
        return scenes

    def _spot_batch(self, spots: Spots, held: np.ndarray) -> Batch:
        """Each held-back spot in the middle of its own surroundings."""
        spectra = spots.spectra[held] / np.float32(self.supervision.scale)
        if self._per_pixel or spots.pixels is None:
            return Batch(
                spots.colours[None, held, None], spectra[None, :, None], np.ones((1, len(held), 1), np.float32)
            )
        margin = self.geometry.margin
        side = 2 * max(margin, _CONTEXT) + 1
        side += -side % self.geometry.multiple
        offsets = np.arange(side) - side // 2
        patches = []
        for number, row, column in zip(*(axis[held] for axis in vars(spots.pixels).values())):
            scene = self.supervision.pictures[number]
            patches.append(
                scene.picture[
                    np.ix_(
                        np.clip(row + offsets, 0, scene.size[0] - 1), np.clip(column + offsets, 0, scene.size[1] - 1)
                    )
                ]
            )
        mask = np.zeros((len(held), side - 2 * margin, side - 2 * margin), np.float32)
        mask[:, side // 2 - margin, side // 2 - margin] = 1
        return Batch(np.stack(patches), mask[..., None] * spectra[:, None, None], mask)
