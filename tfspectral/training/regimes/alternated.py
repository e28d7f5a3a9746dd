"""A few scenes have their spectra, and the others only pictures (Simonetto, 2019). Guessed spectra are ours."""

from dataclasses import dataclass

from tfspectral.errors import InputError
from tfspectral.training.options import Options, option
from tfspectral.training.regimes import GUESSED, RGB, SPECTRAL, Claim, Offer, Regime, alternating


@dataclass(frozen=True)
class FewScenes(Options):
    labelled: int | None = option("how many scenes have spectra. By default a quarter, up to 10.", within=(1, 10**6))


def few_scenes(offer: Offer) -> Claim:
    """Only whole scenes validate: other rows of a training scene would reward learning it by heart."""
    count = offer.options.labelled or min(10, max(1, len(offer.usable) // 4))
    if count > len(offer.usable):
        raise InputError(f"--labelled {count}: there are only {len(offer.usable)} training scenes")
    held = max(1, count // 8) if count >= 4 else 0
    return Claim(offer.usable[held:count], offer.usable[:held])


REGIME = Regime((SPECTRAL, GUESSED, RGB), paper=alternating(1, 9), step_share=0.6, options=FewScenes, claim=few_scenes)
