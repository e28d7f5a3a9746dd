"""Tells this package's networks from a user's, which may borrow a name."""

import keras

from tfspectral.models.baselines import NearestSpectrum, PolynomialTerms
from tfspectral.models.compact import PhysicalSpectrum
from tfspectral.models.layers import ChannelPReLU

_layers = keras.layers
_LAYERS: dict[str, tuple[type, ...]] = {  # The first must be there, and the others may.
    "efficient": (ChannelPReLU, _layers.Conv2D, _layers.Add, _layers.Cropping2D),
    "hscnn_r": (_layers.Add, _layers.Conv2D, _layers.Activation),
    "compact": (PhysicalSpectrum,),
    "linear": (PolynomialTerms, _layers.Dense),
    "root_polynomial": (PolynomialTerms, _layers.Dense),
    "lookup": (NearestSpectrum,),
}


def kind_of(network: keras.Model) -> str:
    """The network's name if its layers bear that out, and otherwise "own_network"."""
    kinds, layers = _LAYERS.get(network.name, ()), network.layers[1:]
    is_ours = kinds and all(isinstance(layer, kinds) for layer in layers)
    return network.name if is_ours and any(isinstance(layer, kinds[0]) for layer in layers) else "own_network"
