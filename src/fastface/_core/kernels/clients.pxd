# Many client models against many probes.

from .blocks cimport Model, Samples
from .reals cimport real


cdef enum:
    MOST_SHORTLIST = 64


cdef struct ClientJob:
    const Model* world
    Samples samples           # of all the probes, one after another
    const Py_ssize_t* starts  # (n_probes + 1,)
    Py_ssize_t n_probes
    const real* clients       # (n_clients, weights + means + variances)
    Py_ssize_t n_clients
    const real* shifts        # (n_views, 2, n_components / n_views, n_dims): offsets and scales
    Py_ssize_t n_views
    int shortlist             # how many components count for each sample; 0 for all
    double* ratios            # (n_clients, n_probes)
    # `run_clients` sets the rest.
    Py_ssize_t longest        # the longest probe, in whole blocks of samples
    Py_ssize_t clients_per_task
    Py_ssize_t* first_picks   # (n_probes,)
    int* picks                # for each probe, (blocks, shortlist, BLOCK)
    double* baselines         # (n_probes,): the world's log-likelihood


cdef int run_clients(ClientJob* job) except -1
