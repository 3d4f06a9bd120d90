// What each primitive means for whole arrays, as the plainest loops that say it. Elements that only
// move are copied as bytes, and floats are summed in a wider type than their own.
#include "ir/reference/node.h"

#include "base/integer.h"
#include "ir/reference/scalar.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static char *address(dense x, int64_t i) { return x.data + i * dtype_size(x.type->dtype); }
static scalar get(dense x, int64_t i) { return scalar_load(x.type->dtype, address(x, i)); }
static void put(dense x, int64_t i, scalar v) { scalar_store(x.type->dtype, address(x, i), v); }

static void move(dense to, int64_t i, dense from, int64_t j, int64_t count) {
    memcpy(address(to, i), address(from, j), (size_t)(count * dtype_size(to.type->dtype)));
}

static scalar apply(op o, frit_dtype d, scalar x, scalar y) {
    return evaluate_scalar(o, d, d, (scalar[]){x, y});
}

// Visits the positions of a shape in row-major order, keeping an offset into each of some arrays.
typedef struct walk {
    int rank, arrays;
    int64_t dims[MAX_LABELS], position[MAX_LABELS];
    int64_t stride[MAX_RANK][MAX_LABELS], offset[MAX_RANK];
} walk;

static void walk_add_axis(walk *w, int64_t size, const int64_t *strides) {
    for (int k = 0; k < w->arrays; k++)
        w->stride[k][w->rank] = strides[k];
    w->dims[w->rank++] = size;
}

static int64_t walk_count(const walk *w) {
    uint64_t count = 1;
    for (int i = 0; i < w->rank; i++)
        count *= (uint64_t)w->dims[i];
    return (int64_t)count;
}

// After the last position comes the first again.
static void walk_next(walk *w) {
    for (int i = w->rank - 1; i >= 0; i--) {
        int64_t change = w->position[i] + 1 < w->dims[i] ? 1 : -w->position[i];
        w->position[i] += change;
        for (int k = 0; k < w->arrays; k++)
            w->offset[k] += change * w->stride[k][i];
        if (change == 1)
            return;
    }
}

// An array seen as [outer, length, inner], around one of its axes.
typedef struct lines {
    int64_t count, length, inner;
} lines;

static lines lines_along(const type *t, int axis) {
    lines l = {1, t->dims[axis], 1};
    for (int i = 0; i < t->rank; i++) {
        l.count *= i != axis ? t->dims[i] : 1;
        l.inner *= i > axis ? t->dims[i] : 1;
    }
    return l;
}

static int64_t on_line(lines l, int64_t line, int64_t i) {
    return (line / l.inner * l.length + i) * l.inner + line % l.inner;
}

// A running sum or product.
typedef struct total {
    long double f;
    uint64_t i;
} total;

static void total_add(total *t, frit_dtype d, scalar x) {
    if (dtype_is_float(d))
        t->f += x.f;
    else
        t->i += (uint64_t)x.i;
}

static void total_multiply(total *t, frit_dtype d, scalar x) {
    if (dtype_is_float(d))
        t->f *= x.f;
    else
        t->i *= (uint64_t)x.i;
}

static scalar total_value(const total *t, frit_dtype d) {
    return dtype_is_float(d) ? (scalar){.f = (double)t->f} : (scalar){.i = (int64_t)t->i};
}

static uint64_t threefry(uint64_t key, uint64_t block) {
    static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    uint32_t keys[] = {(uint32_t)key, (uint32_t)(key >> 32), 0};
    keys[2] = 0x1bd11bda ^ keys[0] ^ keys[1];
    uint32_t low = (uint32_t)block + keys[0];
    uint32_t high = (uint32_t)(block >> 32) + keys[1];
    for (uint32_t round = 0; round < 20; round++) {
        int by = rotations[round % 8];
        low += high;
        high = (high << by | high >> (32 - by)) ^ low;
        if (round % 4 == 3) {
            uint32_t injection = round / 4 + 1;
            low += keys[injection % 3];
            high += keys[(injection + 1) % 3] + injection;
        }
    }
    return (uint64_t)high << 32 | low;
}

static void generate(const node *n, const dense *in, dense out) {
    int64_t count = type_count(out.type);
    if (n->op == OP_RANDOM) {
        for (int64_t k = 0, keys = type_count(in[0].type); k < keys; k++) {
            uint64_t key = threefry((uint64_t)get(in[0], k).i, (uint64_t)get(in[1], k).i);
            for (int64_t i = 0, each = count / keys; i < each; i++)
                put(out, k * each + i, (scalar){.i = (uint32_t)threefry(key, (uint64_t)i)});
        }
    } else if (n->op == OP_IOTA) {
        lines l = lines_along(out.type, n->axis);
        for (int64_t i = 0; i < count; i++)
            put(out, i, (scalar){.i = i / l.inner % l.length});
    } else if (n->op == OP_CONST) {
        for (int64_t i = 0; i < count; i++)
            put(out, i, n->value);
    }
}

static frit_status run_check(const check *c, dense x) {
    for (int64_t i = 0, count = type_count(x.type); i < count; i++) {
        int64_t value = get(x, i).i;
        if (c->kind != CHECK_DIVISOR ? value < c->low || value >= c->high : value == 0)
            return fail_check(c, value);
    }
    return FRIT_OK;
}

static void elementwise(const node *n, const dense *in, dense out) {
    frit_dtype from = in[n->arity - 1].type->dtype;
    for (int64_t i = 0, count = type_count(out.type); i < count; i++) {
        if (n->op == OP_WHERE) {
            move(out, i, in[get(in[0], i).i ? 1 : 2], i, 1);
            continue;
        }
        scalar operands[3];
        for (int k = 0; k < n->arity; k++)
            operands[k] = get(in[k], i);
        put(out, i, evaluate_scalar(n->op, from, out.type->dtype, operands));
    }
}

// Reduces the elements of `x` that `w` reaches from `start`.
static scalar reduce_one(op o, dense x, int64_t start, walk *w) {
    frit_dtype d = x.type->dtype;
    total running = {o == OP_PROD, o == OP_PROD};
    scalar best = o == OP_AMAX ? dtype_lowest(d) : dtype_highest(d);
    for (int64_t left = walk_count(w); left > 0; left--, walk_next(w)) {
        scalar value = get(x, start + w->offset[0]);
        if (o == OP_SUM)
            total_add(&running, d, value);
        else if (o == OP_PROD)
            total_multiply(&running, d, value);
        else
            best = apply(o == OP_AMAX ? OP_MAX : OP_MIN, d, best, value);
    }
    return o == OP_SUM || o == OP_PROD ? total_value(&running, d) : best;
}

static void reduce(const node *n, dense x, dense out) {
    int64_t strides[MAX_RANK];
    type_strides(x.type, strides);
    walk kept = {.arrays = 1};
    walk reduced = {.arrays = 1};
    for (int i = 0; i < x.type->rank; i++)
        walk_add_axis(n->axes & BIT(i) ? &reduced : &kept, x.type->dims[i], &strides[i]);
    for (int64_t i = 0, count = type_count(out.type); i < count; i++, walk_next(&kept))
        put(out, i, reduce_one(n->op, x, kept.offset[0], &reduced));
}

static void cumsum(int axis, dense x, dense out) {
    lines l = lines_along(x.type, axis);
    for (int64_t line = 0; line < l.count; line++) {
        total running = {0};
        for (int64_t i = 0; i < l.length; i++) {
            total_add(&running, x.type->dtype, get(x, on_line(l, line, i)));
            put(out, on_line(l, line, i), total_value(&running, x.type->dtype));
        }
    }
}

// What is unspecified gets a value that shows if it is used: NaN, or the highest of the dtype.
static void trim(int axis, int64_t length, dense out) {
    frit_dtype d = out.type->dtype;
    scalar poison = dtype_is_float(d) ? (scalar){.f = NAN} : dtype_highest(d);
    lines l = lines_along(out.type, axis);
    for (int64_t line = 0; line < l.count; line++)
        for (int64_t i = max64(length, 0); i < l.length; i++)
            put(out, on_line(l, line, i), poison);
}

typedef struct ranked {
    int64_t key, position;
} ranked;

// An integer that sorts as `value` does.
static int64_t sort_key(frit_dtype d, scalar value) {
    if (!dtype_is_float(d))
        return value.i;
    if (isnan(value.f))
        return INT64_MAX;
    return value.i < 0 ? -(value.i & INT64_MAX) : value.i;
}

static int compare_ranked(const void *left, const void *right) {
    const ranked *a = left;
    const ranked *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static frit_status argsort(const node *n, dense x, dense out) {
    lines l = lines_along(x.type, n->axis);
    ranked *order = calloc((size_t)l.length, sizeof *order);
    if (!order)
        return fail_memory();
    for (int64_t line = 0; line < l.count; line++) {
        for (int64_t i = 0; i < l.length; i++) {
            int64_t key = sort_key(x.type->dtype, get(x, on_line(l, line, i)));
            order[i] = (ranked){n->descending ? ~key : key, i};
        }
        qsort(order, (size_t)l.length, sizeof *order, compare_ranked);
        for (int64_t i = 0; i < l.length; i++)
            put(out, on_line(l, line, i), (scalar){.i = order[i].position});
    }
    free(order);
    return FRIT_OK;
}

// The element of `whole` that the map reaches, given its positions before dividing; or -1.
static int64_t reached(const node *n, const type *whole, const int64_t *positions) {
    int64_t element = 0;
    for (int a = 0; a < whole->rank; a++) {
        int64_t position = positions[a];
        if (n->map[a].divisor > 1)
            position = position % n->map[a].divisor ? -1 : position / n->map[a].divisor;
        if (position < 0 || position >= whole->dims[a])
            return -1;
        element = element * whole->dims[a] + position;
    }
    return element;
}

// A view copies from `whole` to `part`, and an update the other way.
static void copy_through_map(const node *n, dense whole, dense part) {
    walk w = {.rank = part.type->rank, .arrays = n->map_rank};
    memcpy(w.dims, part.type->dims, sizeof part.type->dims);
    for (int a = 0; a < n->map_rank; a++) {
        w.offset[a] = n->map[a].offset;
        memcpy(w.stride[a], n->map[a].step, sizeof n->map[a].step);
    }
    for (int64_t i = 0, count = type_count(part.type); i < count; i++, walk_next(&w)) {
        int64_t element = reached(n, whole.type, w.offset);
        if (element >= 0 && n->op == OP_VIEW)
            move(part, i, whole, element, 1);
        else if (element >= 0)
            move(whole, element, part, i, 1);
    }
}

static void cat(const node *n, const dense *in, dense out) {
    int64_t inner = lines_along(out.type, n->axis).inner;
    for (int64_t outer = 0, done = 0; done < type_count(out.type); outer++) {
        for (int k = 0; k < n->arity; k++) {
            int64_t run = in[k].type->dims[n->axis] * inner;
            if (run)
                move(out, done, in[k], outer * run, run);
            done += run;
        }
    }
}

static int64_t clamp(int64_t x, int64_t low, int64_t high) { return min64(max64(x, low), high); }

static void gather_or_scatter(const node *n, const dense *in, dense out) {
    lines whole = lines_along(in[0].type, n->axis);
    lines part = lines_along(in[1].type, n->axis);
    for (int64_t line = 0; line < part.count && whole.length; line++) {
        for (int64_t i = 0; i < part.length; i++) {
            int64_t at = on_line(part, line, i);
            int64_t chosen = on_line(whole, line, clamp(get(in[1], at).i, 0, whole.length - 1));
            if (n->op == OP_GATHER)
                move(out, at, in[0], chosen, 1);
            else if (n->op == OP_SCATTER)
                move(out, chosen, in[2], at, 1);
            else
                put(out, chosen, apply(OP_ADD, out.type->dtype, get(out, chosen), get(in[2], at)));
        }
    }
}

static void segment_sum(int axis, dense x, dense bounds, dense out) {
    lines from = lines_along(x.type, axis);
    lines to = lines_along(out.type, axis);
    for (int64_t line = 0; line < to.count; line++) {
        for (int64_t i = 0; i < to.length; i++) {
            total running = {0};
            int64_t end = clamp(get(bounds, i + 1).i, 0, from.length);
            for (int64_t k = clamp(get(bounds, i).i, 0, from.length); k < end; k++)
                total_add(&running, x.type->dtype, get(x, on_line(from, line, k)));
            put(out, on_line(to, line, i), total_value(&running, x.type->dtype));
        }
    }
}

// One element of a contraction. Its longest summed axis is a loop of its own, inside `rest`.
typedef struct dot {
    int64_t length, stride[2];
    walk rest;
} dot;

static scalar dot_product(dot *d, bool floats, const scalar *x, const scalar *y) {
    double f = 0;
    uint64_t i = 0;
    for (int64_t left = walk_count(&d->rest); left > 0; left--, walk_next(&d->rest)) {
        const scalar *a = x + d->rest.offset[0];
        const scalar *b = y + d->rest.offset[1];
        for (int64_t k = 0; floats && k < d->length; k++)
            f += a[k * d->stride[0]].f * b[k * d->stride[1]].f;
        for (int64_t k = 0; !floats && k < d->length; k++)
            i += (uint64_t)a[k * d->stride[0]].i * (uint64_t)b[k * d->stride[1]].i;
    }
    return floats ? (scalar){.f = f} : (scalar){.i = (int64_t)i};
}

// Shares the labels of a contraction between a walk over its result and a dot product.
static void arrange(const node *n, const dense *in, walk *kept, dot *d) {
    int64_t size[MAX_LABELS] = {0};
    int64_t stride[MAX_LABELS][2] = {{0}};
    for (int k = 0; k < 2; k++) {
        const uint8_t *labels = k ? n->labels.right : n->labels.left;
        int64_t strides[MAX_RANK];
        type_strides(in[k].type, strides);
        for (int i = 0; i < in[k].type->rank; i++) {
            size[labels[i]] = in[k].type->dims[i];
            stride[labels[i]][k] = strides[i];
        }
    }
    for (int i = 0; i < n->type.rank; i++) {
        walk_add_axis(kept, n->type.dims[i], stride[n->labels.result[i]]);
        size[n->labels.result[i]] = 0;
    }
    int longest = 0;
    for (int label = 0; label < MAX_LABELS; label++)
        longest = size[label] > size[longest] ? label : longest;
    d->length = max64(size[longest], 1);
    memcpy(d->stride, stride[longest], sizeof d->stride);
    for (int label = 0; label < MAX_LABELS; label++)
        if (size[label] && label != longest)
            walk_add_axis(&d->rest, size[label], stride[label]);
}

static frit_status contract(const node *n, const dense *in, dense out) {
    int64_t left = type_count(in[0].type);
    int64_t right = type_count(in[1].type);
    if (!left || !right)
        return FRIT_OK;
    scalar *x = calloc((size_t)(left + right), sizeof *x);
    if (!x)
        return fail_memory();
    for (int64_t i = 0; i < left + right; i++)
        x[i] = i < left ? get(in[0], i) : get(in[1], i - left);
    walk kept = {.arrays = 2};
    dot d = {.rest.arrays = 2};
    arrange(n, in, &kept, &d);
    bool floats = dtype_is_float(n->type.dtype);
    for (int64_t i = 0, count = type_count(out.type); i < count; i++, walk_next(&kept))
        put(out, i, dot_product(&d, floats, x + kept.offset[0], x + left + kept.offset[1]));
    free(x);
    return FRIT_OK;
}

static bool starts_from_operand(op o) {
    return o == OP_BITCAST || op_is_identity(o) || o == OP_CHECK || o == OP_RESHAPE ||
           o == OP_UPDATE || o == OP_SCATTER || o == OP_SCATTER_ADD;
}

frit_status evaluate_node(const node *n, const dense *in, dense out) {
    if (type_count(out.type) == 0)
        return FRIT_OK;
    if (starts_from_operand(n->op))
        move(out, 0, in[0], 0, type_count(out.type));
    switch (n->op) {
    case OP_CHECK: return run_check(&n->check, in[0]);
    case OP_ARGSORT: return argsort(n, in[0], out);
    case OP_CONTRACT: return contract(n, in, out);
    case OP_CUMSUM: cumsum(n->axis, in[0], out); break;
    case OP_TRIM: trim(n->axis, get(in[1], 0).i, out); break;
    case OP_VIEW: copy_through_map(n, in[0], out); break;
    case OP_UPDATE: copy_through_map(n, out, in[1]); break;
    case OP_CAT: cat(n, in, out); break;
    case OP_GATHER:
    case OP_SCATTER:
    case OP_SCATTER_ADD: gather_or_scatter(n, in, out); break;
    case OP_SEGMENT_SUM: segment_sum(n->axis, in[0], in[1], out); break;
    default:
        if (ops[n->op].rule == RULE_SOURCE)
            generate(n, in, out);
        else if (ops[n->op].rule == RULE_REDUCE)
            reduce(n, in[0], out);
        else if (!starts_from_operand(n->op))
            elementwise(n, in, out);
    }
    return FRIT_OK;
}
