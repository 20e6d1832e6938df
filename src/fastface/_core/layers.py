"""The layers of a small convolutional network. A map is float32 (height, width, channels)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from fastface._core.arrays import Array, Float32
from fastface.errors import InputError

Shape: TypeAlias = tuple[int, int, int]

PANEL = 16  # a convolution's output channels come in multiples of this


@dataclass(frozen=True, eq=False)
class Convolution:
    """`weights` is (outputs, inputs, 3, 3), with a padding of 1, or (outputs, inputs, 1, 1).

    In every layer, `shortcut=n` adds the input of the layer n places back, before the ReLU.
    """

    weights: Float32
    bias: Float32
    stride: int = 1
    relu: bool = False
    shortcut: int | None = None

    def fits(self, shape: Shape) -> bool:
        """Can it take a map of that shape?"""
        shapes = [(len(self.bias), shape[2], size, size) for size in (1, 3)]
        return self.weights.shape in shapes and not len(self.bias) % PANEL and self.stride in (1, 2)


@dataclass(frozen=True, eq=False)
class Depthwise:
    """`weights` is (channels, 3, 3): a filter for each channel, with a padding of 1."""

    weights: Float32
    bias: Float32
    stride: int = 1
    relu: bool = False
    shortcut: int | None = None

    def fits(self, shape: Shape) -> bool:
        """Can it take a map of that shape?"""
        sizes_agree = self.weights.shape == (shape[2], 3, 3) and len(self.bias) == shape[2]
        return sizes_agree and not shape[2] % PANEL and self.stride in (1, 2)


@dataclass(frozen=True, eq=False)
class Dense:
    """`weights` is int8 (outputs, inputs), times a scale for each row. It reads a flattened map."""

    weights: Array
    scales: Float32
    bias: Float32
    relu: bool = False
    shortcut: int | None = None

    def fits(self, shape: Shape) -> bool:
        """Can it take a map of that shape?"""
        sizes_agree = self.weights.shape == (len(self.bias), shape[0] * shape[1] * shape[2])
        return sizes_agree and self.weights.dtype == "i1" and self.scales.shape == self.bias.shape


Layer: TypeAlias = Convolution | Depthwise | Dense


def map_shapes(layers: Sequence[Layer], shape: Shape) -> list[Shape]:
    """The shape of each layer's input, and then of the last one's output."""
    if not layers or min(shape) < 1:
        raise InputError("a network needs a layer, and an input that is not empty")
    shapes = [shape]
    for index, layer in enumerate(layers):
        if layer.bias.ndim != 1 or not len(layer.bias) or not layer.fits(shape):
            raise InputError(
                f"layer {index}, with weights of shape {layer.weights.shape}, "
                f"cannot take a map of shape {shape}"
            )
        if isinstance(layer, Dense):
            shape = 1, 1, len(layer.bias)
        else:
            shape = -(-shape[0] // layer.stride), -(-shape[1] // layer.stride), len(layer.bias)
        back = layer.shortcut
        if back is not None and not (0 <= back <= index and shapes[index - back] == shape):
            raise InputError(f"the shortcut of layer {index} leads to no map of shape {shape}")
        shapes.append(shape)
    return shapes
