// Tables are computed on the host in f64, and cost more than a small transform does. So those that
// were used last are kept, under the floor's lock.
#include "tensor/ops/dft_table.h"

#include "tensor/record/record.h"

#include <math.h>
#include <string.h>

enum { KEPT_TABLES = 64, KEPT_BYTES = 1 << 27 };

typedef struct root {
    double re, im;
} root;

// The angle is reduced in integers, so that the roots on the axes are exact.
static root root_of_unity(const dft_table *t, int64_t a, int64_t b) {
    int64_t n = t->order, quarters = 4 * (int64_t)((__uint128_t)a * (__uint128_t)b % (uint64_t)n);
    int64_t turns = (quarters + n / 2) / n;
    double angle = M_PI_2 * ((double)(quarters - turns * n) / (double)n);
    root w = {cos(angle), sin(angle)};
    for (; turns > 0; turns--)
        w = (root){0 - w.im, w.re};
    return (root){w.re, t->inverse ? w.im : 0 - w.im};
}

static void put(const dft_table *t, char *data, int64_t at, double number) {
    scalar_store(t->type.dtype, data + at * dtype_size(t->type.dtype), (scalar){.f = number});
}

static void fill_matrix(const dft_table *t, char *data, int64_t row, int64_t column) {
    root w = root_of_unity(t, row, column);
    const double block[2][2] = {{w.re, 0 - w.im}, {w.im, w.re}};
    int64_t parts_in = t->type.dims[2];
    for (int out = 0; out < 2 && out < t->type.dims[0]; out++)
        for (int in = 0; in < 2 && in < parts_in; in++)
            put(t, data, ((out * t->rows + row) * parts_in + in) * t->columns + column,
                block[out][in]);
}

static void fill_twiddles(const dft_table *t, char *data, int64_t row, int64_t column) {
    root w = root_of_unity(t, row, column);
    const double planes[] = {w.re, 0 - w.im, w.im};
    for (int plane = 0; plane < 3; plane++)
        put(t, data, (plane * t->rows + row) * t->columns + column, planes[plane]);
}

static void fill_chirp(const dft_table *t, char *data) {
    for (int64_t at = 0, length = t->type.dims[0]; at < length; at++) {
        int64_t j = at < t->rows ? at : length - at;
        root w = at < t->rows || j < t->columns ? root_of_unity(t, j, j) : (root){0, 0};
        put(t, data, 2 * at, w.re);
        put(t, data, 2 * at + 1, w.im);
    }
}

static value *computed(const dft_table *t) {
    char *data = arena_alloc(operation_arena(), (size_t)type_bytes(&t->type), 1);
    if (t->kind == TABLE_CHIRP)
        fill_chirp(t, data);
    for (int64_t row = 0; t->kind != TABLE_CHIRP && row < t->rows; row++)
        for (int64_t column = 0; column < t->columns; column++)
            (t->kind == TABLE_MATRIX ? fill_matrix : fill_twiddles)(t, data, row, column);
    return record_data(&t->type, data);
}

typedef struct kept_table {
    dft_table table;
    device device;
    value *value; // NULL if the place is empty
} kept_table;

static kept_table kept[KEPT_TABLES]; // the most recent first

static bool holds(const kept_table *k, const dft_table *t, device d) {
    const dft_table *mine = &k->table;
    return k->value && device_equal(k->device, d) && mine->kind == t->kind &&
           mine->order == t->order && mine->rows == t->rows && mine->columns == t->columns &&
           mine->inverse == t->inverse && type_equal(&mine->type, &t->type);
}

static void forget(kept_table *k) {
    value_release(k->value);
    k->value = NULL;
}

static void keep_within_budget(void) {
    int64_t bytes = 0;
    for (kept_table *k = kept; k < kept + KEPT_TABLES; k++) {
        int64_t size = k->value ? type_bytes(&k->table.type) : 0;
        if (bytes + size > KEPT_BYTES)
            forget(k);
        else
            bytes += size;
    }
}

value *v_dft_table(const dft_table *t) {
    device d = operation_device();
    int at = 0;
    while (at < KEPT_TABLES - 1 && !holds(&kept[at], t, d))
        at++;
    bool is_new = !holds(&kept[at], t, d);
    value *table = is_new ? computed(t) : own(value_retain(kept[at].value));
    forget(&kept[at]);
    memmove(kept + 1, kept, (size_t)at * sizeof *kept);
    kept[0] = (kept_table){*t, d, value_retain(table)};
    if (is_new)
        keep_within_budget();
    return table;
}
