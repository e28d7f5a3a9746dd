"""The same networks in PyTorch, channels last, which is its quicker layout on a CPU."""

import runpy

import numpy as np
import torch
from torch import nn


class Efficient(nn.Module):
    def __init__(self, keras_network) -> None:
        super().__init__()
        self.convolutions, self.activations = nn.ModuleDict(), nn.ModuleDict()
        for number in map(str, range(1, 10)):
            kernel, bias = keras_network.get_layer(f"conv{number}").get_weights()
            self.convolutions[number] = layer = nn.Conv2d(*kernel.shape[2:], kernel.shape[0])
            layer.load_state_dict({"weight": torch.tensor(kernel.transpose(3, 2, 0, 1)), "bias": torch.tensor(bias)})
        for number in map(str, range(1, 8)):
            [slopes] = keras_network.get_layer(f"prelu{number}").get_weights()
            self.activations[number] = nn.PReLU(len(slopes))
            self.activations[number].load_state_dict({"weight": torch.tensor(slopes)})
        self.to(memory_format=torch.channels_last)

    def forward(self, picture):
        def layer(number, features, *skips):
            features = self.convolutions[str(number)](features)
            for skip in skips:
                margin = (skip.shape[2] - features.shape[2]) // 2
                features = features + skip[:, :, margin:-margin, margin:-margin]
            return self.activations[str(number)](features) if number < 8 else features

        one = layer(1, picture)
        two = layer(2, one)
        four = layer(4, layer(3, two), two)
        six = layer(6, layer(5, four), four, two)
        return layer(8, layer(7, six, one), layer(9, picture))


def as_tensor(batch: np.ndarray):
    return torch.from_numpy(batch).permute(0, 3, 1, 2)


def predictor(network: nn.Module):
    network.eval()

    def run(batch: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return network(as_tensor(batch)).relu_().permute(0, 2, 3, 1).numpy()

    return run


def peer(name: str) -> nn.Module:
    file, _, constructor = name.rpartition(":")
    return runpy.run_path(file)[constructor]().to(memory_format=torch.channels_last)


def training_step(network: nn.Module, camera):
    """The spectral and RGB losses of the tuned recipe, for a linear camera."""
    optimiser, matrix = torch.optim.Adam(network.parameters(), 1e-4), torch.tensor(camera.matrix, dtype=torch.float32)

    def step(batch, losses) -> None:
        prediction = network(as_tensor(batch.picture)).permute(0, 2, 3, 1)
        truth, picture = torch.from_numpy(batch.spectra), torch.from_numpy(batch.picture[:, 8:-8, 8:-8])
        terms = {
            "spectral": lambda: (
                ((prediction - truth).abs() / truth.clamp(min=1e-3)).mean()
                + 15 * (prediction - truth).square().mean((1, 2, 3)).sqrt().mean()
            ),
            "rgb": lambda: (prediction @ matrix - picture).abs().mean() + (-prediction).relu().mean(),
            "variation": lambda: 0.1 * prediction.diff().abs().mean(),
        }
        optimiser.zero_grad()
        sum(terms[name]() for name in losses).backward()
        optimiser.step()

    return step
