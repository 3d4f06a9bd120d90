// The rules that turn a primitive on complex values into primitives on their pairs. Most treat the
// two parts alike, and are the same primitive with one more axis.
#include "tensor/record/complex.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/graph/view.h"
#include "tensor/record/record.h"
#include "tensor/record/sizes.h"

static type with_last_axis(const type *t, int64_t size) {
    if (t->rank == MAX_RANK)
        refuse(FRIT_ERROR_LIMIT, "a complex tensor has at most %d dimensions", MAX_RANK - 1);
    type longer = type_as(t, dtype_of_parts(t->dtype));
    longer.dims[longer.rank++] = size;
    return longer;
}

type pairs_type(const type *t) { return dtype_is_complex(t->dtype) ? with_last_axis(t, 2) : *t; }

type complex_type(const type *pairs) {
    type t = type_as(pairs, complex_dtype(pairs->dtype));
    t.rank--;
    return t;
}

value *as_complex(value *pairs) {
    node mark = {.arity = 1, .type = complex_type(&pairs->type)};
    value *z = own(value_new(&mark, VALUE_MARK, &pairs));
    z->weak = pairs->weak;
    return z;
}

// `x` repeated along a new last axis.
static value *spread_last(value *x, int64_t size) {
    type one = with_last_axis(&x->type, 1), all = with_last_axis(&x->type, size);
    return record_expand(record_reshape(x, one.rank, one.dims), all.rank, all.dims);
}

static value *slice(value *x, int axis, int64_t start, int64_t length) {
    view_axis map[MAX_RANK];
    view_identity(map, x->type.rank);
    map[axis].offset = start;
    return record_view(x, x->type.rank, type_resized(&x->type, axis, length).dims, map);
}

static value *joined(value *first, value *second, int axis) {
    int64_t length = first->type.dims[axis] + second->type.dims[axis];
    node n = {.op = OP_CAT, .arity = 2, .type = type_resized(&first->type, axis, length)};
    n.axis = axis;
    return record(&n, (value *[]){first, second});
}

static value *part(value *z, int which) {
    return record_reshape(slice(pairs_of(z), z->type.rank, which, 1), z->type.rank, z->type.dims);
}

complex_parts parts_of(value *z) {
    value *re = part(z, 0);
    return (complex_parts){re, part(z, 1)};
}

value *from_parts(complex_parts z) {
    value *re = spread_last(z.re, 1);
    return as_complex(joined(re, spread_last(z.im, 1), z.re->type.rank));
}

// Arithmetic.

static value *add(value *x, value *y) { return record_binary(OP_ADD, x, y); }
static value *sub(value *x, value *y) { return record_binary(OP_SUB, x, y); }
static value *mul(value *x, value *y) { return record_binary(OP_MUL, x, y); }
static value *over(value *x, value *y) { return record_binary(OP_DIV, x, y); }
static value *zero_like(const value *x) { return record_const(&x->type, (scalar){0}); }

complex_parts parts_product(complex_parts z, complex_parts w) {
    return (complex_parts){sub(mul(z.re, w.re), mul(z.im, w.im)),
                           add(mul(z.re, w.im), mul(z.im, w.re))};
}

// Smith's method: the divisor is measured in its larger part, so that nothing is squared.
complex_parts parts_quotient(complex_parts z, complex_parts w) {
    value *width = record_unary(OP_ABS, w.re), *zero = zero_like(w.re);
    value *tall = record_binary(OP_LT, width, record_unary(OP_ABS, w.im));
    value *large = record_where(tall, w.im, w.re), *small = record_where(tall, w.re, w.im);
    value *first = record_where(tall, z.im, z.re), *second = record_where(tall, z.re, z.im);
    value *vanishes =
        record_binary(OP_AND, record_binary(OP_EQ, large, zero), record_binary(OP_EQ, small, zero));
    value *ratio = record_where(vanishes, zero, over(small, large));
    value *scale = record_where(vanishes, zero, add(large, mul(small, ratio)));
    value *turned = mul(first, ratio);
    return (complex_parts){
        over(add(first, mul(second, ratio)), scale),
        over(record_where(tall, sub(turned, second), sub(second, turned)), scale)};
}

static value *contracted(const node *n, value *x, value *y) {
    node real = *n;
    real.type.dtype = x->type.dtype;
    return record(&real, (value *[]){x, y});
}

static value *contraction(const node *n, complex_parts z, complex_parts w) {
    value *re = sub(contracted(n, z.re, w.re), contracted(n, z.im, w.im));
    return from_parts(
        (complex_parts){re, add(contracted(n, z.re, w.im), contracted(n, z.im, w.re))});
}

// Multiplies one half of an axis by the other, until one position is left.
static value *product_over(const node *n, value *z) {
    each_bit (axis, n->axes) {
        if (!fixed_size(z->type.dims[axis], "the length of a complex product"))
            return record_const(&n->type, (scalar){.f = 1});
        for (int64_t length; (length = z->type.dims[axis]) > 1;) {
            int64_t half = length / 2;
            value *halved = mul(slice(z, axis, 0, half), slice(z, axis, half, half));
            z = length % 2 ? joined(halved, slice(z, axis, length - 1, 1), axis) : halved;
        }
    }
    return z;
}

static value *compared(op o, complex_parts z, complex_parts w) {
    return record_binary(o == OP_EQ ? OP_AND : OP_OR, record_binary(o, z.re, w.re),
                         record_binary(o, z.im, w.im));
}

static value *converted(value *x, frit_dtype to) {
    if (!value_is_complex(x)) {
        value *re = record_cast(x, dtype_of_parts(to));
        return from_parts((complex_parts){re, zero_like(re)});
    }
    if (dtype_is_complex(to))
        return as_complex(record_cast(pairs_of(x), dtype_of_parts(to)));
    return to == FRIT_BOOL ? record_binary(OP_NE, x, zero_like(x)) : record_cast(part(x, 0), to);
}

static value *constant(const node *n) {
    type parts = type_as(&n->type, dtype_of_parts(n->type.dtype));
    if (n->value.i == 0)
        return as_complex(record_const((type[]){pairs_type(&n->type)}, n->value));
    return converted(record_const(&parts, n->value), n->type.dtype);
}

// The same primitive on the pairs. A mask or an index serves both parts.
static value *on_pairs(const node *n, value *const *operands) {
    node real = *n;
    real.type = pairs_type(&n->type);
    value **in = NEW_ARRAY(operation_arena(), value *, n->arity);
    for (int i = 0; i < n->arity; i++)
        in[i] = value_is_complex(operands[i]) ? pairs_of(operands[i]) : spread_last(operands[i], 2);
    view_axis map[MAX_RANK];
    if (n->op == OP_VIEW || n->op == OP_UPDATE) {
        for (int axis = 0; axis < n->map_rank; axis++)
            map[axis] = n->map[axis];
        map[n->map_rank] = (view_axis){.divisor = 1};
        map[n->map_rank].step[n->op == OP_VIEW ? n->type.rank : operands[1]->type.rank] = 1;
        real.map = map;
        real.map_rank++;
    }
    return as_complex(record(&real, in));
}

value *record_complex(const node *n, value *const *in) {
    switch (n->op) {
    case OP_EMPTY:
    case OP_STOP_GRADIENT:
    case OP_NEG:
    case OP_ADD:
    case OP_SUB:
    case OP_WHERE:
    case OP_SUM:
    case OP_CUMSUM:
    case OP_RESHAPE:
    case OP_VIEW:
    case OP_UPDATE:
    case OP_CAT:
    case OP_GATHER:
    case OP_SCATTER:
    case OP_SCATTER_ADD: return on_pairs(n, in);
    case OP_CONST: return constant(n);
    case OP_CAST: return converted(in[0], n->type.dtype);
    case OP_MUL: return from_parts(parts_product(parts_of(in[0]), parts_of(in[1])));
    case OP_DIV: return from_parts(parts_quotient(parts_of(in[0]), parts_of(in[1])));
    case OP_EQ:
    case OP_NE: return compared(n->op, parts_of(in[0]), parts_of(in[1]));
    case OP_PROD: return product_over(n, in[0]);
    case OP_CONTRACT: return contraction(n, parts_of(in[0]), parts_of(in[1]));
    default: refuse(FRIT_ERROR_ARGUMENT, "it does not take complex tensors");
    }
}
