# The dense algebra of EM's update, in float64. `reference/matrices.py` documents each function.
#
# LAPACK and BLAS would give results that depend on their number of threads, and NumPy has no
# inverse that knows a triangle.

from libc.math cimport isfinite, sqrt
from libc.string cimport memcpy, memset

from fastface._core.tasks cimport require, run

import numpy as np


cdef struct FactorJob:
    const double* covariances
    double* factors
    Py_ssize_t n_dims
    bint failed


cdef inline void subtract_rows(
    double* target, Py_ssize_t length, const double* rows, Py_ssize_t row_stride,
    const double* scales, Py_ssize_t scale_stride, Py_ssize_t n_rows, bint is_lower,
) noexcept nogil:
    """Take scaled rows from the target, four at a time. Row i of a lower triangle ends at i."""
    cdef Py_ssize_t i, d, stop, whole = n_rows - n_rows % 4
    cdef const double* row
    cdef double a, b, c, e
    for i in range(0, whole, 4):
        row, stop = rows + i * row_stride, i + 4 if is_lower else length
        a, b = scales[i * scale_stride], scales[(i + 1) * scale_stride]
        c, e = scales[(i + 2) * scale_stride], scales[(i + 3) * scale_stride]
        for d in range(stop):
            target[d] = (
                target[d] - a * row[d] - b * row[row_stride + d] - c * row[2 * row_stride + d]
                - e * row[3 * row_stride + d]
            )
    for i in range(whole, n_rows):
        row, a = rows + i * row_stride, scales[i * scale_stride]
        for d in range(length):
            target[d] -= a * row[d]


cdef void factor_task(void* shared, Py_ssize_t k, float* scratch, float* _) noexcept nogil:
    cdef FactorJob* job = <FactorJob*>shared
    cdef Py_ssize_t j, d, n = job.n_dims
    cdef double* upper = <double*>scratch  # Cholesky's factor, transposed
    cdef double* factor = job.factors + k * n * n
    cdef double* row
    cdef double scale
    memcpy(upper, job.covariances + k * n * n, n * n * sizeof(double))
    memset(factor, 0, n * n * sizeof(double))
    for j in range(n):
        row = upper + j * n + j
        subtract_rows(row, n - j, upper + j, n, upper + j, n, j, False)
        if not (row[0] > 0 and isfinite(row[0])):
            job.failed = True
            return
        scale = 1 / sqrt(row[0])
        for d in range(n - j):
            row[d] *= scale
        row = factor + j * n
        row[j] = 1
        subtract_rows(row, j, factor, n, upper + j, n, j, True)
        for d in range(j + 1):
            row[d] *= scale


def whitening_factors(const double[:, :, ::1] covariances):
    cdef Py_ssize_t n = covariances.shape[1]
    require(covariances.shape[2] == n, "square matrices")
    result = np.empty((covariances.shape[0], n, n))
    cdef double[:, :, ::1] factors = result
    cdef FactorJob job = FactorJob(&covariances[0, 0, 0], &factors[0, 0, 0], n, False)
    run(factor_task, &job, covariances.shape[0], 3.0 * n * n * (n + 64), 2 * n * n)
    if job.failed:
        raise FloatingPointError("a matrix is not positive definite")
    return result


def cross_product(const double[:, ::1] left, const double[:, ::1] right):
    cdef Py_ssize_t i, d, n = left.shape[1], m = right.shape[1]
    require(left.shape[0] == right.shape[0], "as many rows on each side")
    result = np.zeros((n, m))
    cdef double[:, ::1] out = result
    with nogil:
        for i in range(n):
            subtract_rows(&out[i, 0], m, &right[0, 0], m, &left[0, i], n, left.shape[0], False)
            for d in range(m):
                out[i, d] = -out[i, d]
    return result
