"""The one way in for every photo: a file becomes upright pixels in a known colour space."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import EllipsisType

import numpy as np

from tfspectral.errors import InputError, naming, reading, require_choice
from tfspectral.io.colour_spaces import ColourSpace, as_printed, decode_srgb, encode_srgb
from tfspectral.io.icc import apply_profile
from tfspectral.io.palettes import Palette
from tfspectral.io.photo_formats import Decoded, decoder_for
from tfspectral.io.pixels import require_size, to_unit_range

logger = logging.getLogger(__name__)

ENCODINGS = ("srgb", "linear")
RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc", ".mef", ".mos"),
    *(".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
)
PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".heic", ".heif", ".hif", ".avif"),
    *(".npy", *RAW_SUFFIXES),
)
_OTHER_PICTURE_SUFFIXES = (
    *(".exr", ".gif", ".gpr", ".j2k", ".jp2", ".jxl", ".jxr", ".mpo", ".pbm", ".pcx", ".pgm", ".pnm", ".ppm"),
    *(".psb", ".psd", ".qoi", ".svg", ".tga", ".xcf"),
)
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

Index = EllipsisType | slice | np.ndarray | tuple[slice | np.ndarray, ...]


@dataclass
class Photo:
    """A picture's own upright values, and what they mean.

    Attributes:
        pixels: height × width × channels of uint8, uint16 or float32. An integer at its largest has clipped.
        encoding: "linear", or "srgb" for any display encoding, where the file shows it. "native" for an array that
            is in the model's own encoding. None for an untagged file.
        exposure: time × ISO / f-number², from EXIF.
        opaque: height × width, False where the picture is transparent or has no data.
        space: how `pixels` become linear sRGB. None if they are plain sRGB already, or a camera's own channels.
        camera_name: EXIF's make and model.
        is_raw: it was developed from camera RAW.
    """

    pixels: np.ndarray
    encoding: str | None = None
    exposure: float | None = None
    opaque: np.ndarray | None = None
    space: ColourSpace | None = None
    camera_name: str | None = None
    is_raw: bool = False

    @property
    def likely_encoding(self) -> str | None:
        """By convention, an untagged picture of integers is sRGB."""
        return self.encoding or ("srgb" if self.pixels.dtype.kind == "u" else None)

    @property
    def is_linear(self) -> bool:
        """Where no model says otherwise, an array of floats is linear."""
        return self.encoding == "linear" or (self.encoding != "srgb" and self.pixels.dtype.kind == "f")

    @cached_property
    def palette(self) -> Palette:
        """For 8-bit pixels."""
        return Palette(self.pixels)

    def plain(self, where: Index = ..., encoding: str | None = None) -> np.ndarray:
        """`pixels[where]` as float32 on the 0–1 scale, with `space` applied and nothing clipped.

        `encoding` is "srgb" or "linear". By default the values are linear if `is_linear`.

        >>> grey = Photo(np.full((2, 2, 3), 188, np.uint8))
        >>> round(float(grey.plain(encoding="linear")[0, 0, 0]), 2)
        0.5
        """
        wants_linear = encoding == "linear" if encoding else self.is_linear
        values = self.space.to_linear(self.pixels[where]) if self.space else to_unit_range(self.pixels[where])
        if wants_linear == (self.is_linear or self.space is not None):
            return values
        return decode_srgb(values) if wants_linear else encode_srgb(values)


def list_photos(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the photos that lie directly in the given folders, each once.

    A warning names the pictures in those folders that are left out.
    """
    found: dict[Path, Path] = {}
    skipped: dict[Path, str] = {}
    for path in paths:
        files = [path]
        if path.is_dir():
            files = _visible(path, PHOTO_SUFFIXES)
            left_out = dict.fromkeys(_visible(path, _OTHER_PICTURE_SUFFIXES), "this format is not read")
            inner = {file.parent for file in _visible(path, PHOTO_SUFFIXES, "[!.]*/[!.]*")}
            left_out |= dict.fromkeys(sorted(inner), "folders inside a folder are not searched")
            if not files:
                reasons = "".join(f"; {other.name}: {why}" for other, why in list(left_out.items())[:5])
                raise InputError(f"{path}: the folder holds no pictures{' that can be used' * bool(reasons)}{reasons}")
            skipped |= left_out
        for file in files:
            found.setdefault(file.resolve(), file)
    taken = {*found, *(file.parent for file in found)}
    for other, why in skipped.items():
        if other.resolve() not in taken:
            logger.warning("Skipping %s: %s.", other, why)
    return list(found.values())


def _visible(folder: Path, suffixes: tuple[str, ...], pattern: str = "[!.]*") -> list[Path]:
    return sorted(file for file in folder.glob(pattern) if file.suffix.lower() in suffixes and not file.is_dir())


def photo_from_array(array: np.ndarray) -> Photo:
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] == 1):
        raise InputError("a greyscale picture has no colour to work from")
    if array.ndim != 3 or not array.size:
        raise InputError(f"an array of shape {array.shape} is not height × width × channels")
    require_size(*array.shape[:2])
    if array.dtype.kind == "f":
        array = np.asarray(array, np.float32)
        if not np.isfinite([array.min(), array.max()]).all():
            raise InputError("the picture holds NaN or infinite values")
    elif array.dtype not in (np.uint8, np.uint16):
        raise InputError(f"pixels of type {array.dtype} have no known range: use floats, uint8 or uint16")
    return Photo(array, "native")


def read_photo(
    path: Path,
    encoding: str | None = None,
    *,
    channels: int | None = 3,
    native_raw: bool = False,
    allow_grey: bool = False,
) -> Photo:
    """A JPEG, PNG, TIFF, WebP, BMP, HEIC, AVIF, camera RAW or NumPy file.

    Args:
        encoding: "srgb" or "linear", for a file that does not say.
        channels: how many the model takes. A channel that it takes is never alpha, whatever the file calls it.
            None keeps them all, except an alpha channel that is nearly all opaque or transparent.
        native_raw: develop RAW with unit white balance, and give it no `space`.
        allow_grey: repeat a greyscale picture in each channel, and do not refuse it.
    """
    if encoding:
        require_choice("--encoding", encoding, ENCODINGS)
    with reading(path, "a picture"):
        if path.suffix.lower() == ".npy":
            photo = photo_from_array(np.load(path, mmap_mode="r"))
        elif decoded := _decode(path):
            photo = _interpreted(decoded, channels, allow_grey)
        else:
            from tfspectral.io.raw import develop

            raw = develop(path, native_raw)
            pixels = photo_from_array(raw.pixels).pixels
            photo = Photo(pixels, "linear", raw.exposure, None, raw.space, raw.camera_name, is_raw=True)
    with naming(path):
        return declared(photo, encoding)


def declared(photo: Photo, encoding: str | None) -> Photo:
    if encoding and photo.encoding in ENCODINGS and encoding != photo.encoding:
        stated = photo.space.name if photo.space and not photo.is_linear else photo.encoding
        raise InputError(f"the file says that its pixels are {stated}, not --encoding {encoding}")
    photo.encoding = encoding or photo.encoding
    return photo


def channel_count(path: Path) -> int:
    """How many channels a TIFF or NumPy file has, from its header."""
    with reading(path, "a picture or a cube"):
        if path.suffix.lower() == ".npy":
            return np.load(path, mmap_mode="r").shape[-1]
        from tfspectral.io.photo_tiff import tiff_channels

        return tiff_channels(path)[0]


def holds_photo(path: Path, channels: int = 3) -> bool:
    """TIFF and NumPy files also hold cubes. They are photos if they are in colour, or have a model's `channels`."""
    if path.suffix.lower() == ".npy":
        return channel_count(path) in (3, channels)
    if path.suffix.lower() not in (".tif", ".tiff"):
        return path.suffix.lower() in PHOTO_SUFFIXES
    from tfspectral.io.photo_tiff import tiff_channels

    with reading(path, "a picture or a cube"):
        count, is_colour = tiff_channels(path)
    return count in (3, 4, channels + 1) and is_colour or 3 != count == channels


def read_plane(path: Path) -> np.ndarray:
    """The first channel of an image, on the 0–1 scale, without colour management."""
    with reading(path, "a picture"):
        if not (decoded := _decode(path)):
            raise InputError("it is camera RAW, not a plain image")
        return to_unit_range(decoded.samples[..., 0])


def _decode(path: Path) -> Decoded | None:
    """None for camera RAW."""
    with path.open("rb") as file:
        head = file.read(64)
    if decoder := decoder_for(head):
        return decoder(path.read_bytes())
    if path.suffix.lower() in RAW_SUFFIXES or head[8:10] == b"CR":
        return None
    if not head.startswith(_TIFF_STARTS):
        raise InputError("cannot be read: it is not JPEG, PNG, TIFF, WebP, BMP, HEIC, AVIF or camera RAW")
    from tfspectral.io.photo_tiff import decode_tiff, is_camera_raw

    return None if is_camera_raw(path) else decode_tiff(path)


def _interpreted(decoded: Decoded, channels: int | None, allow_grey: bool) -> Photo:
    pixels, opaque = _chosen_channels(decoded, channels)
    if decoded.colours == 1 and allow_grey:
        pixels = pixels.repeat(channels or 3, axis=2)
    pixels = photo_from_array(np.ascontiguousarray(pixels)).pixels
    encoding, space = "linear" if decoded.is_linear else None, None
    if decoded.colours == 4 and not decoded.profile:
        pixels, encoding = as_printed(pixels), "srgb"
    elif decoded.colours == pixels.shape[2] and decoded.profile:
        pixels, space = apply_profile(pixels, decoded.profile)
    elif pixels.shape[2] == 3:
        space = decoded.space or (None if decoded.says_srgb else decoded.exif.space)
    if space:
        encoding, space = "linear" if space.is_linear else "srgb", None if space.is_srgb else space
    if not allow_grey and _is_greyscale(pixels):
        raise InputError("a greyscale picture has no colour to work from")
    return Photo(pixels, encoding, decoded.exif.exposure, opaque, space, decoded.exif.camera_name)


def _chosen_channels(decoded: Decoded, wanted: int | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The channels to use, and where the picture is opaque."""
    samples, opaque = decoded.samples, decoded.valid
    count = samples.shape[2]
    if decoded.colours in (1, 4):
        wanted = decoded.colours
    elif wanted is None:
        wanted = count - (decoded.has_alpha and _is_mask(samples[..., -1]))
    if wanted not in (count, count - decoded.has_alpha, decoded.colours):
        raise InputError(f"it has {count} channels, and the model takes {wanted}")
    if decoded.has_alpha and wanted < count:
        opaque = (samples[..., -1] > 0) & (True if opaque is None else opaque)
    return samples[..., :wanted], opaque


def _is_mask(channel: np.ndarray) -> bool:
    """Near infrared varies from pixel to pixel. Alpha is constant, or on or off except at edges."""
    return channel.min() == channel.max() or np.isin(to_unit_range(channel), (0, 1)).mean() > 0.8


def _is_greyscale(pixels: np.ndarray) -> bool:
    """Grey stored as RGB. A flat card or a few patches are colours like any other, so it takes many levels."""
    sample = pixels[::16, ::16], pixels
    return all((part[..., :-1] == part[..., 1:]).all() for part in sample) and len(np.unique(pixels[..., 0])) > 32
