import io

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from tests.support import photo, save_photo
from tfspectral import InputError
from tfspectral.colorimetry import colour_science
from tfspectral.io import photos
from tfspectral.io.photos import read_photo, to_unit_range, vips

PIXELS = photo()[:30]


def built_in_profile(name):
    return (
        vips()
        .Image.new_from_array(PIXELS, interpretation="srgb")
        .icc_transform(name, input_profile="srgb")
        .get("icc-profile-data")
    )


def test_lossless_forms_agree(tmp_path):
    save_photo(tmp_path / "a.png", PIXELS)
    save_photo(tmp_path / "b[1].TIF", PIXELS)
    save_photo(tmp_path / "c.webp", PIXELS, lossless=True)
    save_photo(tmp_path / "alpha.png", np.dstack([PIXELS, np.full(PIXELS.shape[:2], 128, np.uint8)]))
    save_photo(
        tmp_path / "tagged.png", PIXELS, icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    )
    tifffile.imwrite(tmp_path / "deep.tif", PIXELS.astype(np.uint16) * 257)
    for file in tmp_path.iterdir():
        np.testing.assert_allclose(
            to_unit_range(read_photo(file).pixels), PIXELS / 255, atol=1.01 / 255 if "tagged" in file.name else 1e-6
        )


def test_sixteen_bits_and_palettes_are_kept(tmp_path, rng):
    deep = rng.integers(65536, size=(5, 6, 3), dtype=np.uint16)
    (tmp_path / "deep.png").write_bytes(photos.encode_png(deep))
    np.testing.assert_array_equal(read_photo(tmp_path / "deep.png").pixels, deep)
    indexed = Image.fromarray(PIXELS).quantize(64)
    indexed.save(tmp_path / "indexed.png")
    np.testing.assert_array_equal(read_photo(tmp_path / "indexed.png").pixels, indexed.convert("RGB"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_and_exposure_come_from_exif(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    exif.get_ifd(0x8769).update({0x829A: 0.01, 0x829D: 4.0, 0x8827: 200})
    read = read_photo(save_photo(tmp_path / "a.jpg", PIXELS, exif=exif, subsampling=0))
    np.testing.assert_allclose(read.pixels.astype(int), ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg")), atol=2)
    assert read.exposure == pytest.approx(0.01 * 200 / 16)


def test_display_p3_is_converted(tmp_path):
    wide = colour_science().RGB_to_RGB(
        PIXELS / 255, "sRGB", "Display P3", apply_cctf_decoding=True, apply_cctf_encoding=True
    )
    path = save_photo(tmp_path / "p3.png", np.round(wide * 255).astype(np.uint8), icc_profile=built_in_profile("p3"))
    assert np.abs(read_photo(path).pixels - PIXELS.astype(int)).mean() < 0.5 < np.abs(wide * 255 - PIXELS).mean()


def test_cmyk_agrees_with_its_colour_managed_pixels(tmp_path):
    profile, inks = built_in_profile("cmyk"), Image.fromarray(PIXELS).convert("CMYK")
    inks.save(tmp_path / "inks.tif", icc_profile=profile)
    expected = ImageCms.profileToProfile(inks, io.BytesIO(profile), ImageCms.createProfile("sRGB"), 1, "RGB")
    assert np.abs(read_photo(tmp_path / "inks.tif").pixels - np.array(expected, int)).mean() < 1


def test_raw_is_linear_with_a_fixed_white_balance_and_level(tmp_path):
    for gain in (1, 2):
        mosaic = np.tile(np.array([[400, 1000], [1000, 700]], np.uint16) * gain, (32, 32))
        tags = [
            (33421, "H", 2, (2, 2)),
            (33422, "B", 4, (0, 1, 1, 2)),
            (50706, "B", 4, (1, 4, 0, 0)),
            (50717, "H", 1, 4000),
        ]
        tifffile.imwrite(tmp_path / "a.dng", mosaic, photometric="cfa", extratags=tags, metadata=None)
        read = read_photo(tmp_path / "a.dng")
        assert read.encoding == "linear"
        np.testing.assert_allclose(to_unit_range(read.pixels)[32, 32], np.array([0.1, 0.25, 0.175]) * gain, atol=1e-3)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.tif"])
def test_a_truncated_file_is_refused(tmp_path, name):
    path = save_photo(tmp_path / name, photo(size=128))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"{name}: cannot be read"):
        read_photo(path)


@pytest.mark.parametrize("pixels", [PIXELS[..., 0], PIXELS[..., [0, 0, 0]]])
def test_greyscale_has_no_colour(tmp_path, pixels):
    with pytest.raises(InputError, match="no colour"):
        read_photo(save_photo(tmp_path / "grey.png", pixels))


def test_a_picture_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(photos, "MAX_PIXELS", 100)
    with pytest.raises(InputError, match="past the limit"):
        read_photo(save_photo(tmp_path / "a.png"))
