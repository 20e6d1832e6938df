import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastface as ff
from fastface._core import kernels
from fastface._core.reference.windows import sample_window

LAYOUTS = {
    "rgb": lambda rgba: rgba[:, :, :3].copy(),
    "rgba": lambda rgba: rgba,
    "grey": lambda rgba: rgba[:, :, 0].copy(),
    "one plane": lambda rgba: rgba[:, :, 2:].copy()[:, :, 1],
    "reversed": lambda rgba: rgba[:, :, :3].copy()[::-1, ::-1, ::-1],
    "every other": lambda rgba: rgba[::2, ::2, :3],
    "planar": lambda rgba: rgba.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "transposed": lambda rgba: rgba.swapaxes(0, 1),
}


@given(st.integers(0, 2**31), st.sampled_from(list(LAYOUTS)), st.booleans(), st.integers(1, 3))
def test_windows_match_the_reference(build, seed, layout, bgr, samples):
    rng = np.random.default_rng(seed)
    image = LAYOUTS[layout](rng.integers(0, 256, (*rng.integers(1, 90, 2), 4), "u1"))
    matrix = cv2.getRotationMatrix2D((0, 0), rng.choice([0, 20, -100]), rng.uniform(0.2, 3))
    matrix[:, 2] = rng.uniform(-5, 20, 2)
    arguments = image, matrix, rng.integers(1, 40), rng.integers(1, 150), bgr, samples
    with ff.use_kernels(build):
        errors = kernels().sample_window(*arguments) - sample_window(*arguments).astype(int)
    assert np.abs(errors).max() <= 1
    assert np.count_nonzero(errors) <= 2 + errors.size // 100


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_window_on_the_whole_image_is_its_grey_copy(every_kernel, rng, layout):
    image = LAYOUTS[layout](rng.integers(0, 256, (38, 70, 4), "u1"))
    wanted = image if image.ndim == 2 else cv2.cvtColor(image[:, :, :3].copy(), cv2.COLOR_RGB2GRAY)
    got = kernels().sample_window(image, np.eye(2, 3), *wanted.shape)
    assert_allclose(got, wanted.astype(int), atol=1)


def test_a_turned_window_matches_opencv(every_kernel, rng):
    image = cv2.resize(rng.integers(0, 256, (9, 12, 3), "u1"), (160, 120))
    matrix = cv2.getRotationMatrix2D((40, 30), 25, 1.7)
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    wanted = cv2.warpAffine(grey, matrix, (96, 64), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    got = kernels().sample_window(image, matrix, 64, 96, bgr=True)
    assert_allclose(got, wanted.astype(int), atol=4)  # some versions round places to 1/32 pixel


def test_samples_average_the_area_under_a_pixel(every_kernel, rng):
    image = rng.integers(0, 256, (64, 160), "u1")
    got = kernels().sample_window(image, np.array([[4, 0, 1.5], [0, 4, 1.5]]), 16, 40, samples=2)
    assert_allclose(got, image.reshape(16, 4, 40, 4).mean((1, 3)), atol=0.501)
