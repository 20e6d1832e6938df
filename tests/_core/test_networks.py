"""The network layers of every build against the reference, and the reference against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import correlate

import fastface as ff
from fastface._core import kernels
from fastface._core.layers import Convolution, PackedLayer, map_shapes
from fastface._core.quantized import Quantized
from fastface._core.reference.sequential import Sequential, convolve
from fastface._core.reference.yunet import Pyramid

seeds = st.integers(0, 2**31)
sides = st.one_of(st.integers(1, 15), st.sampled_from([4, 8, 12, 16, 24]))


def normal(rng, *shape):
    return rng.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype("f4")


def dense(rng, outputs, inputs, **options):
    scales = rng.uniform(0.005, 0.015, outputs) / inputs**0.5
    rows = Quantized.from_parts(rng.integers(-128, 128, (outputs, inputs)), scales).rows
    return PackedLayer(rows, normal(rng, outputs), **options)


def filters(rng, outputs, inputs, stride=1, **options):
    return dense(rng, outputs, 9 * inputs, stride=stride, **options)


def assert_matches_reference(build, layers, batch, atol=4e-4):
    with ff.use_kernels(build):
        got = kernels().Sequential(layers, batch.shape[1:]).forward(batch)
    assert_allclose(got, Sequential(layers, batch.shape[1:]).forward(batch), atol=atol)


def two_maps(rng, *shape):
    return rng.standard_normal((2, *shape), "f4")


@given(seeds, sides, sides, st.sampled_from([1, 2, 3, 16, 32, 48]))
def test_convolutions(build, seed, height, width, inputs):
    rng = np.random.default_rng(seed)
    layer = filters(rng, 16 * (seed % 5 + 1), inputs, seed % 3 // 2 + 1, relu=seed % 2 == 0)
    assert_matches_reference(build, [layer], two_maps(rng, height, width, inputs))


@pytest.mark.parametrize("weight", [127, -128])
@pytest.mark.parametrize("level", [0, 1, -1e20])
def test_the_largest_sums_do_not_overflow(build, weight, level):
    rows = Quantized.from_parts(np.full((16, 9 * 200), weight), 1e-5).rows
    layer, batch = PackedLayer(rows, np.ones(16, "f4"), 1), np.full((1, 3, 3, 200), level, "f4")
    assert_matches_reference(build, [layer], batch, atol=1e-4 * abs(level))


@given(seeds, st.integers(1, 70), st.sampled_from([1, 7, 64, 100, 4500]), st.booleans())
def test_dense_layers(build, seed, outputs, inputs, relu):
    rng = np.random.default_rng(seed)
    layer = dense(rng, outputs, inputs, relu=relu)
    assert_matches_reference(build, [layer], two_maps(rng, 1, 1, inputs))


def test_shortcuts_that_overlap_and_reach_the_input(build, rng):
    layers = [
        filters(rng, 16, 16, relu=True, shortcut=0),
        filters(rng, 16, 16, relu=True),
        filters(rng, 16, 16, shortcut=2),
        filters(rng, 16, 16, relu=True, shortcut=2),
        filters(rng, 16, 16, shortcut=2),
        filters(rng, 32, 16, stride=2),
        dense(rng, 21, 4 * 4 * 32, relu=True),
        dense(rng, 40, 21, relu=True),
        dense(rng, 21, 40, relu=True, shortcut=1),
    ]
    assert_matches_reference(build, layers, two_maps(rng, 8, 8, 16), atol=2e-3)


def test_the_reference_matches_scipy(rng):
    first, image = filters(rng, 16, 3, stride=2, relu=True), normal(rng, 3, 9, 8)
    bordered = np.pad(image, [(0,), (1,), (1,)])
    weights = Quantized(first.rows).restored().reshape(16, 3, 3, 3)
    sums = np.array([correlate(bordered, w, "valid")[0, ::2, ::2] for w in weights])
    middle = np.maximum(sums + first.bias[:, None, None], 0)
    got = Sequential([first], (9, 8, 3)).forward(image.transpose(1, 2, 0)[None])
    assert_allclose(got[0], middle.transpose(1, 2, 0).ravel(), atol=1e-5)

    second = depthwise(rng, 16)
    sums = np.array([correlate(*pair, "same") for pair in zip(middle, second.weights, strict=True)])
    got = convolve(second, middle.transpose(1, 2, 0))
    assert_allclose(got, sums.transpose(1, 2, 0) + second.bias, atol=1e-5)


def test_layers_that_do_not_fit_are_refused(rng):
    with pytest.raises(ff.InputError, match=r"layer 1.*\(4, 4, 16\)"):
        map_shapes([filters(rng, 16, 1), filters(rng, 16, 32)], (4, 4, 1))
    with pytest.raises(ff.InputError, match="layer 0"):
        map_shapes([filters(rng, 20, 1)], (4, 4, 1))
    with pytest.raises(ff.InputError, match="shortcut of layer 0"):
        map_shapes([filters(rng, 16, 16, stride=2, shortcut=0)], (4, 4, 16))


def pointwise(rng, outputs, inputs):
    return Convolution(normal(rng, outputs, inputs, 1, 1), normal(rng, outputs))


def depthwise(rng, channels, **options):
    return Convolution(normal(rng, channels, 3, 3), normal(rng, channels), **options)


@pytest.mark.parametrize("shape", [(32, 32), (96, 160), (736, 32), (704, 64)])
def test_the_detector_pyramid(build, rng, shape):
    channels = [16, 16, 16, 32, 32, *[64] * 10]
    pairs = [*zip(channels[1:], channels, strict=False), *[(16, 64)] * 3]
    units = [
        (pointwise(rng, outputs, inputs), depthwise(rng, outputs, relu=index < 14))
        for index, (outputs, inputs) in enumerate(pairs)
    ]
    stem = Convolution(normal(rng, 16, 1, 3, 3) / 30, normal(rng, 16), stride=2, relu=True)
    window = rng.integers(0, 256, shape, "u1")
    with ff.use_kernels(build):
        fast = kernels().Pyramid(stem, units)
    got, wanted = fast.detect(window, 0), Pyramid(stem, units).detect(window, 0)
    assert got.shape == wanted.shape == (window.size // 1024 * 21, 15)
    nearest = np.abs(wanted[:, None, 4:8] - got[:, 4:8]).max(2).argmin(1)
    assert_allclose(got[nearest], wanted, rtol=1e-4, atol=2e-3)
    threshold = float(np.median(got[:, 14]))
    assert np.array_equal(fast.detect(window, threshold), got[got[:, 14] >= threshold])
