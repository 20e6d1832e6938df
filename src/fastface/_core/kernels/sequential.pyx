# A network whose layers follow one another, on one input at a time so that its maps stay in cache.

from fastface._core.tasks cimport allocate, groups_of, items_per_task, require, run

from .byte_convolutions cimport ByteFilters, convolve_map, rounded_map_floats
from .quantized cimport dot_vector, rounded_floats

import numpy as np

from fastface._core import packing
from fastface._core.layers import map_shapes
from fastface._core.quantized import Quantized


cdef struct BatchJob:
    const Chain* chain
    const float* inputs
    float* outputs
    Py_ssize_t n
    Py_ssize_t per_task


cdef void add_values(float* out, const float* values, Py_ssize_t n, bint relu) noexcept nogil:
    cdef float total
    cdef Py_ssize_t i
    for i in range(n):
        total = out[i] + values[i]
        out[i] = 0 if relu and total < 0 else total


cdef void run_step(
    const Step* step, const float* values, float* out, float* scratch,
) noexcept nogil:
    cdef const ByteFilters* filters = &step.filters
    if filters.stride:
        convolve_map(filters, values, out, scratch)
    else:
        dot_vector(filters.weights, filters.n_outputs, values, filters.n_inputs, out, scratch)
        add_values(out, filters.bias, filters.n_outputs, filters.relu)


cdef Py_ssize_t step_floats(const Step* step) noexcept nogil:
    if step.filters.stride:
        return rounded_map_floats(&step.filters)
    return rounded_floats(step.filters.n_inputs)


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


cdef Step plan_step(Py_ssize_t index, layer, shape, list owners) except *:
    """All of a step but its output's size and place. What it points to joins `owners`."""
    cdef const signed char[::1] weights = (
        packing.byte_panels(layer) if layer.stride else layer.rows.ravel()
    )
    cdef const float[::1] scales = Quantized(layer.rows).scales
    cdef const float[::1] bias = np.array(layer.bias, np.float32)
    cdef Step step
    owners += weights, scales, bias
    height, width, channels = shape if layer.stride else (1, 1, np.prod(shape))
    step.filters = ByteFilters(
        &weights[0], &scales[0], &bias[0], height, width, channels, bias.shape[0], layer.stride,
        layer.relu, packing.top_level(layer) if layer.stride else 0,
    )
    step.shortcut, step.relu_after_shortcut = -1, step.filters.relu
    if layer.shortcut is not None:
        step.shortcut, step.filters.relu = index - layer.shortcut, False
    return step


cdef class Sequential:
    """A network laid out for the kernels."""

    def __init__(self, layers, shape):
        self.shape, self.owners = tuple(shape), []
        shapes, slots = map_shapes(layers, self.shape), packing.output_slots(layers)
        sizes = np.prod(shapes, axis=1)
        cdef Py_ssize_t i, n = len(layers), slot_floats = groups_of(sizes[1:].max(), 16) * 16
        self.steps = allocate(n * sizeof(Step) // sizeof(float))
        cdef Step* steps = <Step*>self.steps.data
        cdef Py_ssize_t n_working = 0, n_maps = (max(slots) + 1) * slot_floats
        cdef double work = 0
        for i in range(n):
            steps[i] = plan_step(i, layers[i], shapes[i], self.owners)
            steps[i].n_values, steps[i].place = sizes[i + 1], slots[i] * slot_floats
            n_working = max(n_working, step_floats(steps + i))
            work += layers[i].rows.shape[1] * steps[i].n_values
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
