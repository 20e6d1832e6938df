"""The layers of small convolutional networks. A map is float32 (height, width, channels)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from fastface._core.arrays import Array, Float32
from fastface._core.quantized import Quantized
from fastface.errors import InputError

Shape: TypeAlias = tuple[int, int, int]

PANEL = 16  # a convolution's output channels come in multiples of this


@dataclass(frozen=True, eq=False)
class Convolution:
    """A layer of the detector, in float32.

    `weights` is (outputs, inputs, 3, 3), with a padding of 1; or (outputs, inputs, 1, 1); or
    (channels, 3, 3) for a depthwise layer, which has a filter for each channel.
    """

    weights: Float32
    bias: Float32
    stride: int = 1
    relu: bool = False


@dataclass(frozen=True, eq=False)
class PackedLayer:
    """A layer with one byte for each weight, as files keep it and the kernels run it.

    Attributes:
        rows: those of a `Quantized`, one for each output.
        bias: (outputs,).
        stride: 0 for a dense layer, which reads the flattened map. Otherwise it is a convolution
            with a padding of 1, and a row's values are (inputs, 3, 3).
        relu: negative outputs become zero.
        shortcut: adds the input of the layer so many places back, before the ReLU.
    """

    rows: Array
    bias: Float32
    stride: int = 0
    relu: bool = False
    shortcut: int | None = None

    def output_shape(self, shape: Shape) -> Shape | None:
        """That of the map which it makes of one of `shape`, or None if it cannot take it."""
        (height, width, channels), n = shape, self.bias.size
        n_weights = 9 * channels if self.stride else height * width * channels
        if not n or self.bias.shape != (n,) or self.rows.dtype != "i1" or self.rows.ndim != 2:
            return None
        if Quantized(self.rows).values.shape != (n, n_weights):
            return None
        if not self.stride:
            return 1, 1, n
        if self.stride not in (1, 2) or n % PANEL:
            return None
        return -(-height // self.stride), -(-width // self.stride), n


def map_shapes(layers: Sequence[PackedLayer], shape: Shape) -> list[Shape]:
    """The shape of each layer's input, and then of the last one's output."""
    if not layers or min(shape) < 1:
        raise InputError("a network needs a layer, and an input that is not empty")
    shapes = [shape]
    for index, layer in enumerate(layers):
        if (made := layer.output_shape(shapes[-1])) is None:
            raise InputError(
                f"layer {index}, with rows of shape {layer.rows.shape}, "
                f"cannot take a map of shape {shapes[-1]}"
            )
        back = layer.shortcut
        if back is not None and not (0 <= back <= index and shapes[index - back] == made):
            raise InputError(f"the shortcut of layer {index} leads to no map of shape {made}")
        shapes.append(made)
    return shapes
