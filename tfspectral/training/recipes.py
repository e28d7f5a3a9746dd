"""Recipes: the optimiser, schedule, patches and loss of each paper, and the tuned defaults."""

import math
from dataclasses import dataclass, fields, replace

from tfspectral.training.regimes import FINE_TUNING, REGIMES, Cycle, alternating
from tfspectral.training.settings import Settings

DEFAULT_K = 1000
DEFAULT_LABELLED = 10


@dataclass(frozen=True)
class Recipe:
    """The defaults are the tuned recipe of the efficient CNN.

    Attributes:
        patch: the side of the network's output. A per-pixel network takes patch² pixels from one scene.
        sizes: the factors by which scenes shrink.
        warm_start: whiten the input, and start from a linear regression.
        refit_share: the last part of the steps, which also trains on what was held back for validation.
        checks: how many times a stage is validated. It stops early after `patience` checks without progress.
        tolerance: later weights count as progress while their validation loss is within this share of the lowest.
    """

    steps: int = 3000
    batch: int = 32
    patch: int = 16
    learning_rate: float = 7e-4
    schedule: str = "one_cycle"
    weight_decay: float = 0.0
    beta_2: float = 0.99
    epsilon: float = 1e-7
    spectral_loss: str = "balanced"
    tv_weight: float = 0.1
    sizes: tuple[float, ...] = (1.0, 0.5, 0.25)
    augment: bool = True
    warm_start: bool = True
    labels: str = "smooth"
    cluster_space: str = "chroma"
    cycle: Cycle = ()
    pretrain_steps: int = 0
    refit_share: float = 0.4
    checks: int = 20
    patience: int = 12
    tolerance: float = 0.1

    def rate(self, step: int, steps: int) -> float:
        """The learning rate at `step` of a schedule of `steps`."""
        if self.schedule == "staircase":
            return self.learning_rate * 0.93 ** (step // 50_000)
        if self.schedule == "polynomial":
            return self.learning_rate * (1 - step / steps) ** 1.5
        return self.learning_rate * min((step + 1) / (0.05 * steps), 0.5 + 0.5 * math.cos(math.pi * step / steps))


_PAPER = Recipe(
    batch=64,
    beta_2=0.999,
    augment=False,
    warm_start=False,
    labels="nearest",
    cluster_space="rgb",
    refit_share=0,
    checks=100,
    tolerance=0,
)
CAN_2018 = replace(
    _PAPER,
    steps=400_000,
    patch=20,
    learning_rate=5e-4,
    schedule="staircase",
    epsilon=1e-6,
    spectral_loss="half_mse",
    sizes=(1.0, 0.9, 0.8, 0.7),
    patience=100,
)
SIMONETTO_2019 = replace(
    _PAPER,
    steps=100_000,
    patch=50,
    learning_rate=2e-4,
    schedule="polynomial",
    epsilon=1e-8,
    spectral_loss="mrae",
    sizes=(1.0,),
    patience=20,
)
TUNED = {
    "efficient": Recipe(),
    "hscnn_r": Recipe(steps=1500, batch=16, learning_rate=4e-4),
    "compact": Recipe(steps=6000, patch=10, learning_rate=4e-3, weight_decay=0.1, warm_start=False),
}
_TUNED_OTHER = Recipe(steps=2000, learning_rate=2e-3, warm_start=False)
_TUNED_CYCLES = {"alternated": alternating(3, 1), "pixel_loss": alternating(9, 1)}
_TUNED_STEP_SHARE = {"unsupervised": 0.25, "pixel_loss": 0.6, "alternated": 0.6}


def choose_recipe(settings: Settings, network: str) -> Recipe:
    """The named recipe for this network and regime, with the user's own settings laid over it."""
    regime = settings.regime
    if settings.recipe == "paper":
        is_can = network == "efficient" and regime == "supervised" and settings.protocol != "simonetto2019"
        recipe = CAN_2018 if is_can else SIMONETTO_2019
        pretrains = regime in ("alternated", "pixel_loss") and not settings.init
        cycle = FINE_TUNING if settings.init and regime == "pixel_loss" else REGIMES[regime]
        recipe = replace(recipe, cycle=cycle, pretrain_steps=(settings.steps or recipe.steps) // 10 if pretrains else 0)
    else:
        recipe = TUNED.get(network, _TUNED_OTHER)
        cycle = _TUNED_CYCLES.get(regime, REGIMES[regime])
        if network == "compact" and regime != "unsupervised":  # Its RGB loss is zero by construction.
            cycle = REGIMES["supervised"]
        rate = recipe.learning_rate * (0.5 if settings.init else 1)
        recipe = replace(
            recipe, cycle=cycle, steps=round(recipe.steps * _TUNED_STEP_SHARE.get(regime, 1)), learning_rate=rate
        )
    if settings.rgb_steps is not None and regime != "unsupervised":
        recipe = replace(recipe, cycle=alternating(1, settings.rgb_steps))
    if settings.refit is not None:
        recipe = replace(recipe, refit_share=Recipe.refit_share if settings.refit else 0)
    given = {field.name: getattr(settings, field.name, None) for field in fields(Recipe)}
    return replace(recipe, **{name: value for name, value in given.items() if value is not None})
