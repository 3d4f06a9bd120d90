// Views that are other views with their arguments worked out.
#include "tensor/ops/formula.h"

#include <frit/view.h>

static frit_dims shape_of(const type *t) {
    frit_dims shape = {.count = t->rank};
    for (int i = 0; i < t->rank; i++)
        shape.at[i] = t->dims[i];
    return shape;
}

// The result of a nested call, as a view and not as a copy.
static frit_tensor passed_on(frit_tensor view) { return publish(dense_of(view)); }

frit_tensor frit_unflatten(frit_tensor t, int dim, frit_dims sizes) {
    OPERATION();
    type from = dense_of(t)->layout.type, to = {from.dtype};
    REQUIRE(from.rank && checked_dims(sizes).count, "it needs a dimension, and at least one size");
    int axis = checked_axis(dim, from.rank);
    type split = resolved_shape(&(type){from.dtype, 1, {from.dims[axis]}}, sizes);
    for (int i = 0; i < from.rank; i++)
        for (int k = 0; k < (i == axis ? split.rank : 1); k++)
            push_axis(&to, i == axis ? split.dims[k] : from.dims[i]);
    return passed_on(frit_view(t, shape_of(&to)));
}

frit_tensor frit_movedim(frit_tensor t, frit_dims source, frit_dims destination) {
    OPERATION();
    int rank = dense_of(t)->layout.type.rank;
    uint64_t staying = ~checked_axes(source, rank), vacant = ~checked_axes(destination, rank);
    REQUIRE(source.count == destination.count, "%d dimensions cannot move to %d places",
            source.count, destination.count);
    frit_dims order = {.count = rank};
    for (int i = 0; i < source.count; i++)
        order.at[checked_axis(destination.at[i], rank)] = source.at[i];
    each_bit (place, vacant & (BIT(rank) - 1)) {
        order.at[place] = next_bit(staying, 0);
        staying &= staying - 1;
    }
    return passed_on(frit_permute(t, order));
}

frit_status frit_tensor_split(frit_tensor t, const int64_t *positions, int dim, frit_tensor *parts,
                              int count) {
    OPERATION_OR(failure_in_each(parts, count));
    type from = dense_of(t)->layout.type;
    REQUIRE(from.rank && parts && count > 0, "it needs a dimension, and at least one part");
    int64_t size = from.dims[checked_axis(dim, from.rank)], start = 0;
    for (int i = 0; i < count; i++) {
        int64_t end = size;
        if (i + 1 < count)
            end = positions ? positions[i]
                            : size_sum(start, size_quotient(size_sum(size, count - 1 - i), count));
        parts[i] = passed_on(frit_slice(t, dim, start, end, 1));
        start = end;
    }
    return FRIT_OK;
}

frit_status frit_meshgrid(const frit_tensor *vectors, int count, frit_tensor *grids) {
    OPERATION_OR(failure_in_each(grids, count));
    REQUIRE(vectors && grids && count > 0, "it needs at least one vector");
    type all = {dense_of(vectors[0])->layout.type.dtype};
    for (int i = 0; i < count; i++) {
        const type *t = &dense_of(vectors[i])->layout.type;
        REQUIRE(t->rank <= 1 && t->dtype == all.dtype, "tensor %d is %s, not a vector of %s", i,
                type_name(t).text, dtype_name(all.dtype));
        push_axis(&all, count_of(t));
    }
    for (int i = 0; i < count; i++) {
        type along = type_reduced(&all, (BIT(count) - 1) & ~BIT(i));
        grids[i] = passed_on(frit_expand(frit_view(vectors[i], shape_of(&along)), shape_of(&all)));
    }
    return FRIT_OK;
}
