# Many client models against many probes.

from .densities cimport Model


cdef enum:
    MOST_SHORTLIST = 16


cdef struct ClientJob:
    const Model* world
    const float* patches  # (n_probes, n_patches, n_dims)
    Py_ssize_t n_probes
    Py_ssize_t n_patches
    const float* clients  # (n_clients, weights + means + variances)
    Py_ssize_t n_clients
    Py_ssize_t clients_per_task
    const float* shifts   # (n_views, 2, n_components / n_views, n_dims): offsets and scales
    Py_ssize_t n_views
    int shortlist         # how many components count for each patch; 0 for all
    int* picks            # (n_probes, blocks, shortlist, BLOCK)
    double* baselines     # (n_probes,): the world's log-likelihood
    double* ratios        # (n_clients, n_probes)


cdef int run_clients(ClientJob* job) except -1
