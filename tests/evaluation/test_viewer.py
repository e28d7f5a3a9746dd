import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.support import BANDS, painted, photo, save_photo
from tfspectral import Cube, read_cube, write_cube
from tfspectral.evaluation import viewer

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


@pytest.fixture(scope="module")
def opened():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page, faults = browser.new_page(offline=True), []
        page.on("pageerror", lambda error: faults.append(error))

        def open_page(path):
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-ready]")
            return page

        yield open_page
        assert not faults


def pinned_csv(page, *fractions):
    box = page.locator("#view").bounding_box()
    for across, down in fractions:
        page.mouse.click(
            box["x"] + across * min(box["width"], box["height"]), box["y"] + down * min(box["width"], box["height"])
        )
    with page.expect_download() as download:
        page.click("#download")
    return np.genfromtxt(download.value.path(), delimiter=",", names=True)


def test_pointing_pinning_sliding_and_downloading(cli, opened, tmp_path):
    cli("predict", save_photo(tmp_path / "a.png", photo()), "--uncertainty", "--out", tmp_path)
    cli("show", tmp_path / "a.hdr")
    page, cube = opened(tmp_path / "a.html"), read_cube(tmp_path / "a.hdr")
    table = pinned_csv(page, (10.5 / 40, 30.5 / 40), (3.5 / 40, 2.5 / 40))
    np.testing.assert_allclose(table["x10_y30"], cube.values[30, 10], rtol=1e-3)
    np.testing.assert_allclose(
        table["x3_y2_half_width"], read_cube(tmp_path / "a.uncertainty.hdr").values[2, 3], rtol=1e-3
    )
    assert page.locator("#chart polyline").count() == 2 and "±" in page.inner_text("#readout")
    before = page.locator("#view").screenshot()
    page.fill("#band", "3")
    assert page.inner_text("#wavelength") == "430 nm" and page.locator("#view").screenshot() != before
    assert page.is_checked("#flags")


def test_a_large_cube_is_thinned_and_its_text_stays_text(cli, opened, tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, "MAX_VALUES", 31 * 400)
    hostile = "</script><img src=x onerror=boom()>"
    write_cube(tmp_path / "a.npz", Cube(painted(0), BANDS, units=hostile))
    cli("show", tmp_path / "a.npz")
    page = opened(tmp_path / "a.html")
    np.testing.assert_allclose(pinned_csv(page, (10.5 / 40, 30.5 / 40))["x10_y30"], painted(0)[30, 10], rtol=1e-3)
    assert hostile in page.inner_text("#readout") and page.locator("img").count() == 0
