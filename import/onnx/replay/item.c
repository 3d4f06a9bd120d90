// Items, and the two ways across: from known elements to a tensor, and back.
#include "import/onnx/replay/step.h"

#include <math.h>
#include <string.h>

const item absent_item;

static const item *item_new(const onnx_step *s, item made) {
    return arena_copy(s->arena, &made, 1, sizeof made);
}

const item *item_of(const onnx_step *s, frit_tensor t, element type) {
    frit_dims shape = shape_of(s, t);
    type = type ? type : element_of(frit_dtype_of(t));
    EXPECT(s, frit_defined(t) && type, "it has no tensor of a type that ONNX has");
    return item_new(s, (item){ITEM_TENSOR, type, shape, .tensor = t});
}

const item *item_known(const onnx_step *s, element type, frit_dims shape, const number *elements) {
    return item_new(s,
                    (item){ITEM_TENSOR, type, shape, elements ? elements : NEW(s->arena, number)});
}

number number_of_size(int64_t size) {
    return (number){.whole = size, .is_size = frit_size_is_dynamic(size)};
}

const item *item_of_sizes(const onnx_step *s, frit_dims shape, const int64_t *sizes) {
    int64_t count = count_in(s, shape);
    number *elements = NEW_ARRAY(s->arena, number, count);
    for (int i = 0; i < count; i++)
        elements[i] = number_of_size(sizes[i]);
    return item_known(s, ELEMENT_I64, shape, elements);
}

const item *item_of_constant(const onnx_step *s, const onnx_constant *c) {
    const frit_tensor *given = s->frame->replay->weights;
    EXPECT(s, element_forms[c->type].bits, "frit has no tensors of %s",
           element_forms[c->type].name);
    if (c->weight < 0 && !c->tensor.id)
        return item_known(s, c->type, c->shape, c->known);
    bool is_replaced = c->weight >= 0 && given && given[c->weight].id;
    return item_new(s, (item){ITEM_TENSOR, c->type, c->shape,
                              .tensor = is_replaced ? given[c->weight] : c->tensor});
}

const item *item_sequence(const onnx_step *s, const item **members, int count) {
    return item_new(s, (item){ITEM_SEQUENCE, .members = members, .count = count});
}

const item *item_reshaped(const onnx_step *s, const item *x, frit_dims shape) {
    bool stays_known = x->known;
    for (int i = 0; i < shape.count; i++)
        stays_known &= shape.at[i] >= 0 && !frit_size_is_dynamic(shape.at[i]);
    if (stays_known && count_in(s, shape) == count_in(s, x->shape))
        return item_known(s, x->type, shape, x->known);
    return item_of(s, frit_reshape(item_tensor(s, x), shape), x->type);
}

static frit_tensor filled_with(frit_dims shape, number n, element type) {
    frit_dtype dtype = element_forms[type].dtype;
    if (element_is_float(type) && !n.is_size)
        return frit_full(shape, n.real, dtype);
    if (!n.is_size && frit_size_is_dynamic(n.whole)) // It only looks like a code.
        return frit_expand(frit_from_data(&n.whole, FRIT_NO_DIMS, FRIT_I64), shape);
    return frit_full_int(shape, n.whole, dtype);
}

static bool are_identical(number a, number b) {
    return a.whole == b.whole && a.is_size == b.is_size && a.real == b.real &&
           !signbit(a.real) == !signbit(b.real);
}

// One number in every element is a constant that the compiler can see, and others are data.
frit_tensor item_tensor(const onnx_step *s, const item *x) {
    EXPECT(s, x->kind == ITEM_TENSOR, "it needs a tensor, but has a sequence or nothing");
    if (!x->known)
        return x->tensor;
    int count = (int)count_in(s, x->shape);
    bool is_uniform = true, has_sizes = false;
    for (int i = 0; i < count; i++) {
        is_uniform &= i == 0 || are_identical(x->known[i], x->known[0]);
        has_sizes |= x->known[i].is_size;
    }
    if (is_uniform)
        return filled_with(x->shape, count ? x->known[0] : (number){0}, x->type);
    if (has_sizes) {
        frit_tensor *each = NEW_ARRAY(s->arena, frit_tensor, count);
        for (int i = 0; i < count; i++)
            each[i] = filled_with(FRIT_NO_DIMS, x->known[i], x->type);
        return frit_reshape(frit_stack(each, count, 0), x->shape);
    }
    frit_dtype wanted = element_forms[x->type].dtype;
    frit_dtype dtype = wanted == FRIT_F16 || wanted == FRIT_BF16 ? FRIT_F32 : wanted;
    size_t size = (size_t)frit_dtype_size(dtype);
    char *data = arena_alloc(s->arena, (size_t)count, size);
    for (int i = 0; i < count; i++) {
        const number *n = &x->known[i];
        if (dtype == FRIT_F32)
            ((float *)data)[i] = (float)n->real;
        else
            memcpy(data + i * size, dtype == FRIT_F64 ? (const void *)&n->real : &n->whole, size);
    }
    return frit_cast(frit_from_data(data, x->shape, dtype), wanted);
}

void require_read(const onnx_step *s, frit_status status) {
    if (status == FRIT_ERROR_ARGUMENT && (frit_is_tracing() || frit_is_in_body())) {
        s->frame->replay->is_waiting = true;
        step_fail(s,
                  "a size or a setting depends on the values of the inputs, which a trace does not "
                  "know%s",
                  s->frame->replay->computes_sizes
                      ? " and cannot bound: call the model itself"
                      : ": call the model itself, or give such sizes a bound");
    }
    arena_require(s->arena, status);
}

const number *item_numbers(const onnx_step *s, const item *x) {
    if (x->known)
        return x->known;
    int64_t count = fixed(s, count_in(s, x->shape));
    EXPECT(s, count <= MOST_NODES, "a list of %lld numbers is too long", (long long)count);
    bool is_float = element_is_float(x->type);
    void *data = NEW_ARRAY(s->arena, int64_t, count);
    require_read(s, frit_read(x->tensor, data, count, is_float ? FRIT_F64 : FRIT_I64));
    number *elements = NEW_ARRAY(s->arena, number, count);
    for (int64_t i = 0; i < count; i++)
        elements[i] = is_float ? (number){.real = ((double *)data)[i]}
                               : (number){.whole = ((int64_t *)data)[i]};
    return elements;
}

int64_vec item_ints(const onnx_step *s, const item *x) {
    const number *elements = item_numbers(s, x);
    const int64_t most = (int64_t)1 << 55;
    int64_vec list = {0};
    for (int64_t i = 0, count = count_in(s, x->shape); i < count; i++) {
        number n = elements[i];
        if (element_is_float(x->type) && !n.is_size)
            n.whole = (int64_t)fmin(fmax(n.real, (double)-most), (double)most);
        vec_push(s->arena, &list,
                 n.is_size         ? n.whole
                 : n.whole > most  ? most
                 : n.whole < -most ? -most
                                   : n.whole);
    }
    return list;
}

int64_t computed_size(const onnx_step *s, frit_tensor count, int64_t most) {
    int64_t given = s->frame->replay->max_size;
    EXPECT(s, most || given, "a size depends on the values of the inputs, and needs max_size");
    most = frit_size_bound(most);
    return plus(s, frit_size_from(count, given && (!most || given < most) ? given : most), 0);
}

int64_vec item_sizes(const onnx_step *s, const item *x) {
    if (x->known || !s->frame->replay->computes_sizes || element_is_float(x->type) ||
        frit_realize(x->tensor) == FRIT_OK)
        return item_ints(s, x);
    int64_vec sizes = {0};
    frit_tensor flat = frit_reshape(x->tensor, FRIT_DIMS(-1));
    for (int64_t i = 0, count = fixed(s, count_in(s, x->shape)); i < count; i++)
        vec_push(s->arena, &sizes, computed_size(s, frit_select(flat, 0, i), 0));
    return sizes;
}
