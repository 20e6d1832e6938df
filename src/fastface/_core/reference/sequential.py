"""A network whose layers follow one another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastface._core.arrays import Float32, Float64
from fastface._core.layers import Convolution, PackedLayer, Shape, map_shapes
from fastface._core.quantized import Quantized


class Sequential:
    """`layers`, for input maps of the given (height, width, channels).

    The compiled twins round each layer's input to 16 bits.
    """

    def __init__(self, layers: Sequence[PackedLayer], shape: Shape) -> None:
        self.layers, self.shape = list(layers), shape
        self.n_outputs = int(np.prod(map_shapes(layers, shape)[-1]))
        self._weights = [Quantized(layer.rows).restored() for layer in layers]

    def forward(self, batch: Float32) -> Float32:
        """The flattened last map of each of (n, height, width, channels) finite inputs."""
        outputs = np.empty((len(batch), self.n_outputs), np.float32)
        for output, values in zip(outputs, batch, strict=True):
            maps = [values.astype(np.float64)]
            for layer, weights in zip(self.layers, self._weights, strict=True):
                if layer.stride:
                    filters = weights.reshape(len(weights), -1, 3, 3)
                    sums = convolve(Convolution(filters, layer.bias, layer.stride), maps[-1])
                else:
                    sums = (weights @ maps[-1].ravel() + layer.bias)[None, None]
                if layer.shortcut is not None:
                    sums += maps[-1 - layer.shortcut]
                maps.append(np.maximum(sums, 0) if layer.relu else sums)
            output[:] = maps[-1].ravel()
        return outputs


def convolve(layer: Convolution, values: Float64) -> Float64:
    """One layer's output map."""
    size = layer.weights.shape[-1]
    bordered = np.pad(values, [(size // 2,), (size // 2,), (0,)])
    windows = sliding_window_view(bordered, (size, size), (0, 1))[:: layer.stride, :: layer.stride]
    if layer.weights.ndim == 3:
        sums = np.einsum("yxcij,cij->yxc", windows, layer.weights)
    else:
        sums = np.tensordot(windows, layer.weights, ((2, 3, 4), (1, 2, 3)))
    result: Float64 = sums + layer.bias
    return np.maximum(result, 0) if layer.relu else result
