// Losses. A label picks its class by comparison, not by a gather, so that the gradient is
// elementwise and fuses with the softmax beside it.
#include "tensor/ops/activation.h"
#include "tensor/ops/gather.h"
#include "tensor/ops/reduce.h"

#include <frit/nn.h>

// `total` is what the mean divides by, or NULL for the number of terms.
static value *combined(value *terms, value *total, frit_reduction reduction) {
    REQUIRE((unsigned)reduction <= FRIT_REDUCTION_NONE, "there is no reduction %d", (int)reduction);
    if (reduction == FRIT_REDUCTION_NONE)
        return terms;
    uint64_t axes = all_axes(terms);
    if (reduction == FRIT_REDUCTION_SUM)
        return v_squeeze(v_sum(terms, axes), axes);
    return v_squeeze(total ? v_div(v_sum(terms, axes), total) : v_mean(terms, axes), axes);
}

// Elementwise losses.

static value *squared_error(value *x, value *target) { return v_square(v_sub(x, target)); }
static value *absolute_error(value *x, value *target) { return v_abs(v_sub(x, target)); }

static value *binary_cross_entropy(value *x, value *target) {
    REQUIRE(shapes_agree(&x->type, &target->type), "shapes differ: %s and the target %s",
            NAME_OF(x), NAME_OF(target));
    return v_sub(v_mul(v_sub(v_const(x, 1), target), x), v_logsigmoid(x));
}

static frit_tensor pairwise_loss(value *(*term)(value *, value *), frit_tensor x,
                                 frit_tensor target, frit_reduction reduction) {
    value *first = take_alone(x), *second = take_alone(target);
    frit_dtype dtype = promoted_dtype((value *[]){first, second}, 2);
    require_kind(dtype, ON_FLOAT);
    value *terms = term(operand_for(first, dtype), operand_for(second, dtype));
    return result(record_cast(combined(terms, NULL, reduction), dtype));
}

#define PAIRWISE_LOSS(name, term)                                                                  \
    frit_tensor frit_##name(frit_tensor x, frit_tensor target, frit_reduction reduction) {         \
        OPERATION();                                                                               \
        return pairwise_loss(term, x, target, reduction);                                          \
    }

PAIRWISE_LOSS(mse_loss, squared_error)
PAIRWISE_LOSS(l1_loss, absolute_error)
PAIRWISE_LOSS(binary_cross_entropy_with_logits, binary_cross_entropy)

// Losses over classes. Values keep the axis of classes, 1 long where they do not vary along it.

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
    return result_like(combined(terms, total, l->options.reduction), l->input);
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
    return result_like(combined(terms, NULL, l->options.reduction), l->input);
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
