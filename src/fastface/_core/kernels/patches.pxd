# Soft normalisation of a grid of patches.

from fastface._core.simd cimport padded


cdef struct PatchGrid:
    Py_ssize_t n_rows
    Py_ssize_t n_columns
    Py_ssize_t n_dims
    const float* gains    # (n_columns, n_dims)
    const float* weights  # (n_rows, n_columns)
    const float* xs       # (n_columns,)
    const float* ys       # (n_rows,)
    float softness


# From (patches, n_dims) to (patches, n_dims + 2), in `grid_floats` of scratch.
cdef void normalize_grid(
    const PatchGrid* grid, const float* coefficients, float* out, float* scratch,
) noexcept nogil


cdef inline Py_ssize_t grid_floats(const PatchGrid* grid) noexcept nogil:
    return grid.n_rows * padded(grid.n_columns)
