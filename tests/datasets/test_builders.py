import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import scipy.io
import tensorflow_datasets as tfds
import tifffile

import tfspectral_datasets
from tests.support import BANDS, one_file_builder, save_photo, write_cave_scene, write_matlab_7_3
from tfspectral import Cube, InputError, evaluate, write_cube
from tfspectral.data.store import open_dataset
from tfspectral_datasets.cave.builder import Cave
from tfspectral_datasets.synthetic_scenes.builder import materials_by_split

VALUES = np.random.default_rng(0).uniform(0.1, 1, (6, 8, 31)).astype(np.float32)
DEEP = np.round(VALUES * 65535).astype(np.uint16)


def examples(name, source, split="train"):
    loaded = tfds.load(name, split=split, builder_kwargs={"source": source})
    return {example["name"].decode(): example for example in tfds.as_numpy(loaded)}


@pytest.mark.parametrize("zipped", [False, True])
def test_cave_as_it_comes(tmp_path, zipped):
    write_cave_scene(tmp_path / "cave", "beads", DEEP)
    write_cave_scene(tmp_path / "cave", "watercolors", np.round(VALUES * 255).astype(np.uint8))
    found = examples(
        "cave", shutil.make_archive(tmp_path / "cave", "zip", tmp_path / "cave") if zipped else tmp_path / "cave"
    )
    np.testing.assert_allclose(found["beads"]["cube"], VALUES, atol=1e-5)
    np.testing.assert_allclose(found["watercolors"]["cube"], VALUES, atol=0.51 / 255)
    assert found["beads"]["wavelengths"].tolist() == BANDS.tolist()
    assert found["beads"]["mask"].all()


@pytest.mark.parametrize(("width", "faulty"), [(512, 4), (128, 1)])
def test_caves_faulty_columns_are_masked_even_in_a_copy_prepared_without_a_mask(tmp_path, monkeypatch, width, faulty):
    write_cave_scene(tmp_path, "beads", np.tile(DEEP[:2], (1, width // 8, 1)))
    expected = [[False] * faulty + [True] * (width - faulty)] * 2
    with monkeypatch.context() as earlier:
        earlier.setattr(Cave, "sound_pixels", classmethod(lambda *_: None))
        assert open_dataset("cave", tmp_path).scenes[0].mask is None
    assert open_dataset("cave", tmp_path).scenes[0].valid().tolist() == expected
    assert examples("cave", tmp_path)["beads"]["mask"].tolist() == expected


def test_prepared_data_is_reused_only_for_the_same_source(tmp_path):
    for folder, values in (("full", DEEP), ("quarter", DEEP[::2, ::2]), ("full", DEEP[:5])):
        write_cave_scene(tmp_path / folder, "beads", values)
        assert examples("cave", tmp_path / folder)["beads"]["cube"].shape == values.shape
        assert open_dataset("cave", tmp_path / folder).scenes[0].values.shape == values.shape


@pytest.mark.parametrize(
    ("damage", "message"), [(lambda f: f.unlink(), "band 7"), (lambda f: f.write_bytes(f.read_bytes()[:90]), "_07.png")]
)
def test_a_damaged_cave_is_named_and_nothing_is_left(tmp_path, damage, message, monkeypatch):
    damage(write_cave_scene(tmp_path / "cave", "beads", DEEP) / "beads_ms_07.png")
    with pytest.raises(InputError, match=message):
        open_dataset("cave", tmp_path / "cave")
    prepared = Cave(source=tmp_path / "cave").data_path.parent
    assert not prepared.exists() and not list(prepared.parent.glob(".partial*"))


def test_a_public_data_set_is_downloaded_once(tmp_path, monkeypatch):
    write_cave_scene(tmp_path / "cave", "beads", DEEP)
    shutil.make_archive(tmp_path / "cave", "zip", tmp_path / "cave")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setattr(Cave, "URLS", (f"http://127.0.0.1:{server.server_port}/cave.zip",))
        first = open_dataset("cave")
    assert first.fingerprint == open_dataset("cave").fingerprint
    assert [scene.name for scene in first.scenes] == ["beads"]


def test_a_gated_data_set_says_where_to_get_it_and_put_it():
    with pytest.raises(InputError, match=r"huggingface\.co.*manual/icvl"):
        open_dataset("icvl")


def test_icvl_stands_upright(tmp_path):
    write_matlab_7_3(
        tmp_path / "tree.mat", rad=4095 * VALUES[::-1].transpose(2, 0, 1).astype(float), bands=BANDS[:, None]
    )
    np.testing.assert_allclose(examples("icvl", tmp_path)["tree"]["cube"], VALUES, atol=1e-6)


def test_harvard_is_calibrated_and_masked(tmp_path):
    sensitivity, still = np.linspace(0.1, 2, 31), np.arange(48).reshape(6, 8) % 5 > 0
    for name in ("CZ_hsdb", "CZ_hsdbi"):
        (tmp_path / name).mkdir()
        scipy.io.savemat(
            tmp_path / name / f"img{name[-1]}.mat", {"ref": VALUES * sensitivity, "lbl": still.astype(np.uint8)}
        )
        np.savetxt(tmp_path / name / "calib.txt", sensitivity[None])
        shutil.make_archive(tmp_path / "download" / name, "gztar", tmp_path, name)
    found = examples("harvard", tmp_path / "download")
    assert set(found) == {"imgb", "imgi"}
    np.testing.assert_allclose(found["imgb"]["cube"], VALUES, atol=1e-6)
    np.testing.assert_array_equal(found["imgb"]["mask"], still)
    assert found["imgb"]["wavelengths"][[0, -1]].tolist() == [420, 720]


def test_nus_names_repeat_across_its_splits(tmp_path):
    for folder, gain in (("training", 1), ("testing", 0.5)):
        (tmp_path / folder / "mat_norm").mkdir(parents=True)
        scipy.io.savemat(
            tmp_path / folder / "mat_norm/Scene_01.mat", {"tensor": VALUES * gain, "illumination": np.ones(31)}
        )
    np.testing.assert_allclose(examples("nus", tmp_path, "test")["Scene_01"]["cube"], VALUES / 2)
    assert len({scene.identity for scene in open_dataset("nus", tmp_path).scenes}) == 2


def test_arad_gives_its_own_pictures(tmp_path):
    for number in ("0001", "0901"):
        write_matlab_7_3(
            tmp_path / f"Train_Spec/ARAD_1K_{number}.mat", cube=VALUES.T, bands=BANDS[:, None], norm_factor=[[2.0]]
        )
        save_photo(tmp_path / f"Train_RGB/ARAD_1K_{number}.jpg", np.full((6, 8, 3), (200, 100, 50), np.uint8))
    (tmp_path / "Train_Spec/ARAD_1K_0314.mat").write_bytes(b"corrupt")
    [example] = examples("arad_1k", tmp_path, "validation").values()
    np.testing.assert_array_equal(example["cube"], VALUES)
    np.testing.assert_allclose(example["picture"][0, 0] * 255, (200, 100, 50), atol=2)


def test_cube_folder_takes_every_format_and_masks_nan(tmp_path):
    for name in ("a.hdr", "b.mat", "c.tif"):
        write_cube(tmp_path / name, Cube(VALUES * 100, BANDS))
    holed = VALUES * 100
    holed[2, 3, 4] = np.nan
    np.save(tmp_path / "d.npy", holed.transpose(2, 0, 1))
    tifffile.imwrite(tmp_path / "e.tiff", (VALUES * 100).transpose(2, 0, 1))
    (tmp_path / "dataset.json").write_text('{"wavelengths": "400:700:10", "scale": 100}')
    found = examples("cube_folder", tmp_path)
    assert sorted(found) == list("abcde")
    for example in found.values():
        np.testing.assert_allclose(example["cube"][example["mask"]], VALUES[example["mask"]], atol=1e-6)
    assert np.argwhere(~found["d"]["mask"]).tolist() == [[2, 3]]


def test_cube_folder_pairs_pictures_as_ntire_names_them(tmp_path):
    tall = np.tile(VALUES[:1, :2], (1392, 1, 1)) * np.linspace(0.1, 1, 1392)[:, None, None]
    write_matlab_7_3(tmp_path / "NTIRE2018_Train1_Spectral/BGU_HS_00001.mat", rad=4095 * tall.T, bands=BANDS[:, None])
    save_photo(tmp_path / "NTIRE2018_Train_Clean/BGU_HS_00001_clean.png", np.ones((1392, 2, 3), np.uint8))
    (tmp_path / "NTIRE2020_Validation_Spectral").mkdir()
    scipy.io.savemat(tmp_path / "NTIRE2020_Validation_Spectral/ARAD_HS_0451.mat", {"cube": VALUES, "bands": BANDS})
    save_photo(tmp_path / "NTIRE2020_Validation_Clean/ARAD_HS_0451_clean.png", np.ones((6, 8, 3), np.uint8))
    save_photo(tmp_path / "extra.png")
    scenes = {scene.split: scene for scene in open_dataset("cube_folder", tmp_path).scenes}
    np.testing.assert_allclose(scenes["train"].values, tall, atol=1e-6)
    assert scenes["validation"].picture.shape == (6, 8, 3)
    assert scenes["unlabelled"].values is None
    assert examples("cube_folder", tmp_path, "unlabelled")["extra"]["cube"].size == 0


@pytest.mark.parametrize(("suffix", "channels"), [(".png", 4), (".tif", 5), (".npy", 4)])
def test_cube_folder_pairs_pictures_of_more_channels(tmp_path, suffix, channels):
    pixels = np.round(VALUES[..., :channels] * 255).astype(np.uint8)
    save = {".png": save_photo, ".npy": np.save}.get(
        suffix, partial(tifffile.imwrite, photometric="minisblack", planarconfig="contig")
    )
    write_cube(tmp_path / "a.tif", Cube(VALUES, BANDS))
    for name in ("a_rgb", "alone"):
        save(tmp_path / f"{name}{suffix}", pixels)
    paired, unlabelled = open_dataset("cube_folder", tmp_path).scenes
    np.testing.assert_allclose([paired.picture, unlabelled.picture], [pixels / 255] * 2, atol=1e-6)
    assert paired.mask is None and paired.values.shape == VALUES.shape
    save_photo(tmp_path / "plain.png")
    with pytest.raises(InputError, match=f"3 channels, and others have {channels}"):
        open_dataset("cube_folder", tmp_path)


def test_cube_folder_masks_what_a_picture_leaves_transparent(tmp_path):
    pixels = np.round(VALUES[..., :4] * 255).astype(np.uint8)
    pixels[..., 3] = 255 * (np.arange(8) > 0)
    write_cube(tmp_path / "a.npz", Cube(VALUES, BANDS))
    save_photo(tmp_path / "a.png", pixels)
    [scene] = open_dataset("cube_folder", tmp_path).scenes
    assert scene.picture.shape[2] == 3 and scene.valid().tolist() == [[False] + [True] * 7] * 6


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda f: np.savez(f / "b.npz", cube=VALUES[..., :9], wavelengths=BANDS[:9]), "b.npz: it has 9 bands"),
        (lambda f: np.savez(f / "b.npz", cube=VALUES * 4000, wavelengths=BANDS), "b.npz.*scale is unknown"),
        (lambda f: np.savez(f / "b.npz", cube=DEEP, wavelengths=BANDS), "b.npz.*scale is unknown"),
        (lambda f: np.save(f / "b.npy", VALUES), "b.npy.*no wavelengths"),
        (lambda f: (f / "b.mat").write_bytes(b"rubbish" * 99), "b.mat: cannot be read"),
        (lambda f: save_photo(f / "a.png", np.ones((8, 6, 3), np.uint8)), "a.npz: its size"),
    ],
)
def test_cube_folder_names_what_it_cannot_trust(tmp_path, write, message):
    write_cube(tmp_path / "a.npz", Cube(VALUES, BANDS))
    write(tmp_path)
    with pytest.raises(InputError, match=message):
        open_dataset("cube_folder", tmp_path)


def test_synthetic_test_materials_are_absent_from_training():
    materials = materials_by_split()
    assert (
        np.abs(materials["test"][:, None] - np.concatenate([materials["train"], materials["validation"]])).max(-1).min()
        > 0.02
    )


def test_every_public_builder_states_its_citation_and_terms(tmp_path):
    for name in ("cave", "icvl", "nus", "harvard", "arad_1k"):
        info = tfds.builder(name, source=tmp_path).info
        assert info.citation.startswith("@") and info.redistribution_info.license and info.homepage.startswith("http")


def test_a_data_set_is_one_file(tmp_path, monkeypatch):
    for folder in ("package/greys", "source"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "package/greys/builder.py").write_text(one_file_builder("Greys"))
    for name in "abc":
        np.save(tmp_path / "source" / name, VALUES)
    monkeypatch.setattr(tfspectral_datasets, "__path__", [*tfspectral_datasets.__path__, str(tmp_path / "package")])
    assert len(evaluate(dataset="greys", source=tmp_path / "source")["scenes"]) == 1
    assert list(examples("greys", tmp_path / "source")) == ["a", "b", "c"]
