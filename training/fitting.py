"""The training loop that every network shares."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fastface._core import Array
from training.optimizer import Optimizer

log = logging.getLogger(__name__)

Batches = Iterator[tuple[Array, Array]]
_STEPS_BETWEEN_CHECKPOINTS = 250


@dataclass(frozen=True)
class Schedule:
    """How many examples to show and how many at once, and the settings of `Optimizer`."""

    examples: int
    batch: int
    rate: float = 0.02
    decay: float = 0.04
    muon: bool = True


def fit(
    network: nn.Module,
    batches: Batches,
    schedule: Schedule,
    checkpoint: Path,
    loss: Callable[[Tensor, Tensor], Tensor] = nn.functional.mse_loss,
) -> None:
    """Train on (inputs, targets), from the checkpoint if there is one."""
    torch.set_flush_denormal(True)
    steps, done = max(2, schedule.examples // schedule.batch), 0
    if checkpoint.exists():
        done, weights = torch.load(checkpoint)
        network.load_state_dict(weights)
    optimizer = Optimizer(network, schedule.rate, schedule.decay, schedule.muon)
    losses = []
    network.train()
    for step, (inputs, targets) in zip(range(done + 1, steps + 1), batches, strict=False):
        error = loss(network(as_tensor(inputs)), as_tensor(targets))
        torch.autograd.backward(error)
        optimizer.step((step - 1) / steps)
        losses.append(error.item())
        if step % _STEPS_BETWEEN_CHECKPOINTS == 0 or step == steps:
            log.info("%s: step %d of %d, loss %.4f", checkpoint.stem, step, steps, np.mean(losses))
            torch.save((step, network.state_dict()), partial := checkpoint.with_suffix(".tmp"))
            partial.replace(checkpoint)
            losses.clear()
    network.eval()


@torch.no_grad()
def predict(network: nn.Module, inputs: Array) -> Array:
    """The outputs of a trained network."""
    parts = np.array_split(inputs, len(inputs) // 128 + 1)
    return np.concatenate([network(as_tensor(part)).numpy() for part in parts])


def as_tensor(values: Array) -> Tensor:
    """In float32. Images are given as (batch, height, width, channels), and stay so in memory."""
    tensor = torch.from_numpy(values).float()
    return tensor.permute(0, 3, 1, 2) if tensor.ndim == 4 else tensor


def replayed(
    make: Callable[[int], tuple[Array, Array]],
    n: int,
    batch: int,
    uses: int,
    rng: np.random.Generator,
) -> Batches:
    """Endless epochs over `make(0)` to `make(n - 1)`, each of which is a random example.

    Making one costs about as much as learning from it, so it serves for `uses` epochs.
    """
    examples: dict[int, tuple[Array, Array]] = {}
    queue: list[int] = []
    seen = np.arange(n)  # staggered, so that every epoch has its share of fresh examples
    while True:
        while len(queue) < batch:
            queue += rng.permutation(n).tolist()
        chosen, queue = queue[:batch], queue[batch:]
        for place in chosen:
            if place not in examples or seen[place] % uses == 0:
                examples[place] = make(place)
            seen[place] += 1
        inputs, targets = zip(*(examples[place] for place in chosen), strict=True)
        yield np.array(inputs), np.array(targets)
