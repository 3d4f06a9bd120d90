// A dynamic size stays one through sums and products with whole numbers, even as a float. Comparing
// one gives the answer for the example, which frit makes a condition unless the bounds decide it.
#include "import/onnx/replay/fold.h"

#include <math.h>

bool is_small(frit_dims shape) {
    int64_t count = 1;
    for (int i = 0; i < shape.count; i++)
        if (shape.at[i] < 0 || shape.at[i] > MOST_KNOWN || (count *= shape.at[i]) > MOST_KNOWN)
            return false;
    return true;
}

// Rearranging.

frit_dims known_strides(const item *x) {
    frit_dims strides = x->shape;
    uint64_t stride = 1;
    for (int i = strides.count - 1; i >= 0; stride *= (uint64_t)x->shape.at[i--])
        strides.at[i] = (int64_t)stride;
    return strides;
}

const item *fold_view(const onnx_step *s, const item *x, frit_dims shape, frit_dims strides,
                      int64_t offset) {
    if (!x->known || !is_small(shape))
        return NULL;
    int64_t count = count_in(s, shape);
    number *elements = NEW_ARRAY(s->arena, number, count);
    for (int64_t i = 0; i < count; i++) {
        int64_t at = offset, rest = i;
        for (int axis = shape.count - 1; axis >= 0; rest /= shape.at[axis--])
            at += rest % shape.at[axis] * strides.at[axis];
        elements[i] = x->known[at];
    }
    return item_known(s, x->type, shape, elements);
}

const item *fold_expand(const onnx_step *s, const item *x, frit_dims shape) {
    if (!x->known)
        return NULL;
    frit_dims own = known_strides(x), strides = {shape.count};
    for (int i = 0; i < own.count; i++)
        strides.at[shape.count - own.count + i] = x->shape.at[i] == 1 ? 0 : own.at[i];
    return fold_view(s, x, shape, strides, 0);
}

const item *fold_gather(const onnx_step *s, const item *x, int axis, const item *at,
                        frit_dims shape) {
    if (!x->known || !at->known || !is_small(shape))
        return NULL;
    int64_vec positions = item_ints(s, at);
    int64_t size = x->shape.at[axis], inner = span(s, x->shape, axis + 1, x->shape.count);
    int64_t count = count_in(s, shape);
    number *elements = NEW_ARRAY(s->arena, number, count);
    for (int64_t i = 0; i < count; i++) {
        int64_t position = positions.at[i / inner % positions.count];
        if (position < -size || position >= size)
            return NULL;
        position += (position < 0 ? size : 0) + i / inner / positions.count * size;
        elements[i] = x->known[position * inner + i % inner];
    }
    return item_known(s, x->type, shape, elements);
}

const item *fold_concat(const onnx_step *s, const item *const *parts, int count, int axis) {
    frit_dims shape = parts[0]->shape;
    shape.at[axis] = 0;
    for (int i = 0; i < count; i++) {
        const item *part = parts[i];
        if (!part->known || part->type != parts[0]->type || part->shape.count != shape.count)
            return NULL;
        for (int k = 0; k < shape.count; k++)
            if (k != axis && part->shape.at[k] != shape.at[k])
                return NULL;
        shape.at[axis] = plus(s, shape.at[axis], part->shape.at[axis]);
    }
    if (!is_small(shape) || !count_in(s, shape))
        return is_small(shape) ? item_known(s, parts[0]->type, shape, NULL) : NULL;
    number *elements = NEW_ARRAY(s->arena, number, count_in(s, shape)), *next = elements;
    for (int64_t row = 0, rows = span(s, shape, 0, axis); row < rows; row++)
        for (int i = 0; i < count; i++)
            for (int64_t k = 0, length = span(s, parts[i]->shape, axis, shape.count); k < length;
                 k++)
                *next++ = parts[i]->known[row * length + k];
    return item_known(s, parts[0]->type, shape, elements);
}

// Computing.

static bool can_compute(element e) {
    return !element_forms[e].is_widened && e != ELEMENT_F16 && e != ELEMENT_BF16;
}

static number rounded(element e, double real) {
    return (number){.real = e == ELEMENT_F32 ? (float)real : real};
}

static bool compared(fold_op op, bool is_less, bool is_equal, bool is_greater) {
    return (is_less && (op == FOLD_LESS || op == FOLD_AT_MOST)) ||
           (is_greater && (op == FOLD_GREATER || op == FOLD_AT_LEAST)) ||
           (is_equal && op != FOLD_LESS && op != FOLD_GREATER);
}

static bool on_reals(fold_op op, element e, double a, double b, number *y) {
    if (op >= FOLD_EQUAL) {
        y->whole = compared(op, (a < b), a == b, (a > b));
        return true;
    }
    switch (op) {
    case FOLD_NEG: *y = rounded(e, -a); return true;
    case FOLD_ABS: *y = rounded(e, fabs(a)); return true;
    case FOLD_FLOOR: *y = rounded(e, floor(a)); return true;
    case FOLD_CEIL: *y = rounded(e, ceil(a)); return true;
    case FOLD_SQRT: *y = rounded(e, sqrt(a)); return true;
    case FOLD_RECIPROCAL: *y = rounded(e, 1 / a); return true;
    case FOLD_ADD: *y = rounded(e, a + b); return true;
    case FOLD_SUB: *y = rounded(e, a - b); return true;
    case FOLD_MUL: *y = rounded(e, a * b); return true;
    case FOLD_DIV: *y = rounded(e, a / b); return true;
    case FOLD_MIN:
    case FOLD_MAX: *y = rounded(e, (a < b) == (op == FOLD_MIN) ? a : b); return a < b || a > b;
    default: return false;
    }
}

static bool on_integers(fold_op op, element e, int64_t a, int64_t b, number *y) {
    uint64_t bits = 0;
    if ((op == FOLD_DIV || op == FOLD_REMAINDER) && (b == 0 || (b == -1 && a == INT64_MIN)))
        return false;
    if (op >= FOLD_EQUAL) {
        y->whole = compared(op, (a < b), a == b, (a > b));
        return true;
    }
    switch (op) {
    case FOLD_NEG: bits = -(uint64_t)a; break;
    case FOLD_ABS: bits = a < 0 ? -(uint64_t)a : (uint64_t)a; break;
    case FOLD_NOT: bits = !a; break;
    case FOLD_ADD: bits = (uint64_t)a + (uint64_t)b; break;
    case FOLD_SUB: bits = (uint64_t)a - (uint64_t)b; break;
    case FOLD_MUL: bits = (uint64_t)a * (uint64_t)b; break;
    case FOLD_DIV: bits = (uint64_t)(a / b); break;
    case FOLD_REMAINDER: bits = (uint64_t)(a % b + (a % b && (a < 0) != (b < 0) ? b : 0)); break;
    case FOLD_MIN: bits = (uint64_t)(a < b ? a : b); break;
    case FOLD_MAX: bits = (uint64_t)(a < b ? b : a); break;
    case FOLD_AND: bits = (uint64_t)(a & b); break;
    case FOLD_OR: bits = (uint64_t)(a | b); break;
    case FOLD_XOR: bits = (uint64_t)(a ^ b); break;
    default: return false;
    }
    y->whole = element_wrap(e, bits);
    return true;
}

static int64_t magnitude(const onnx_step *s, int64_t a) {
    return is_below(s, a, 0) ? minus(s, 0, a) : a;
}

static bool on_sizes(const onnx_step *s, fold_op op, bool is_float, int64_t a, int64_t b,
                     int64_t *y) {
    if (op == FOLD_DIV && is_float) // The quotient is a size only if it is whole.
        return b && !frit_size_is_dynamic(b) && times(s, *y = over(s, a, b), b) == a;
    switch (op) {
    case FOLD_NEG: *y = minus(s, 0, a); return true;
    case FOLD_ABS: *y = magnitude(s, a); return true;
    case FOLD_FLOOR:
    case FOLD_CEIL: *y = a; return true;
    case FOLD_ADD: *y = plus(s, a, b); return true;
    case FOLD_SUB: *y = minus(s, a, b); return true;
    case FOLD_MUL: *y = times(s, a, b); return true;
    case FOLD_DIV:
        *y = over(s, magnitude(s, a), magnitude(s, b));
        *y = is_below(s, a, 0) != is_below(s, b, 0) ? minus(s, 0, *y) : *y;
        return true;
    case FOLD_REMAINDER: *y = minus(s, a, times(s, over(s, a, b), b)); return true;
    case FOLD_MIN: // The question is put so that the bounds decide it if they can.
        *y = (frit_size_is_dynamic(a) ? is_below(s, b, a) : !is_below(s, a, b)) ? b : a;
        return true;
    case FOLD_MAX:
        *y = (frit_size_is_dynamic(a) ? is_below(s, a, b) : !is_below(s, b, a)) ? b : a;
        return true;
    case FOLD_EQUAL: *y = is_same(s, a, b); return true;
    case FOLD_LESS: *y = is_below(s, a, b); return true;
    case FOLD_AT_MOST: *y = !is_below(s, b, a); return true;
    case FOLD_GREATER: *y = is_below(s, b, a); return true;
    case FOLD_AT_LEAST: *y = !is_below(s, a, b); return true;
    default: return false;
    }
}

// Makes `n` whole, if it can stand beside a dynamic size.
static bool as_size(fold_op op, element e, number *n) {
    const int64_t most = (int64_t)1 << 55;
    if (n->is_size)
        return true;
    if (element_is_float(e) && (n->real != trunc(n->real) || fabs(n->real) > (double)most))
        return false;
    int64_t whole = element_is_float(e) ? (int64_t)n->real : n->whole;
    n->whole = whole > most ? most : whole < -most ? -most : whole;
    return n->whole == whole || op == FOLD_MIN || op >= FOLD_EQUAL;
}

static bool on_numbers(const onnx_step *s, fold_op op, element e, number a, number b, number *y) {
    *y = (number){0};
    if (!a.is_size && !b.is_size)
        return element_is_float(e) ? on_reals(op, e, a.real, b.real, y)
                                   : on_integers(op, e, a.whole, b.whole, y);
    int64_t size;
    if (!as_size(op, e, &a) || !as_size(op, e, &b) ||
        !on_sizes(s, op, element_is_float(e), a.whole, b.whole, &size))
        return false;
    *y = number_of_size(size);
    if (element_is_float(e) && op < FOLD_EQUAL && !y->is_size)
        *y = rounded(e, (double)size);
    return true;
}

const item *fold_elementwise(const onnx_step *s, fold_op op, const item *x, const item *y) {
    if (!op || !x->known || !y->known || x->type != y->type || !can_compute(x->type))
        return NULL;
    frit_dims shape = broadcast_shape(s, x->shape, y->shape);
    if (!is_small(shape))
        return NULL;
    const number *a = fold_expand(s, x, shape)->known, *b = fold_expand(s, y, shape)->known;
    int64_t count = count_in(s, shape);
    number *elements = NEW_ARRAY(s->arena, number, count);
    for (int i = 0; i < count; i++)
        if (!on_numbers(s, op, x->type, a[i], b[i], &elements[i]))
            return NULL;
    return item_known(s, op >= FOLD_EQUAL ? ELEMENT_BOOL : x->type, shape, elements);
}

const item *fold_where(const onnx_step *s, const item *condition, const item *x, const item *y) {
    if (!condition->known || !x->known || !y->known || x->type != y->type)
        return NULL;
    frit_dims shape = broadcast_shape(s, condition->shape, broadcast_shape(s, x->shape, y->shape));
    if (!is_small(shape))
        return NULL;
    const number *chosen = fold_expand(s, condition, shape)->known;
    const number *sides[] = {fold_expand(s, y, shape)->known, fold_expand(s, x, shape)->known};
    int64_t count = count_in(s, shape);
    number *elements = NEW_ARRAY(s->arena, number, count);
    for (int i = 0; i < count; i++)
        elements[i] = sides[chosen[i].whole != 0][i];
    return item_known(s, x->type, shape, elements);
}

static bool cast_number(element from, element to, number n, number *y) {
    if (n.is_size)
        *y = n;
    else if (element_is_float(to) && element_is_float(from))
        *y = rounded(to, n.real);
    else if (element_is_float(to))
        y->real = to == ELEMENT_F32 ? (float)n.whole : (double)n.whole;
    else if (!element_is_float(from))
        y->whole = element_wrap(to, (uint64_t)n.whole);
    else if (to == ELEMENT_BOOL)
        y->whole = n.real != 0;
    else if (fabs(n.real) < 0x1p62)
        return (y->whole = (int64_t)n.real) == element_wrap(to, (uint64_t)(int64_t)n.real);
    else
        return false;
    return !n.is_size || element_forms[to].bits >= 32;
}

const item *fold_cast(const onnx_step *s, const item *x, element to) {
    if (!x->known || element_forms[x->type].is_widened || !can_compute(to))
        return NULL;
    int64_t count = count_in(s, x->shape);
    number *elements = NEW_ARRAY(s->arena, number, count);
    for (int i = 0; i < count; i++)
        if (!cast_number(x->type, to, x->known[i], &elements[i]))
            return NULL;
    return item_known(s, to, x->shape, elements);
}

const item *fold_reduce(const onnx_step *s, fold_op op, const item *x, frit_dims shape) {
    if (!op || !x->known || !can_compute(x->type) || element_is_float(x->type))
        return NULL;
    int64_t count = count_in(s, x->shape);
    number *total = count ? arena_copy(s->arena, x->known, 1, sizeof *total) : NULL;
    for (int i = 1; i < count; i++)
        if (!on_numbers(s, op, x->type, *total, x->known[i], total))
            return NULL;
    return total ? item_known(s, x->type, shape, total) : NULL;
}
