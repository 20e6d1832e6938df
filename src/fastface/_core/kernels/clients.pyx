# Many client models against many probes: the log-likelihood ratio of eqs 6 and 7.
#
# A client is stored in one view. Its model is that view under each of the given shifts
# (eqs 11 to 13), joined, and so lines up with the world model component for component.

from libc.math cimport isfinite

from fastface._core.tasks cimport Buffer, allocate, groups_of, items_per_task, run

from .blocks cimport (
    BLOCK, ONES, Block, add_densities, as_floats, block_size, component, find_peaks, load_rows,
    model_size, place_block, place_model, row_work, rows_to_columns, sum_log_densities,
)
from .densities cimport finish_component, score_block, score_columns, score_pairs
from .reals cimport (
    LANES, LARGEST, MOST_LANES, bits, from_bits, lanes_left, load, load_first, real, splat,
    splat_bits, store, to_bits, vf, vmax, vmin,
)


cdef enum:
    PROBES_PER_TASK = 4  # enough to share the cost of making a client's model, and to fit in L2


cdef inline Samples probe_samples(const ClientJob* job, Py_ssize_t probe) noexcept nogil:
    cdef Py_ssize_t row_bytes = job.world.n_dims * (8 if job.samples.is_double else 4)
    cdef Py_ssize_t start = job.starts[probe], n = job.starts[probe + 1] - start
    return Samples(job.samples.data + start * row_bytes, n, job.samples.is_double)


cdef inline int* picks_for(const ClientJob* job, Py_ssize_t probe, Py_ssize_t first) noexcept nogil:
    return job.picks + job.first_picks[probe] + first * job.shortlist


cdef inline void pick_best(
    int length, Block* block, Py_ssize_t n_components, int shortlist, int* picks,
) noexcept nogil:
    """List each sample's best components, and move their scores to the top of the block."""
    # A component's number replaces the last bits of its distance from the peak, so that an
    # insertion sort needs only min and max.
    cdef bits number_bits = 1
    cdef vf best[MOST_SHORTLIST]
    cdef real scores[MOST_SHORTLIST][MOST_LANES]
    cdef bits numbers[MOST_SHORTLIST][MOST_LANES]
    cdef vf top, key, kept
    cdef Py_ssize_t i, k
    cdef int c, lane
    while number_bits < <bits>(n_components - 1):
        number_bits = 2 * number_bits + 1
    find_peaks(block, n_components)
    for i from 0 <= i < block.n by LANES:
        top = load(block.peak + i)
        for c in range(length):
            best[c] = splat(LARGEST)
        for k in range(n_components):
            key = vmin(top - load(block.scores + k * BLOCK + i) + splat(1), splat(LARGEST / 2))
            key = from_bits(to_bits(key) & splat_bits(~number_bits) | splat_bits(<bits>k))
            for c in range(length):
                kept = vmin(best[c], key)
                key = vmax(best[c], key)
                best[c] = kept
        for c in range(length):
            if c < shortlist:
                store(<real*>numbers[c], from_bits(to_bits(best[c]) & splat_bits(number_bits)))
        for c in range(shortlist):
            for lane in range(LANES):
                k = min(<Py_ssize_t>numbers[c][lane], n_components - 1)  # even if NaN
                picks[c * BLOCK + i + lane] = <int>k
                scores[c][lane] = block.scores[k * BLOCK + i + lane]
        for c in range(shortlist):
            store(block.scores + c * BLOCK + i, load(scores[c]))


cdef void world_task(void* shared, Py_ssize_t probe, float* scratch, float* _) noexcept nogil:
    cdef ClientJob* job = <ClientJob*>shared
    cdef Samples samples = probe_samples(job, probe)
    cdef Py_ssize_t first, n_components = job.world.n_components
    cdef double total = 0
    cdef int* picks
    cdef Block block
    place_block(&block, job.world, <real*>scratch)
    for first from 0 <= first < samples.n by BLOCK:
        score_block(&block, job.world, &samples, first, False)
        picks = picks_for(job, probe, first)
        if job.shortlist > 8:
            pick_best(job.shortlist, &block, n_components, job.shortlist, picks)
        elif job.shortlist > 4:
            pick_best(8, &block, n_components, job.shortlist, picks)
        elif job.shortlist:
            pick_best(4, &block, n_components, job.shortlist, picks)
        add_densities(&block, job.shortlist or n_components)
        total += sum_log_densities(&block, ONES)
    job.baselines[probe] = total


cdef void set_client(Model* model, const ClientJob* job, Py_ssize_t client) noexcept nogil:
    cdef Py_ssize_t n_dims = model.n_dims, width = model.width
    cdef Py_ssize_t n = model.n_components // job.n_views, size = n * n_dims
    cdef const real* weights = job.clients + client * (n + 2 * size)
    cdef const real* own
    cdef const real* shift
    cdef real* row
    cdef Py_ssize_t view, k, d
    cdef int lanes
    for view in range(job.n_views):
        for k in range(n):
            row = component(model, view * n + k)
            for d from 0 <= d < n_dims by LANES:
                lanes = lanes_left(n_dims - d)
                own = weights + n + k * n_dims + d
                shift = job.shifts + 2 * view * size + k * n_dims + d
                store(row + d, load_first(own + size, lanes) * load_first(shift + size, lanes))
                store(
                    row + 2 * width + d,
                    load_first(own, lanes) - load(model.centre_parts + d)
                    - load(model.centre_parts + width + d) + load_first(shift, lanes),
                )
            finish_component(model, view * n + k, <double>weights[k] / job.n_views)


cdef void score_shortlist(
    Block* block, const Model* model, const int* picks, int shortlist,
) noexcept nogil:
    cdef Py_ssize_t i, c
    for i from 0 <= i < block.n by LANES:
        for c in range(shortlist):
            store(
                block.scores + c * BLOCK + i,
                score_pairs(
                    False, model, block.rows + i * model.width, model.width, picks + c * BLOCK + i
                ),
            )


cdef inline Py_ssize_t probe_size(const ClientJob* job) noexcept nogil:
    return job.longest * job.world.width


cdef void client_task(void* shared, Py_ssize_t index, float* scratch, float* _) noexcept nogil:
    cdef ClientJob* job = <ClientJob*>shared
    cdef Model model = job.world[0]
    cdef Py_ssize_t n_groups = groups_of(job.n_clients, job.clients_per_task)
    cdef Py_ssize_t first_client = index % n_groups * job.clients_per_task
    cdef Py_ssize_t first_probe = index // n_groups * PROBES_PER_TASK
    cdef Py_ssize_t n_probes = min(<Py_ssize_t>PROBES_PER_TASK, job.n_probes - first_probe)
    cdef Py_ssize_t client, probe, p, first
    cdef Samples samples
    cdef double total
    cdef Block block
    place_block(&block, &model, <real*>scratch)
    place_model(&model, <real*>scratch + block_size(&model))
    # The probes are laid out once for all the clients: as rows for a shortlist, else as columns.
    cdef real* kept = model.components + model_size(model.n_components, model.n_dims)
    cdef real** layout = &block.rows if job.shortlist else &block.columns
    for p in range(n_probes):
        samples = probe_samples(job, first_probe + p)
        for first from 0 <= first < samples.n by BLOCK:
            layout[0] = kept + p * probe_size(job) + first * model.width
            load_rows(&block, &model, &samples, first)
            if not job.shortlist:
                rows_to_columns(&block, &model)
    for client in range(first_client, min(first_client + job.clients_per_task, job.n_clients)):
        set_client(&model, job, client)
        for p in range(n_probes):
            probe, total = first_probe + p, 0
            samples = probe_samples(job, probe)
            for first from 0 <= first < samples.n by BLOCK:
                layout[0] = kept + p * probe_size(job) + first * model.width
                block.n = <int>min(<Py_ssize_t>BLOCK, samples.n - first)
                if job.shortlist:
                    score_shortlist(&block, &model, picks_for(job, probe, first), job.shortlist)
                else:
                    score_columns(&block, &model)
                add_densities(&block, job.shortlist or model.n_components)
                total += sum_log_densities(&block, ONES)
            job.ratios[client * job.n_probes + probe] = (total - job.baselines[probe]) / samples.n


cdef int run_clients(ClientJob* job) except -1:
    cdef const Model* world = job.world
    cdef Py_ssize_t i, rows, n_picks = 0
    cdef Buffer tables = allocate(4 * job.n_probes)
    job.baselines, job.longest = <double*>tables.data, 0
    job.first_picks = <Py_ssize_t*>(job.baselines + job.n_probes)
    for i in range(job.n_probes):
        rows = groups_of(job.starts[i + 1] - job.starts[i], BLOCK) * BLOCK
        job.first_picks[i], job.longest = n_picks, max(job.longest, rows)
        n_picks += rows * job.shortlist
    cdef Buffer picks = allocate(n_picks)
    job.picks = <int*>picks.data
    cdef double length = <double>job.samples.n / job.n_probes, work = length * row_work(world)
    run(world_task, job, job.n_probes, work, as_floats(block_size(world)))

    cdef Py_ssize_t n_probes = min(<Py_ssize_t>PROBES_PER_TASK, job.n_probes)
    cdef Py_ssize_t size = block_size(world) + model_size(world.n_components, world.n_dims)
    if job.shortlist:
        work = 4 * length * job.shortlist * as_floats(world.width)
    job.clients_per_task = min(items_per_task(n_probes * work, 16), job.n_clients)
    run(
        client_task, job,
        groups_of(job.n_probes, PROBES_PER_TASK) * groups_of(job.n_clients, job.clients_per_task),
        job.clients_per_task * n_probes * work, as_floats(size + n_probes * probe_size(job)),
    )
    for i in range(job.n_clients * job.n_probes):
        if not isfinite(job.ratios[i]):
            raise FloatingPointError("a log-likelihood is not finite")
    return 0
