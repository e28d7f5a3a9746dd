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
    if network.name not in _LAYERS or not isinstance(network, keras.Function):
        return "own_network"
    kinds, operations = _LAYERS[network.name], network.operations[1:]  # `layers` would leave out `x + y` and the like.
    is_ours = all(isinstance(each, kinds) for each in operations)
    return network.name if is_ours and any(isinstance(each, kinds[0]) for each in operations) else "own_network"
