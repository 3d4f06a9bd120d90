// Scatters that combine what meets in one place. Sums are a primitive. The others sort the source
// by place and run along it, so that the last write to each place, which wins, holds the answer.
#include "tensor/ops/scatter_reduce.h"

#include "tensor/ops/order.h"
#include "tensor/ops/running.h"

static value *written(op o, const scattering *s, value *base, value *source) {
    return v_scatter(o, base, s->index, source, s->axis);
}

// For each place, how many of the elements that go there are `chosen`.
static value *arrivals(const scattering *s, value *chosen) {
    return written(OP_SCATTER_ADD, s, v_zeros((type[]){type_as(&s->base->type, FRIT_I64)}),
                   record_cast(chosen, FRIT_I64));
}

// `base`, with the binary `o` over the elements that go to a place in that place.
static value *folded(op o, const scattering *s, value *base, value *source) {
    const type *t = &s->index->type;
    value *index = s->index;
    each_bit (axis, s->repeats & ~BIT(s->axis)) // One sort serves them all.
        index = v_slice(index, axis, 0, 1);
    value *order = v_argsort(index, s->axis, false);
    index = v_gather(index, order, s->axis);
    value *place = v_plus(index, 1); // so that none equals the zero that the shift brings in
    value *opens = v_ne(place, v_slice(place, s->axis, -1, t->dims[s->axis]));
    source =
        v_running_in_segments(o, v_gather(source, v_expand(order, t), s->axis), opens, s->axis);
    return v_scatter(OP_SCATTER, base, v_expand(index, t), source, s->axis);
}

// `own` says where the base takes part.
static value *extremes(const scattering *s, value *own, bool largest) {
    bool is_float = dtype_is_float(s->base->type.dtype);
    value *best = folded(largest ? OP_MAX : OP_MIN, s, s->base, record_stop_gradient(s->source));
    best = v_where(own, v_binary(largest ? OP_MAX : OP_MIN, best, s->base), best);
    if (!is_float)
        return best;
    value *attains = v_eq(s->source, v_gather(record_stop_gradient(best), s->index, s->axis));
    own = v_and(own, v_or(v_eq(s->base, best), v_is_nan(s->base)));
    attains = v_or(attains, v_is_nan(s->source));
    value *ties = v_add(arrivals(s, attains), record_cast(own, FRIT_I64));
    value *total = written(OP_SCATTER_ADD, s, v_mask(own, s->base), v_mask(attains, s->source));
    return v_derived_as(best, v_div(total, record_cast(ties, best->type.dtype)));
}

value *v_scatter_reduce(const scattering *s, frit_combination how, bool include_self) {
    value *yes = record_const(&(type){.dtype = FRIT_BOOL}, (scalar){.i = 1}),
          *count = arrivals(s, yes);
    value *own = include_self ? yes : v_is_zero(count);
    if (how == FRIT_COMBINE_AMAX || how == FRIT_COMBINE_AMIN)
        return extremes(s, own, how == FRIT_COMBINE_AMAX);
    if (how == FRIT_COMBINE_PROD)
        return v_mul(folded(OP_MUL, s, v_const(s->base, 1), s->source),
                     v_unless(v_not(own), 1, s->base));
    value *sums = written(OP_SCATTER_ADD, s, v_mask(own, s->base), s->source);
    if (how == FRIT_COMBINE_SUM)
        return sums;
    count = v_add(count, record_cast(own, FRIT_I64));
    if (dtype_is_float(sums->type.dtype))
        return v_div(sums, record_cast(count, sums->type.dtype));
    return v_binary(OP_FLOOR_DIV, record_cast(sums, FRIT_I64), count);
}

static frit_tensor scatter_reduce(scattering s, frit_combination how, bool include_self) {
    REQUIRE((unsigned)how <= FRIT_COMBINE_AMIN, "there is no combination %d", (int)how);
    if (!s.index)
        return result(s.whole);
    frit_dtype dtype = s.base->type.dtype,
               wide = dtype == FRIT_BOOL ? FRIT_I64 : computing_dtype(dtype);
    s.base = record_cast(s.base, wide);
    s.source = v_expand(record_cast(s.source, wide), &s.index->type);
    return scattered(&s, record_cast(v_scatter_reduce(&s, how, include_self), dtype));
}

frit_tensor frit_scatter_reduce(frit_tensor x, int dim, frit_tensor index, frit_tensor source,
                                frit_combination how, bool include_self) {
    OPERATION();
    return scatter_reduce(take_scattering(x, dim, index, source), how, include_self);
}

frit_tensor frit_index_reduce(frit_tensor x, int dim, frit_tensor index, frit_tensor source,
                              frit_combination how, bool include_self) {
    OPERATION();
    return scatter_reduce(take_slice_scattering(x, dim, index, source), how, include_self);
}
