"""What a batch costs the host, on full-size CAVE, with a network that only crops and scales."""

from collections.abc import Iterator
from functools import partial
from itertools import count, islice

import keras
import tensorflow as tf

import tfspectral
from benchmarks.common import best_times, parser, print_header, print_row
from tfspectral.data.patches import PatchSource
from tfspectral.data.protocols import split_dataset
from tfspectral.data.store import Dataset, open_dataset
from tfspectral.models.declaration import declared, named_network
from tfspectral.training.recipes import choose_recipe
from tfspectral.training.settings import Settings
from tfspectral.training.stages import StagePlanner
from tfspectral.training.supervision import Supervision

ROWS = {"tuned": {}, "Can and Timofte's": {"recipe": "paper"}}
COUNT = 100


@tf.function
def take(batches: tf.data.Iterator) -> None:
    """Within a graph, as `fit` does."""
    for _ in tf.range(COUNT):
        next(batches)


def cut(source: PatchSource, steps: Iterator[int]) -> None:
    for step in islice(steps, COUNT):
        source.batch(0, step)


def main() -> None:
    cave = open_dataset("cave", parser(__doc__).parse_args().cave)
    camera, efficient = tfspectral.load_camera("cie1964", cave.wavelengths), named_network("efficient")
    split = split_dataset(cave, "can2018")
    supervision = Supervision(camera, [], split.rendered(camera).train)
    print_header("the efficient CNN's recipe", "cutting a batch", "and handing it over", "a whole step on the CPU")
    for name, options in ROWS.items():
        idle = keras.Sequential([keras.layers.Cropping2D(8), keras.layers.Dense(31)])
        model = tfspectral.SpectralModel(declared(idle, efficient), camera)
        model.compile("sgd", "mae")
        data = tfspectral.patches(Dataset("cave", cave.wavelengths, split.train), model, **options)
        recipe = choose_recipe(settings := Settings(**options), efficient)
        [source] = StagePlanner(supervision, settings, recipe, model.geometry).sources(recipe.cycle).values()
        calls = [
            partial(cut, source, count()),
            partial(take, iter(data)),
            partial(model.fit, data, steps_per_epoch=COUNT, shuffle=False, verbose=0),
        ]
        print_row(name, *(f"{1000 * seconds / COUNT:.2f} ms" for seconds in best_times(calls)))


if __name__ == "__main__":
    main()
