"""A regime is data: a cycle of steps, its own options, and the spectra that it may see.

Each file here defines one, as `REGIME`. The command reads them all as it starts, so they import nothing heavy.
"""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tfspectral.training.options import Options

if TYPE_CHECKING:
    from tfspectral.camera import Camera
    from tfspectral.data.scenes import Scene
    from tfspectral.training.pixel_choice import Pixels


@dataclass(frozen=True)
class Step:
    """
    Attributes:
        source: "labelled" patches have the spectra that the regime sees, and "pictures" have none. "guessed" ones
            are the pictures, with spectra guessed from the labelled ones.
        losses: any of "spectral", "rgb" and "variation".
    """

    source: str
    losses: tuple[str, ...]


SPECTRAL = Step("labelled", ("spectral",))
GUESSED = Step("guessed", ("spectral",))
RGB = Step("pictures", ("rgb",))
SMOOTH_RGB = Step("pictures", ("rgb", "variation"))

Cycle = tuple[Step, ...]


def alternating(spectral_steps: int, rgb_steps: int) -> Cycle:
    return (SPECTRAL,) * spectral_steps + (RGB,) * rgb_steps


@dataclass(frozen=True)
class Offer:
    """What a regime chooses its spectra from. No scene here has any.

    Attributes:
        train, validation: the protocol's scenes.
        usable: all that may be trained on, in the seed's order. Some protocols lend their validation scenes.
        camera: None until it has been fitted to given pictures.
        options: the regime's own.
        as_published: whether the recipe is the paper's.
    """

    train: list["Scene"]
    validation: list["Scene"]
    usable: list["Scene"]
    camera: "Camera | None"
    options: Any
    as_published: bool
    seed: int


@dataclass(frozen=True)
class Claim:
    """The spectra that a regime sees.

    Attributes:
        scenes: those of the offer whose cubes it trains on.
        held: those whose cubes it validates on.
        pixels: single pixels of the usable scenes, in place of cubes.
        labels: how those pixels' spectra spread over the pictures: "smooth" or "nearest".
    """

    scenes: Sequence["Scene"] = ()
    held: Sequence["Scene"] = ()
    pixels: "Pixels | None" = None
    labels: str = "smooth"


@dataclass(frozen=True)
class Regime:
    """
    Attributes:
        cycle: its steps in the tuned recipes. Validation watches the first loss of the first.
        paper, fine_tuning: its steps in the papers' recipes, from scratch and with `--init`, if they differ.
        step_share: the share of a tuned recipe's steps that it takes.
        options: a dataclass of its own options, which the command then takes too.
        claim: chooses its spectra. By default it has none.
    """

    cycle: Cycle
    paper: Cycle = ()
    fine_tuning: Cycle = ()
    step_share: float = 1.0
    options: type[Options] = Options
    claim: Callable[[Offer], Claim] = lambda offer: Claim()


def all_regimes() -> dict[str, Regime]:
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    return {name: importlib.import_module(f"{__name__}.{name}").REGIME for name in names}
