"""A photo with its spots numbered, for printing."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfspectral.io.photos import Photo
from tfspectral.io.pixels import to_eight_bits
from tfspectral.io.spots import Spot

OVERLAY_SIDE = 1600
_DIGIT_WIDTH, _DIGIT_HEIGHT, _OUTLINE = 13, 24, 2


@dataclass
class SpotMap:
    """Every `stride`-th pixel of a photo, in 8-bit sRGB."""

    pixels: np.ndarray
    stride: int

    @classmethod
    def of(cls, photo: Photo) -> "SpotMap":
        stride = -(-max(photo.pixels.shape[:2]) // OVERLAY_SIDE)
        pixels = photo.pixels[::stride].take(range(0, photo.pixels.shape[1], stride), axis=1)
        if photo.is_linear or pixels.dtype != np.uint8:
            pixels = to_eight_bits(replace(photo, pixels=pixels).plain(encoding="srgb"))
        return cls(np.ascontiguousarray(pixels[..., :3]), stride)

    def save_with(self, spots: list[Spot], path: Path) -> None:
        zoom = max(1, OVERLAY_SIDE // 4 * 3 // max(self.pixels.shape))
        picture = Image.fromarray(self.pixels)
        if zoom > 1:
            picture = picture.resize((picture.width * zoom, picture.height * zoom), Image.Resampling.NEAREST)
        taken, circles = np.zeros((picture.height, picture.width), bool), []
        for spot in spots:
            x, y, radius = (int((value + 0.5) * zoom / self.stride) for value in (spot.x, spot.y, spot.radius))
            ring = _ring(min(max(radius, 5), OVERLAY_SIDE))
            reach = ring.width // 2
            picture.paste(ring, (x - reach, y - reach), ring)
            taken[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach] = True
            circles.append((x, y, reach))
        for spot, circle in zip(spots, circles):
            top, left = _claim_place(taken, *circle, _DIGIT_WIDTH * len(str(spot.number)) + 2 * _OUTLINE)
            for place, digit in enumerate(map(_digit, str(spot.number))):
                picture.paste(digit, (left + place * _DIGIT_WIDTH, top), digit)
        picture.save(path, quality=90)


def _claim_place(taken: np.ndarray, x: int, y: int, reach: int, width: int) -> tuple[int, int]:
    """The top left of a number, on whichever side of its ring covers least. Marks that place as taken."""
    beside, centred = y - _DIGIT_HEIGHT // 2, x - width // 2
    sides = (beside, x + reach), (beside, x - reach - width), (y + reach, centred), (y - reach - _DIGIT_HEIGHT, centred)
    bottom, right = max(taken.shape[0] - _DIGIT_HEIGHT, 0), max(taken.shape[1] - width, 0)
    places = [(min(max(top, 0), bottom), min(max(left, 0), right)) for top, left in sides]
    boxes = [taken[top : top + _DIGIT_HEIGHT, left : left + width] for top, left in places]
    best = int(np.argmin([np.count_nonzero(box) for box in boxes]))
    boxes[best][:] = True
    return places[best]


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
