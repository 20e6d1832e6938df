"""Train the network behind `assess`.

FairFace does not say which of its faces are blurred or in sunglasses. So the network first learns
from simulated faults alone, and then labels the photographs itself, in rounds.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from fastface._core import Array
from fastface.faces.quality.conditions import INPUT_SHAPE, LEARNT, UNWRAPPER, network_input
from training import faults, fitting, networks
from training.corpus import Corpus, rendered_head
from training.spoiling import Picture

_STAGES = (16, 0), (16, 0), (32, 1), (48, 0)
_ROUNDS = 50_000, 50_000, 160_000  # examples
# The shares of photographs that are taken to have each fault, and to be in doubt.
_CERTAIN = np.array([0.03, 0, 0.02, 0, 0])
_DOUBTFUL = np.array([0.3, 0.03, 0.05, 0.004, 0.01])
_RENDERED = 600  # heads


def train(corpus: Corpus, work: Path, length: float) -> nn.Sequential:
    """The network, after this share of the usual training."""
    rng = np.random.default_rng(1)
    heads = [_head(i, rng) for i in range(max(2, int(_RENDERED * length)))]
    labels = np.zeros((len(corpus), len(LEARNT)), np.float32)

    def example(place: int) -> tuple[Array, Array]:
        if place < len(corpus):
            picture, known = corpus.picture(place, rng), labels[place].copy()
        else:
            head, truth = heads[rng.integers(len(heads))]
            picture, known = replace(head), truth.copy()
        faults.spoil(picture, known)
        return _input(picture), known

    clean = np.array([_input(corpus.picture(i, rng, False)) for i in range(len(corpus))])
    network = networks.convolutional(INPUT_SHAPE, _STAGES, 64, len(LEARNT))
    for number, examples in enumerate(_ROUNDS):
        if number:
            ranks = (-fitting.predict(network, clean)).argsort(0).argsort(0) / len(corpus)
            labels[:] = np.select([ranks < _CERTAIN, ranks < _DOUBTFUL], [1, np.nan], 0)
        batches = fitting.replayed(example, int(1.04 * len(corpus)) + 1, 64, 1, rng)
        schedule = fitting.Schedule(int(examples * length), 64, rate=0.015)
        fitting.fit(network, batches, schedule, work / f"conditions-{number}.pt", _known_loss)
    return network


def _input(picture: Picture) -> Array:
    return network_input(UNWRAPPER.unwrap(picture.region()).pixels)


def _head(number: int, rng: np.random.Generator) -> tuple[Picture, Array]:
    sunglasses, scarf = (rng.random(2) < 0.08).tolist()
    truth = {"eyes covered": sunglasses, "mouth covered": scarf}
    labels = np.array([truth.get(fault, 0) for fault in LEARNT], np.float32)
    return rendered_head(number, rng, sunglasses, scarf), labels


def _known_loss(odds: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy over the labels that are not NaN."""
    known = ~labels.isnan()
    return nn.functional.binary_cross_entropy_with_logits(odds[known], labels[known])
