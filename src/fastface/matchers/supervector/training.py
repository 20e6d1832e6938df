"""Train the encoder and the metric on real faces and simulated variations of them."""

from __future__ import annotations

from functools import partial

import numpy as np

from fastface._core import Array, Float32, map_in_threads
from fastface.faces.region import Region
from fastface.faces.simulation import rephotographed, turned
from fastface.faces.unwrapping import HEAD, unwrap, with_landmarks
from fastface.matchers.supervector.fisher import FisherEncoder
from fastface.matchers.supervector.metric import Metric
from fastface.matchers.supervector.patches import Patches, patches_of

MOST_FACES = 3000
_COPIES, _TURNS = 3, 2  # of each face, and of each frontal one besides
_MOST_COPIES = 6000
_FRONTAL, _TURN = 15, (12, 40)  # degrees
_WORLD_FACES, _WORLD_PATCHES = 600, 60_000


def train(
    regions: list[Region], owners: Array, n_components: int, n_directions: int, seed: int
) -> tuple[FisherEncoder, Metric]:
    """Learn from each face's region and the number of its person."""
    rng = np.random.default_rng(seed)
    frontal = [abs(HEAD.camera(with_landmarks(each)[1]).yaw) < _FRONTAL for each in regions]
    copies = [
        (place, copy)
        for place in range(len(regions))
        for copy in range(1, 1 + _COPIES + _TURNS * frontal[place])
    ]
    kept = np.sort(rng.permutation(len(copies))[:_MOST_COPIES])
    examples = [(place, 0) for place in range(len(regions))] + [copies[i] for i in kept]
    patches = partial(_patches, regions, seed)

    # Half of the world model's faces are real, so that it suits good cameras too.
    chosen = [
        examples[start + i]
        for start, n in ((0, len(regions)), (len(regions), len(kept)))
        for i in rng.permutation(n)[: min(_WORLD_FACES // 2, len(regions))]
    ]
    n_each = _WORLD_PATCHES // len(chosen)
    drawn = map_in_threads(lambda each: _drawn(patches(each), n_each, [seed, *each]), chosen)
    encoder = FisherEncoder.fit(np.concatenate(drawn), n_components, seed)
    vectors = np.array(map_in_threads(lambda each: encoder.encode(patches(each))[0], examples))
    return encoder, Metric.fit(vectors, owners[[place for place, _ in examples]], n_directions)


def _patches(regions: list[Region], seed: int, example: tuple[int, int]) -> Patches:
    """Those of a face's numbered copy. Copy 0 is the face itself."""
    (place, copy), rng = example, np.random.default_rng([seed, *example])
    region = regions[place]
    if copy > _COPIES:
        region = turned(region, rng.uniform(*_TURN) * rng.choice([-1, 1]), rng)
    found = patches_of(unwrap(rephotographed(region, rng) if copy else region))
    return found if found.weights.any() else patches_of(unwrap(regions[place]))


def _drawn(patches: Patches, n: int, seed: list[int]) -> Float32:
    shares = patches.weights / patches.weights.sum(dtype=np.float64)
    return patches.features[np.random.default_rng(seed).choice(len(shares), n, p=shares)]
