# The Python face of the mixture kernels. `reference/gaussians.py` documents each class.

from libc.math cimport M_LN2, M_PI, log, sqrt
from libc.string cimport memcpy

from fastface._core.tasks cimport Buffer, require

from .adaptation cimport Relevance, run_adaptation
from .blocks cimport (
    BLOCK, DIAGONAL, FULL, ROUND, TIED, allocate_reals, clear_reals, component, model_size,
    place_model, view_samples,
)
from .clients cimport MOST_SHORTLIST, ClientJob, run_clients
from .covariances cimport run_full_statistics, run_pooled_statistics
from .densities cimport parameters_at, set_model
from .posteriors cimport BEST, LOG_DENSITIES, LOG_LIKELIHOOD, RESPONSIBILITIES, run_posteriors
from .reals cimport IS_DOUBLE, padded, real
from .statistics cimport negligible_share, run_statistics
from .triangles cimport factor_size, set_factor

import numpy as np

from fastface._core.dispatch import kernels

cdef object empty = np.empty, REAL = np.dtype(f"f{sizeof(real)}")
cdef double UNIT = sqrt(0.5 / M_LN2)  # the slope of a Gaussian of unit variance


cdef object centre_of(weights, means):
    """float32 needs samples near the origin. In float64, a far component would drag them away."""
    return np.zeros(means.shape[1]) if IS_DOUBLE else np.einsum("k,kd->d", weights, means)


cdef object log_constants(weights, log_determinants, Py_ssize_t n_dims):
    """The log of each weighted density at its mean, given that of its factor's determinant."""
    with np.errstate(divide="ignore"):
        return np.log(weights) + (log_determinants - 0.5 * n_dims * log(2 * M_PI))


cdef class Components:
    """Components of any form, laid out for this instruction set."""

    cdef int lay_out(self, Form form, means, centre, Py_ssize_t n_factors) except -1:
        cdef Model* model = &self.model
        cdef Py_ssize_t d
        model.n_components, model.n_dims = means.shape
        require(model.n_components > 0 and model.n_dims > 0, "an empty mixture")
        model.form, model.width = form, padded(model.n_dims)
        cdef Py_ssize_t size = 2 * model.width + model_size(model.n_components, model.n_dims)
        self.means, self.centre = means, centre
        self.memory = allocate_reals(size + n_factors * factor_size(model) + model.n_components)
        model.centre, model.centre_parts = &self.centre[0], <real*>self.memory.data
        model.factors, model.squares = model.centre_parts + size, NULL
        model.factor_stride = factor_size(model) if n_factors > 1 else 0
        model.negligible = 1e-14 if IS_DOUBLE else 1e-8
        clear_reals(model.centre_parts, size)
        for d in range(model.n_dims):
            model.centre_parts[d] = <real>model.centre[d]
            model.centre_parts[model.width + d] = <real>(model.centre[d] - model.centre_parts[d])
        place_model(model, model.centre_parts + 2 * model.width)
        return 0

    cdef int set_components(self, constants, slopes, offsets) except -1:
        """Fill the components of any form but the diagonal. `offsets` default to the means."""
        cdef Model* model = &self.model
        cdef Py_ssize_t k, d, n = model.n_components, n_dims = model.n_dims, width = model.width
        cdef const double[:, :] means = self.means, own = self.means if offsets is None else offsets
        cdef const double[:] logs = constants, scales = slopes
        require(logs.shape[0] == n and scales.shape[0] == n, "a weight and variance for each")
        require(own.shape[0] == n and own.shape[1] == n_dims, "the offsets' shape")
        cdef real* row
        for k in range(n):
            model.constants[k], row = <real>(logs[k] / M_LN2), component(model, k)
            for d in range(n_dims):
                row[d], row[2 * width + d] = <real>scales[k], <real>(means[k, d] - model.centre[d])
                row[width + d] = row[2 * width + d] if offsets is None else <real>own[k, d]
        return 0

    cdef void allow_products(self, Py_ssize_t n_factors) noexcept:
        """Expand squared distances, if that pays and if no mean is far enough out to lose digits.

        Rounding is then of the size of the squares. This holds it to what centring already costs.
        """
        cdef Model* model = &self.model
        cdef real* squares = model.factors + n_factors * factor_size(model)
        cdef double square, most = (1e5 if IS_DOUBLE else 30) * sqrt(model.n_dims)
        cdef Py_ssize_t k, d
        if model.n_dims < 12 or model.n_components < 8:
            return
        for k in range(model.n_components):
            square = 0
            for d in range(model.width, model.width + model.n_dims):
                square += (<double>component(model, k)[d]) ** 2
            if not square * (<double>component(model, k)[0]) ** 2 < most:
                return
            squares[k] = <real>square
        model.squares = squares

    cdef int set_factors(self, const double[:, :, ::1] factors) except -1:
        cdef Py_ssize_t k, n_dims = self.model.n_dims
        require(factors.shape[0] in (1, self.model.n_components), "one factor, or one for each")
        require(factors.shape[1] == n_dims and factors.shape[2] == n_dims, "the factors' shape")
        for k in range(factors.shape[0]):
            set_factor(&self.model, k, &factors[k, 0, 0], UNIT)
        return 0

    cdef Samples samples(self, X) except *:
        return view_samples(X, self.model.n_dims)

    cdef object answer(self, X, Answer answer):
        cdef Samples samples = self.samples(X)
        cdef Py_ssize_t each = 1 if answer == LOG_LIKELIHOOD else self.model.n_components
        result = empty(samples.n * each, REAL)
        cdef real[::1] out = result
        run_posteriors(&self.model, samples, answer, &out[0], NULL)
        return result if answer == LOG_LIKELIHOOD else result.reshape(samples.n, each)

    def log_likelihood(self, X):
        return self.answer(X, LOG_LIKELIHOOD)

    def responsibilities(self, X):
        return self.answer(X, RESPONSIBILITIES)

    def log_densities(self, X):
        return self.answer(X, LOG_DENSITIES)

    def best_components(self, X):
        cdef Samples samples = self.samples(X)
        best, scores = empty(samples.n, np.int32), empty(samples.n, REAL)
        cdef int[::1] best_out = best
        cdef real[::1] scores_out = scores
        run_posteriors(&self.model, samples, BEST, &scores_out[0], &best_out[0])
        return best, scores

    cdef Buffer move_origins(self, Model* model, const double[:, ::1] origins):
        """Give `model` a copy of the components, with every sample summed about other points."""
        cdef Py_ssize_t k, d, size = model_size(model.n_components, model.n_dims)
        require(origins.shape[0] == model.n_components, "an origin for each component")
        require(origins.shape[1] == model.n_dims, "the origins' dimension")
        cdef Buffer memory = allocate_reals(size)
        memcpy(memory.data, model.components, size * sizeof(real))
        place_model(model, <real*>memory.data)
        model.negligible = 1e-28
        for k in range(model.n_components):
            for d in range(model.n_dims):
                component(model, k)[2 * model.width + d] = <real>(origins[k, d] - model.centre[d])
        return memory

    cdef object pool(self, StatisticsJob* job, origins, counts, first):
        """Sum one outer product for each sample, about the middle, and move that to the origins."""
        cdef Py_ssize_t n_dims = self.model.n_dims
        centre, middle = np.asarray(self.centre), np.zeros(self.model.width, REAL)
        if self.model.form != TIED:
            middle[:n_dims] = origins.mean(0) - centre
        second = empty((1, n_dims, n_dims))
        cdef real[::1] about = middle
        cdef double[:, :, ::1] out = second
        run_pooled_statistics(job, &about[0], &out[0, 0, 0])
        offsets = origins - centre - middle[:n_dims]
        cross = kernels().cross_product(first + 0.5 * counts[:, None] * offsets, offsets)
        second -= cross + cross.T
        return second

    def statistics(
        self, X, const real[::1] weights, bint hard, origins=None, const int[:, ::1] spans=None,
        str moments="diagonal",
    ):
        cdef Model model = self.model
        cdef Py_ssize_t i, n = model.n_components, n_dims = model.n_dims
        _memory = None if origins is None else self.move_origins(&model, origins)
        cdef Samples samples = self.samples(X)
        require(weights is None or weights.shape[0] == samples.n, "one weight for each sample")
        values = empty(n * (1 + n_dims + n_dims * (n_dims if moments == "full" else 1)))
        cdef double[::1] out = values
        cdef StatisticsJob job = StatisticsJob(
            &model, samples, NULL, hard, NULL, &out[0], &out[n], &out[n + n * n_dims], 0
        )
        if weights is not None:
            job.weights = &weights[0]
        if spans is not None:
            require(moments == "diagonal" and model.form < TIED, "spans are for diagonal forms")
            require(spans.shape[0] * BLOCK >= samples.n and spans.shape[1] == 2, "the spans' shape")
            for i in range(spans.shape[0]):
                require(0 <= spans[i, 0] < spans[i, 1] <= n, "a span's ends")
            job.spans, model.squares = &spans[0, 0], NULL
            model.negligible = 1e-5  # spans leave out more than this already
        counts, first = values[:n], values[n:n + n * n_dims].reshape(n, n_dims)
        if moments == "pooled":
            second = self.pool(&job, self.means if origins is None else origins, counts, first)
        elif moments == "full":
            run_full_statistics(&job)
            second = values[n + n * n_dims:].reshape(n, n_dims, n_dims)
        else:
            run_statistics(&job)
            second = values[n + n * n_dims:].reshape(n, n_dims)
        return counts, first, second, job.log_likelihood


cdef class Centres(Components):
    def __init__(self, means):
        self.lay_out(ROUND, means, np.zeros(means.shape[1]), 0)
        self.set_components(np.zeros(len(means)), np.full(len(means), 1 / sqrt(M_LN2)), None)


cdef class RoundGaussians(Components):
    def __init__(self, weights, means, variances):
        self.lay_out(ROUND, means, centre_of(weights, means), 0)
        n_dims = means.shape[1]
        constants = log_constants(weights, -0.5 * n_dims * np.log(variances), n_dims)
        self.set_components(constants, UNIT / np.sqrt(variances), None)
        self.allow_products(0)


cdef class TiedGaussians(Components):
    def __init__(self, weights, means, factors):
        centre = np.einsum("k,kd->d", weights, means)
        require(len(factors) == 1, "one factor")
        self.lay_out(TIED, means, centre, 1)
        self.set_factors(factors)
        offsets = kernels().cross_product((means - centre).T.copy(), factors[0].T.copy())
        constants = log_constants(weights, np.log(factors[0].diagonal()).sum(), len(centre))
        self.set_components(constants, np.ones(len(means)), UNIT * offsets)
        self.allow_products(1)


cdef class FullGaussians(Components):
    def __init__(self, weights, means, factors):
        self.lay_out(FULL, means, centre_of(weights, means), len(factors))
        self.set_factors(factors)
        constants = log_constants(weights, np.log(factors.diagonal(0, 1, 2)).sum(1), means.shape[1])
        self.set_components(constants, np.ones(len(means)), None)


cdef class Gaussians(Components):
    def __init__(self, weights, means, variances):
        cdef Model* model = &self.model
        self.lay_out(DIAGONAL, means, centre_of(weights, means), 0)
        self.parameters = np.concatenate((weights, means, variances), axis=None, dtype=float)
        require(self.parameters.shape[0] == len(means) + 2 * means.size, "mixture shapes")
        set_model(model, parameters_at(&self.parameters[0], model))
        model.negligible = negligible_share(model, parameters_at(&self.parameters[0], model))

    def adapt(self, X, double relevance, int max_iter, bint early_stop, str update="wmv"):
        cdef Py_ssize_t n = self.model.n_components
        values = empty(self.parameters.shape[0])
        cdef double[::1] out = values
        run_adaptation(
            &self.model, &self.parameters[0], self.samples(X),
            Relevance(relevance, "w" in update, "m" in update, "v" in update), max_iter, early_stop,
            &out[0],
        )
        pair = values[n:].reshape(2, n, self.model.n_dims)
        return values[:n], pair[0], pair[1]

    def likelihood_ratios(
        self, X, const Py_ssize_t[::1] starts, const real[:, ::1] clients,
        const real[:, :, :, ::1] shifts, int shortlist,
    ):
        cdef Py_ssize_t i, n = shifts.shape[2], n_dims = self.model.n_dims
        cdef ClientJob job
        job.world, job.samples, job.n_probes = &self.model, self.samples(X), starts.shape[0] - 1
        require(shifts.shape[0] * n == self.model.n_components, "a shift for each component")
        require(shifts.shape[1] == 2 and shifts.shape[3] == n_dims, "the shifts' dimension")
        require(clients.shape[1] == n * (1 + 2 * n_dims), "the clients' length")
        require(0 <= shortlist <= MOST_SHORTLIST, "the shortlist's length")
        for i in range(job.n_probes):
            require(0 <= starts[i] < starts[i + 1] <= job.samples.n, "a probe's ends")
        result = empty((clients.shape[0], job.n_probes))
        cdef double[:, ::1] out = result
        job.starts, job.clients, job.n_clients = &starts[0], &clients[0, 0], clients.shape[0]
        job.shifts, job.n_views, job.ratios = &shifts[0, 0, 0, 0], shifts.shape[0], &out[0, 0]
        job.shortlist = shortlist if shortlist < self.model.n_components else 0
        if job.n_clients and job.n_probes:
            run_clients(&job)
        return result
