// The host works out which entries go where, from each one's row-major position, its *key*. The
// values move by gathers and sums, so they stay lazy and differentiable.
#include "tensor/ops/sparse_order.h"

#include "tensor/ops/constant.h"
#include "tensor/ops/gather.h"

#include <string.h>

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

value *index_vector(const int64_t *data, int64_t count, frit_dtype dtype) {
    if (dtype == FRIT_I64)
        return record_data(&(type){FRIT_I64, 1, {count}}, data);
    int32_t *narrow = NEW_ARRAY(operation_arena(), int32_t, count);
    for (int64_t i = 0; i < count; i++)
        narrow[i] = (int32_t)data[i];
    return record_data(&(type){FRIT_I32, 1, {count}}, narrow);
}

static int64_t count_of_entries(const entries *e) { return e->values->type.dims[0]; }

static const int64_t *read_keys(entries *e) {
    assumptions assumed = {0};
    value *positions = entry_positions(e, BIT(e->sparse_rank) - 1);
    const int64_t *keys = read_constant(&assumed, positions);
    e->values = relying_on(&assumed, e->values);
    return keys ? keys : read_to_host(positions);
}

static void set_keys(entries *e, const int64_t *keys, int64_t count) {
    int64_t *coordinates = NEW_ARRAY(operation_arena(), int64_t, count), stride = 1;
    for (int axis = e->sparse_rank - 1; axis >= 0; stride *= e->type.dims[axis--]) {
        for (int64_t i = 0; i < count; i++)
            coordinates[i] = axis ? keys[i] / stride % e->type.dims[axis] : keys[i] / stride;
        e->coordinates[axis] = index_vector(coordinates, count, FRIT_I64);
    }
    e->keys = keys;
    e->row_bounds = NULL;
}

typedef struct keyed {
    int64_t key, entry;
} keyed;

// A radix sort, so equal keys keep their order.
static const keyed *sorted_by_key(const int64_t *keys, int64_t count) {
    arena *a = operation_arena();
    keyed *from = NEW_ARRAY(a, keyed, count), *to = NEW_ARRAY(a, keyed, count);
    int64_t *starts = NEW_ARRAY(a, int64_t, DIGITS + 1), largest = 0;
    for (int64_t i = 0; i < count; i++) {
        from[i] = (keyed){keys[i], i};
        largest = max64(largest, keys[i]);
    }
    for (int shift = 0; shift < 64 && largest >> shift; shift += DIGIT_BITS) {
        memset(starts, 0, (DIGITS + 1) * sizeof *starts);
        for (int64_t i = 0; i < count; i++)
            starts[(from[i].key >> shift & (DIGITS - 1)) + 1]++;
        for (int digit = 0; digit < DIGITS; digit++)
            starts[digit + 1] += starts[digit];
        for (int64_t i = 0; i < count; i++)
            to[starts[from[i].key >> shift & (DIGITS - 1)]++] = from[i];
        keyed *done = to;
        to = from;
        from = done;
    }
    return from;
}

static bool rises(const int64_t *keys, int64_t count) {
    for (int64_t i = 1; i < count; i++)
        if (keys[i] <= keys[i - 1])
            return false;
    return true;
}

static value *gathered(value *values, const int64_t *places, int64_t count) {
    return v_gather_slices(values, index_vector(places, count, FRIT_I64), 0);
}

static entries coalesced_by(entries e, const int64_t *keys) {
    arena *a = operation_arena();
    int64_t nnz = count_of_entries(&e), runs = 0;
    if (rises(keys, nnz)) {
        set_keys(&e, keys, nnz);
        return e;
    }
    const keyed *sorted = sorted_by_key(keys, nnz);
    int64_t *order = NEW_ARRAY(a, int64_t, nnz), *distinct = NEW_ARRAY(a, int64_t, nnz);
    int64_t *bounds = NEW_ARRAY(a, int64_t, nnz + 1);
    for (int64_t i = 0; i < nnz; i++) {
        order[i] = sorted[i].entry;
        if (i == 0 || sorted[i].key != sorted[i - 1].key)
            distinct[runs++] = sorted[i].key;
        bounds[runs] = i + 1;
    }
    e.values = gathered(e.values, order, nnz);
    if (runs < nnz)
        e.values = v_segment_sum(e.values, index_vector(bounds, runs + 1, FRIT_I64));
    set_keys(&e, distinct, runs);
    return e;
}

entries entries_coalesced(entries e) {
    const int64_t *keys = read_keys(&e);
    return coalesced_by(e, keys);
}

entries entries_joined(const entries *x, const entries *y) {
    entries both = *x;
    both.values = v_cat((value *[]){x->values, y->values}, 2, 0);
    for (int axis = 0; axis < both.sparse_rank; axis++)
        both.coordinates[axis] =
            v_cat((value *[]){x->coordinates[axis], y->coordinates[axis]}, 2, 0);
    return entries_coalesced(both);
}

void entries_intersect(entries *x, entries *y) {
    arena *a = operation_arena();
    int64_t most = min64(count_of_entries(x), count_of_entries(y)), count = 0;
    int64_t *keys = NEW_ARRAY(a, int64_t, most);
    int64_t *of_x = NEW_ARRAY(a, int64_t, most), *of_y = NEW_ARRAY(a, int64_t, most);
    for (int64_t i = 0, j = 0; i < count_of_entries(x) && j < count_of_entries(y);) {
        int64_t left = x->keys[i], right = y->keys[j];
        if (left == right) {
            of_x[count] = i;
            of_y[count] = j;
            keys[count++] = left;
        }
        i += left <= right;
        j += right <= left;
    }
    value *others = count < count_of_entries(y) ? gathered(y->values, of_y, count) : y->values;
    if (count < count_of_entries(x)) {
        x->values = gathered(x->values, of_x, count);
        set_keys(x, keys, count);
    }
    *y = *x;
    y->values = others;
    y->type.dtype = others->type.dtype;
}
