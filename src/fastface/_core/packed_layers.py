"""A network's layers as files keep them, with one byte for each weight."""

from __future__ import annotations

from dataclasses import dataclass

from fastface._core.arrays import Array, Float32
from fastface._core.layers import Convolution, Dense, Layer
from fastface._core.quantized import Quantized


@dataclass(frozen=True, eq=False)
class PackedLayer:
    """A dense layer, or with a `stride` a 3×3 convolution.

    `rows` are those of a `Quantized`, one for each output. The rest is as in `Convolution`.
    """

    rows: Array
    bias: Float32
    stride: int = 0
    relu: bool = False
    shortcut: int | None = None

    def unpacked(self) -> Layer:
        """The layer as the kernels take it."""
        weights = Quantized(self.rows)
        if not self.stride:
            return Dense(weights.values, weights.scales, self.bias, self.relu, self.shortcut)
        filters = weights.restored().reshape(len(self.bias), -1, 3, 3)
        return Convolution(filters, self.bias, self.stride, self.relu, self.shortcut)
