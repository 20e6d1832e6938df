"""The network layers of every build against the reference, and the reference against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import correlate

import fastface as ff
from fastface._core import kernels
from fastface._core.layers import Convolution, Dense, Depthwise, map_shapes
from fastface._core.reference.sequential import Sequential
from fastface._core.reference.yunet import Pyramid

seeds = st.integers(0, 2**31)
sides = st.one_of(st.integers(1, 15), st.sampled_from([4, 8, 12, 16, 24]))


def normal(rng, *shape):
    return rng.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype("f4")


def convolution(rng, outputs, inputs, size, **options):
    return Convolution(normal(rng, outputs, inputs, size, size), normal(rng, outputs), **options)


def depthwise(rng, channels, **options):
    return Depthwise(normal(rng, channels, 3, 3), normal(rng, channels), **options)


def dense(rng, outputs, inputs, **options):
    weights = rng.integers(-128, 128, (outputs, inputs), "i1")
    scales = rng.uniform(0.005, 0.015, outputs).astype("f4") / inputs**0.5
    return Dense(weights, scales, normal(rng, outputs), **options)


def assert_matches_reference(build, rng, layers, shape, atol=1e-4):
    batch = rng.normal(size=(2, *shape)).astype("f4")
    with ff.use_kernels(build):
        got = kernels().Sequential(layers, shape).forward(batch)
    assert_allclose(got, Sequential(layers, shape).forward(batch), atol=atol)


@given(seeds, sides, sides, st.sampled_from([1, 3, 16, 32, 48]), st.sampled_from([1, 3]))
def test_convolutions(build, seed, height, width, inputs, size):
    rng = np.random.default_rng(seed)
    options = {"stride": seed % 3 // 2 + 1, "relu": seed % 2 == 0}
    layer = convolution(rng, 16 * (seed % 5 + 1), inputs, size, **options)
    assert_matches_reference(build, rng, [layer], (height, width, inputs))


@pytest.mark.parametrize("shape", [(4, 4, 48), (6, 14, 16), (8, 8, 32), (20, 24, 16), (20, 20, 48)])
def test_convolutions_by_winograd(build, rng, shape):
    assert_matches_reference(build, rng, [convolution(rng, 48, shape[2], 3, relu=True)], shape)


@given(seeds, sides, sides, st.sampled_from([16, 32, 48, 64]), st.integers(1, 2), st.booleans())
def test_depthwise_convolutions(build, seed, height, width, channels, stride, relu):
    rng = np.random.default_rng(seed)
    layer = depthwise(rng, channels, stride=stride, relu=relu)
    assert_matches_reference(build, rng, [layer], (height, width, channels))


@given(seeds, st.integers(1, 70), st.sampled_from([1, 7, 64, 100, 4500]), st.booleans())
def test_dense_layers(build, seed, outputs, inputs, relu):
    rng = np.random.default_rng(seed)
    layer = dense(rng, outputs, inputs, relu=relu)
    assert_matches_reference(build, rng, [layer], (1, 1, inputs), atol=4e-4)


def test_shortcuts_that_overlap_and_reach_the_input(build, rng):
    layers = [
        convolution(rng, 16, 16, 3, relu=True, shortcut=0),
        depthwise(rng, 16, relu=True),
        convolution(rng, 16, 16, 1, shortcut=2),
        convolution(rng, 16, 16, 3, relu=True, shortcut=2),
        depthwise(rng, 16, shortcut=2),
        convolution(rng, 32, 16, 3, stride=2),
        dense(rng, 21, 4 * 4 * 32, relu=True),
        dense(rng, 40, 21, relu=True),
        dense(rng, 21, 40, relu=True, shortcut=1),
    ]
    assert_matches_reference(build, rng, layers, (8, 8, 16), atol=2e-3)


def test_the_reference_matches_scipy(rng):
    first = convolution(rng, 16, 3, 3, stride=2, relu=True)
    second = depthwise(rng, 16, relu=True, shortcut=0)
    image = rng.normal(size=(3, 9, 8)).astype("f4")
    bordered = np.pad(image, [(0,), (1,), (1,)])
    sums = np.array([correlate(bordered, w, "valid")[0, ::2, ::2] for w in first.weights])
    middle = np.maximum(sums + first.bias[:, None, None], 0)
    sums = np.array([correlate(*pair, "same") for pair in zip(middle, second.weights, strict=True)])
    wanted = np.maximum(sums + second.bias[:, None, None] + middle, 0).transpose(1, 2, 0)
    got = Sequential([first, second], (9, 8, 3)).forward(image.transpose(1, 2, 0)[None])
    assert_allclose(got[0], wanted.ravel(), atol=1e-5)


def test_layers_that_do_not_fit_are_refused(rng):
    with pytest.raises(ff.InputError, match=r"layer 1.*\(4, 4, 16\)"):
        map_shapes([convolution(rng, 16, 1, 3), depthwise(rng, 32)], (4, 4, 1))
    with pytest.raises(ff.InputError, match="shortcut of layer 0"):
        map_shapes([depthwise(rng, 16, stride=2, shortcut=0)], (4, 4, 16))


@pytest.mark.parametrize("shape", [(32, 32), (96, 160), (736, 32), (704, 64)])
def test_the_detector_pyramid(build, rng, shape):
    channels = [16, 16, 16, 32, 32, *[64] * 10]
    pairs = [*zip(channels[1:], channels, strict=False), *[(16, 64)] * 3]
    units = [
        (convolution(rng, outputs, inputs, 1), depthwise(rng, outputs, relu=index < 14))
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
