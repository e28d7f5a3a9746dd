"""A photo with its spots numbered, for printing."""

from pathlib import Path

import numpy as np
from matplotlib import patheffects
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from tfspectral.io.spots import Spot

OVERLAY_SIDE = 1600
_DPI = 100


def draw_overlay(thumbnail: np.ndarray, stride: int, spots: dict[int, Spot], path: Path) -> None:
    """`thumbnail` holds every `stride`-th pixel. Spots are numbered by their order in the table."""
    zoom = max(1, OVERLAY_SIDE // 4 * 3 // max(thumbnail.shape))
    picture = thumbnail.repeat(zoom, 0).repeat(zoom, 1)
    height, width = picture.shape[:2]
    figure = Figure((width / _DPI, height / _DPI), _DPI)
    figure.figimage(picture, zorder=-1)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    outline = [patheffects.withStroke(linewidth=3.5, foreground="black")]
    for number, spot in spots.items():
        x, y, radius = (value * zoom / stride for value in (spot.x + 0.5, spot.y + 0.5, spot.radius + 0.5))
        radius = max(radius, 5)
        axes.add_patch(Circle((x, y), radius, fill=False, color="white", linewidth=1.3, path_effects=outline))
        side = -1 if x > 0.92 * width else 1
        place = x + side * (radius + 4), float(np.clip(y, 14, height - 14))
        axes.text(
            *place,
            str(number),
            color="white",
            fontsize=15,
            ha="left" if side > 0 else "right",
            va="center",
            path_effects=outline,
        )
    figure.savefig(path, pil_kwargs={"quality": 90})
