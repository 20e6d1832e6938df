import numpy as np
from numpy.testing import assert_allclose

from fastface._core import kernels
from fastface._core.quantized import Quantized


def test_bytes_stand_for_their_vectors_in_a_dot_product(every_kernel, rng):
    vectors = (rng.normal(size=(5, 37)) * [[0], [1e-9], [1], [3], [1e9]]).astype("f4")
    probes, quantized = rng.normal(size=(3, 37)).astype("f4"), Quantized.of(vectors)
    steps = np.abs(vectors).max(1, keepdims=True) / 127
    assert (np.abs(quantized.restored() - vectors) <= 0.501 * steps).all()
    products = kernels().quantized_dot(quantized.rows, probes)
    assert_allclose(products, quantized.restored() @ probes.T, rtol=5e-3)
