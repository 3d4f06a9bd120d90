// Recording: each primitive is checked against its type rule and becomes a value.
#include "tensor/record/record.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/graph/view.h"
#include "tensor/record/complex.h"
#include "tensor/record/padded.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

value *own_slowly(value *v) {
    thread *t = lock_holder;
    if (v && t->temporary_count == t->temporary_capacity) {
        int capacity = 2 * t->temporary_capacity + 64;
        value **grown = realloc(t->temporaries, (size_t)capacity * sizeof *grown);
        if (grown) {
            t->temporaries = grown;
            t->temporary_capacity = capacity;
        } else {
            value_release(v);
            v = NULL;
        }
    }
    if (!v)
        refuse(FRIT_ERROR_MEMORY, "out of memory");
    t->temporaries[t->temporary_count++] = v;
    return v;
}

value *record(const node *n, value *const *operands) {
    if (involves_complex(n, operands))
        return record_complex(n, operands);
    if (sizes_in_use && involves_dynamic_sizes(n, operands))
        return record_padded(n, operands);
    const type *few[3];
    const type **types = n->arity <= 3 ? few : NEW_ARRAY(operation_arena(), const type *, n->arity);
    for (int i = 0; i < n->arity; i++)
        types[i] = &operands[i]->type;
    require_ok(node_verify(n, types));
    return own(value_new(n, VALUE_NODE, operands));
}

// A node of the type of `x`, with no attributes.
static node like(op o, int arity, const value *x) {
    node n;
    n.op = o;
    n.arity = arity;
    n.in = NULL;
    n.type = x->type;
    memset(n.attribute_words, 0, sizeof n.attribute_words);
    return n;
}

value *record_unary(op o, value *x) {
    node n = like(o, 1, x);
    return record(&n, &x);
}

value *record_binary(op o, value *x, value *y) {
    node n = like(o, 2, x);
    if (ops[o].rule == RULE_COMPARE)
        n.type.dtype = FRIT_BOOL;
    return record(&n, (value *[]){x, y});
}

value *record_where(value *condition, value *x, value *y) {
    return record(&(node){.op = OP_WHERE, .arity = 3, .type = x->type},
                  (value *[]){condition, x, y});
}

value *record_check(value *x, check c) {
    c.who = operation_name();
    return record(&(node){.op = OP_CHECK, .arity = 1, .type = x->type, .check = c}, &x);
}

value *record_conversion(value *x, frit_dtype dtype) {
    if (x->kind == VALUE_SCALAR)
        return record_number(dtype, scalar_cast(x->node.value, x->type.dtype, dtype));
    if (x->type.dtype == dtype)
        return record_mark(x, NULL); // It only ceases to be weak.
    return record(&(node){.op = OP_CAST, .arity = 1, .type = type_as(&x->type, dtype)}, &x);
}

// A node that gives the elements of `x` another shape.
static node moved(op o, const value *x, int rank, const int64_t *dims) {
    node n = like(o, 1, x);
    n.type.rank = rank;
    if (rank > MAX_RANK)
        refuse(FRIT_ERROR_LIMIT, "%d dimensions are too many: the limit is %d", rank, MAX_RANK);
    for (int i = 0; i < rank; i++)
        n.type.dims[i] = dims[i];
    return n;
}

static bool has_shape(const value *x, int rank, const int64_t *dims) {
    bool same = x->type.rank == rank;
    for (int i = 0; same && i < rank; i++)
        same = x->type.dims[i] == dims[i];
    return same;
}

value *record_reshape(value *x, int rank, const int64_t *dims) {
    if (x->op == OP_RESHAPE && !x->memory && x->history != HISTORY_SPENT &&
        !has_shape(x, rank, dims))
        x = own(value_retain(x->in[0]));
    if (has_shape(x, rank, dims))
        return x;
    node n = moved(OP_RESHAPE, x, rank, dims);
    return record(&n, &x);
}

value *record_view(value *x, int rank, const int64_t *dims, const view_axis *map) {
    node n = moved(OP_VIEW, x, rank, dims);
    n.map = map;
    n.map_rank = x->type.rank;
    return record(&n, &x);
}

value *record_expand(value *x, int rank, const int64_t *dims) {
    if (has_shape(x, rank, dims))
        return x;
    node n = moved(OP_VIEW, x, rank, dims);
    view_axis map[MAX_RANK];
    view_broadcast(map, &x->type, &n.type);
    for (int a = 0, i = rank - x->type.rank; sizes_in_use && a < x->type.rank; a++, i++)
        map[a].step[i] = x->type.dims[a] != 1 &&
                         size_equal(x->type.dims[a], dims[i]); // It may be 1 by a condition.
    n.map = map;
    n.map_rank = x->type.rank;
    return record(&n, &x);
}

value *record_stop_gradient(value *x) {
    if (!value_is_tracked(x))
        return x;
    if (x->memory && !x->traced && x->state != VALUE_BORROWED)
        return own(value_stored(&x->type, x->memory, x->offset));
    return record_unary(OP_STOP_GRADIENT, x);
}

value *record_reduce(op o, value *x, uint64_t axes) {
    node n = {.op = o, .arity = 1, .type = x->type, .axes = axes};
    each_bit (axis, axes)
        n.type.dims[axis] = 1;
    return record(&n, &x);
}

value *record_const(const type *t, scalar constant) {
    return record(&(node){.op = OP_CONST, .type = *t, .value = constant}, NULL);
}

value *record_scalar(frit_dtype dtype, scalar number) {
    if (dtype_is_complex(dtype)) {
        value *re = record_scalar(dtype_of_parts(dtype), number);
        return from_parts((complex_parts){re, record_const(&re->type, (scalar){0})});
    }
    return own(value_new(&(node){.type = {.dtype = dtype}, .value = number}, VALUE_SCALAR, NULL));
}

value *record_number(frit_dtype dtype, scalar number) {
    if (dtype_is_float(dtype) && isinf(number.f))
        return record_const(&(type){.dtype = dtype}, number);
    return record_scalar(dtype, number);
}

value *record_weak(value *x) {
    value *number = x->kind == VALUE_SCALAR ? record_scalar(x->type.dtype, x->node.value)
                                            : record_mark(x, NULL);
    number->weak = true;
    return number;
}

value *record_iota(const type *t, int axis) {
    return record(&(node){.op = OP_IOTA, .type = *t, .axis = axis}, NULL);
}

static value *record_memory(const type *t, memory *m) {
    bool fits = t->rank < MAX_RANK || !dtype_is_complex(t->dtype);
    value *v = m && fits ? value_stored((type[]){pairs_type(t)}, m, 0) : NULL;
    memory_release(m);
    if (!fits)
        pairs_type(t); // It says so.
    count_memory(type_bytes(t));
    return complex_if(own(v), t->dtype);
}

value *record_buffer(const type *t, buffer *b) { return record_memory(t, memory_new(b)); }

value *record_data(const type *t, const void *data) {
    memory *m = NULL;
    require_ok(memory_copy(operation_device(), HOST, data, type_bytes(t), &m));
    return record_memory(t, m);
}

value *record_mark(value *x, variable *v) {
    if (value_is_complex(x))
        return as_complex(record_mark(pairs_of(x), v));
    if (v && v->latest && v->latest->in[0] == x)
        return own(value_retain(v->latest));
    value *mark = own(value_new(&(node){.arity = 1, .type = x->type}, VALUE_MARK, &x));
    if (v) {
        mark->variable = variable_retain(v);
        v->latest = mark;
        value_inherit(mark);
    }
    return mark;
}

value *record_twin(value *v, memory *m) {
    if (!value_keeps_graph(v))
        return own(value_stored(&v->type, m, 0));
    value *same = record_mark(v, NULL);
    value_place(same, m, 0);
    return same;
}

void require_intact(const value *v) {
    if (v->kind == VALUE_UNKNOWN)
        refuse(FRIT_ERROR_ARGUMENT, "the tensor was recorded %s, and has no value",
               v->node.tag ? "in the body of a loop or a branch" : "while tracing");
    if (v->memory && !v->memory->buffer)
        refuse(FRIT_ERROR_MEMORY, "memory ran out while a shared storage was being copied");
}
