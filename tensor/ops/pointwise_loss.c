// Losses with a term for each element or each row. Their operands broadcast and promote.
#include "tensor/ops/activation.h"
#include "tensor/ops/distance.h"
#include "tensor/ops/gather.h"
#include "tensor/ops/loss.h"
#include "tensor/ops/reduce.h"

#include <math.h>

enum { MOST_OPERANDS = 3 };

typedef struct loss {
    value *x, *y, *z; // the operands in order, in the dtype that they compute in
    frit_dtype dtype;
} loss;

static loss take_loss(frit_tensor x, frit_tensor y, frit_tensor z, int count) {
    value *in[MOST_OPERANDS] = {0};
    frit_dtype dtype = take_floats((frit_tensor[]){x, y, z}, count, in);
    return (loss){in[0], in[1], in[2], dtype};
}

static loss take_two(frit_tensor x, frit_tensor y) { return take_loss(x, y, FRIT_UNDEFINED, 2); }

static loss take_alike(frit_tensor x, frit_tensor target) {
    loss l = take_two(x, target);
    REQUIRE(shapes_agree(&l.x->type, &l.y->type), "shapes differ: %s and the target %s",
            NAME_OF(l.x), NAME_OF(l.y));
    return l;
}

static frit_tensor finished(loss l, value *terms, frit_reduction reduction) {
    return result(record_cast(v_combined(terms, NULL, reduction), l.dtype));
}

static value *weighted(value *terms, frit_tensor weight) {
    if (!is_given(weight))
        return terms;
    value *w = record_cast(take(weight), terms->type.dtype);
    REQUIRE(broadcasts_to(&w->type, &terms->type), "the weight %s does not fit %s", NAME_OF(w),
            NAME_OF(terms));
    return v_mul(terms, w);
}

static value *hinge(value *x) { return v_at_least(x, v_const(x, 0)); }

// Errors.

frit_tensor frit_mse_loss(frit_tensor x, frit_tensor target, frit_reduction reduction) {
    OPERATION();
    loss l = take_two(x, target);
    return finished(l, v_square(v_sub(l.x, l.y)), reduction);
}

frit_tensor frit_l1_loss(frit_tensor x, frit_tensor target, frit_reduction reduction) {
    OPERATION();
    loss l = take_two(x, target);
    return finished(l, v_abs(v_sub(l.x, l.y)), reduction);
}

// A parabola up to `edge`, and from there a line with `slope`.
static frit_tensor rounded_error(loss l, double edge, double slope, frit_reduction reduction) {
    value *error = v_sub(l.x, l.y), *line = v_scaled(v_shifted(v_abs(error), -edge / 2), slope);
    value *parabola = v_scaled(v_square(error), edge > 0 ? slope / (2 * edge) : 0);
    return finished(l, v_where(v_lt(v_abs(error), v_number(error, edge)), parabola, line),
                    reduction);
}

frit_tensor frit_huber_loss(frit_tensor x, frit_tensor target, double delta,
                            frit_reduction reduction) {
    OPERATION();
    REQUIRE(delta > 0, "delta must be positive");
    return rounded_error(take_two(x, target), delta, delta, reduction);
}

frit_tensor frit_smooth_l1_loss(frit_tensor x, frit_tensor target, double beta,
                                frit_reduction reduction) {
    OPERATION();
    REQUIRE(beta >= 0, "beta must not be negative");
    return rounded_error(take_two(x, target), beta, 1, reduction);
}

// Likelihoods.

static value *cross_entropy_of_logits(loss l, frit_tensor pos_weight) {
    value *logarithm = v_logsigmoid(l.x);
    if (is_given(pos_weight))
        logarithm = v_mul(logarithm, v_add(v_one_minus(l.y), weighted(l.y, pos_weight)));
    return v_sub(v_mul(v_one_minus(l.y), l.x), logarithm);
}

frit_tensor frit_binary_cross_entropy_with_logits(frit_tensor x, frit_tensor target,
                                                  frit_reduction reduction) {
    OPERATION();
    loss l = take_alike(x, target);
    return finished(l, cross_entropy_of_logits(l, FRIT_UNDEFINED), reduction);
}

frit_tensor frit_weighted_binary_cross_entropy_with_logits(frit_tensor x, frit_tensor target,
                                                           frit_tensor weight,
                                                           frit_tensor pos_weight,
                                                           frit_reduction reduction) {
    OPERATION();
    loss l = take_alike(x, target);
    return finished(l, weighted(cross_entropy_of_logits(l, pos_weight), weight), reduction);
}

frit_tensor frit_multilabel_soft_margin_loss(frit_tensor x, frit_tensor target, frit_tensor weight,
                                             frit_reduction reduction) {
    OPERATION();
    loss l = take_two(x, target);
    value *terms = v_with_axis(weighted(cross_entropy_of_logits(l, FRIT_UNDEFINED), weight));
    uint64_t classes = BIT(terms->type.rank - 1);
    return finished(l, v_squeeze(v_mean(terms, classes), classes), reduction);
}

// At 0 and 1 the slope is large but finite, as in PyTorch.
frit_tensor frit_binary_cross_entropy(frit_tensor x, frit_tensor target, frit_tensor weight,
                                      frit_reduction reduction) {
    OPERATION();
    loss l = take_alike(x, target);
    value *p = v_checked_share(l.x, IS_PROBABILITY), *share = v_checked_share(l.y, IS_PROBABILITY),
          *lowest = v_const(p, -100);
    value *spread = v_mul(p, v_one_minus(p)), *least = v_const(p, (float)1e-12),
          *fixed = record_stop_gradient(p);
    value *inner = v_where(v_lt(spread, least), fixed, p);
    value *terms = v_sub(v_mul(v_plus(share, -1), v_at_least(v_log1p(v_neg(inner)), lowest)),
                         v_mul(share, v_at_least(v_log(inner), lowest)));
    value *steep = v_mul(v_sub(p, fixed), v_div(v_sub(fixed, share), least));
    return finished(l, weighted(v_add(terms, v_mask(v_lt(spread, least), steep)), weight),
                    reduction);
}

frit_tensor frit_kl_div(frit_tensor x, frit_tensor target, bool log_target,
                        frit_reduction reduction) {
    OPERATION();
    loss l = take_two(x, target);
    value *entropy = v_unless(v_is_zero(l.y), 0, v_mul(l.y, v_log(l.y)));
    return finished(
        l, log_target ? v_mul(v_exp(l.y), v_sub(l.y, l.x)) : v_sub(entropy, v_mul(l.y, l.x)),
        reduction);
}

frit_tensor frit_poisson_nll_loss(frit_tensor x, frit_tensor target, bool log_input, bool full,
                                  double eps, frit_reduction reduction) {
    OPERATION();
    loss l = take_two(x, target);
    value *terms = log_input ? v_sub(v_exp(l.x), v_mul(l.y, l.x))
                             : v_sub(l.x, v_mul(l.y, v_log(v_shifted(l.x, eps))));
    value *stirling =
        v_add(v_sub(v_mul(l.y, v_log(l.y)), l.y), v_times(v_log(v_times(l.y, 2 * M_PI)), 0.5));
    return finished(l,
                    full ? v_add(terms, v_unless(v_le(l.y, v_const(l.y, 1)), 0, stirling)) : terms,
                    reduction);
}

// A variance that is raised to `eps` keeps its derivative, as in PyTorch.
frit_tensor frit_gaussian_nll_loss(frit_tensor x, frit_tensor target, frit_tensor var, bool full,
                                   double eps, frit_reduction reduction) {
    OPERATION();
    loss l = take_loss(x, target, var, 3);
    value *variance =
        v_derived_as(v_unless(v_is_negative(l.z), NAN, v_at_least(l.z, v_number(l.z, eps))), l.z);
    value *terms = v_times(v_add(v_log(variance), v_div(v_square(v_sub(l.x, l.y)), variance)), 0.5);
    return finished(l, full ? v_plus(terms, log(2 * M_PI) / 2) : terms, reduction);
}

// Margins.

frit_tensor frit_soft_margin_loss(frit_tensor x, frit_tensor target, frit_reduction reduction) {
    OPERATION();
    loss l = take_two(x, target);
    return finished(l, v_neg(v_logsigmoid(v_mul(l.x, l.y))), reduction);
}

frit_tensor frit_margin_ranking_loss(frit_tensor x, frit_tensor y, frit_tensor target,
                                     double margin, frit_reduction reduction) {
    OPERATION();
    loss l = take_loss(x, y, target, 3);
    return finished(l, hinge(v_shifted(v_mul(v_neg(l.z), v_sub(l.x, l.y)), margin)), reduction);
}

frit_tensor frit_hinge_embedding_loss(frit_tensor x, frit_tensor target, double margin,
                                      frit_reduction reduction) {
    OPERATION();
    value *given = take_float(x), *v = widened(given),
          *side = record_cast(take(target), v->type.dtype);
    value *apart = v_unless(v_equals(side, 1), 0, hinge(v_shifted(v_neg(v), margin)));
    return finished((loss){.dtype = given->type.dtype},
                    v_add(apart, v_unless(v_equals(side, -1), 0, v)), reduction);
}

frit_tensor frit_cosine_embedding_loss(frit_tensor x, frit_tensor y, frit_tensor target,
                                       double margin, frit_reduction reduction) {
    OPERATION();
    loss l = take_two(x, y);
    value *side = record_cast(take(target), l.x->type.dtype);
    int axis = side->type.rank;
    REQUIRE(axis <= 1 && l.x->type.rank == axis + 1 && l.y->type.rank == axis + 1,
            "the target %s needs an element for each row of %s and %s", NAME_OF(side), NAME_OF(l.x),
            NAME_OF(l.y));
    value *squares = v_mul(v_plus(v_sum(v_square(l.x), BIT(axis)), 1e-12),
                           v_plus(v_sum(v_square(l.y), BIT(axis)), 1e-12));
    value *cosine = v_squeeze(v_div(v_sum(v_mul(l.x, l.y), BIT(axis)), v_sqrt(squares)), BIT(axis));
    return finished(l,
                    v_where(v_equals(side, 1), v_one_minus(cosine),
                            v_mask(v_equals(side, -1), hinge(v_shifted(cosine, -margin)))),
                    reduction);
}

frit_tensor frit_triplet_margin_loss(frit_tensor anchor, frit_tensor positive, frit_tensor negative,
                                     double margin, double p, double eps, bool swap,
                                     frit_reduction reduction) {
    OPERATION();
    loss l = take_loss(anchor, positive, negative, 3);
    REQUIRE(margin > 0, "the margin must be positive");
    REQUIRE(l.x->type.rank == l.y->type.rank && l.x->type.rank == l.z->type.rank,
            "ranks differ: %s, %s and %s", NAME_OF(l.x), NAME_OF(l.y), NAME_OF(l.z));
    value *far = v_distance(l.x, l.z, p, eps, false);
    far = swap ? v_min(far, v_distance(l.y, l.z, p, eps, false)) : far;
    return finished(l, hinge(v_sub(v_shifted(v_distance(l.x, l.y, p, eps, false), margin), far)),
                    reduction);
}
