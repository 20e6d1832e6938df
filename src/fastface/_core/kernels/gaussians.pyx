# The Python face of the mixture kernels. `reference/gaussians.py` documents each method.

cimport cython
from libc.string cimport memcpy

from fastface._core.simd cimport padded
from fastface._core.tasks cimport Buffer, allocate, clear, require

from .adaptation cimport run_adaptation
from .clients cimport MOST_SHORTLIST, ClientJob, run_clients
from .densities cimport (
    BLOCK, Model, Parameters, Samples, component, model_floats, parameters_at, place_model,
    set_model,
)
from .posteriors cimport run_posteriors
from .statistics cimport StatisticsJob, negligible_share, run_statistics

import numpy as np


@cython.final
cdef class Gaussians:
    """A mixture laid out for this instruction set."""

    def __init__(self, weights, means, variances):
        cdef Py_ssize_t d, n_components, n_dims
        n_components, n_dims = means.shape
        require(n_components > 0 and n_dims > 0, "an empty mixture")
        self.parameters = np.concatenate((weights, means, variances), axis=None, dtype=float)
        require(self.parameters.shape[0] == n_components * (1 + 2 * n_dims), "mixture shapes")
        self.centre = np.dot(weights, means)
        cdef Model* model = &self.model
        model.n_components, model.n_dims, model.width = n_components, n_dims, padded(n_dims)
        self.memory = allocate(2 * model.width + model_floats(n_components, n_dims))
        model.centre, model.centre_parts = &self.centre[0], self.memory.data
        clear(model.centre_parts, 2 * model.width)
        for d in range(n_dims):
            model.centre_parts[d] = <float>model.centre[d]
            model.centre_parts[model.width + d] = <float>(model.centre[d] - model.centre_parts[d])
        place_model(model, self.memory.data + 2 * model.width)
        set_model(model, parameters_at(&self.parameters[0], model))
        model.negligible = negligible_share(model, parameters_at(&self.parameters[0], model))

    cdef Samples samples(self, X) except *:
        """View a C-contiguous float32 or float64 array, which the caller keeps alive."""
        cdef const float[:, ::1] singles
        cdef const double[:, ::1] doubles
        if X.itemsize == 4:
            singles = X
            require(singles.shape[1] == self.model.n_dims, "the samples' dimension")
            return Samples(<const char*>&singles[0, 0], singles.shape[0], False)
        doubles = X
        require(doubles.shape[1] == self.model.n_dims, "the samples' dimension")
        return Samples(<const char*>&doubles[0, 0], doubles.shape[0], True)

    def log_likelihood(self, X):
        cdef Samples samples = self.samples(X)
        result = np.empty(samples.n, np.float32)
        cdef float[::1] out = result
        run_posteriors(&self.model, samples, &out[0], NULL, NULL)
        return result

    def responsibilities(self, X):
        cdef Samples samples = self.samples(X)
        result = np.empty((samples.n, self.model.n_components), np.float32)
        cdef float[:, ::1] out = result
        run_posteriors(&self.model, samples, NULL, &out[0, 0], NULL)
        return result

    def best_components(self, X):
        cdef Samples samples = self.samples(X)
        best, scores = np.empty(samples.n, np.int32), np.empty(samples.n, np.float32)
        cdef int[::1] best_out = best
        cdef float[::1] scores_out = scores
        run_posteriors(&self.model, samples, &scores_out[0], NULL, &best_out[0])
        return best, scores

    cdef tuple split(self, values):
        cdef Py_ssize_t n = self.model.n_components
        pair = values[n:].reshape(2, n, self.model.n_dims)
        return values[:n], pair[0], pair[1]

    cdef Buffer move_origins(self, Model* model, const double[:, ::1] origins):
        """Give `model` a copy of the components, with every sample summed about other points."""
        cdef Py_ssize_t k, d, size = model_floats(model.n_components, model.n_dims)
        require(origins.shape[0] == model.n_components, "an origin for each component")
        require(origins.shape[1] == model.n_dims, "the origins' dimension")
        cdef Buffer memory = allocate(size)
        memcpy(memory.data, model.components, size * sizeof(float))
        place_model(model, memory.data)
        model.negligible = 1e-28
        for k in range(model.n_components):
            for d in range(model.n_dims):
                component(model, k)[2 * model.width + d] = <float>(origins[k, d] - model.centre[d])
        return memory

    def statistics(
        self, X, const float[::1] weights, bint hard, origins=None, const int[:, ::1] spans=None,
    ):
        cdef Py_ssize_t i
        cdef Model model = self.model
        _memory = None if origins is None else self.move_origins(&model, origins)
        cdef Samples samples = self.samples(X)
        require(weights is None or weights.shape[0] == samples.n, "one weight for each sample")
        values = np.empty(self.parameters.shape[0])
        cdef double[::1] out = values
        cdef Parameters sums = parameters_at(&out[0], &self.model)
        cdef StatisticsJob job = StatisticsJob(
            &model, samples, NULL, hard, NULL, sums.weights, sums.means, sums.variances, 0
        )
        if weights is not None:
            job.weights = &weights[0]
        if spans is not None:
            require(spans.shape[0] * BLOCK >= samples.n and spans.shape[1] == 2, "the spans' shape")
            for i in range(spans.shape[0]):
                require(0 <= spans[i, 0] < spans[i, 1] <= model.n_components, "a span's ends")
            job.spans = &spans[0, 0]
            model.negligible = 1e-5  # spans leave out more than this already
        run_statistics(&job)
        return (*self.split(values), job.log_likelihood)

    def adapt(self, X, double relevance, int max_iter, bint early_stop):
        values = np.empty(self.parameters.shape[0])
        cdef double[::1] out = values
        run_adaptation(
            &self.model, &self.parameters[0], self.samples(X), relevance, max_iter, early_stop,
            &out[0],
        )
        return self.split(values)

    def likelihood_ratios(
        self, const float[:, ::1] clients, const float[:, :, :, ::1] shifts,
        const float[:, :, ::1] patches, int shortlist,
    ):
        cdef Py_ssize_t n = shifts.shape[2], n_dims = self.model.n_dims
        require(shifts.shape[0] * n == self.model.n_components, "a shift for each component")
        require(shifts.shape[1] == 2 and shifts.shape[3] == n_dims, "the shifts' dimension")
        require(patches.shape[1] > 0 and patches.shape[2] == n_dims, "the patches' dimension")
        require(clients.shape[1] == n * (1 + 2 * n_dims), "the clients' length")
        require(0 <= shortlist <= MOST_SHORTLIST, "the shortlist's length")
        result = np.empty((clients.shape[0], patches.shape[0]))
        cdef double[:, ::1] out = result
        cdef ClientJob job = ClientJob(
            world=&self.model, patches=&patches[0, 0, 0], n_probes=patches.shape[0],
            n_patches=patches.shape[1], clients=&clients[0, 0], n_clients=clients.shape[0],
            clients_per_task=0, shifts=&shifts[0, 0, 0, 0], n_views=shifts.shape[0],
            shortlist=shortlist if shortlist < self.model.n_components else 0,
            picks=NULL, baselines=NULL, ratios=&out[0, 0],
        )
        if job.n_clients and job.n_probes:
            run_clients(&job)
        return result
