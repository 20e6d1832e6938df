"""A network whose layers follow one another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastface._core.arrays import Array, Float32, Float64
from fastface._core.layers import Dense, Depthwise, Layer, Shape, map_shapes


class Sequential:
    """`layers`, for input maps of the given (height, width, channels)."""

    def __init__(self, layers: Sequence[Layer], shape: Shape) -> None:
        self.layers, self.shape = list(layers), shape
        self.n_outputs = int(np.prod(map_shapes(layers, shape)[-1]))

    def forward(self, batch: Float32) -> Float32:
        """The flattened last map of each of (n, height, width, channels) finite inputs."""
        outputs = np.empty((len(batch), self.n_outputs), np.float32)
        for output, values in zip(outputs, batch, strict=True):
            maps = [values.astype(np.float64)]
            for layer in self.layers:
                shortcut = 0.0 if layer.shortcut is None else maps[-1 - layer.shortcut]
                maps.append(apply_layer(layer, maps[-1], shortcut))
            output[:] = maps[-1].ravel()
        return outputs


def apply_layer(layer: Layer, values: Float64, shortcut: Array | float = 0.0) -> Float64:
    """One layer's output map."""
    if isinstance(layer, Dense):
        sums = (layer.weights @ values.ravel() * layer.scales)[None, None]
    else:
        size = layer.weights.shape[-1]
        bordered = np.pad(values, [(size // 2,), (size // 2,), (0,)])
        windows = sliding_window_view(bordered, (size, size), (0, 1))
        windows = windows[:: layer.stride, :: layer.stride]
        if isinstance(layer, Depthwise):
            sums = np.einsum("yxcij,cij->yxc", windows, layer.weights)
        else:
            sums = np.tensordot(windows, layer.weights, ((2, 3, 4), (1, 2, 3)))
    result: Float64 = sums + layer.bias + shortcut
    return np.maximum(result, 0) if layer.relu else result
