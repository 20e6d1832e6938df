# Dot products of float vectors with rows of signed bytes, each row followed by its float32 scale.

cdef enum:
    TILE_ROWS = 4


cdef struct QuantizedJob:
    const signed char* rows  # (n_rows, n_dims + 4)
    Py_ssize_t n_rows
    Py_ssize_t n_dims
    const float* vectors     # (n_vectors, n_dims)
    Py_ssize_t n_vectors
    Py_ssize_t rows_per_task
    float* out               # (n_rows, n_vectors)


cdef inline void dot_tile(
    int n_rows, int n_vectors, const QuantizedJob* job, Py_ssize_t row, Py_ssize_t vector,
) noexcept nogil:
    cdef Py_ssize_t d, n_dims = job.n_dims, stride = n_dims + 4, whole = n_dims - n_dims % LANES
    cdef const signed char* rows = job.rows + row * stride
    cdef const float* vectors = job.vectors + vector * n_dims
    cdef vf sums[TILE_ROWS][TILE_VECTORS]
    cdef vf values
    cdef float scale, total
    cdef int r, v
    for r in range(n_rows):
        for v in range(n_vectors):
            sums[r][v] = splat(0)
    for d from 0 <= d < whole by LANES:
        if n_vectors == 1:  # memory is then the limit, so ask early for the next tile
            prefetch(rows + n_rows * (stride + d))
        for r in range(n_rows):
            values = load_bytes(rows + r * stride + d)
            for v in range(n_vectors):
                sums[r][v] += values * load(vectors + v * n_dims + d)
    for r in range(n_rows):
        memcpy(&scale, rows + r * stride + n_dims, 4)
        for v in range(n_vectors):
            total = <float>lane_sum(sums[r][v])
            for d in range(whole, n_dims):
                total += rows[r * stride + d] * vectors[v * n_dims + d]
            job.out[(row + r) * job.n_vectors + vector + v] = total * scale


cdef inline void dot_rows(
    int n_vectors, const QuantizedJob* job, Py_ssize_t row, Py_ssize_t stop, Py_ssize_t vector,
) noexcept nogil:
    while row + TILE_ROWS <= stop:
        dot_tile(TILE_ROWS, n_vectors, job, row, vector)
        row += TILE_ROWS
    while row < stop:
        dot_tile(1, n_vectors, job, row, vector)
        row += 1


cdef void quantized_task(void* shared, Py_ssize_t index, float* _, float* __) noexcept nogil:
    cdef QuantizedJob* job = <QuantizedJob*>shared
    cdef Py_ssize_t start = index * job.rows_per_task, vector = 0
    cdef Py_ssize_t stop = min(start + job.rows_per_task, job.n_rows)
    while vector + REGISTERS // 8 <= job.n_vectors:
        dot_rows(REGISTERS // 8, job, start, stop, vector)
        vector += REGISTERS // 8
    while vector < job.n_vectors:
        dot_rows(1, job, start, stop, vector)
        vector += 1


def quantized_dot(const signed char[:, ::1] rows, const float[:, ::1] vectors):
    require(rows.shape[1] == vectors.shape[1] + 4, "the rows' length")
    result = empty((rows.shape[0], vectors.shape[0]), FLOAT32)
    cdef float[:, ::1] out = result
    cdef double work = (vectors.shape[0] + 1.0) * rows.shape[1]
    cdef QuantizedJob job = QuantizedJob(
        &rows[0, 0], rows.shape[0], vectors.shape[1], &vectors[0, 0], vectors.shape[0],
        items_per_task(work, 64), &out[0, 0],
    )
    run(
        quantized_task, &job, groups_of(job.n_rows, job.rows_per_task), job.rows_per_task * work, 0
    )
    return result
