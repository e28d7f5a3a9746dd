"""Lays a run out as stages: optional pre-training, the validated main stage, and a refit on what was held back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np

from tfspectral.data.degradation import Degradation
from tfspectral.data.patches import PatchSource, crops, pixel_pools
from tfspectral.data.scenes import WHOLE, Scene
from tfspectral.errors import InputError
from tfspectral.models.batches import Batch
from tfspectral.models.geometry import Geometry
from tfspectral.models.regression import LookupTable
from tfspectral.training.labels import guessed_labels, smooth_labels
from tfspectral.training.recipes import PRETRAINING, RunRecipe
from tfspectral.training.regimes import Cycle
from tfspectral.training.settings import Settings
from tfspectral.training.supervision import Spots, Supervision

REFIT_SHARE = 0.4
VALIDATION_BATCHES = 4
MAX_HELD_SPOTS = 500
MEASURED_SHARE = 0.5  # Of a per-pixel network's groups, when few spectra are measured; the rest are pseudo-labels.
PRIOR_SHARE = 0.07
_PSEUDO_PIXELS = 2**18
_CONTEXT = 8


@dataclass
class Stage:
    """With `validation`, it ends on its best weights.

    Attributes:
        sources: makes the patches of each source that the cycle names.
        schedule: where it starts on the learning rate's schedule, and that schedule's length.
    """

    name: str
    steps: int
    cycle: Cycle
    sources: Callable[[], dict[str, PatchSource]]
    schedule: tuple[int, int]
    validation: list[Batch] = field(default_factory=list)
    tolerance: float = 0.0


@dataclass
class StagePlanner:
    supervision: Supervision
    settings: Settings
    recipe: RunRecipe
    geometry: Geometry

    def __post_init__(self) -> None:
        supervision, refuse = self.supervision, self.settings.refuse
        self.seed = self.settings.seed
        self.degradation = Degradation.parse(self.settings.degrade, ("noise", "jpeg", "exposure"))
        self._per_pixel = self.geometry.radius == 0 and not self.degradation.jpeg  # JPEG needs a pixel's neighbours.
        # A nearest-neighbour label does not render to its pixel's colour, so its picture must be kept.
        self._may_change = supervision.may_render and not (supervision.spots and supervision.spots.labels == "nearest")
        if not self._may_change:
            refuse("needs pictures that are rendered from the spectra: not given ones, nor nearest labels", "augment")
        if not self._per_pixel:
            refuse("applies only to a per-pixel network, and not with --degrade jpeg", "prior")
        if self.degradation.jpeg and supervision.camera.channels not in (1, 3):
            refuse(f"jpeg: a JPEG cannot hold {supervision.camera.channels} channels", "degrade")

    def stages(self) -> list[Stage]:
        recipe, spots = self.recipe, self.supervision.spots
        validation = self._spot_batches(spots) if spots else self._scene_batches()
        may_refit = bool(validation and (spots or self.supervision.refit_scenes))
        if not may_refit:
            self.settings.refuse("needs validation spectra that may be trained on, and this run has none", "refit")
        refit_steps = int(recipe.steps * REFIT_SHARE) if may_refit and recipe.refit else 0
        main_steps, first_steps = recipe.steps - refit_steps, recipe.pretrain_steps
        checked = sum(batch["mask"].sum() for batch in validation)
        tolerance = max(recipe.tolerance, 2 / max(checked, 1) ** 0.5) if recipe.tolerance else 0
        first, main = cache(partial(self.sources, PRETRAINING)), cache(partial(self.sources, recipe.cycle))
        last = partial(self.sources, recipe.cycle, with_held=True)
        stages = [
            Stage("pre-training", first_steps, PRETRAINING, first, (0, first_steps)),
            Stage("training", main_steps, recipe.cycle, main, (0, recipe.steps), validation, tolerance),
            Stage("refit", refit_steps, recipe.cycle, last, (main_steps, recipe.steps)),
        ]
        return [stage for stage in stages if stage.steps]

    def sources(self, cycle: Cycle, with_held: bool = False) -> dict[str, PatchSource]:
        """The patches of each source in the cycle. `with_held` adds the spectra that validation holds back."""
        makers = {
            "pictures": lambda: self._source(self._pictures),
            "labelled": lambda: self._with_spectra(self._labelled(with_held)),
            "guessed": lambda: self._with_spectra(self._guessed),
        }
        return {name: makers[name]() for name in dict.fromkeys(step.source for step in cycle)}

    @property
    def _side(self) -> int:
        """The side of an input patch, which some networks need to be a multiple of something."""
        side = self.recipe.patch + 2 * self.geometry.margin
        return side + -side % self.geometry.multiple

    @cached_property
    def _pictures(self) -> list[Scene]:
        return self._drawable(self.supervision.pictures)

    @cached_property
    def _scenes(self) -> list[Scene]:
        """The labelled ones, and then those that are held back."""
        return self._drawable(self.supervision.labelled + self.supervision.validation)

    @cached_property
    def _spot_order(self) -> list[np.ndarray]:
        """The numbers of the spots that are held back, and of the others."""
        count = len(self.supervision.spots.spectra) if self.supervision.spots else 0
        return np.split(np.random.default_rng(self.seed).permutation(count), [min(MAX_HELD_SPOTS, count // 10)])

    def _drawable(self, scenes: list[Scene]) -> list[Scene]:
        return pixel_pools(scenes, self.seed) if self._per_pixel and scenes else scenes

    def _source(self, scenes: Sequence[Scene]) -> PatchSource:
        margin, scale = self.geometry.margin, self.supervision.scale
        shape = (self.recipe.patch**2, 1) if self._per_pixel else (self._side - 2 * margin,) * 2
        sizes = (1.0,) if self._per_pixel else self.recipe.sizes
        return PatchSource(
            scenes, self.supervision.camera.scaled(scale), scale, self.recipe.batch, shape, margin, sizes
        )

    def _with_spectra(self, scenes: list[Scene]) -> PatchSource:
        augment, teacher = self.recipe.augment and self._may_change, self.supervision.teacher
        return replace(self._source(scenes), augment=augment, teacher=teacher, degradation=self.degradation)

    def _labelled(self, with_held: bool) -> list[Scene]:
        supervision = self.supervision
        if supervision.spots:
            return self._spread(supervision.spots, with_held)
        if not supervision.labelled:
            raise InputError(f"--regime {self.settings.regime} has a step on spectra, and claims none")
        scenes = self._scenes[: None if with_held else len(supervision.labelled)]
        return scenes + ([supervision.prior] * max(1, round(PRIOR_SHARE * len(scenes))) if supervision.prior else [])

    @cached_property
    def _guessed(self) -> list[Scene]:
        """The pictures, labelled from changed spectra of the labelled ones."""
        camera, scale = self.supervision.camera, self.supervision.scale
        return self._labelled_by(partial(guessed_labels, camera, scale, self._labelled(False), self.seed))

    def _spread(self, spots: Spots, with_held: bool) -> list[Scene]:
        """The pictures, labelled from the spots."""
        known = np.concatenate(self._spot_order[0 if with_held else 1 :])
        colours, spectra = spots.colours[known], spots.spectra[known]
        if spots.labels == "nearest":
            return self._labelled_by(LookupTable(colours, spectra))
        scenes = self._labelled_by(partial(smooth_labels, self.supervision.camera, colours, spectra))
        if self._per_pixel:
            draws = np.random.default_rng(self.seed).integers(len(known), size=(2**16, 1))
            share = MEASURED_SHARE * min(1.0, 100 / len(known))
            scenes += [Scene("measured", colours[draws], spectra[draws])] * round(len(scenes) * share / (1 - share))
        return scenes

    def _labelled_by(self, label: Callable[[np.ndarray], np.ndarray]) -> list[Scene]:
        """Parts of the pictures, with the spectra that `label` gives to their pixels × channels."""
        pictures = self.supervision.pictures
        if self._per_pixel:
            pictures = pixel_pools(pictures, self.seed, _PSEUDO_PIXELS)
        else:
            pictures = crops(pictures, self.recipe.sizes, self._side, self.seed)
        labels = label(np.concatenate([scene.picture[WHOLE].reshape(-1, scene.picture.shape[2]) for scene in pictures]))
        parts = np.split(labels, np.cumsum([scene.size[0] * scene.size[1] for scene in pictures])[:-1])
        return [replace(scene, values=part.reshape(*scene.size, -1)) for scene, part in zip(pictures, parts)]

    def _scene_batches(self) -> list[Batch]:
        held = self._scenes[len(self.supervision.labelled) :]
        source = self._with_spectra(held) if self.supervision.labelled else self._source(held)
        source = replace(source, sizes=(1.0,), augment=False, holds=False)
        return [source.batch(0, number) for number in range(VALIDATION_BATCHES)] if held else []

    def _spot_batches(self, spots: Spots) -> list[Batch]:
        """Each held-back spot in the middle of its own surroundings."""
        held = self._spot_order[0]
        if not len(held):
            return []
        spectra = spots.spectra[held] / np.float32(self.supervision.scale)
        margin = self.geometry.margin
        side = 1 if self.geometry.radius == 0 else 2 * max(margin, _CONTEXT) + 1
        side += -side % self.geometry.multiple

        def surroundings(number: int, *place: int) -> np.ndarray:
            scene, offsets = self.supervision.pictures[number], np.arange(side) - side // 2
            return scene.picture[np.ix_(*(np.clip(at + offsets, 0, size - 1) for at, size in zip(place, scene.size)))]

        pictures = np.stack(list(map(surroundings, *(axis[held] for axis in vars(spots.pixels).values()))))
        mask = np.zeros((len(held), side - 2 * margin, side - 2 * margin), np.float32)
        mask[:, side // 2 - margin, side // 2 - margin] = 1
        batch = {"picture": pictures, "spectra": mask[..., None] * spectra[:, None, None], "mask": mask}
        if self.geometry.radius == 0:  # One patch of them all, as in training.
            return [{name: part.swapaxes(0, 1) for name, part in batch.items()}]
        return [batch]
