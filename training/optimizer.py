"""Muon (Jordan et al., 2024) for weight matrices and AdamW for the rest, on one schedule.

PyTorch's own Muon works in bfloat16, which most processors only emulate, and takes no convolutions.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_QUINTIC = 3.4445, -4.7750, 2.0315  # pushes every singular value toward one
_WARM_UP, _DECAY = 0.01, 0.7  # shares of the run
_BESIDE_MUON = 3e-3, 0.01  # AdamW's rate and decay


class Optimizer:
    """Steps along orthogonalised momentum, which needs fewer faces than Adam for the same loss.

    Args:
        model: its first and last layers, and its vectors, are left to AdamW.
        rate: about the root mean square of a step, as a share of that of freshly made weights.
        decay: the weights shrink by this times the rate at each step.
        muon: False leaves everything to AdamW, at this rate and decay. On wide dense layers,
            orthogonalising costs more than the gradient does.
    """

    def __init__(self, model: nn.Module, rate: float, decay: float, muon: bool) -> None:
        matrices = [each for each in model.parameters() if each.ndim > 1]
        self._matrices, self._rate, self._decay = matrices[1:-1] if muon else [], rate, decay
        self._momenta = [torch.zeros_like(each) for each in self._matrices]
        rest = [each for each in model.parameters() if id(each) not in map(id, self._matrices)]
        self._adam_rate, decay = _BESIDE_MUON if muon else (rate, decay)
        self._adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=decay, fused=True)

    @torch.no_grad()
    def step(self, progress: float) -> None:
        """Apply and clear the gradients, this share of the way through the run."""
        scale = min(progress / _WARM_UP + 0.02, 1, (1 - progress) / _DECAY)
        self._adam.param_groups[0]["lr"] = self._adam_rate * scale
        self._adam.step()
        self._adam.zero_grad()
        rate = self._rate * scale
        for weights, momentum in zip(self._matrices, self._momenta, strict=True):
            assert weights.grad is not None
            momentum.mul_(_MOMENTUM).add_(weights.grad)
            ahead = weights.grad.add(momentum, alpha=_MOMENTUM).flatten(1)
            gain = max(1, ahead.shape[0] / ahead.shape[1]) ** 0.5
            weights.mul_(1 - rate * self._decay)
            weights.sub_(_orthogonalised(ahead).reshape(weights.shape), alpha=rate * gain)
            weights.grad = None


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Nearly the closest matrix with orthonormal rows or columns, by Newton and Schulz's method."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
