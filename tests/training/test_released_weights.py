import numpy as np
import tensorflow as tf

from tests.support import BANDS, camera, painted, randomised
from tfspectral import load_model
from tfspectral.colorimetry import CIE_1964, observer
from tfspectral.models.efficient import efficient_cnn


def test_a_checkpoint_in_the_authors_layout_gives_the_authors_output(cli, tmp_path):
    theirs, tensors = randomised(efficient_cnn(31, final_prelu=True), spread=0.005), {}
    for layer in theirs.layers:
        names = {"conv": ["w", "b"], "prel": ["alpha"]}.get(layer.name[:4], [])
        tensors |= {name + layer.name[-1]: weight for name, weight in zip(names, layer.get_weights())}
    (tmp_path / "CAVE/set1").mkdir(parents=True)
    prefix = str(tmp_path / "CAVE/set1/spectral.model-150000")
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=list(tensors), shape_and_slices=[""] * len(tensors), tensors=list(tensors.values())
    )

    cli("import-weights", tmp_path / "CAVE/set1", "--camera", "cie1964", "--out", tmp_path / "run")
    model, cube = load_model(tmp_path / "run"), painted(0)[None]
    expected = np.maximum(theirs(cube @ observer(CIE_1964, BANDS)), 0)
    np.testing.assert_allclose(model(camera("cie1964").capture(cube))[:, 8:-8, 8:-8], expected, atol=1e-4)
    assert "cave/train/clay" in model.record["trained_on"]
    assert (
        "not a folder with"
        in cli("import-weights", tmp_path, "--camera", "cie1964", "--out", tmp_path / "other", fails=True).err
    )
