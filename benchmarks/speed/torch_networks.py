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
            self.convolutions[number] = convolution(*keras_network.get_layer(f"conv{number}").get_weights())
        for number in map(str, range(1, 8)):
            [slopes] = keras_network.get_layer(f"prelu{number}").get_weights()
            self.activations[number] = nn.PReLU(len(slopes))
            self.activations[number].load_state_dict({"weight": torch.tensor(slopes)})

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
        return layer(8, layer(7, six, one)) + layer(9, picture[:, :, 5:-5, 5:-5])


class Hscnn(nn.Module):
    def __init__(self, keras_network) -> None:
        super().__init__()
        weights = keras_network.get_weights()
        self.layers = nn.ModuleList(convolution(*pair, padding=1) for pair in zip(weights[::2], weights[1::2]))

    def forward(self, picture):
        first = features = self.layers[0](picture)
        for inner, outer in zip(self.layers[1:-2:2], self.layers[2:-2:2]):
            features = outer(inner(features).relu_()).add_(features).relu_()
        return self.layers[-1](self.layers[-2](features).add_(first).relu_()).relu_()


class Compact(nn.Module):
    """Without the treatment of clipped channels and of negative values, so it does less than ours."""

    def __init__(self, keras_network) -> None:
        super().__init__()
        weights, self.camera = keras_network.get_weights(), keras_network.layers[-1].camera
        self.layers = nn.ModuleList(nn.Linear(*kernel.shape) for kernel in weights[::2])
        for layer, kernel, bias in zip(self.layers, weights[::2], weights[1::2]):
            layer.load_state_dict({"weight": torch.tensor(kernel.T), "bias": torch.tensor(bias)})
        self.matrix = torch.tensor(self.camera.matrix, dtype=torch.float32)
        self.inverse = self.matrix.pinverse()

    def forward(self, picture):
        linear = picture.permute(0, 2, 3, 1)
        if not self.camera.is_linear:
            linear = torch.where(linear <= 0.04045, linear / 12.92, ((linear + 0.055) / 1.055) ** 2.4)
        lifted = linear.relu() + 1e-3
        brightness = lifted.mean(-1, keepdim=True)
        features = torch.cat([3 * (lifted / brightness - 1), (brightness.log() + 3) / 1.5], -1)
        for layer in self.layers[:-1]:
            features = layer(features).relu_()
        guess = brightness * self.layers[-1](features)
        return (guess + (linear - guess @ self.matrix) @ self.inverse).permute(0, 3, 1, 2)


def convolution(kernel: np.ndarray, bias: np.ndarray, padding: int = 0) -> nn.Module:
    layer = nn.Conv2d(*kernel.shape[2:], kernel.shape[0], padding=padding)
    layer.load_state_dict({"weight": torch.tensor(kernel.transpose(3, 2, 0, 1)), "bias": torch.tensor(bias)})
    return layer


def same_as(model) -> nn.Module:
    kind = {"efficient": Efficient, "hscnn_r": Hscnn, "compact": Compact}[model.network.name]
    return kind(model.network).to(memory_format=torch.channels_last)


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
        margin = (batch.picture.shape[1] - batch.spectra.shape[1]) // 2
        inner = slice(margin, -margin or None)
        truth, picture = torch.from_numpy(batch.spectra), torch.from_numpy(batch.picture[:, inner, inner])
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
