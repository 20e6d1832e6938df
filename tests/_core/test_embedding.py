"""The one call from pixels to a vector, on small networks with random weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastface as ff
from fastface._core import kernels
from fastface._core.layers import PackedLayer
from fastface._core.quantized import Quantized
from fastface._core.reference.embedding import Branch, Embedder, FreeParts

COMPONENTS, COEFFICIENTS, SHAPE = 5, 3, (12, 14)
FISHER = COMPONENTS * (1 + 2 * (COEFFICIENTS + 2))
PATCHES = 9, 11


def embedder(active):
    rng = np.random.default_rng(0)

    def random(*shape, low=-1):
        return rng.uniform(low, 1, shape).astype(np.float32)

    def dense(inputs, outputs, **options):
        weights = rng.integers(-127, 128, (outputs, inputs), dtype=np.int8)
        rows = Quantized.from_parts(weights, random(outputs, low=0.5) / 127).rows
        return PackedLayer(rows, 0.1 * random(outputs), **options)

    def linear(inputs, outputs):
        return active.Sequential([dense(inputs, outputs)], (1, 1, inputs))

    variances = random(COMPONENTS, COEFFICIENTS + 2, low=0.5).astype(float)
    weights = np.full(COMPONENTS, 1 / COMPONENTS)
    parts = FreeParts(
        SHAPE,
        active.PatchDct(4, 1, [(0, 1), (1, 0), (1, 1)]),
        random(PATCHES[1], COEFFICIENTS),
        random(PATCHES[1]),
        random(PATCHES[0]),
        0.5,
        active.Gaussians(weights, random(*variances.shape).astype(float), variances),
        np.array([[0, 4], [1, 5]], np.int32),
        np.column_stack([np.sqrt(weights), variances]).astype(np.float32),
        random(COMPONENTS, FISHER // COMPONENTS, low=0.5),
        0.7,
        0.1 * random(FISHER),
    )
    layers = [dense(2 * 3 * 3, 16, stride=2, relu=True), dense(192, 7)]
    branches = [
        Branch(random(3, SHAPE[0] * SHAPE[1]), 0.03, linear(FISHER, 7)),
        Branch(random(3, 96), 0.5, active.Sequential(layers, (8, 6, 2))),
    ]
    return active.twin(Embedder)(branches, parts, linear(FISHER, 21), 0.3, linear(30, 1))


def arguments(dtype, sigma=0.9):
    rng = np.random.default_rng(1)
    matrices = rng.uniform(-9, 9, (2, 2, 4)) + np.array([0, 0, 0, 20])
    visibility = rng.uniform(0, 1, PATCHES[1]).astype(np.float32)
    return rng.uniform(0, 255, (41, 50)).astype(dtype)[:, 5:], sigma, matrices, visibility


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("sigma", [0, 0.9])
def test_every_build_embeds_as_the_reference_does(build, dtype, sigma):
    results = []
    for name in (build, "reference"):
        with ff.use_kernels(name):
            results.append(embedder(kernels()).embed(*arguments(dtype, sigma)))
    (vector, deviation), (wanted, wanted_deviation) = results
    assert_allclose(vector[:-1], wanted[:-1], atol=5e-4)
    assert vector[-1] == pytest.approx(wanted[-1], abs=5e-3)  # 16 bits of lengths of about 50
    assert deviation == pytest.approx(wanted_deviation, 1e-5)


def test_the_vector_has_unit_length_and_the_detail_its_share(every_kernel):
    vector, _ = embedder(kernels()).embed(*arguments(np.uint8))
    assert_allclose([vector[:7] @ vector[:7], vector[7:-1] @ vector[7:-1]], [0.7, 0.3], rtol=1e-4)


def test_a_blank_image_that_faces_away_gives_finite_values(every_kernel):
    image, sigma, matrices, visibility = arguments(np.uint8)
    vector, deviation = embedder(kernels()).embed(0 * image, sigma, matrices, 0 * visibility)
    assert np.isfinite(vector).all()
    assert deviation == 0


def test_arguments_of_the_wrong_shape_are_refused(build):
    image, sigma, matrices, visibility = arguments(np.uint8)
    with ff.use_kernels(build):
        embed = embedder(kernels()).embed
    for wrong in [
        (image[:, ::2], sigma, matrices, visibility),
        (image, sigma, matrices[:1], visibility),
        (image, sigma, matrices, visibility[1:]),
    ]:
        with pytest.raises(ValueError, match="do not fit"):
            embed(*wrong)
