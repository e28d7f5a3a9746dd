import csv
import json
import re

import numpy as np
import pytest
from PIL import Image

import tfspectral
from tests.support import BANDS, painted, photo, save_photo
from tfspectral import Cube, write_cube
from tfspectral.inference.sources import Source
from tfspectral.regions.subjects import Subject
from tfspectral.viewer import pyramid
from tfspectral.viewer.page import write_page

CLIPPED, UNFAMILIAR, BOTH = (255, 0, 0), (0, 0, 255), (255, 0, 255)
CHECK = "poor: rmse 0.11, mrae 0.35 on 24 patches, each left out in turn." + " Glare lightens the dark patches." * 5


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A page of 40 × 40 pixels, with its values. Intervals are a tenth of them, and a half in one dark corner."""
    folder, values = tmp_path_factory.mktemp("scene"), painted(0)
    values[:8, :8] *= 0.05
    widths = values * np.float32(0.1)
    widths[:8, :8] *= 5
    flags = np.zeros((40, 40, 3), np.uint8)
    flags[30, 10], flags[30, 20], flags[30, 30] = CLIPPED, UNFAMILIAR, BOTH
    write_cube(folder / "a.hdr", Cube(values, BANDS, units="reflectance", notes={"check": CHECK}))
    write_cube(folder / "a.uncertainty.hdr", Cube(widths, BANDS))
    Image.fromarray(flags).save(folder / "a.flags.png")
    write_page(folder / "a.html", Subject.of(Source.of_cube(folder / "a.hdr")))
    return folder / "a.html", values


def number_in(text):
    return float(re.search(r"(?:^|nm: )(-?[\d.e-]+)", text)[1])


def test_a_small_mark_in_a_large_photo_is_found_and_read_exactly(cli, opened, tmp_path):
    pixels = np.tile(photo(), (8, 33, 1))
    pixels[270:275, 1285:1290] = (200, 30, 160)
    cli("show", save_photo(tmp_path / "a.png", pixels))
    viewer = opened(tmp_path / "a.html")
    for _ in range(4):
        viewer.page.mouse.move(*viewer.point(1287.5, 272.5))
        viewer.page.mouse.wheel(0, -480)
    assert viewer.point(1288, 272)[0] - viewer.point(1287, 272)[0] > 6
    viewer.drag((1287, 272), (1277, 276))
    red, green, *_ = viewer.colour_at(1285, 270)
    assert red > 4 * green and viewer.page.locator("#regions li").count() == 0
    viewer.click(1289, 274)
    viewer.click(1290, 274)
    viewer.page.fill("#place", "7, 301")
    viewer.press("Enter", "Enter")
    spectra = viewer.spectra()
    for x, y in (1289, 274), (1290, 274), (7, 301):
        expected = tfspectral.reconstruct(pixels[y : y + 1, x : x + 1]).values[0, 0]
        np.testing.assert_allclose(spectra[f"x{x}_y{y}"], expected, rtol=1e-4, atol=1e-6)


def test_the_readout_and_the_pins_follow_the_band(opened, scene):
    viewer, values = opened(scene[0]), scene[1]
    viewer.click(12, 25)
    viewer.page.mouse.move(*viewer.point(20.5, 14.5))
    before = viewer.colour_at(33, 33)
    viewer.page.fill("#band", "3")
    assert viewer.text("#readout").startswith("Pixel 20, 14 at 430 nm") and "reflectance" in viewer.text("#readout")
    assert number_in(viewer.text("#readout")) == pytest.approx(values[14, 20, 3], rel=6e-4)
    assert number_in(viewer.text("#regions .value")) == pytest.approx(values[25, 12, 3], rel=6e-4)
    assert viewer.colour_at(33, 33) != before and "Reflectance at 430 nm" in viewer.text("#legend")
    assert {"Wavelength (nm)", "Reflectance"} <= set(viewer.page.locator("#chart text").all_text_contents())
    np.testing.assert_allclose(viewer.spectra()["x12_y25_half_width"], values[25, 12] / 10, rtol=1e-3)


def test_a_click_at_a_pixels_very_edge_and_a_double_click_each_pin_that_pixel_once(opened, scene):
    viewer = opened(scene[0])
    for x, y in (3.02, 5.02), (9.98, 12.98), (17.02, 21.98):
        viewer.page.mouse.click(*viewer.point(x, y))
    viewer.page.mouse.dblclick(*viewer.point(30.5, 8.5))
    viewer.click(3, 5)
    assert [name for name in viewer.spectra() if "half" not in name] == [
        *("wavelength", "x3_y5", "x9_y12", "x17_y21", "x30_y8")
    ]
    viewer.page.click("[aria-label='Remove x9_y12']")
    assert "x9_y12" not in viewer.spectra()


def test_doubtful_regions_stand_out_however_dark(opened, scene):
    viewer = opened(scene[0])
    viewer.page.check("[value=doubt]")
    assert sum(viewer.colour_at(3, 3)[:3]) > 400 > 300 > sum(viewer.colour_at(20, 20)[:3])
    means = scene[1].mean(-1)
    shares = np.where(np.indices((40, 40)).max(0) < 8, 50, 10) * means / (means + 0.02)
    low, _, high = map(float, re.findall(r"±([\d.]+)%", viewer.text("#legend")))
    assert [low, high] == pytest.approx(np.quantile(shares, [0.02, 0.98]), abs=0.06)
    assert viewer.page.is_visible("#legend .scale")
    picture = viewer.page.locator("#view").bounding_box()
    assert viewer.page.locator("#legend").bounding_box()["y"] >= picture["y"] + picture["height"]


def test_a_photos_uncertainty_shows_a_strange_colour_and_not_its_brightness(cli, opened, tmp_path):
    pixels = np.tile(np.linspace(40, 240, 40).astype(np.uint8)[:, None], (40, 1, 3))
    pixels[:10, :10] = (10, 10, 240)
    cli("show", save_photo(tmp_path / "a.png", pixels))
    viewer = opened(tmp_path / "a.html")
    viewer.page.check("[value=doubt]")
    dark, middling, bright, strange = (
        sum(viewer.colour_at(x, y)[:3]) for x, y in [(0, 30), (20, 30), (39, 30), (5, 5)]
    )
    assert strange > 500 > 300 > max(dark, middling, bright)


def test_flags_are_in_the_readout_and_the_legend_and_do_not_hide_the_picture(opened, scene):
    viewer = opened(scene[0])
    assert all(
        np.abs(np.subtract(viewer.colour_at(x, 30)[:3], colour)).max() > 60
        for x, colour in ((10, CLIPPED), (20, UNFAMILIAR), (30, BOTH))
    )
    viewer.page.check("[value=flags]")
    shown = [viewer.colour_at(x, 30)[:3] for x in (10, 20, 30)]
    swatches = viewer.page.eval_on_selector_all("#legend .swatch", "all => all.map((one) => one.style.background)")
    assert swatches == ["rgb({}, {}, {})".format(*colour) for colour in shown]
    assert len(set(viewer.colour_at(5, 20)[:3])) == 1
    for x, expected in (10, "Flagged: clipped."), (20, "Flagged: far from"), (30, "clipped, far from"):
        viewer.page.mouse.move(*viewer.point(x + 0.5, 30.5))
        assert expected in viewer.text("#readout")


def test_a_phone_taps_pinches_and_draws_with_the_chart_in_view(opened, scene):
    viewer, values = opened(scene[0], "phone"), scene[1]
    viewer.page.touchscreen.tap(*viewer.point(12.5, 25.5))
    assert number_in(viewer.text("#readout")) == pytest.approx(values[25, 12, 15], rel=6e-4)
    chart = viewer.page.locator("#chart").bounding_box()
    assert chart["y"] + chart["height"] <= 640 and viewer.page.evaluate("document.body.scrollWidth") <= 375
    (x, y), side = viewer.point(20, 20), viewer.point(21, 20)[0] - viewer.point(20, 20)[0]
    viewer.touch(*([(x - gap, y), (x + gap, y)] for gap in (20, 40, 60)))
    assert viewer.point(21, 20)[0] - viewer.point(20, 20)[0] == pytest.approx(3 * side, rel=0.05)
    viewer.page.check("[value=disc]")  # A browser may swallow a tap that comes right after a pinch.
    viewer.touch(*([viewer.point(x, 20.5)] for x in (20.5, 22.5, 23.5)))
    assert viewer.text("#regions li:nth-child(2) small") == "Disc at 20, 20 of radius 3: 29 pixels."
    folded = viewer.page.locator("#check").bounding_box()["height"]
    viewer.page.tap("#check")
    assert viewer.page.locator("#check").bounding_box()["height"] > 3 * folded and CHECK in viewer.text("#check")


def test_the_keyboard_alone_moves_pins_and_draws(opened, scene):
    viewer, values = opened(scene[0]), scene[1]
    viewer.press("Tab", "Tab", "Tab", "0")
    x, y = map(int, re.match(r"Pixel (\d+), (\d+)", viewer.text("#readout")).groups())
    viewer.press("+", "ArrowRight", "ArrowRight", "ArrowUp", "Enter", "PageUp")
    assert viewer.text("#readout").startswith(f"Pixel {x + 2}, {y - 1} at 560 nm")
    assert number_in(viewer.text("#regions .value")) == pytest.approx(values[y - 1, x + 2, 16], rel=6e-4)
    viewer.press("Shift+Tab", "ArrowRight", "ArrowRight", "Tab")
    viewer.press("Enter", "ArrowDown", "Enter", "Escape")
    for arrow in "ArrowRight", "ArrowDown", "ArrowLeft":
        viewer.press("Enter", *[arrow] * 3)
    viewer.press("Enter", "Enter")
    assert viewer.text("#regions li:last-child small").startswith("Polygon of 4 corners: 9 pixels.")
    viewer.press(*["Shift+ArrowLeft"] * 12)
    assert viewer.text("#readout").startswith("Pixel 0, ") and viewer.point(0, 0)[0] >= 0


def test_saved_regions_give_the_same_means_in_measure_and_open_again(cli, opened, tmp_path):
    file = save_photo(tmp_path / "=a.png", np.tile(photo(size=100), (3, 3, 1)))
    cli("show", file)
    viewer, names = opened(tmp_path / "=a.html"), ['=1+1, "é"', "<b>leaf</b>; 2", "x40_y50"]
    viewer.page.check("[value=disc]")
    viewer.drag((280, 250), (280, 220))
    viewer.page.check("[value=polygon]")
    for corner in (200, 210), (290, 230), (240, 250), (270, 295), (190, 270), (200, 210):
        viewer.click(*corner)
    viewer.page.check("[value=pin]")
    viewer.click(40, 50)
    for box, name in zip(viewer.rested().locator("#regions .name").all(), names):
        box.fill(name)
        box.blur()
    spectra, saved = viewer.spectra(), viewer.saved("#save-regions")
    counts = [int(count.replace(",", "")) for count in re.findall(r"([\d,]+) pixels", viewer.text("#regions"))]
    table = tfspectral.measure(file, saved)
    assert table["region"] == names and table["pixels"] == [*counts, 1]
    for row, mean, name in zip(table, table.spectra, ["'" + names[0], *names[1:]]):
        np.testing.assert_allclose(spectra[name], mean, rtol=3e-5)
        assert spectra[f"{name}_half_width"][15] == pytest.approx(row["half_width_550"], rel=1e-3)
    assert not [
        cell for row in csv.reader(saved.read_text("utf-8-sig").splitlines()) for cell in row if cell[:1] == "="
    ]
    cli("show", file, "--regions", saved, "--overwrite")
    np.testing.assert_equal(opened(tmp_path / "=a.html").spectra(), spectra)


def test_a_table_of_regions_grows_from_photo_to_photo(cli, opened, tmp_path):
    rows = ["image,region,x,y,radius,polygon", 'a.png,leaf,,,,"1 2, 30.5 4, 5 60"', ",card,5,6,2.5,"]
    (tmp_path / "r.csv").write_text("\n".join(rows))
    cli("show", save_photo(tmp_path / "b.png"), "--regions", tmp_path / "r.csv")
    viewer = opened(tmp_path / "b.html")
    viewer.click(20, 21)
    assert viewer.rested().locator("#regions li").count() == 2
    assert viewer.saved("#save-regions").read_text().splitlines() == [*rows, "b.png,x20_y21,20,21,0,"]


def test_a_measured_cube_has_gaps_and_its_text_stays_text(cli, opened, rng, tmp_path):
    bands, hostile = np.r_[900:1340:2, 1450:1700:2], "</script><img src=x onerror=boom()>"
    values = rng.normal(2000, 100, (12, 70, len(bands))).astype(np.float32)
    values[..., 50:60] = values[3, 4] = np.nan
    write_cube(tmp_path / "a.npz", Cube(values, bands, units=hostile, notes={hostile: hostile}))
    cli("show", tmp_path / "a.npz")
    viewer = opened(tmp_path / "a.html")
    viewer.click(66, 9)
    assert viewer.rested().get_attribute("#chart .spectrum", "d").count("M") == 3
    assert hostile in viewer.text("#readout") and viewer.page.locator("img").count() == 0
    np.testing.assert_allclose(viewer.spectra()["x66_y9"], values[9, 66], rtol=1.1e-5)
    viewer.page.fill("#band", "55")
    assert "no value in this band" in viewer.text("#readout") and "No values" in viewer.text("#legend")
    viewer.page.mouse.move(*viewer.point(4.5, 3.5))
    assert viewer.text("#readout").endswith("no data") and "false colours" in viewer.text("header")


@pytest.mark.parametrize("tolerance", list(pyramid.BUDGETS))
def test_any_values_keep_the_stated_precision(tolerance, opened, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(pyramid, "BUDGETS", {tolerance: 1e9})
    values = np.tile(painted(1)[:20, :20], (1, 14, 1))
    values[::2] *= rng.choice([-1, 0, 1, 1e-9, 1e9, 1e30, np.nan, np.inf], values[::2].shape).astype(np.float32)
    write_cube(tmp_path / "a.npz", Cube(values, BANDS))
    write_page(tmp_path / "a.html", Subject.of(Source.of_cube(tmp_path / "a.npz")))
    page = opened(tmp_path / "a.html").page
    percent, near_zero = map(float, re.findall(r"within ([\d.e-]+)", page.text_content("#precision")))
    unpacked = page.evaluate(
        """async () => {
            const { readingOf } = await import("viewer/readings.js"), spectra = [];
            for (let y = 0; y < 6; y++) {
                for (let x = 240; x < 280; x++) spectra.push((await readingOf({ x, y, radius: 0 })).values);
            }
            return JSON.stringify(spectra);
        }"""
    )
    truth = np.where(np.isfinite(values), values, np.nan)[:6, 240:].reshape(-1, 31).astype(float)
    errors = np.abs(np.array(json.loads(unpacked), float) - truth)
    assert percent == pytest.approx(100 * tolerance) and (np.isnan(errors) == np.isnan(truth)).all()
    assert np.nanmax(errors / np.maximum(tolerance * np.abs(truth), near_zero)) <= 1


def test_a_cube_too_large_for_a_page_is_thinned_and_a_crop_is_whole(cli, opened, tmp_path, monkeypatch):
    monkeypatch.setattr(pyramid, "BUDGETS", {1e-4: 25_000})
    write_cube(tmp_path / "a.npz", Cube(values := painted(0), BANDS))
    assert "--crop" in cli("show", tmp_path / "a.npz").err
    viewer = opened(tmp_path / "a.html")
    viewer.click(11, 31)
    assert "one pixel in 2" in viewer.text("header")
    np.testing.assert_allclose(viewer.spectra()["x10_y30"], values[30, 10], rtol=2e-4)
    assert not cli("show", tmp_path / "a.npz", "--crop", "5,25,12,10", "--overwrite").err
    viewer = opened(tmp_path / "a.html")
    viewer.click(11, 31)
    np.testing.assert_allclose(viewer.spectra()["x11_y31"], values[31, 11], rtol=2e-4)


def test_a_page_that_is_cut_short_says_so(opened, scene, tmp_path):
    (tmp_path / "a.html").write_text(scene[0].read_text()[:-1000])
    assert "cut short" in opened(tmp_path / "a.html").text("#readout")
