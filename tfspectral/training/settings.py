"""What a user can set for a run. None leaves the choice to the recipe or the protocol."""

import json
import re
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from tfspectral.errors import InputError, require_choice
from tfspectral.training.regimes import REGIMES

NETWORKS = ("efficient", "hscnn_r", "compact")
BASELINES = ("linear", "root_polynomial", "lookup")
MAX_SPECTRA = 100_000
_CHOICES = {
    "regime": tuple(REGIMES),
    "recipe": ("tuned", "paper"),
    "labels": ("smooth", "nearest"),
    "cluster_space": ("chroma", "rgb", "lab"),
    "precision": ("float32", "mixed_bfloat16", "mixed_float16"),
}
_RANGES = {
    "k": (1, MAX_SPECTRA),
    "labelled": (1, 10**6),
    "cluster_scenes": (1, 10**6),
    "steps": (1, 10**9),
    "pretrain_steps": (0, 10**9),
    "rgb_steps": (0, 1000),
    "seed": (0, 2**32 - 1),
    "width": (1, 4096),
    "blocks": (1, 256),
    "patch": (1, 2048),
    "batch": (1, 65536),
    "learning_rate": (0, float("inf")),
    "tv_weight": (0, float("inf")),
}


@dataclass(frozen=True)
class Settings:
    model: str | None = None
    regime: str = "supervised"
    dataset: str = "synthetic_scenes"
    source: str | Path | None = None
    protocol: str | None = None
    fold: int | None = None
    camera: str | Path | None = None
    transfer: str | None = None
    k: int | None = None
    labels: str | None = None
    cluster_space: str | None = None
    cluster_scenes: int | None = None
    labelled: int | None = None
    recipe: str = "tuned"
    init: str | Path | None = None
    teacher: tuple[str | Path, ...] | None = None
    prior: bool | None = None
    steps: int | None = None
    pretrain_steps: int | None = None
    rgb_steps: int | None = None
    width: int | None = None
    blocks: int | None = None
    patch: int | None = None
    batch: int | None = None
    learning_rate: float | None = None
    tv_weight: float | None = None
    augment: bool | None = None
    refit: bool | None = None
    precision: str = "float32"
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) is not None:
                require_choice(option(name), getattr(self, name), choices)
        for name, (lowest, highest) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not lowest <= value <= highest:
                raise InputError(f"{option(name)} {value}: it must be from {lowest} to {highest}")
        if not self.measures_spots:
            self._refuse(("k", "labels", "cluster_space", "cluster_scenes"), "applies only to --regime pixel_loss")
        if self.regime != "alternated":
            self._refuse(("labelled",), "applies only to --regime alternated")
        if self.regime != "supervised" or self.model in BASELINES:
            self._refuse(("teacher", "prior"), "applies only to a supervised network, since it brings in other spectra")
        if self.model in BASELINES:
            if self.regime == "unsupervised":
                raise InputError(f"--model {self.model} is fitted to spectra, and --regime unsupervised has none")
            self._refuse(("init",), f"does not apply to --model {self.model}")
        if self.init or (self.model or "efficient") not in NETWORKS:
            self._refuse(("width", "blocks"), f"applies only to a new {', '.join(NETWORKS)} network")

    @property
    def measures_spots(self) -> bool:
        return self.regime == "pixel_loss" or self.model == "lookup"

    def _refuse(self, names: tuple[str, ...], reason: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"{option(name)} {reason}")

    def to_config(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self), default=str))

    def default_folder(self) -> Path:
        """saved_models/ plus the settings that differ from the defaults."""
        parts = [self.model or ("tuned" if self.init else "efficient"), self.regime, self.dataset]
        for field in fields(self)[3:]:
            if (value := getattr(self, field.name)) != field.default:
                shown = Path(value).name if field.name in ("source", "init", "camera") else value
                shown = len(value) if field.name == "teacher" else shown
                parts.append(str(shown) if field.name in ("source", "protocol") else f"{field.name}={shown}")
        return Path("saved_models") / "-".join(re.sub(r"[^\w.=]+", "_", Path(part).name)[:40] for part in parts)[:240]


def option(name: str) -> str:
    return "--" + name.replace("_", "-")
