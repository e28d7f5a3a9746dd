import numpy as np
import pytest

from tests.support import camera, painted
from tfspectral.data.patches import PatchSource
from tfspectral.data.scenes import ArrayFile, Scene

LINEAR = camera("cie1964")


def source(values, mask=None, **options):
    return PatchSource([Scene("a", LINEAR.capture(values[:, :]), values, mask)], LINEAR, 1.0, 16, (6, 6), 3, **options)


@pytest.mark.parametrize("options", [{"sizes": (1, 0.9, 0.8, 0.7)}, {"sizes": (1, 0.5, 0.25), "augment": True}])
def test_a_batch_is_a_pure_function_of_its_key_and_its_pictures_match_its_spectra(options):
    first, again, other = (source(painted(0, 64), **options).batch(*key) for key in ((1, 5), (1, 5), (1, 6)))
    np.testing.assert_array_equal(first.picture, again.picture)
    assert not np.array_equal(first.picture, other.picture)
    np.testing.assert_allclose(first.picture[:, 3:-3, 3:-3], LINEAR(first.spectra), atol=1e-5)
    assert first.spectra.min() >= 0 and first.spectra.max() <= 1 + 1e-6


def test_all_eight_flips_and_turns_occur():
    assert (
        len({patch.tobytes() for step in range(6) for patch in source(painted(0)[:12, :12]).batch(step).picture}) == 8
    )


def test_masked_pixels_and_padding_never_count():
    values, mask = np.ones((9, 30, 31), np.float32), np.tile(np.arange(30) % 4 > 0, (9, 1))
    values[~mask] = 50
    batch = source(values, mask, sizes=(1, 0.7)).batch(0)
    assert 0 < batch.mask.mean() < 1
    assert batch.spectra[batch.mask > 0] == pytest.approx(1)


def test_a_file_read_patch_by_patch_gives_the_same_batches(tmp_path):
    np.save(tmp_path / "a.npy", painted(0, 64))
    from_file, from_memory = (
        source(values, sizes=(1, 0.5, 0.8)).batch(3) for values in (ArrayFile(tmp_path / "a.npy"), painted(0, 64))
    )
    np.testing.assert_array_equal(from_file.spectra, from_memory.spectra)
