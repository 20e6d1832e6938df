import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.fft import dctn

import fastface as ff
from fastface.faces.features import zigzag


def test_the_order_is_jpegs():
    assert [8 * u + v for u, v in zigzag(8, 12)] == [0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32, 25]
    assert [8 * u + v for u, v in zigzag(8, 64)[-6:]] == [61, 54, 47, 55, 62, 63]


@pytest.mark.parametrize(("patch", "step", "n"), [(16, 4, 35), (8, 1, 64), (7, 3, 10), (1, 9, 1)])
def test_features_match_scipy(every_kernel, rng, patch, step, n):
    crop = rng.integers(0, 256, (98, 115), dtype="u1").T
    windows = np.lib.stride_tricks.sliding_window_view(crop, (patch, patch))[::step, ::step]
    spectra = dctn(windows.reshape(-1, patch, patch).astype(float), axes=(1, 2), norm="ortho")
    features = ff.dct_features(crop, patch, step, n)
    assert features.dtype == np.float32
    assert_allclose(features, spectra[:, *zip(*zigzag(patch, n), strict=True)], atol=2e-3)


def test_the_papers_crop_has_525_patches():
    assert ff.dct_features(np.ones((115, 98))).shape == (525, 35)


@pytest.mark.parametrize(
    ("crop", "options", "cause"),
    [
        (np.ones((9, 40)), {}, "too small"),
        (np.ones((20, 20, 3)), {}, "2-dimensional"),
        (np.full((20, 20), np.nan), {}, "NaN"),
        (np.pad([[np.nan]], [(20, 0), (20, 0)]), {}, "NaN"),
        (np.full((20, 20), 1e300), {}, "too large"),
        (np.ones((20, 20)), {"step": 0}, "step"),
        (np.ones((20, 20)), {"patch": 2.5}, "patch"),
        (np.ones((20, 20)), {"patch": [4]}, "patch"),
        (np.ones((20, 20)), {"patch": 4}, "n_coefficients must be at most 16"),
    ],
)
def test_bad_input_names_its_cause(every_kernel, crop, options, cause):
    with pytest.raises(ff.InputError, match=cause):
        ff.dct_features(crop, **options)
