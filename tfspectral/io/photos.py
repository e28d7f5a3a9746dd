"""Photos as upright, colour-managed pixels."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from tfspectral.errors import InputError, naming, reading, require_choice
from tfspectral.io.atomic import staged

MAX_PIXELS = 200_000_000
ENCODINGS = ("srgb", "linear")
RAW_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw")
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".npy", *RAW_SUFFIXES)
_LINEAR_TAG = "png-comment-0-tfspectral-encoding"


@dataclass
class Photo:
    """Height × width × channels pixels of uint8, uint16 or float32.

    `encoding` is "srgb" or "linear" where the file shows it, "native" for an array that is in the model's own
    encoding, and None for an untagged file. `exposure` is time × ISO / f-number², from EXIF.
    """

    pixels: np.ndarray
    encoding: str | None = None
    exposure: float | None = None
    opaque: np.ndarray | None = None

    @property
    def likely_encoding(self) -> str | None:
        """By convention, an untagged picture of integers is sRGB."""
        return self.encoding or ("srgb" if self.pixels.dtype.kind == "u" else None)

    @property
    def is_linear(self) -> bool:
        """Where no model says otherwise, an array of floats is linear."""
        return self.encoding == "linear" or (self.encoding != "srgb" and self.pixels.dtype.kind == "f")


def to_unit_range(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind == "u":
        return pixels / np.float32(np.iinfo(pixels.dtype).max)
    return np.asarray(pixels, np.float32)


def to_eight_bits(picture: np.ndarray) -> np.ndarray:
    return np.round(np.clip(np.nan_to_num(picture), 0, 1) * 255).astype(np.uint8)


@cache
def vips() -> Any:
    import pyvips

    pyvips.cache_set_max(0)  # A cached load would hide a file's later changes.
    pyvips.logger.setLevel("ERROR")
    return pyvips


def list_photos(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the photos that lie directly in the given folders, each once."""
    found: dict[Path, Path] = {}
    for path in paths:
        files = [path]
        if path.is_dir():
            files = sorted(f for f in path.iterdir() if f.suffix.lower() in PHOTO_SUFFIXES and f.name[0] != ".")
            if not files:
                raise InputError(f"{path}: the folder holds no pictures")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def photo_from_array(array: np.ndarray) -> Photo:
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] == 1):
        raise InputError("a greyscale picture has no colour to work from")
    if array.ndim != 3 or not array.size:
        raise InputError(f"an array of shape {array.shape} is not height × width × channels")
    _require_size(*array.shape[:2])
    if array.dtype.kind == "f":
        array = np.asarray(array, np.float32)
        if not np.isfinite([array.min(), array.max()]).all():
            raise InputError("the picture holds NaN or infinite values")
    elif array.dtype not in (np.uint8, np.uint16):
        raise InputError(f"pixels of type {array.dtype} have no known range: use floats, uint8 or uint16")
    return Photo(array, "native")


def read_photo(path: Path, encoding: str | None = None, allow_grey: bool = False) -> Photo:
    """`encoding` declares what an untagged file holds."""
    if encoding:
        require_choice("--encoding", encoding, ENCODINGS)
    with reading(path, "a picture"):
        path.stat()
        if path.suffix.lower() == ".npy":
            photo = photo_from_array(np.load(path, mmap_mode="r"))
        else:
            photo = _read_raw(path) if path.suffix.lower() in RAW_SUFFIXES else _read_image(path, allow_grey)
    with naming(path):
        return declared(photo, encoding)


def declared(photo: Photo, encoding: str | None) -> Photo:
    if encoding and photo.encoding in ENCODINGS and encoding != photo.encoding:
        raise InputError(f"the file says that its pixels are {photo.encoding}, not --encoding {encoding}")
    photo.encoding = encoding or photo.encoding
    return photo


def _require_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise InputError(f"{width} × {height} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels")


def holds_photo(path: Path) -> bool:
    """TIFF and NPY also hold cubes, which have more than four channels."""
    with reading(path, "a picture or a cube"):
        if path.suffix.lower() == ".npy":
            return np.load(path, mmap_mode="r").shape[-1] == 3
        if path.suffix.lower() in (".tif", ".tiff"):
            import tifffile

            with tifffile.TiffFile(path) as file:
                return file.series[0].shape[-1] in (3, 4) and file.pages[0].photometric != 1
    return path.suffix.lower() in PHOTO_SUFFIXES


def read_plane(path: Path) -> np.ndarray:
    """The first channel of an image, on the 0–1 scale, without colour management."""
    with reading(path, "a picture"):
        image = _open_image(path)
        return to_unit_range(image[0].numpy().reshape(image.height, image.width))


def _open_image(path: Path) -> Any:
    image = vips().Image.new_from_source(
        vips().Source.new_from_file(str(path)), "", fail_on="error", access="sequential"
    )
    if not image.get("vips-loader").startswith(("jpeg", "uhdr", "png", "tiff", "webp")):
        raise InputError("it is not JPEG, PNG, TIFF, WebP or camera RAW")
    _require_size(image.height, image.width)
    return image


def _read_image(path: Path, allow_grey: bool) -> Photo:
    image = _open_image(path)
    fields = set(image.get_fields())
    if "orientation" in fields and image.get("orientation") != 1:
        image = image.copy_memory().autorot()
    encoding = "linear" if _LINEAR_TAG in fields else None
    if image.bands < 3 and allow_grey:
        image = image[0].bandjoin([image[0], image[0]])
    elif image.bands >= 3 and ("icc-profile-data" in fields or image.interpretation == "cmyk"):
        depth = 8 if image.format == "uchar" else 16
        fallback = {} if "icc-profile-data" in fields else {"input_profile": "cmyk"}
        image, encoding = image.icc_transform("srgb", embedded=True, intent="relative", depth=depth, **fallback), "srgb"
    elif image.interpretation in ("lab", "labq", "labs"):
        image, encoding = image.colourspace("rgb16"), "srgb"
    if image.bands > 4:
        raise InputError(f"it has {image.bands} channels, so it is not a photo")
    pixels = image.numpy().reshape(image.height, image.width, image.bands)
    if image.bands < 3 or (not allow_grey and _is_greyscale(pixels)):
        raise InputError("a greyscale picture has no colour to work from")
    opaque = pixels[..., 3] > 0 if image.bands == 4 else None
    exposure = _exif_exposure(image.get("exif-data")) if "exif-data" in fields else None
    return Photo(photo_from_array(np.ascontiguousarray(pixels[..., :3])).pixels, encoding, exposure, opaque)


def _is_greyscale(pixels: np.ndarray) -> bool:
    """Grey stored as RGB. A flat card or a few patches are colours like any other, so it takes many levels."""
    sample = pixels[::16, ::16], pixels
    return all((part[..., :2] == part[..., 1:3]).all() for part in sample) and len(np.unique(pixels[..., 0])) > 32


def _exif_exposure(blob: bytes) -> float | None:
    exif = Image.Exif()
    with warnings.catch_warnings(action="ignore"), suppress(Exception):  # Damaged EXIF does not spoil the pixels.
        exif.load(blob)
        tags = exif.get_ifd(ExifTags.IFD.Exif)
        names = ExifTags.Base.ExposureTime, ExifTags.Base.ISOSpeedRatings, ExifTags.Base.FNumber
        return _exposure(*(float(np.nan_to_num(float(np.ravel(tags.get(name, 0))[0]))) for name in names))
    return None


def _exposure(seconds: float | None, iso: float | None, f_number: float | None) -> float | None:
    return seconds * (iso or 100) / (f_number or 1) ** 2 if seconds else None


def _read_raw(path: Path) -> Photo:
    try:
        import rawpy
    except ImportError:
        raise InputError('camera RAW needs the extra: pip install ".[raw]"') from None
    with path.open("rb") as file, rawpy.imread(file) as raw:
        _require_size(raw.sizes.height, raw.sizes.width)
        pixels = raw.postprocess(
            output_color=rawpy.ColorSpace.raw,
            output_bps=16,
            gamma=(1, 1),
            user_wb=[1, 1, 1, 1],
            no_auto_bright=True,
            adjust_maximum_thr=0,
        )
        exposure = _exposure(raw.other.shutter_speed, raw.other.iso_speed, raw.other.aperture)
    return Photo(photo_from_array(pixels).pixels, "linear", exposure)


def encode_png(pixels: np.ndarray, compression: int = 1) -> bytes:
    return _as_image(pixels).pngsave_buffer(compression=compression)


def _as_image(pixels: np.ndarray) -> Any:
    kind = {"uint8": "srgb", "uint16": "rgb16"}.get(pixels.dtype.name, "scrgb") if pixels.ndim == 3 else "b-w"
    return vips().Image.new_from_array(np.ascontiguousarray(pixels), interpretation=kind)


def write_picture(path: Path, picture: np.ndarray, linear: bool = False) -> None:
    """Write floats in 0–1. Encoded pictures take 8 bits; linear ones take floats, or 16 bits as PNG."""
    suffix = path.suffix.lower()
    allowed = (".npy", ".tif", ".tiff", ".png") + (() if linear else (".jpg", ".jpeg", ".webp"))
    allowed = allowed if picture.shape[2] == 3 else (".npy",)
    if suffix not in allowed:
        raise InputError(f"{path}: this picture's name must end in one of {', '.join(allowed)}")
    with staged(path) as temporary, temporary.open("wb") as file:
        if suffix == ".npy":
            np.save(file, picture.astype(np.float32))
        elif linear and suffix == ".png":
            image = _as_image(np.round(np.clip(np.nan_to_num(picture), 0, 1) * 65535).astype(np.uint16)).copy()
            image.set_type(vips().GValue.gstr_type, _LINEAR_TAG, "linear")
            file.write(image.pngsave_buffer())
        else:
            options: dict[str, dict[str, Any]] = {
                ".jpg": {"Q": 95},
                ".jpeg": {"Q": 95},
                ".webp": {"lossless": True},
                ".png": {"compression": 2},
            }
            image = _as_image(picture.astype(np.float32) if linear else to_eight_bits(picture))
            file.write(image.write_to_buffer(suffix, **options.get(suffix, {})))
