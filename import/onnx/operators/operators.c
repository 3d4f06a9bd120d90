// The list of all operators, and the small formulas that they share.
#include "import/onnx/operators/operators.h"

#include <string.h>

static const onnx_operator *const tables[] = {
    elementwise_operators,
    activation_operators,
    cast_operators,
    creation_operators,
    shape_operators,
    index_operators,
    reduction_operators,
    layer_operators,
    window_operators,
    image_operators,
    attention_operators,
    recurrent_operators,
    control_operators,
    sequence_operators,
    quantized_operators,
    packed_operators,
    counted_operators,
    signal_operators,
    NULL,
};

const onnx_operator *find_operator(const char *name) {
    for (const onnx_operator *const *table = tables; *table; table++)
        for (const onnx_operator *op = *table; op->name; op++)
            if (strcmp(op->name, name) == 0)
                return op;
    return NULL;
}

const char *frit_onnx_supported_operator(int index) {
    for (const onnx_operator *const *table = tables; *table && index >= 0; table++)
        for (const onnx_operator *op = *table; op->name; op++)
            if (index-- == 0)
                return op->name;
    return NULL;
}

frit_tensor in_full_precision(frit_tensor x) {
    frit_dtype dtype = frit_dtype_of(x);
    return dtype == FRIT_F16 || dtype == FRIT_BF16 ? frit_cast(x, FRIT_F32) : x;
}

void give_rounded(onnx_step *s, int i, frit_tensor t) {
    give(s, i, frit_cast(t, element_forms[in_item(s, 0)->type].dtype));
}

frit_tensor with_trailing_axes(const onnx_step *s, frit_tensor x, int count) {
    frit_dims shape = shape_of(s, x);
    for (int i = 0; i < count; i++)
        append(s, &shape, 1);
    return count > 0 ? frit_reshape(x, shape) : x;
}

frit_tensor positions_along(const onnx_step *s, int64_t size, int after) {
    return with_trailing_axes(s, frit_arange_int(0, size, 1, FRIT_I64), after);
}

frit_tensor moved_axis(const onnx_step *s, frit_tensor x, int from, int to) {
    int rank = shape_of(s, x).count;
    from = axis_in(s, from, rank);
    to = axis_in(s, to, rank);
    frit_dims order = {rank};
    for (int i = 0, next = 0; i < rank; i++) {
        next += next == from;
        order.at[i] = i == to ? from : next++;
    }
    return frit_permute(x, order);
}

frit_tensor split_axis(const onnx_step *s, frit_tensor x, int axis, int64_t parts) {
    frit_dims whole = shape_of(s, x), shape = {0};
    axis = axis_in(s, axis, whole.count);
    append_part(s, &shape, whole, 0, axis);
    append(s, &shape, parts);
    append(s, &shape, over(s, whole.at[axis], parts));
    append_part(s, &shape, whole, axis + 1, whole.count);
    return frit_reshape(x, shape);
}
