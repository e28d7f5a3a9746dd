"""A photo with its spots numbered, for printing."""

from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfspectral.io.spots import Spot

OVERLAY_SIDE = 1600
_DIGIT_WIDTH, _DIGIT_HEIGHT, _OUTLINE = 13, 24, 2


def draw_overlay(thumbnail: np.ndarray, stride: int, spots: dict[int, Spot], path: Path) -> None:
    """`thumbnail` holds every `stride`-th pixel. Spots are numbered by their order in the table."""
    zoom = max(1, OVERLAY_SIDE // 4 * 3 // max(thumbnail.shape))
    picture = Image.fromarray(thumbnail)
    if zoom > 1:
        picture = picture.resize((picture.width * zoom, picture.height * zoom), Image.Resampling.NEAREST)
    for number, spot in spots.items():
        x, y, radius = (int(value * zoom / stride) for value in (spot.x + 0.5, spot.y + 0.5, spot.radius + 0.5))
        ring = _ring(max(radius, 5))
        reach, length = ring.width // 2, _DIGIT_WIDTH * len(str(number)) + 2 * _OUTLINE
        picture.paste(ring, (x - reach, y - reach), ring)
        left = x + reach if x + reach + length <= picture.width else x - reach - length
        top = min(max(y - _DIGIT_HEIGHT // 2, 0), picture.height - _DIGIT_HEIGHT)
        for place, digit in enumerate(map(_digit, str(number))):
            picture.paste(digit, (left + place * _DIGIT_WIDTH, top), digit)
    picture.save(path, quality=90)


@lru_cache(8)
def _ring(radius: int) -> Image.Image:
    """White with a black outline, which shows on any colour."""
    offsets = np.arange(-radius - 4, radius + 5)
    distance = np.abs(np.hypot(offsets, offsets[:, None]) - radius - 0.5)
    white, opaque = (np.clip(width - distance, 0, 1) for width in (1.4, 2.9))
    return Image.fromarray((255 * np.dstack([white, white, white, opaque])).astype(np.uint8))


@cache
def _digit(digit: str) -> Image.Image:
    """Drawn once, since stamping is many times quicker than typesetting."""
    stamp = Image.new("RGBA", (_DIGIT_WIDTH + 2 * _OUTLINE, _DIGIT_HEIGHT))
    middle, font = (stamp.width / 2, stamp.height / 2), ImageFont.load_default(21)
    ImageDraw.Draw(stamp).text(middle, digit, "white", font, "mm", stroke_width=_OUTLINE, stroke_fill="black")
    return stamp
