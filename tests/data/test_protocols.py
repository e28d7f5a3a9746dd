import numpy as np
import pytest

from tests.support import BANDS, camera
from tfspectral import InputError
from tfspectral.data.protocols import scene_list, split_dataset
from tfspectral.data.scenes import Scene
from tfspectral.data.store import Dataset

BLANK = np.broadcast_to(np.float32(0.15), (300, 300, 31))


def named(dataset, *lists):
    return Dataset(dataset, BANDS, [Scene(name, values=BLANK) for each in lists for name in scene_list(each)])


def names(*parts):
    return [scene.name for part in parts for scene in part]


@pytest.mark.parametrize("fold", [0, 1])
def test_can2018_trains_on_one_fold_and_tests_on_the_other(fold):
    split = split_dataset(named("cave", "can2018-cave-fold0", "can2018-cave-fold1"), "can2018", fold)
    assert ("balloons" in names(split.test)) == (fold == 1)
    assert (len(split.train), len(split.validation), len(split.test)) == (14, 2, 16)
    assert len(set(names(split.train, split.validation, split.test))) == 32
    assert (split.camera().name, split.protocol.border, split.protocol.clip) == ("cie1964", 10, True)


@pytest.mark.parametrize(("fold", "counts"), [(0, (181, 10, 10)), (1, (141, 30, 30)), (2, (99, 8, 93))])
def test_the_thesis_splits_of_icvl(fold, counts):
    split = split_dataset(named("icvl", "can2018-icvl-fold0", "can2018-icvl-fold1"), "simonetto2019", fold)
    assert (len(split.train), len(split.validation), len(split.test)) == counts
    assert len(set(names(split.train, split.validation, split.test))) == sum(counts)


def test_the_thesis_preparation_of_harvard():
    split = split_dataset(named("harvard", "harvard-daylight"), "simonetto2019")
    assert (len(split.train), len(split.validation), len(split.test)) == (29, 5, 5)
    assert split.test[0].values[:1, :1] == pytest.approx((1 + 0.0427) / 2)


def test_ntire2022_never_validates_on_the_scenes_that_it_scores():
    picture = np.zeros((300, 300, 3))
    scenes = [
        Scene(f"ARAD_1K_{n:04}", picture, BLANK, split="train" if n <= 900 else "validation") for n in range(1, 951)
    ]
    split = split_dataset(Dataset("arad_1k", BANDS, scenes), "ntire2022")
    assert names(split.test) == [f"ARAD_1K_{n:04}" for n in range(901, 951)]
    assert split.validation and max(names(split.train, split.validation)) <= "ARAD_1K_0900"
    assert split.camera() is None
    assert split.rendered(camera()).test[0].picture is picture


def test_missing_scenes_and_folds_are_refused():
    with pytest.raises(InputError, match="16 scenes that are missing"):
        split_dataset(named("cave", "can2018-cave-fold0"), "can2018")
    with pytest.raises(InputError, match="--fold 2"):
        split_dataset(named("cave", "can2018-cave-fold0"), "can2018", 2)
