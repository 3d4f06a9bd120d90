// Gathers and scatters. ONNX's indices may count from the end.
#include "import/onnx/operators/operators.h"

// One that is out of range stays as it is, so that the error names it.
static frit_tensor from_start(const onnx_step *s, frit_tensor at, int64_t size) {
    frit_tensor zero = frit_scalar_int(0);
    at = frit_cast(at, FRIT_I64);
    frit_tensor counts_back =
        frit_logical_and(frit_lt(at, zero), frit_ge(at, frit_scalar_int(minus(s, 0, size))));
    return frit_where(counts_back, frit_add(at, frit_scalar_int(size)), at);
}

static frit_tensor in_indices(const onnx_step *s, int i) {
    element type = in_item(s, i)->type;
    EXPECT(s, type == ELEMENT_I64 || type == ELEMENT_I32, "its indices are of %s",
           element_forms[type].name);
    return in_tensor(s, i);
}

static frit_subscript by_tensor(frit_tensor at) {
    return (frit_subscript){FRIT_SUBSCRIPT_TENSOR, .tensor = at};
}

static void gather(onnx_step *s) {
    const item *x = in_item(s, 0), *at = in_item(s, 1);
    int axis = axis_attribute(s, "axis", 0, x->shape.count);
    frit_dims shape = {0};
    append_part(s, &shape, x->shape, 0, axis);
    append_part(s, &shape, at->shape, 0, at->shape.count);
    append_part(s, &shape, x->shape, axis + 1, x->shape.count);
    const item *folded = fold_gather(s, x, axis, at, shape);
    if (folded) {
        give_item(s, 0, folded);
    } else if (at->known && count_in(s, at->shape) == 1) {
        give(s, 0, frit_reshape(frit_select(in_tensor(s, 0), axis, in_int(s, 1, 0)), shape));
    } else if (axis == 0 && x->shape.count == 2) {
        give(s, 0,
             frit_embedding(from_start(s, in_indices(s, 1), x->shape.at[0]), in_tensor(s, 0)));
    } else {
        frit_subscript subscripts[FRIT_MAX_RANK] = {0};
        subscripts[axis] = by_tensor(in_indices(s, 1));
        give(s, 0, frit_index(in_tensor(s, 0), subscripts, axis + 1));
    }
}

static void gather_elements(onnx_step *s) {
    frit_dims shape = in_item(s, 0)->shape;
    int axis = axis_attribute(s, "axis", 0, shape.count);
    give(s, 0, frit_gather(in_tensor(s, 0), axis, from_start(s, in_indices(s, 1), shape.at[axis])));
}

// A subscript for each batch axis, and one for each coordinate in the second input.
static int coordinate_subscripts(const onnx_step *s, int64_t batches, frit_subscript *subscripts) {
    frit_dims at = in_item(s, 1)->shape;
    int64_t coordinates = fixed(s, at.at[axis_in(s, -1, at.count)]);
    EXPECT(s,
           batches >= 0 && batches < at.count &&
               batches + coordinates <= in_item(s, 0)->shape.count,
           "it has more coordinates than its data has axes");
    for (int i = 0; i < batches; i++)
        subscripts[i] = by_tensor(positions_along(s, at.at[i], at.count - 2 - i));
    for (int i = 0; i < coordinates; i++)
        subscripts[batches + i] = by_tensor(frit_select(in_indices(s, 1), -1, i));
    return (int)(batches + coordinates);
}

static void gather_nd(onnx_step *s) {
    frit_subscript subscripts[FRIT_MAX_RANK];
    int64_t batches = int_attribute(s, "batch_dims", 0);
    int count = coordinate_subscripts(s, batches, subscripts);
    frit_dims x = s->inputs[0]->shape, at = s->inputs[1]->shape, shape = {0};
    frit_tensor y = frit_index(in_tensor(s, 0), subscripts, count);
    append_part(s, &shape, at, 0, at.count - 1);
    append_part(s, &shape, x, count, x.count);
    give(s, 0, frit_expand(y, shape)); // With no coordinates, each index stands for all the data.
}

enum { REPLACE, ADD };

static int reduction_of(const onnx_step *s, frit_combination *how) {
    static const frit_combination ways[] = {0,
                                            FRIT_COMBINE_SUM,
                                            FRIT_COMBINE_PROD,
                                            FRIT_COMBINE_AMAX,
                                            FRIT_COMBINE_AMIN,
                                            FRIT_COMBINE_MEAN};
    int reduction = choice_attribute(s, "reduction", "none add mul max min mean");
    element type = in_item(s, 0)->type;
    EXPECT(s, reduction == REPLACE || !element_forms[type].is_widened,
           "frit does not compute it on %s", element_forms[type].name);
    *how = ways[reduction];
    return reduction;
}

static void scatter_elements(onnx_step *s) {
    frit_combination how;
    int reduction = reduction_of(s, &how),
        axis = axis_attribute(s, "axis", 0, s->inputs[0]->shape.count);
    frit_tensor x = in_tensor(s, 0), source = in_tensor(s, 2);
    frit_tensor at = from_start(s, in_indices(s, 1), s->inputs[0]->shape.at[axis]);
    give(s, 0,
         reduction == REPLACE ? frit_scatter(x, axis, at, source)
                              : frit_scatter_reduce(x, axis, at, source, how, true));
}

static void scatter_nd(onnx_step *s) {
    frit_combination how;
    frit_subscript subscripts[FRIT_MAX_RANK];
    int reduction = reduction_of(s, &how), count = coordinate_subscripts(s, 0, subscripts);
    frit_tensor x = in_tensor(s, 0), source = in_tensor(s, 2);
    if (reduction <= ADD && count) {
        give(s, 0, frit_index_put(x, subscripts, count, source, reduction == ADD));
        return;
    }
    frit_dims shape = s->inputs[0]->shape, places = shape, listed = s->inputs[1]->shape;
    places.count = count;
    listed.count--;
    int64_t rows = count_in(s, places), width = span(s, shape, count, shape.count);
    frit_tensor at =
        frit_index(frit_reshape(positions_along(s, rows, 0), places), subscripts, count);
    at = frit_reshape(frit_expand(at, listed), FRIT_DIMS(count_in(s, listed)));
    x = frit_reshape(x, FRIT_DIMS(rows, width));
    source = frit_reshape(source, FRIT_DIMS(count_in(s, listed), width));
    give(s, 0,
         frit_reshape(reduction == REPLACE ? frit_index_copy(x, 0, at, source)
                                           : frit_index_reduce(x, 0, at, source, how, true),
                      shape));
}

static void tensor_scatter(onnx_step *s) {
    frit_dims cache = in_item(s, 0)->shape, update = in_shape(s, 1, cache.count);
    int axis = axis_attribute(s, "axis", -2, cache.count);
    frit_tensor at = positions_along(s, update.at[axis], cache.count - 1 - axis);
    if (has_input(s, 2))
        at = frit_add(at, with_trailing_axes(s, in_indices(s, 2), cache.count - 1));
    if (choice_attribute(s, "mode", "linear circular"))
        at = frit_remainder(at, frit_scalar_int(cache.at[axis]));
    give(s, 0, frit_scatter(in_tensor(s, 0), axis, frit_expand(at, update), in_tensor(s, 1)));
}

static void one_hot(onnx_step *s) {
    int rank = in_item(s, 0)->shape.count + 1, axis = axis_attribute(s, "axis", -1, rank);
    int64_t depth = in_int(s, 1, -1);
    frit_tensor at = frit_unsqueeze(from_start(s, in_tensor(s, 0), depth), axis),
                values = in_tensor(s, 2);
    frit_tensor is_hot = frit_eq(at, positions_along(s, depth, rank - 1 - axis));
    give_typed(s, 0, frit_where(is_hot, frit_select(values, 0, 1), frit_select(values, 0, 0)),
               s->inputs[2]->type);
}

static void reverse_sequence(onnx_step *s) {
    frit_dims shape = in_item(s, 0)->shape;
    int batch = axis_attribute(s, "batch_axis", 1, shape.count);
    int time = axis_attribute(s, "time_axis", 0, shape.count);
    frit_tensor at = positions_along(s, shape.at[time], shape.count - 1 - time);
    frit_tensor lengths = with_trailing_axes(s, in_indices(s, 1), shape.count - 1 - batch);
    at = frit_where(frit_lt(at, lengths), frit_sub(frit_sub(lengths, frit_scalar_int(1)), at), at);
    give(s, 0, frit_gather(in_tensor(s, 0), time, frit_expand(at, shape)));
}

const onnx_operator index_operators[] = {
    {"Gather", gather, FOLDS | ANY_ELEMENT},
    {"GatherElements", gather_elements, ANY_ELEMENT},
    {"GatherND", gather_nd, ANY_ELEMENT},
    {"Scatter", scatter_elements, ANY_ELEMENT},
    {"ScatterElements", scatter_elements, ANY_ELEMENT},
    {"ScatterND", scatter_nd, ANY_ELEMENT},
    {"TensorScatter", tensor_scatter, ANY_ELEMENT},
    {"OneHot", one_hot, ANY_ELEMENT, .settings = 1 << 1},
    {"ReverseSequence", reverse_sequence, ANY_ELEMENT},
    {0},
};
