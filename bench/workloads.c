// Making a workload's inputs, and running its formula. Inputs are drawn on the host, so that they
// are the same on every device and the first call of a workload is the first to need a compiler.
#include "workloads.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const workload *workload_named(const char *name) {
    for (int i = 0; i < workload_count; i++)
        if (strcmp(workloads[i].name, name) == 0)
            return &workloads[i];
    return NULL;
}

// Equal sizes shrink alike, so a formula's shapes still fit together.
static int64_t scaled(int64_t length, workload_size size) {
    int64_t small = 3 + 2 * (int64_t)log2((double)length);
    return size == WORKLOAD_SMALL && small < length ? small : length;
}

static double uniform(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 40) * 0x1p-24;
}

static double draw(const workload_input *input, uint64_t *state) {
    if (input->kind == INPUT_UNIFORM)
        return input->low + (input->high - input->low) * uniform(state);
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += uniform(state);
    return input->high * (2 * sum - 3);
}

// With no memory for the elements this passes on NULL, which frit_from_data reports.
static frit_tensor dense(const workload_input *input, frit_dims shape, frit_dtype dtype,
                         uint64_t *state) {
    size_t count = 1;
    for (int i = 0; i < shape.count; i++)
        count *= (size_t)shape.at[i];
    void *data = malloc(count * (size_t)frit_dtype_size(dtype));
    for (size_t i = 0; data && i < count; i++) {
        if (dtype == FRIT_I64)
            ((int64_t *)data)[i] = (int64_t)(uniform(state) * input->high);
        else if (dtype == FRIT_F64)
            ((double *)data)[i] = (float)draw(input, state);
        else
            ((float *)data)[i] = (float)draw(input, state);
    }
    frit_tensor t = frit_from_data(data, shape, dtype);
    free(data);
    return t;
}

// Row lengths follow a power law, and columns are spread over the whole width.
static frit_tensor sparse(double mean_length, frit_dims shape, frit_dtype dtype, uint64_t *state) {
    int64_t rows = shape.at[0];
    int64_t width = shape.at[1];
    int64_t *starts = calloc((size_t)rows + 1, sizeof *starts);
    for (int64_t row = 0; starts && row < rows; row++) {
        double length = 0.3 * mean_length * pow(1 - uniform(state), -0.7);
        starts[row + 1] = starts[row] + (int64_t)fmin(length, (double)width);
    }
    int64_t count = starts ? starts[rows] : 0;
    int64_t *columns = starts ? calloc((size_t)count + 1, sizeof *columns) : NULL;
    for (int64_t row = 0; columns && row < rows; row++) {
        int64_t length = starts[row + 1] - starts[row];
        for (int64_t k = 0, gap = width / (length ? length : 1); k < length; k++)
            columns[starts[row] + k] = k * gap + (int64_t)(uniform(state) * (double)gap);
    }
    workload_input values = {.kind = INPUT_NORMAL, .high = 1};
    frit_tensor t = frit_sparse_csr_tensor(frit_from_data(starts, FRIT_DIMS(rows + 1), FRIT_I64),
                                           frit_from_data(columns, FRIT_DIMS(count), FRIT_I64),
                                           dense(&values, FRIT_DIMS(count), dtype, state), shape);
    free(starts);
    free(columns);
    return t;
}

static int input_count(const workload *w) {
    int count = 0;
    while (count < WORKLOAD_TENSORS && w->inputs[count].kind)
        count++;
    return count;
}

int workload_inputs(const workload *w, workload_size size, frit_tensor *inputs) {
    uint64_t state = 1;
    frit_dtype dtype = w->f64 ? FRIT_F64 : FRIT_F32;
    for (int i = 0; i < input_count(w); i++) {
        workload_input input = w->inputs[i];
        for (int axis = 0; axis < input.shape.count; axis++)
            input.shape.at[axis] = scaled(input.shape.at[axis], size);
        if (input.kind == INPUT_INDEX || input.kind == INPUT_CSR)
            input.high = (double)scaled((int64_t)input.high, size);
        if (input.kind == INPUT_CSR)
            inputs[i] = sparse(input.high, input.shape, dtype, &state);
        else
            inputs[i] =
                dense(&input, input.shape, input.kind == INPUT_INDEX ? FRIT_I64 : dtype, &state);
    }
    return input_count(w);
}

int workload_arguments(const workload *w) {
    int count = input_count(w);
    return count - (w->inputs[count - 1].kind == INPUT_CSR);
}

void workload_record(const workload *w, const frit_tensor *inputs, frit_tensor *outputs) {
    frit_scope scope = frit_scope_begin();
    frit_tensor leaves[WORKLOAD_TENSORS];
    for (int i = 0; i < input_count(w); i++)
        leaves[i] =
            w->differentiates && i < workload_arguments(w) ? frit_input(inputs[i]) : inputs[i];
    w->formula(leaves, outputs);
    for (int i = 0; i < w->output_count; i++)
        frit_keep(outputs[i]);
    frit_scope_end(scope);
}

frit_status workload_compile(const workload *w, const frit_tensor *inputs, frit_function **result) {
    frit_scope trace = frit_trace_begin();
    frit_tensor in[WORKLOAD_TENSORS];
    frit_tensor out[WORKLOAD_TENSORS];
    frit_named named_in[WORKLOAD_TENSORS];
    frit_named named_out[WORKLOAD_TENSORS];
    for (int i = 0; i < input_count(w); i++) {
        in[i] = i < workload_arguments(w) ? frit_input(inputs[i]) : inputs[i];
        named_in[i] = (frit_named){NULL, in[i]};
    }
    w->formula(in, out);
    for (int i = 0; i < w->output_count; i++)
        named_out[i] = (frit_named){NULL, out[i]};
    frit_status status =
        frit_compile(named_in, workload_arguments(w), named_out, w->output_count, result);
    frit_scope_end(trace);
    return status;
}

static double largest_error(const double *actual, const double *expected, int64_t count) {
    double error = 0;
    double scale = 1e-30;
    for (int64_t i = 0; i < count; i++) {
        double difference = fabs(actual[i] - expected[i]);
        error = fmax(error, isnan(difference) ? INFINITY : difference);
        scale = fmax(scale, fabs(expected[i]));
    }
    return isfinite(scale) ? error / scale : INFINITY;
}

double workload_error(frit_tensor actual, frit_tensor expected) {
    frit_dims shape = frit_sizes(actual);
    frit_dims other = frit_sizes(expected);
    if (shape.count != other.count ||
        memcmp(shape.at, other.at, (size_t)shape.count * sizeof *shape.at) != 0)
        return INFINITY;
    int64_t count = frit_numel(expected);
    double *values = malloc((2 * (size_t)count + 1) * sizeof *values);
    double error = INFINITY;
    if (values && frit_read(actual, values, count, FRIT_F64) == FRIT_OK &&
        frit_read(expected, values + count, count, FRIT_F64) == FRIT_OK)
        error = largest_error(values, values + count, count);
    free(values);
    return error;
}
