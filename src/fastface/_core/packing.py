"""Layers' weights and maps, laid out as every compiled build reads them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fastface._core.arrays import Array
from fastface._core.layers import PANEL, Convolution, PackedLayer
from fastface._core.quantized import Quantized


def float_panels(layer: Convolution) -> Array:
    """The bias, and then the weights as (outputs / PANEL, taps, PANEL).

    Those of a depthwise layer are (taps, channels).
    """
    weights = np.moveaxis(layer.weights, (0, 1), (0, -1) if layer.weights.ndim == 4 else (-1, 0))
    if weights.ndim == 4:
        weights = weights.reshape(len(weights) // PANEL, PANEL, -1).swapaxes(1, 2)
    return _on_a_cache_line(np.concatenate([layer.bias, weights], axis=None, dtype=np.float32))


def byte_panels(layer: PackedLayer) -> Array:
    """A convolution's weights as (outputs / PANEL, 3 rows, pairs of taps, PANEL, 2).

    A row's taps are in the order of a map's values, with a zero after an odd number of them.
    """
    filters = Quantized(layer.rows).values.reshape(len(layer.rows), -1, 3, 3)
    n_outputs, n_taps = len(filters), 3 * filters.shape[1]
    rows = np.zeros((n_outputs, 3, n_taps + n_taps % 2), np.int8)
    rows[:, :, :n_taps] = filters.transpose(0, 2, 3, 1).reshape(n_outputs, 3, n_taps)
    pairs = rows.view(np.int16).reshape(n_outputs // PANEL, PANEL, -1)
    return _on_a_cache_line(pairs.swapaxes(1, 2)).view(np.int8)


def top_level(layer: PackedLayer) -> int:
    """The largest 16-bit input with which none of a convolution's sums can pass 32 bits."""
    heaviest = np.abs(Quantized(layer.rows).values, dtype=np.int16).sum(1, np.int64).max()
    return min((2**31 - 1) // max(int(heaviest), 1), 2**15 - 1)


def _on_a_cache_line(values: Array) -> Array:
    memory = np.empty(values.size + 64, values.dtype)
    flat = memory[-memory.ctypes.data % 64 // values.itemsize :][: values.size]
    flat.reshape(values.shape)[:] = values
    return flat


def output_slots(layers: Sequence[PackedLayer]) -> list[int]:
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
