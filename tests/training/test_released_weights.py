import numpy as np

from tests.support import BANDS, camera, painted, randomised, write_released_checkpoint
from tfspectral import load_model
from tfspectral.colorimetry import CIE_1964, observer
from tfspectral.models.efficient import efficient_cnn


def test_a_checkpoint_in_the_authors_layout_gives_the_authors_output(cli, tmp_path):
    theirs = randomised(efficient_cnn(31, final_prelu=True), spread=0.005)
    write_released_checkpoint(tmp_path / "CAVE/set1/spectral.model-150000", theirs)

    cli("import-weights", tmp_path / "CAVE/set1", "--camera", "cie1964", "--out", tmp_path / "run")
    model, cube = load_model(tmp_path / "run"), painted(0)[None]
    expected = np.maximum(theirs(cube @ observer(CIE_1964, BANDS)), 0)
    np.testing.assert_allclose(model(camera("cie1964").capture(cube))[:, 8:-8, 8:-8], expected, atol=1e-4)
    assert "cave/train/clay" in model.record["trained_on"]
    assert (
        "not a folder with"
        in cli("import-weights", tmp_path, "--camera", "cie1964", "--out", tmp_path / "other", fails=True).err
    )
