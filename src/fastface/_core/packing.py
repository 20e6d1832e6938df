"""Layers' weights and maps, laid out as every compiled build reads them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastface._core.arrays import Array, Float32
from fastface._core.layers import PANEL, Convolution, Dense, Depthwise, Layer, Shape
from fastface._core.quantized import Quantized

# The filter's transform in Winograd's F(m x m, 3 x 3), by m (Lavin and Gray, 2016).
_WINOGRAD = {
    2: np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2,
    4: np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24,
}


def winograd_tile(layer: Layer, shape: Shape) -> int:
    """The side of the output tiles for Winograd's algorithm, or 0 if it does not pay.

    With fewer than four tiles, fetching the larger weights takes longer than is saved.
    """
    height, width, channels = shape
    is_3x3 = isinstance(layer, Convolution) and layer.weights.shape[2] == 3 and layer.stride == 1
    if is_3x3 and not channels % PANEL:
        for side in (4, 2):
            if not height % side and not width % side and height * width >= 4 * side * side:
                return side
    return 0


def packed(layer: Layer, tile: int = 0) -> Array:
    """The bias, as float32, and then the weights: one array that starts on a cache line."""
    if isinstance(layer, Dense):
        weights = Quantized.from_parts(layer.weights, layer.scales).rows
    elif isinstance(layer, Depthwise):
        weights = layer.weights.transpose(1, 2, 0).astype(np.float32)
    elif tile:
        transformed = _WINOGRAD[tile] @ layer.weights @ _WINOGRAD[tile].T
        weights = _panels(transformed.transpose(2, 3, 0, 1))
    else:
        weights = _panels(layer.weights.transpose(0, 2, 3, 1).reshape(len(layer.bias), -1))
    parts = [part.ravel().view(np.uint8) for part in (layer.bias.astype(np.float32), weights)]
    size = sum(map(len, parts))
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return np.concatenate(parts, out=memory[start : start + size])


def _panels(matrices: Array) -> Float32:
    """From (..., outputs, inputs) to (..., outputs / PANEL, inputs, PANEL)."""
    split = matrices.reshape(*matrices.shape[:-2], -1, PANEL, matrices.shape[-1])
    return split.swapaxes(-1, -2).astype(np.float32)


def output_slots(layers: Sequence[Layer]) -> list[int]:
    """A buffer's number for each layer's output, reused once no later layer reads it."""
    last_reader = list(range(1, len(layers) + 1))
    for index, layer in enumerate(layers):
        if layer.shortcut is not None and layer.shortcut < index:
            last_reader[index - layer.shortcut - 1] = index
    slots: list[int] = []
    for index in range(len(layers)):
        busy = {slot for slot, reader in zip(slots, last_reader, strict=False) if reader >= index}
        slots.append(min(set(range(len(busy) + 1)) - busy))
    return slots
