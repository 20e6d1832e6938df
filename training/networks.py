"""The networks in PyTorch, and their export to the package's layers."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fastface._core import Array
from fastface._core.layers import PackedLayer
from fastface._core.quantized import Quantized

_RESIDUAL_GAIN = 0.3  # a fresh block starts near the identity


class Layer(nn.Module):
    """A 3×3 convolution, or with no stride a dense layer, and its batch normalisation."""

    def __init__(self, inputs: int, outputs: int, stride: int | None, relu: bool = True) -> None:
        super().__init__()
        self.stride, self.relu = stride, relu
        self.linear: nn.Conv2d | nn.Linear
        self.norm: nn.BatchNorm2d | nn.BatchNorm1d
        if stride:
            self.linear = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
            self.norm = nn.BatchNorm2d(outputs)
        else:
            self.linear, self.norm = nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs)

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        """The shortcut is added before the ReLU."""
        y: Tensor = self.norm(self.linear(x))
        y = y if shortcut is None else y.add_(shortcut)
        return y.relu_() if self.relu else y

    @torch.no_grad()
    def folded(self) -> tuple[Array, Array]:
        """The weights (outputs, inputs) and bias that have the normalisation in them."""
        norm = self.norm
        assert norm.running_var is not None
        assert norm.running_mean is not None
        gains = norm.weight / (norm.running_var + norm.eps).sqrt()
        weights = self.linear.weight.flatten(1) * gains[:, None]
        return weights.numpy(), (norm.bias - gains * norm.running_mean).numpy()


class Residual(nn.Module):
    """Two layers, with the input added to their output."""

    def __init__(self, first: Layer, second: Layer) -> None:
        super().__init__()
        self.first, self.second = first, second
        nn.init.constant_(second.norm.weight, _RESIDUAL_GAIN)

    def forward(self, x: Tensor) -> Tensor:
        """Of the input's shape."""
        y: Tensor = self.second(self.first(x), x)
        return y


class ChannelsLast(nn.Module):
    """Flattens a map in the kernels' order: rows, columns, channels."""

    def forward(self, x: Tensor) -> Tensor:
        """(batch, channels, height, width) to (batch, values)."""
        return x.permute(0, 2, 3, 1).flatten(1)


def convolutional(
    shape: tuple[int, int, int], stages: Sequence[tuple[int, int]], hidden: int, outputs: int
) -> nn.Sequential:
    """Each of `stages` halves the map, to so many channels, and has so many residual blocks."""
    height, width, channels = shape
    modules: list[nn.Module] = []
    for wider, n_blocks in stages:
        modules.append(Layer(channels, wider, stride=2))
        height, width, channels = (height + 1) // 2, (width + 1) // 2, wider
        for _ in range(n_blocks):
            modules.append(Residual(Layer(wider, wider, stride=1), Layer(wider, wider, stride=1)))
    modules += [ChannelsLast(), Layer(height * width * channels, hidden, None, relu=False)]
    network = nn.Sequential(*modules, _output(hidden, outputs))
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]


def dense(inputs: int, width: int, inner: int, outputs: int) -> nn.Sequential:
    """A projection to `width` values, and one residual block that widens them to `inner`."""
    block = Residual(Layer(width, inner, None), Layer(inner, width, None, relu=False))
    return nn.Sequential(Layer(inputs, width, None, relu=False), block, _output(width, outputs))


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """One hidden layer."""
    return nn.Sequential(Layer(inputs, hidden, None), _output(hidden, outputs))


def _output(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    return layer


def packed(network: nn.Sequential, gain: float = 1) -> list[PackedLayer]:
    """A trained network's layers, with its output times `gain`.

    A linear layer that only feeds the output is merged with it.
    """
    *body, output = network
    assert isinstance(output, nn.Linear)
    weights, bias = gain * output.weight.detach().numpy(), gain * output.bias.detach().numpy()
    if isinstance(last := body[-1], Layer) and not last.relu:
        inner_weights, inner_bias = last.folded()
        weights, bias, body = weights @ inner_weights, weights @ inner_bias + bias, body[:-1]
    layers = []
    for module in body:
        if isinstance(module, Residual):
            layers += [_packed(module.first), _packed(module.second, shortcut=1)]
        elif isinstance(module, Layer):
            layers.append(_packed(module))
    return [*layers, PackedLayer(Quantized.of(weights).rows, bias)]


def _packed(layer: Layer, shortcut: int | None = None) -> PackedLayer:
    weights, bias = layer.folded()
    return PackedLayer(Quantized.of(weights).rows, bias, layer.stride or 0, layer.relu, shortcut)
