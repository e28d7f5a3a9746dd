"""TFDS builders of hyperspectral data sets. Import this package, then call `tfds.load`."""

from tfspectral_datasets.arad_1k.builder import Arad1k
from tfspectral_datasets.base import SpectralBuilder
from tfspectral_datasets.cave.builder import Cave
from tfspectral_datasets.cube_folder.builder import CubeFolder
from tfspectral_datasets.harvard.builder import Harvard
from tfspectral_datasets.icvl.builder import Icvl
from tfspectral_datasets.nus.builder import Nus
from tfspectral_datasets.synthetic_scenes.builder import SyntheticScenes

BUILDERS: dict[str, type[SpectralBuilder]] = {
    builder.name: builder for builder in (SyntheticScenes, Cave, Icvl, Nus, Harvard, Arad1k, CubeFolder)
}
