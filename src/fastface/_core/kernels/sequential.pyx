# A network whose layers follow one another, on one input at a time so that its maps stay in cache.

from libc.string cimport memcpy

from fastface._core.tasks cimport allocate, clear, groups_of, items_per_task, require, run

from .convolutions cimport convolve_row, filter_row_pair, view_filters
from .quantized cimport dot_vector, rounded_floats
from .winograd cimport convolve_tiles, winograd_floats

import numpy as np

from fastface._core import packing
from fastface._core.layers import Dense, Depthwise, map_shapes


cdef struct BatchJob:
    const Chain* chain
    const float* inputs
    float* outputs
    Py_ssize_t n
    Py_ssize_t per_task


cdef inline Py_ssize_t bordered_floats(const Step* step) noexcept nogil:
    return groups_of((step.height + 2) * (step.width + 2) * step.filters.n_inputs, 16) * 16


cdef void add_border(const Step* step, const float* values, float* out) noexcept nogil:
    cdef Py_ssize_t y, pixel = step.filters.n_inputs, row = step.width * pixel
    clear(out, row + 3 * pixel)
    out += row + 3 * pixel
    for y in range(step.height):
        memcpy(out, values + y * row, row * sizeof(float))
        clear(out + row, 2 * pixel)
        out += row + 2 * pixel
    clear(out, row + pixel)


cdef void run_depthwise(const Step* step, const float* bordered, float* out) noexcept nogil:
    cdef Py_ssize_t y, i, stride = step.filters.stride, channels = step.filters.n_inputs
    cdef Py_ssize_t height = groups_of(step.height, stride), width = groups_of(step.width, stride)
    cdef const float* rows[5]
    cdef float* targets[3]
    for y in range(0, height, 2):
        for i in range(3 + stride):
            rows[i] = bordered + min(y * stride + i, step.height + 1) * (step.width + 2) * channels
        targets[0], targets[2] = out + y * width * channels, NULL
        targets[1] = targets[0] + width * channels if y + 1 < height else NULL
        filter_row_pair(&step.filters, rows, width, targets)


cdef void run_convolution(const Step* step, const float* values, float* out) noexcept nogil:
    cdef const Filters* filters = &step.filters
    cdef Py_ssize_t y, width = groups_of(step.width, filters.stride)
    cdef Py_ssize_t row = (step.width + filters.size - 1) * filters.n_inputs
    if filters.size == filters.stride == 1:
        convolve_row(filters, values, 0, step.height * width, out)
        return
    for y in range(groups_of(step.height, filters.stride)):
        convolve_row(
            filters, values + y * filters.stride * row, row, width,
            out + y * width * filters.n_outputs,
        )


cdef void add_values(float* out, const float* values, Py_ssize_t n, bint relu) noexcept nogil:
    cdef float total
    cdef Py_ssize_t i
    for i in range(n):
        total = out[i] + values[i]
        out[i] = 0 if relu and total < 0 else total


cdef void run_step(
    const Step* step, const float* values, float* out, float* scratch,
) noexcept nogil:
    cdef const Filters* filters = &step.filters
    if step.kind == DENSE:
        dot_vector(
            <const signed char*>filters.weights, filters.n_outputs, values, filters.n_inputs, out,
            scratch,
        )
        add_values(out, filters.bias, filters.n_outputs, filters.relu)
    elif filters.size == 1:
        run_convolution(step, values, out)
    else:
        add_border(step, values, scratch)
        if step.kind == DEPTHWISE:
            run_depthwise(step, scratch, out)
        elif step.tile:
            convolve_tiles(
                filters, step.tile, scratch, step.height, step.width, out,
                scratch + bordered_floats(step),
            )
        else:
            run_convolution(step, scratch, out)


cdef Py_ssize_t step_floats(const Step* step) noexcept nogil:
    if step.kind == DENSE:
        return rounded_floats(step.filters.n_inputs)
    return bordered_floats(step) + (winograd_floats(&step.filters, step.tile) if step.tile else 0)


cdef void run_chain(
    const Chain* chain, const float* values, float* out, float* scratch,
) noexcept nogil:
    cdef const Step* step
    cdef const float* source = values
    cdef float* target
    cdef Py_ssize_t i
    for i in range(chain.n_steps):
        step = chain.steps + i
        target = scratch + step.place if i + 1 < chain.n_steps else out
        run_step(step, source, target, scratch + chain.n_maps)
        if step.shortcut >= 0:
            source = values
            if step.shortcut:
                source = scratch + chain.steps[step.shortcut - 1].place
            add_values(target, source, step.n_values, step.relu_after_shortcut)
        source = target


cdef void batch_task(void* shared, Py_ssize_t index, float* scratch, float* _) noexcept nogil:
    cdef BatchJob* job = <BatchJob*>shared
    cdef const Chain* chain = job.chain
    cdef Py_ssize_t i
    for i in range(index * job.per_task, min((index + 1) * job.per_task, job.n)):
        run_chain(
            chain, job.inputs + i * chain.n_inputs, job.outputs + i * chain.n_outputs, scratch
        )


cdef Step plan_step(Py_ssize_t index, layer, shape, list weights) except *:
    """All of a step but its output's size and place. Its packed weights join `weights`."""
    cdef Step step
    step.kind = DENSE if isinstance(layer, Dense) else CONVOLUTION
    if isinstance(layer, Depthwise):
        step.kind = DEPTHWISE
    step.height, step.width = shape[0], shape[1]
    step.tile = packing.winograd_tile(layer, shape)
    weights.append(packing.packed(layer, step.tile))
    step.filters = view_filters(
        layer, weights[index], layer.weights.shape[1] if step.kind == DENSE else shape[2]
    )
    step.shortcut, step.relu_after_shortcut = -1, step.filters.relu
    if layer.shortcut is not None:
        step.shortcut, step.filters.relu = index - layer.shortcut, False
    return step


cdef class Sequential:
    """A network laid out for the kernels."""

    def __init__(self, layers, shape):
        self.shape, self.weights = tuple(shape), []
        shapes, slots = map_shapes(layers, self.shape), packing.output_slots(layers)
        sizes = np.prod(shapes, axis=1)
        cdef Py_ssize_t i, n = len(layers), slot_floats = groups_of(sizes[1:].max(), 16) * 16
        self.steps = allocate(n * sizeof(Step) // sizeof(float))
        cdef Step* steps = <Step*>self.steps.data
        cdef Py_ssize_t n_working = 0, n_maps = (max(slots) + 1) * slot_floats
        cdef double work = 0
        for i in range(n):
            steps[i] = plan_step(i, layers[i], shapes[i], self.weights)
            steps[i].n_values, steps[i].place = sizes[i + 1], slots[i] * slot_floats
            n_working = max(n_working, step_floats(steps + i))
            work += layers[i].weights[0].size * steps[i].n_values
        self.chain = Chain(steps, n, sizes[0], sizes[n], n_maps, n_maps + n_working, work)

    def forward(self, const float[:, :, :, ::1] batch):
        require((batch.shape[1], batch.shape[2], batch.shape[3]) == self.shape, "the inputs' shape")
        result = np.empty((batch.shape[0], self.chain.n_outputs), np.float32)
        cdef float[:, ::1] out = result
        cdef BatchJob job = BatchJob(
            &self.chain, &batch[0, 0, 0, 0], &out[0, 0], batch.shape[0],
            items_per_task(self.chain.work, 1),
        )
        run(
            batch_task, &job, groups_of(job.n, job.per_task), job.per_task * self.chain.work,
            self.chain.n_scratch,
        )
        return result
