"""Train the three networks, each to predict the teacher's vector from a spoilt grey picture."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import nn

from fastface._core import Array, Float32, kernels
from fastface._core.reference.embedding import log_image
from fastface.faces.region import Region
from fastface.faces.unwrapping import Grid, Unwrapper
from fastface.matchers.hybrid.views import Views
from fastface.matchers.supervector.patches import Patcher
from training import fitting, networks
from training.corpus import Corpus
from training.spoiling import vary

# FairFace's crops end a little above the brows, so the grids do too.
_UNWRAPPED = Grid(64, 64, pixels_per_unit=28, above_eyes=0.68)
VIEWS = Views(
    Patcher(Unwrapper(grid=_UNWRAPPED, crop_width=1.72), shadow=0.03),
    flat=Grid(64, 64, pixels_per_unit=25, above_eyes=0.8),
    flat_depth=0.25,
    halves_shadow=0.06,
    flat_shadow=0.5,
)
HALVES, FLAT = 1, 2


class _Recipe(NamedTuple):
    name: str
    stages: list[tuple[int, int]]
    examples: int
    frequency: float  # of spoilings


_RECIPES = {
    HALVES: _Recipe("halves", [(32, 0), (48, 1), (96, 1), (160, 1)], 1_200_000, 1),
    FLAT: _Recipe("flat", [(16, 0), (32, 1), (64, 1), (128, 1)], 900_000, 1.35),
}
_USES = 3  # of each spoilt picture


def varied(corpus: Corpus, place: int, rng: np.random.Generator, frequency: float = 1) -> Region:
    """A face as another sitting might show it."""
    picture = corpus.picture(place, rng)
    vary(picture, frequency)
    return picture.region()


def picture_for(view: int, region: Region) -> Float32:
    """What a convolutional branch reads of a face: (height, width, channels)."""
    face, active = VIEWS.place(region), kernels()
    smooth = active.blur(face.pixels, face.blur)
    pixels = active.sample_surface(smooth, face.matrices[view], VIEWS.surfaces[view])
    return log_image(pixels, VIEWS.shadows[view]).reshape(VIEWS.shapes[view])


def train_on_pixels(
    view: int, corpus: Corpus, targets: Float32, work: Path, length: float
) -> nn.Sequential:
    """A convolutional branch, after this share of the usual training."""
    rng, recipe = np.random.default_rng([2, view]), _RECIPES[view]

    def example(place: int) -> tuple[Array, Array]:
        return picture_for(view, varied(corpus, place, rng, recipe.frequency)), targets[place]

    network = networks.convolutional(VIEWS.shapes[view], recipe.stages, 256, targets.shape[1])
    schedule = fitting.Schedule(int(recipe.examples * length), min(160, len(corpus)))
    batches = fitting.replayed(example, len(corpus), schedule.batch, _USES, rng)
    fitting.fit(network, batches, schedule, work / f"{recipe.name}.pt")
    return network
