# The decision function of an SVM with a Gaussian kernel, with a support vector in each lane.

from libc.math cimport M_LN2, sqrt

from fastface._core.simd cimport LANES, lane_sum, load, padded, splat, vexp2, vf
from fastface._core.tasks cimport Buffer, allocate, clear, groups_of, items_per_task, require, run

import numpy as np


cdef enum:
    SUPPORT_PER_SUM = 512  # the terms nearly cancel, so float32 sums are kept short


cdef struct RadialJob:
    const float* support  # (vectors, n_dims + 1, LANES): scaled coordinates, then coefficients
    Py_ssize_t n_support  # padded with coefficients of zero
    Py_ssize_t n_dims
    const double* centre
    double scale
    double intercept
    const double* inputs  # (n, n_dims)
    Py_ssize_t n
    Py_ssize_t rows_per_task
    double* out


cdef inline void decide_rows(
    int n_rows, const RadialJob* job, Py_ssize_t first, float* x,
) noexcept nogil:
    cdef vf powers[4]
    cdef vf sums[4]
    cdef vf difference
    cdef const float* support = job.support
    cdef Py_ssize_t start, _i, d, n_dims = job.n_dims
    cdef int r
    for r in range(n_rows):
        job.out[first + r] = job.intercept
        for d in range(n_dims):
            x[d * n_rows + r] = <float>(
                (job.inputs[(first + r) * n_dims + d] - job.centre[d]) * job.scale
            )
    for start from 0 <= start < job.n_support by SUPPORT_PER_SUM:
        for r in range(n_rows):
            sums[r] = splat(0)
        for _i from start <= _i < min(start + SUPPORT_PER_SUM, job.n_support) by LANES:
            for r in range(n_rows):
                powers[r] = splat(0)
            for d in range(n_dims):
                for r in range(n_rows):
                    difference = load(support + d * LANES) - splat(x[d * n_rows + r])
                    powers[r] -= difference * difference
            for r in range(n_rows):
                sums[r] += load(support + n_dims * LANES) * vexp2(powers[r])
            support += (n_dims + 1) * LANES
        for r in range(n_rows):
            job.out[first + r] += lane_sum(sums[r])


cdef void radial_task(void* shared, Py_ssize_t index, float* scratch, float* _) noexcept nogil:
    cdef RadialJob* job = <RadialJob*>shared
    cdef Py_ssize_t row = index * job.rows_per_task, stop = min(row + job.rows_per_task, job.n)
    while row + 4 <= stop:
        decide_rows(4, job, row, scratch)
        row += 4
    while row < stop:
        decide_rows(1, job, row, scratch)
        row += 1


cdef class RadialBasis:
    """A trained SVM laid out for this instruction set."""

    cdef RadialJob job
    cdef Buffer memory
    cdef const double[::1] centre

    def __init__(
        self, const double[:, :] support, const double[:] coefficients, double gamma,
        double intercept,
    ):
        cdef Py_ssize_t i, d, n = support.shape[0], n_dims = support.shape[1]
        cdef double scale = sqrt(gamma / M_LN2)
        cdef float* lane
        require(n > 0 and n_dims > 0 and coefficients.shape[0] == n, "support vector shapes")
        self.centre = np.mean(support, axis=0)
        self.memory = allocate(padded(n) * (n_dims + 1))
        clear(self.memory.data, padded(n) * (n_dims + 1))
        for i in range(n):
            lane = self.memory.data + i // LANES * LANES * (n_dims + 1) + i % LANES
            for d in range(n_dims):
                lane[d * LANES] = <float>((support[i, d] - self.centre[d]) * scale)
            lane[n_dims * LANES] = <float>coefficients[i]
        self.job = RadialJob(
            self.memory.data, padded(n), n_dims, &self.centre[0], scale, intercept, NULL, 0, 0, NULL
        )

    def decide(self, const double[:, ::1] X):
        cdef RadialJob job = self.job
        require(X.shape[1] == job.n_dims, "the inputs' dimension")
        result = np.empty(X.shape[0])
        cdef double[::1] out = result
        cdef double work = job.n_support * (2.0 * job.n_dims + 12)
        job.inputs, job.n, job.out = &X[0, 0], X.shape[0], &out[0]
        job.rows_per_task = items_per_task(work, 4)
        run(
            radial_task, &job, groups_of(job.n, job.rows_per_task), job.rows_per_task * work,
            4 * job.n_dims,
        )
        return result
