// Looking rows up in a table, one by one or combined in bags.
#include "tensor/ops/reduce.h"
#include "tensor/ops/scatter_reduce.h"
#include "tensor/ops/search.h"

#include <frit/nn.h>

static value *take_table(frit_tensor weight) {
    value *table = take(weight);
    REQUIRE(table->type.rank == 2, "the weight must be a matrix, not %s", NAME_OF(table));
    return table;
}

static value *rows_at(value *table, value *at) {
    type t = at->type;
    push_axis(&t, table->type.dims[1]);
    // Any index will do in the padding, so it is gathered too, and no row has to move.
    value *rows = v_reshape(
        v_gather_slices(table, padded(at), 0),
        (type[]){type_resized((type[]){type_padded(&t)}, at->type.rank, table->type.dims[1])});
    return with_sizes(masked_for_gradient(padded(rows), &t, all_axes(at)), &t);
}

static value *is_padding(value *at, const value *table, int64_t index) {
    int64_t rows = table->type.dims[0];
    REQUIRE(size_less(index, rows) && size_at_most(size_difference(0, rows), index),
            "the padding index %s is no row of %s", size_text(index), NAME_OF(table));
    return v_eq(at, v_integer(FRIT_I64, size_less(index, 0) ? size_sum(index, rows) : index));
}

static value *looked_up(value *table, value *at, const frit_embedding_options *o) {
    at = checked_unless_empty(at, 0, table->type.dims[0], &table->type, BIT(1));
    value *rows = rows_at(table, at);
    if (o && o->scale_grad_by_freq) {
        value *flat = v_flatten(at), *none = v_zeros(&(type){FRIT_I64, 1, {table->type.dims[0]}});
        value *uses =
            rows_at(v_unsqueeze(v_scatter(OP_SCATTER_ADD, none, flat, v_const(flat, 1), 0), 1), at);
        rows = v_derived_as(
            rows, record_cast(v_div(widened(rows), record_cast(uses, widened(rows)->type.dtype)),
                              rows->type.dtype));
    }
    if (o && o->has_padding_idx) {
        value *skipped = v_unsqueeze(is_padding(at, table, o->padding_idx), at->type.rank);
        rows = v_derived_as(rows, v_unless(skipped, 0, rows));
    }
    return rows;
}

frit_tensor frit_embedding(frit_tensor indices, frit_tensor weight) {
    OPERATION();
    value *at = take_index(indices);
    return result(looked_up(take_table(weight), at, NULL));
}

frit_tensor frit_embedding_with(frit_tensor indices, frit_tensor weight,
                                const frit_embedding_options *options) {
    OPERATION();
    value *at = take_index(indices), *table = take_table(weight);
    require_kind(table->type.dtype, options && options->scale_grad_by_freq ? ON_FLOAT : ON_ANY);
    return result(looked_up(table, at, options));
}

// In a bag's extreme, only the first row that attains it counts for the derivative. The last write
// of a scatter wins, so the rows go backwards, and the others go to bag 0.
static value *by_first_rows(const scattering *s, value *best) {
    value *attains = v_or(v_eq(s->source, v_gather(best, s->index, 0)), v_is_nan(s->source));
    value *to = v_flip(v_mask(attains, s->index), BIT(0));
    return v_derived_as(best, v_scatter(OP_SCATTER, s->base, to, v_flip(s->source, BIT(0)), 0));
}

static value *combined(const scattering *s, frit_combination how) {
    if (how != FRIT_COMBINE_AMAX && how != FRIT_COMBINE_AMIN)
        return v_scatter_reduce(s, how, false);
    scattering constant = *s;
    constant.source = record_stop_gradient(s->source);
    return by_first_rows(s, v_scatter_reduce(&constant, how, false));
}

// Bag 0 is for the padding and for what comes before the first offset, and is cut off.
frit_tensor frit_embedding_bag(frit_tensor indices, frit_tensor weight, frit_tensor offsets,
                               frit_combination how, frit_tensor per_sample_weights,
                               const frit_embedding_options *options) {
    OPERATION();
    value *at = take_index(indices), *table = take_table(weight), *starts = take_index(offsets);
    value *shares = take_optional_like(per_sample_weights, table, "per-sample weight");
    require_kind(table->type.dtype, ON_FLOAT);
    REQUIRE(at->type.rank == 1 && starts->type.rank == 1,
            "the indices %s and the offsets %s must be vectors", NAME_OF(at), NAME_OF(starts));
    REQUIRE(!shares || shapes_agree(&shares->type, &at->type),
            "shapes differ: the indices %s and their weights %s", NAME_OF(at), NAME_OF(shares));
    REQUIRE((unsigned)how <= FRIT_COMBINE_AMIN, "there is no combination %d", (int)how);
    int64_t count = at->type.dims[0], bags = starts->type.dims[0];
    value *rows = widened(looked_up(table, at, options));
    rows = shares ? v_mul(rows, v_unsqueeze(widened(shares), 1)) : rows;
    starts = checked_unless_empty(starts, 0, size_sum(count, 1), &rows->type, all_axes(rows));
    value *rising = v_reduce(OP_AMIN, v_le(v_slice(starts, 0, -1, bags), starts), BIT(0));
    value *bag = v_search(starts, v_range(FRIT_I64, count), 0, true);
    bag = v_only_if(rising, OFFSETS_RISE, bag);
    if (options && options->has_padding_idx)
        bag = v_unless(is_padding(at, table, options->padding_idx), 0, bag);
    scattering s = {.base = v_zeros((type[]){type_resized(&rows->type, 0, size_sum(bags, 1))}),
                    .index = v_expand(v_unsqueeze(bag, 1), &rows->type),
                    .source = rows,
                    .repeats = BIT(1)};
    return result_like(v_slice(combined(&s, how), 0, 1, bags), table);
}
