// Reductions, running totals and ranking. ONNX's results keep the type of their operand.
#include "import/onnx/operators/operators.h"

#include <math.h>

typedef enum reduction {
    SUM,
    MEAN,
    PRODUCT,
    MAX,
    MIN,
    L1,
    L2,
    SQUARES,
    LOG_SUM,
    LOG_SUM_EXP
} reduction;

// The largest of nothing is the lowest value, and the smallest is the highest.
static frit_tensor extreme_of_nothing(frit_dims shape, element type, bool is_max) {
    const element_form *f = &element_forms[type];
    if (element_is_float(type))
        return frit_full(shape, is_max ? -INFINITY : INFINITY, f->dtype);
    uint64_t lowest = f->is_signed ? (uint64_t)1 << (f->bits - 1) : 0;
    return frit_full_int(shape, element_wrap(type, is_max ? lowest : ~lowest), f->dtype);
}

static frit_tensor reduced(const onnx_step *s, reduction how, frit_tensor x, frit_dims axes,
                           int64_t count, bool keeps) {
    bool is_float = element_is_float(s->inputs[0]->type);
    switch (how) {
    case MEAN:
        return is_float ? frit_mean(x, axes, keeps)
                        : frit_trunc_divide(frit_sum(x, axes, keeps), frit_scalar_int(count));
    case PRODUCT: return frit_prod(x, axes, keeps);
    case MAX: return frit_amax(x, axes, keeps);
    case MIN: return frit_amin(x, axes, keeps);
    case L1: return frit_sum(frit_abs(x), axes, keeps);
    case L2:
        return frit_sqrt(frit_sum(frit_square(is_float ? x : frit_cast(x, FRIT_F64)), axes, keeps));
    case SQUARES: return frit_sum(frit_square(x), axes, keeps);
    case LOG_SUM: return frit_log(frit_sum(x, axes, keeps));
    case LOG_SUM_EXP: return frit_logsumexp(is_float ? x : frit_cast(x, FRIT_F64), axes, keeps);
    default: return wrapped(frit_sum(x, axes, keeps), s->inputs[0]->type);
    }
}

static void reduce(onnx_step *s) {
    static const fold_op folds[LOG_SUM_EXP + 1] = {
        [SUM] = FOLD_ADD, [PRODUCT] = FOLD_MUL, FOLD_MAX, FOLD_MIN};
    const item *x = in_item(s, 0);
    reduction how = s->op->variant;
    bool keeps = int_attribute(s, "keepdims", 1);
    EXPECT(s, !element_forms[x->type].is_widened || !element_is_float(x->type),
           "frit does not compute it on %s", element_forms[x->type].name);
    unsigned all = (1U << x->shape.count) - 1,
             set = axes_in(s, listed_ints(s, "axes", 1), x->shape.count);
    if (!set && int_attribute(s, "noop_with_empty_axes", 0)) { // Each element is reduced by itself.
        frit_tensor alone = frit_unsqueeze(in_full_precision(item_tensor(s, x)), -1);
        give_rounded(s, 0, reduced(s, how, alone, FRIT_DIMS(-1), 1, false));
        return;
    }
    set = set ? set : all;
    frit_dims axes = {0}, shape = {0};
    int64_t count = 1;
    for (int i = 0; i < x->shape.count; i++) {
        if (set >> i & 1) {
            append(s, &axes, i);
            count = times(s, count, x->shape.at[i]);
        }
        if (keeps || !(set >> i & 1))
            append(s, &shape, set >> i & 1 ? 1 : x->shape.at[i]);
    }
    const item *folded = set == all ? fold_reduce(s, folds[how], x, shape) : NULL;
    if (folded)
        give_item(s, 0, folded);
    else if (count == 0 && (how == MAX || how == MIN))
        give(s, 0, extreme_of_nothing(shape, x->type, how == MAX));
    else
        give_rounded(s, 0,
                     reduced(s, how, in_full_precision(item_tensor(s, x)), axes, count, keeps));
}

static void position_of_extreme(onnx_step *s) {
    frit_dims shape = in_item(s, 0)->shape;
    frit_dims axis = FRIT_DIMS(axis_attribute(s, "axis", 0, shape.count));
    bool from_end = int_attribute(s, "select_last_index", 0);
    frit_tensor x = from_end ? frit_flip(in_tensor(s, 0), axis) : in_tensor(s, 0);
    frit_tensor at = (s->op->variant == MAX ? frit_argmax : frit_argmin)(
        x, axis, int_attribute(s, "keepdims", 1));
    give(s, 0, from_end ? frit_sub(frit_scalar_int(minus(s, shape.at[axis.at[0]], 1)), at) : at);
}

static void running(onnx_step *s) {
    frit_dims shape = in_item(s, 0)->shape;
    int axis = axis_in(s, in_int(s, 1, int_attribute(s, "axis", 0)), shape.count);
    bool is_product = s->op->variant == PRODUCT, reverses = int_attribute(s, "reverse", 0);
    frit_tensor x = reverses ? frit_flip(in_tensor(s, 0), FRIT_DIMS(axis)) : in_tensor(s, 0);
    if (int_attribute(s, "exclusive", 0) && shape.at[axis] != 0) {
        x = frit_pad(frit_transpose(x, axis, -1), FRIT_DIMS(1, -1), FRIT_PAD_CONSTANT,
                     frit_scalar_int(is_product));
        x = frit_transpose(x, axis, -1);
    }
    x = (is_product              ? frit_cumprod
         : s->op->variant == SUM ? frit_cumsum
                                 : frit_logcumsumexp)(x, axis);
    give_rounded(s, 0, reverses ? frit_flip(x, FRIT_DIMS(axis)) : x);
}

static void top_k(onnx_step *s) {
    const item *x = in_item(s, 0);
    frit_tensor flip = frit_scalar_int(INT64_MIN), t = item_tensor(s, x);
    frit_ranked top =
        frit_topk(x->type == ELEMENT_U64 ? frit_bitwise_xor(t, flip) : t,
                  in_int(s, 1, int_attribute(s, "k", -1)),
                  axis_attribute(s, "axis", -1, x->shape.count), int_attribute(s, "largest", 1));
    give(s, 0, x->type == ELEMENT_U64 ? frit_bitwise_xor(top.values, flip) : top.values);
    give_typed(s, 1, top.indices, ELEMENT_I64);
}

const onnx_operator reduction_operators[] = {
    {"ReduceSum", reduce, FOLDS | ANY_ELEMENT, SUM},
    {"ReduceMean", reduce, 0, MEAN},
    {"ReduceProd", reduce, FOLDS, PRODUCT},
    {"ReduceMax", reduce, FOLDS, MAX},
    {"ReduceMin", reduce, FOLDS, MIN},
    {"ReduceL1", reduce, 0, L1},
    {"ReduceL2", reduce, 0, L2},
    {"ReduceSumSquare", reduce, 0, SQUARES},
    {"ReduceLogSum", reduce, 0, LOG_SUM},
    {"ReduceLogSumExp", reduce, 0, LOG_SUM_EXP},
    {"ArgMax", position_of_extreme, 0, MAX},
    {"ArgMin", position_of_extreme, 0, MIN},
    {"CumSum", running, 0, SUM},
    {"CumProd", running, 0, PRODUCT},
    {"LogCumSumExp", running, 0, LOG_SUM_EXP},
    {"TopK", top_k, ANY_ELEMENT},
    {0},
};
