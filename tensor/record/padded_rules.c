// Masks, and the rule of each primitive for operands with dynamic sizes. A primitive with no rule
// is refused.
#include "ir/graph/build.h"
#include "tensor/record/complex.h"
#include "tensor/record/padded.h"
#include "tensor/record/record.h"

#include <math.h>

// Sizes as values.

static value *number(int64_t n) {
    return record_const(&(type){.dtype = FRIT_I64}, (scalar){.i = n});
}

static value *atom_value(const trace_sizes *s, int position) {
    const size_atom *atom = &s->table.atoms[position];
    if (atom->dim >= 0) { // The bounds change nothing, but they tell the passes its range.
        value *given = record_binary(OP_MAX, s->dims[atom->dim], number(atom->range.low));
        return record_binary(OP_MIN, given, number(atom->range.high));
    }
    return record_binary(OP_FLOOR_DIV, record_size(atom->dividend), record_size(atom->divisor));
}

value *record_size(int64_t size) {
    if (!size_is_dynamic(size))
        return number(size);
    const size_formula *f = size_find(table_of(&size, 1), size);
    value *sum = NULL;
    for (const size_term *m = f->terms; m < f->terms + f->count; m++) {
        value *product = m->coefficient == 1 && m->degree ? NULL : number(m->coefficient);
        for (int i = 0; i < m->degree; i++) {
            value *factor = atom_value(current_sizes(), m->atoms[i]);
            product = product ? record_binary(OP_MUL, product, factor) : factor;
        }
        sum = sum ? record_binary(OP_ADD, sum, product) : product;
    }
    return sum;
}

// Between dynamic and padded values.

static value *marked_as(value *x, const type *t) {
    if (value_is_complex(x))
        return as_complex(marked_as(pairs_of(x), (type[]){pairs_type(t)}));
    return own(value_new(&(node){.arity = 1, .type = type_as(t, x->type.dtype)}, VALUE_MARK, &x));
}

value *padded(value *x) {
    if (!type_is_dynamic(&x->type))
        return x;
    if (x->kind == VALUE_MARK && !x->variable && !type_is_dynamic(&x->in[0]->type))
        return own(value_retain(x->in[0]));
    return marked_as(x, (type[]){type_padded(&x->type)});
}

value *with_sizes(value *x, const type *t) {
    return type_is_dynamic(t) ? marked_as(padded(x), t) : padded(x);
}

value *padded_like(value *x, const type *t) {
    REQUIRE(shapes_agree(&x->type, t), "shapes differ: %s and %s", type_name(&x->type).text,
            type_name(t).text);
    x = padded(x);
    for (int axis = 0; axis < t->rank; axis++)
        x = resized(x, axis, size_capacity(t->dims[axis]));
    return x;
}

// Masks.

static value *spread(value *x, const type *t) { return record_expand(x, t->rank, t->dims); }

// Whether each position of the padded shape `room` is among the first `size` along `axis`.
static value *counts(const type *room, int axis, int64_t size) {
    type line = type_reduced(room, (BIT(room->rank) - 1) & ~BIT(axis));
    line.dtype = room->dims[axis] < INT32_MAX ? FRIT_I32 : FRIT_I64;
    value *end = spread(record_cast(record_size(size), line.dtype), &line);
    return spread(record_binary(OP_LT, record_iota(&line, axis), end), room);
}

value *masked_by(value *x, const type *t, uint64_t axes, value *other) {
    each_bit (axis, axes & type_dynamic_axes(t))
        x = record_where(counts(&x->type, axis, t->dims[axis]), x, other);
    return x;
}

static value *masked_to(value *x, const type *t, uint64_t axes, scalar fill) {
    return axes & type_dynamic_axes(t) ? masked_by(x, t, axes, record_const(&x->type, fill)) : x;
}

value *masked_to_zero(value *x, const type *t, uint64_t axes) {
    return masked_to(x, t, axes, (scalar){0});
}

value *masked_for_gradient(value *x, const type *t, uint64_t axes) {
    return value_is_tracked(x) ? masked_to_zero(x, t, axes) : x;
}

value *padded_batch(value *x, const type *t, uint64_t axes) {
    x = padded_like(x, t);
    each_bit (axis, axes & type_dynamic_axes(t)) {
        REQUIRE(size_less(0, t->dims[axis]),
                "a batch whose size is known only at run time needs an example");
        x = masked_by(x, t, BIT(axis), spread(resized(record_stop_gradient(x), axis, 1), &x->type));
    }
    return x;
}

value *trimmed(value *x, const type *t, uint64_t axes) {
    each_bit (axis, axes & type_dynamic_axes(t)) {
        node n = {.op = OP_TRIM, .arity = 2, .type = x->type};
        n.axis = axis;
        x = record(&n, (value *[]){x, record_size(t->dims[axis])});
    }
    return x;
}

// The rules. Each gives the padded result.

static value *at_capacity(const node *n, value *const *operands) {
    node plain = *n;
    plain.type = type_padded(&n->type);
    return record(&plain, operands);
}

// Bits go by row-major position, which must be the position among the elements that count.
static value *random_bits(const node *n, value *const *in) {
    type flat = {n->type.dtype, 1, {count_of(&n->type)}};
    node draw = *n;
    draw.type = flat;
    return padded_reshape(with_sizes(at_capacity(&draw, in), &flat), &n->type);
}

static value *elementwise(const node *n, value *const *in) {
    value *operands[3];
    for (int i = 0; i < n->arity; i++)
        operands[i] = padded_like(in[i], &n->type);
    return at_capacity(n, operands);
}

// An index outside dynamic bounds is replaced by one outside their capacities.
static value *checked(const node *n, value *given) {
    value *x = padded(given);
    node plain = *n;
    check *c = &plain.check;
    if (c->kind == CHECK_INDEX && either_is_dynamic(c->low, c->high)) {
        value *low = spread(record_cast(record_size(c->low), x->type.dtype), &x->type);
        value *high = spread(record_cast(record_size(c->high), x->type.dtype), &x->type);
        value *inside =
            record_binary(OP_AND, record_binary(OP_LE, low, x), record_binary(OP_LT, x, high));
        c->low = size_range_of(table_of(&c->low, 1), c->low).low;
        c->high = size_capacity(c->high);
        c->kind = CHECK_DYNAMIC_INDEX;
        x = record_where(inside, x, record_const(&x->type, (scalar){.i = c->high}));
    }
    x = masked_to(x, &n->type, UINT64_MAX, (scalar){.i = c->kind == CHECK_DIVISOR ? 1 : c->low});
    return at_capacity(&plain, &x);
}

value *masked_for_reduction(op o, value *x, uint64_t axes) {
    frit_dtype dtype = x->type.dtype;
    scalar identity = scalar_cast((scalar){.i = o == OP_PROD}, FRIT_I64, dtype);
    if (o == OP_AMAX || o == OP_AMIN)
        identity = o == OP_AMAX ? dtype_lowest(dtype) : dtype_highest(dtype);
    return masked_to(padded(x), &x->type, axes, identity);
}

// The sort is stable, so padding that sorts with the last stays behind them.
static value *sorting(const node *n, value *given) {
    frit_dtype dtype = given->type.dtype;
    scalar highest = dtype_is_float(dtype) ? (scalar){.f = NAN} : dtype_highest(dtype);
    value *x = masked_to(padded(given), &given->type, BIT(n->axis),
                         n->descending ? dtype_lowest(dtype) : highest);
    return at_capacity(n, &x);
}

// `x`, with the shape of the result but for its own length along the axis.
static value *padded_off_axis(const node *n, value *x) {
    return padded_like(x, (type[]){type_resized(&n->type, n->axis, x->type.dims[n->axis])});
}

static value *gathering(const node *n, value *const *in) {
    value *x = trimmed(padded_off_axis(n, in[0]), &in[0]->type, BIT(n->axis));
    value *items = at_capacity(n, (value *[]){x, padded_like(in[1], &n->type)});
    return masked_for_gradient(items, &n->type, BIT(n->axis));
}

// `x`, with its last position that counts repeated in the padding along `axis`.
static value *padded_with_last(value *x, const type *t, int axis) {
    type one = type_as((type[]){type_resized(&x->type, axis, 1)}, FRIT_I64);
    value *end = record_binary(OP_SUB, record_size(t->dims[axis]), number(1));
    node pick = {.op = OP_GATHER, .arity = 2, .type = type_as(&one, x->type.dtype), .axis = axis};
    value *last = record(&pick, (value *[]){trimmed(x, t, BIT(axis)), spread(end, &one)});
    return masked_by(x, t, BIT(axis), spread(last, &x->type));
}

// Padding adds zeros, or else repeats the last write. If there may be none, it is written to one
// more position, which is then cut off. That copies the base, where the others update it in place.
static value *scattering(const node *n, value *const *in) {
    const type *items = &in[1]->type;
    type shape = type_resized(&n->type, n->axis, items->dims[n->axis]);
    value *base = padded_like(in[0], &n->type), *index = padded_like(in[1], &shape);
    value *source = padded_like(in[2], &shape);
    int64_t length = base->type.dims[n->axis], count = shape.dims[n->axis];
    if (n->op == OP_SCATTER_ADD) {
        source = masked_to_zero(source, &shape, BIT(n->axis));
    } else if (size_is_dynamic(count) && size_range_of(table_of(&count, 1), count).low > 0) {
        index = padded_with_last(index, &shape, n->axis);
        source = padded_with_last(source, &shape, n->axis);
    } else if (size_is_dynamic(count)) {
        index = masked_to(index, &shape, BIT(n->axis), (scalar){.i = length});
        base = resized(base, n->axis, length + 1);
    }
    node plain = *n;
    plain.type = base->type;
    return resized(record(&plain, (value *[]){base, index, source}), n->axis, length);
}

// The gradient of one factor sums over the other's free axes too.
static value *contraction(const node *n, value *const *in) {
    const uint8_t *labels[] = {n->labels.left, n->labels.right};
    int64_t sizes[MAX_LABELS] = {0};
    uint64_t uses[3] = {0};
    for (int k = 1; k >= 0; k--) {
        for (int i = 0; i < in[k]->type.rank; i++) {
            sizes[labels[k][i]] = in[k]->type.dims[i];
            uses[k] |= BIT(labels[k][i]);
        }
    }
    uint64_t free_axes = 0;
    for (int i = 0; i < n->type.rank; i++) {
        sizes[n->labels.result[i]] = n->type.dims[i];
        uses[2] |= BIT(n->labels.result[i]);
        for (int k = 0; k < 2; k++)
            if (value_is_tracked(in[k]) && !(uses[k] & BIT(n->labels.result[i])))
                free_axes |= BIT(i);
    }
    value *factors[2];
    for (int k = 0; k < 2; k++) {
        uint64_t summed = ~uses[2] | (value_is_tracked(in[!k]) ? ~uses[!k] : 0), axes = 0;
        type shape = in[k]->type;
        for (int i = 0; i < shape.rank; i++) {
            shape.dims[i] = sizes[labels[k][i]];
            axes |= summed & BIT(labels[k][i]) ? BIT(i) : 0;
        }
        factors[k] = masked_to_zero(padded_like(in[k], &shape), &shape, axes);
    }
    return masked_to_zero(at_capacity(n, factors), &n->type, free_axes);
}

static value *padded_result(const node *n, value *const *in) {
    switch (n->op) {
    case OP_CONST:
    case OP_EMPTY:
    case OP_IOTA: return at_capacity(n, NULL);
    case OP_RANDOM: return random_bits(n, in);
    case OP_CHECK: return checked(n, in[0]);
    case OP_SUM:
    case OP_PROD:
    case OP_AMAX:
    case OP_AMIN: return at_capacity(n, (value *[]){masked_for_reduction(n->op, in[0], n->axes)});
    case OP_CUMSUM: return masked_for_gradient(elementwise(n, in), &n->type, BIT(n->axis));
    case OP_ARGSORT: return sorting(n, in[0]);
    case OP_RESHAPE: return padded_reshape(in[0], &n->type);
    case OP_VIEW: return padded_view(in[0], &n->type, n->map);
    case OP_UPDATE: return padded_update(in[0], in[1], n->map);
    case OP_CAT: return padded_cat(in, n->arity, n->axis, &n->type);
    case OP_GATHER: return gathering(n, in);
    case OP_SCATTER:
    case OP_SCATTER_ADD: return scattering(n, in);
    case OP_CONTRACT: return contraction(n, in);
    default:
        REQUIRE(op_is_elementwise(n->op), "its %s does not support sizes known only at run time",
                ops[n->op].name);
        return elementwise(n, in);
    }
}

bool involves_dynamic_sizes(const node *n, value *const *operands) {
    bool any = type_dynamic_axes(&n->type) ||
               (n->op == OP_CHECK && either_is_dynamic(n->check.low, n->check.high));
    for (int i = 0; i < n->arity; i++)
        any = any || type_dynamic_axes(&operands[i]->type);
    for (int a = 0; (n->op == OP_VIEW || n->op == OP_UPDATE) && a < n->map_rank; a++)
        any = any || size_is_dynamic(n->map[a].offset);
    return any;
}

value *record_padded(const node *n, value *const *operands) {
    require_dynamic_shape(&n->type);
    return with_sizes(padded_result(n, operands), &n->type);
}
