import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from keras import ops

from tests.support import BANDS, camera, gaussian_curves, painted, write_curves
from tfspectral import Camera, InputError, load_camera
from tfspectral.camera import TONE_KNOTS
from tfspectral.camera_fit import fit_to_pictures
from tfspectral.colorimetry import colour_science


def test_srgb_agrees_with_colour_science(rng):
    colour, spectrum = colour_science(), rng.uniform(0.1, 0.7, 31)
    weights = (
        colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"][BANDS] * colour.SDS_ILLUMINANTS["D65"][BANDS][:, None]
    )
    np.testing.assert_allclose(
        camera()(spectrum), colour.XYZ_to_sRGB(spectrum @ weights / weights[:, 1].sum()), atol=1e-4
    )


def test_cie1964_is_linear_and_unclipped():
    assert camera("cie1964")(np.full(31, 3.0))[1] == pytest.approx(3)
    assert camera("cie1964").matrix[15, 1] == pytest.approx(0.991761 / 11.6607, rel=1e-4)  # ȳ at 550 nm.


def test_only_the_captured_picture_is_rounded():
    cube = painted(0)
    np.testing.assert_allclose(camera().capture(cube) * 255, np.round(camera()(cube) * 255), atol=1e-4)
    assert np.abs(camera()(cube) - camera().capture(cube)).max() > 1e-3


@given(st.sampled_from(["srgb", "2.2", "1.0", "linear"]), st.floats(0.6, 1.6), st.floats(-0.01, 2))
def test_decoding_undoes_encoding_in_numpy_and_keras(transfer, bend, value):
    toned = replace(camera(), transfer=transfer, tone=tuple(TONE_KNOTS**bend))
    assert toned.decode(toned.encode(np.array(value))) == pytest.approx(value, abs=1e-6)
    assert float(toned.encode(ops.array(value, "float32"), ops)) == pytest.approx(
        toned.encode(np.array(value)), abs=1e-4
    )
    assert Camera.from_config(json.loads(json.dumps(toned.to_config()))).tone == toned.tone


def test_every_form_of_curves_gives_one_camera(tmp_path):
    grid = np.arange(380.0, 781, 5)
    curves = gaussian_curves(grid)
    rows = {f"{wavelength:.0f}": row.tolist() for wavelength, row in zip(grid, curves)}
    (tmp_path / "c.json").write_text(
        json.dumps({"spectral_data": {"index": {"main": list("RGB")}, "data": {"main": rows}}})
    )
    scipy.io.savemat(tmp_path / "c.mat", {"CRF": curves.T, "F": grid.astype(np.uint16)})
    lines = [
        ";".join(f"{value:.6f}".replace(".", ",") for value in (nm / 1000, *row[::-1])) for nm, row in zip(grid, curves)
    ]
    (tmp_path / "german.csv").write_text("\n".join(["Kamera", "µm;Blau;Grün;Rot", *lines[::-1]]), "cp1252")
    write_curves(tmp_path / "c.csv")
    for file in tmp_path.iterdir():
        np.testing.assert_allclose(
            load_camera(file, BANDS).matrix, gaussian_curves() / gaussian_curves().sum(0).max(), atol=1e-6
        )


def test_the_negative_lobes_of_srgb_are_recovered():
    spectra = np.concatenate([painted(seed).reshape(-1, 31)[::40] for seed in range(6)])
    fitted = fit_to_pictures(camera().capture(spectra), spectra, np.zeros(len(spectra), int), BANDS)
    assert np.abs(fitted(painted(9)) - camera()(painted(9))).mean() < 0.004


def test_curves_must_cover_the_bands(tmp_path):
    with pytest.raises(InputError, match=r"short\.csv: it spans 420–650 nm, which does not cover 400–700"):
        load_camera(write_curves(tmp_path / "short.csv", np.arange(420.0, 651, 5)), BANDS)


@pytest.mark.parametrize(
    ("transfer", "gains"), [("srgb", [1, 1, 1, 1]), ("1.0", [1, 1, 1, 1]), ("srgb", [0.5, 0.8, 1, 1.25])]
)
def test_a_camera_is_recovered_from_its_pictures(transfer, gains):
    true = Camera("true", BANDS, gaussian_curves() / 10, transfer)
    spectra = np.concatenate([painted(seed).reshape(-1, 31)[::5] for seed in range(4)])
    pictures = np.repeat(np.arange(4), 320)
    fitted = fit_to_pictures(true.capture(spectra * np.array(gains)[pictures, None]), spectra, pictures, BANDS)
    assert fitted.exposed_per_picture == (len(set(gains)) > 1)
    unseen = painted(9)
    assert np.abs(fitted(unseen) - true(unseen * np.exp(np.median(np.log(gains))))).mean() < 0.004
