// frit's arithmetic on sizes, failing as an operator does. It never overflows.
#include "import/onnx/replay/step.h"

static int64_t good(const onnx_step *s, int64_t size) {
    if (size == FRIT_BAD_SIZE)
        arena_require(s->arena, FRIT_ERROR_ARGUMENT);
    return size;
}

int64_t plus(const onnx_step *s, int64_t a, int64_t b) { return good(s, frit_size_add(a, b)); }
int64_t minus(const onnx_step *s, int64_t a, int64_t b) { return good(s, frit_size_sub(a, b)); }
int64_t over(const onnx_step *s, int64_t a, int64_t b) { return good(s, frit_size_div(a, b)); }

int64_t times(const onnx_step *s, int64_t a, int64_t b) {
    return a == 1 ? b : b == 1 ? a : good(s, frit_size_mul(a, b));
}

int64_t over_up(const onnx_step *s, int64_t a, int64_t b) {
    return over(s, plus(s, a, minus(s, b, 1)), b);
}

bool is_same(const onnx_step *s, int64_t a, int64_t b) {
    bool answer = a == b;
    if (!answer && (frit_size_is_dynamic(a) || frit_size_is_dynamic(b)))
        arena_require(s->arena, frit_size_equal(a, b, &answer));
    return answer;
}

bool is_below(const onnx_step *s, int64_t a, int64_t b) {
    bool answer = a < b;
    if (frit_size_is_dynamic(a) || frit_size_is_dynamic(b))
        arena_require(s->arena, frit_size_less(a, b, &answer));
    return answer;
}

int64_t within(const onnx_step *s, int64_t a, int64_t low, int64_t high) {
    a = is_below(s, a, low) ? low : a;
    return is_below(s, high, a) ? high : a;
}

int64_t fixed(const onnx_step *s, int64_t size) {
    EXPECT(s, !frit_size_is_dynamic(size),
           "it cannot take this size as one known only at run time");
    return size;
}

frit_dims shape_of(const onnx_step *s, frit_tensor t) {
    arena_require(s->arena, frit_check(t));
    return frit_sizes(t);
}

void append(const onnx_step *s, frit_dims *list, int64_t size) {
    if (list->count == FRIT_MAX_RANK)
        arena_fail(s->arena, FRIT_ERROR_LIMIT, "it needs more than %d dimensions", FRIT_MAX_RANK);
    list->at[list->count++] = size;
}

void append_part(const onnx_step *s, frit_dims *list, frit_dims sizes, int first, int end) {
    for (int i = first; i < end; i++)
        append(s, list, sizes.at[i]);
}

frit_dims dims_of(const onnx_step *s, int64_vec list) {
    frit_dims dims = {0};
    vec_each (size, &list)
        append(s, &dims, *size);
    return dims;
}

int64_t span(const onnx_step *s, frit_dims shape, int first, int end) {
    int64_t product = 1;
    for (int i = first; i < end; i++)
        product = times(s, product, shape.at[i]);
    return product;
}

frit_dims broadcast_shape(const onnx_step *s, frit_dims a, frit_dims b) {
    if (a.count < b.count)
        return broadcast_shape(s, b, a);
    for (int i = 0; i < b.count; i++) {
        int64_t *size = &a.at[a.count - b.count + i], other = b.at[i];
        if (other == 1 || (*size != 1 && (is_same(s, *size, other) || is_same(s, other, 1))))
            continue;
        EXPECT(s, is_same(s, *size, 1), "the sizes %lld and %lld do not broadcast",
               (long long)*size, (long long)other);
        *size = other;
    }
    return a;
}

int axis_in(const onnx_step *s, int64_t axis, int rank) {
    EXPECT(s, axis >= -rank && axis < rank, "there is no axis %lld among %d", (long long)axis,
           rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

unsigned axes_in(const onnx_step *s, int64_vec axes, int rank) {
    unsigned set = 0;
    vec_each (given, &axes) {
        int axis = axis_in(s, *given, rank);
        EXPECT(s, !(set >> axis & 1), "the axis %d is listed twice", axis);
        set |= 1U << axis;
    }
    return set;
}

frit_dims axes_from(int first, int end) {
    frit_dims axes = {0};
    for (int axis = first; axis < end; axis++)
        axes.at[axes.count++] = axis;
    return axes;
}
