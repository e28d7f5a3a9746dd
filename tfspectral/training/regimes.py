"""A regime is data: a cycle of steps, each naming a batch source and its losses."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    source: str
    losses: tuple[str, ...]


SPECTRAL = Step("labelled", ("spectral",))
RGB = Step("pictures", ("rgb",))
SMOOTH_RGB = Step("pictures", ("rgb", "variation"))

Cycle = tuple[Step, ...]


def alternating(spectral_steps: int, rgb_steps: int) -> Cycle:
    return (SPECTRAL,) * spectral_steps + (RGB,) * rgb_steps


# As in Simonetto (2019). A recipe may change the proportions.
REGIMES: dict[str, Cycle] = {
    "supervised": (SPECTRAL,),
    "unsupervised": (SMOOTH_RGB,),
    "alternated": alternating(1, 9),
    "pixel_loss": alternating(1, 4),
}
FINE_TUNING = alternating(1, 2)
