// Losses over classes. A label picks its class by comparison, not by a gather, so that the gradient
// is elementwise and fuses with the softmax beside it.
#include "tensor/ops/loss.h"

#include "tensor/ops/gather.h"
#include "tensor/ops/reduce.h"

#include <frit/nn.h>

value *v_combined(value *terms, value *total, frit_reduction reduction) {
    REQUIRE((unsigned)reduction <= FRIT_REDUCTION_NONE, "there is no reduction %d", (int)reduction);
    if (reduction == FRIT_REDUCTION_NONE)
        return terms;
    uint64_t axes = all_axes(terms);
    if (reduction == FRIT_REDUCTION_SUM)
        return v_squeeze(v_sum(terms, axes), axes);
    return v_squeeze(total ? v_div(v_sum(terms, axes), total) : v_mean(terms, axes), axes);
}

// Values keep the axis of classes, 1 long where they do not vary along it.

typedef struct class_loss {
    frit_class_loss_options options;
    value *input;
    int axis;
    value *weight;
    // The log-probabilities are scores - normaliser. Kept apart, the second is met once a row.
    value *scores, *normaliser;
} class_loss;

static class_loss take_class_loss(frit_tensor x, const frit_class_loss_options *options) {
    class_loss l = {.input = take_float(x)};
    if (options)
        l.options = *options;
    const type *t = &l.input->type;
    REQUIRE(t->rank > 0, "%s has no dimension of classes", NAME_OF(l.input));
    l.axis = t->rank > 1;
    l.scores = widened(l.input);
    value *weight = take_optional_like(l.options.weight, l.input, "weight");
    if (weight) {
        REQUIRE(weight->type.rank == 1 && weight->type.dims[0] == t->dims[l.axis],
                "the weight %s needs an element for each class of %s", NAME_OF(weight),
                NAME_OF(l.input));
        l.weight = v_along(widened(weight), l.axis, t->rank);
    }
    return l;
}

// The negated log-probabilities, weighted, each times its share, and summed over the classes.
static value *against_shares(const class_loss *l, value *shares) {
    shares = l->weight ? v_mul(shares, l->weight) : shares;
    return v_sum(v_mul(v_sub(l->normaliser, l->scores), shares), BIT(l->axis));
}

static value *smoothing_share(const class_loss *l) {
    int64_t classes = l->input->type.dims[l->axis];
    if (size_is_dynamic(classes))
        return v_div(v_number(l->scores, l->options.label_smoothing), v_size(l->scores, classes));
    return v_number(l->scores, l->options.label_smoothing / (double)classes);
}

static value *take_labels(const class_loss *l, frit_tensor target) {
    value *labels = take(target);
    REQUIRE(dtype_is_integer(labels->type.dtype), "labels must be integers, not %s",
            NAME_OF(labels));
    type expected = type_resized(&l->input->type, l->axis, 1);
    bool fits = labels->type.rank == expected.rank - 1 &&
                shapes_agree(&v_unsqueeze(labels, l->axis)->type, &expected);
    REQUIRE(fits, "the labels %s must have the shape of %s without dimension %d", NAME_OF(labels),
            NAME_OF(l->input), l->axis);
    return v_reshape(record_cast(labels, FRIT_I64), &expected);
}

static frit_tensor against_labels(const class_loss *l, frit_tensor target) {
    value *labels = take_labels(l, target), *classes = v_positions(&l->scores->type, l->axis);
    int64_t ignored = l->options.has_ignore_index ? l->options.ignore_index : -100;
    value *counted = v_ne(labels, record_scalar(FRIT_I64, (scalar){.i = ignored}));
    labels = checked_index(v_mask(counted, labels), 0, l->scores->type.dims[l->axis]);

    value *hit = v_eq(classes, record_cast(labels, classes->type.dtype));
    value *picked = v_sum(v_mask(hit, l->scores), BIT(l->axis));
    value *terms = l->normaliser ? v_sub(l->normaliser, picked) : v_neg(picked);
    value *weights = v_const(terms, 1);
    if (l->weight) {
        weights = v_reshape(v_gather_slices(v_flatten(l->weight), labels, 0), &labels->type);
        terms = v_mul(terms, weights);
    }
    if (l->options.label_smoothing > 0)
        terms = v_add(v_mul(terms, v_number(terms, 1 - l->options.label_smoothing)),
                      against_shares(l, smoothing_share(l)));
    value *total = v_sum(v_mask(counted, weights), all_axes(weights));
    terms = v_squeeze(v_mask(counted, terms), BIT(l->axis));
    total = v_squeeze(total, all_axes(total));
    return result_like(v_combined(terms, total, l->options.reduction), l->input);
}

static frit_tensor against_probabilities(const class_loss *l, frit_tensor target) {
    value *shares = take(target);
    REQUIRE(shapes_agree(&shares->type, &l->input->type),
            "the target must be integer labels, or probabilities shaped like %s, not %s",
            NAME_OF(l->input), NAME_OF(shares));
    REQUIRE(!l->options.has_ignore_index || l->options.ignore_index < 0,
            "probabilities have no label to ignore");
    shares = record_cast(shares, l->scores->type.dtype);
    if (l->options.label_smoothing > 0)
        shares = v_add(v_mul(shares, v_number(shares, 1 - l->options.label_smoothing)),
                       smoothing_share(l));
    value *terms = v_squeeze(against_shares(l, shares), BIT(l->axis));
    return result_like(v_combined(terms, NULL, l->options.reduction), l->input);
}

frit_tensor frit_cross_entropy(frit_tensor x, frit_tensor target,
                               const frit_class_loss_options *options) {
    OPERATION();
    class_loss l = take_class_loss(x, options);
    REQUIRE(l.options.label_smoothing >= 0 && l.options.label_smoothing <= 1,
            "label smoothing must be from 0 to 1");
    l.scores = v_sub(l.scores, v_peak(l.scores, BIT(l.axis)));
    l.normaliser = v_log(v_sum(v_exp(l.scores), BIT(l.axis)));
    if (dtype_is_float(dense_of(target)->layout.type.dtype))
        return against_probabilities(&l, target);
    return against_labels(&l, target);
}

frit_tensor frit_nll_loss(frit_tensor x, frit_tensor target,
                          const frit_class_loss_options *options) {
    OPERATION();
    class_loss l = take_class_loss(x, options);
    REQUIRE(l.options.label_smoothing == 0, "label smoothing is only for frit_cross_entropy");
    return against_labels(&l, target);
}

frit_tensor frit_multi_margin_loss(frit_tensor x, frit_tensor target, int p, double margin,
                                   frit_tensor weight, frit_reduction reduction) {
    OPERATION();
    class_loss l = take_class_loss(x, &(frit_class_loss_options){.weight = weight});
    REQUIRE(l.input->type.rank <= 2 && (p == 1 || p == 2),
            "it needs a vector or a matrix, and the power 1 or 2");
    value *labels = checked_index(take_labels(&l, target), 0, l.scores->type.dims[l.axis]);
    value *classes = v_positions(&l.scores->type, l.axis),
          *hit = v_eq(classes, record_cast(labels, classes->type.dtype));
    value *excess = v_add(
        v_sub(v_number(l.scores, margin), v_sum(v_mask(hit, l.scores), BIT(l.axis))), l.scores);
    value *terms =
        v_mean(v_mask(v_and(v_not(hit), v_above(excess, 0)), v_power(excess, p)), BIT(l.axis));
    terms = l.weight ? v_mul(terms, v_sum(v_mask(hit, l.weight), BIT(l.axis))) : terms;
    return result_like(v_combined(v_squeeze(terms, BIT(l.axis)), NULL, reduction), l.input);
}

frit_tensor frit_multilabel_margin_loss(frit_tensor x, frit_tensor target,
                                        frit_reduction reduction) {
    OPERATION();
    value *given = take_float(x), *v = v_with_axis(widened(given)),
          *labels = v_with_axis(take_index(target));
    REQUIRE(v->type.rank <= 2 && shapes_agree(&v->type, &labels->type),
            "it needs vectors or matrices of one shape, not %s and %s", NAME_OF(given),
            NAME_OF(labels));
    int axis = v->type.rank - 1;
    labels = checked_index(labels, -1, v->type.dims[axis]);
    value *listed = v_is_zero(v_cumsum(summable(v_is_negative(labels)), axis));
    value *others =
        v_is_zero(v_scatter(OP_SCATTER_ADD, v_const(labels, 0), labels, summable(listed), axis));
    value *excess =
        v_add(v_unsqueeze(v_one_minus(v_gather(v, labels, axis)), axis + 1), v_unsqueeze(v, axis));
    value *counts =
        v_and(v_and(v_unsqueeze(listed, axis + 1), v_unsqueeze(others, axis)), v_above(excess, 0));
    value *terms = v_mean(v_sum(v_mask(counts, excess), BIT(axis + 1)), BIT(axis));
    return result_like(v_combined(v_squeeze(terms, BIT(axis) | BIT(axis + 1)), NULL, reduction),
                       given);
}
