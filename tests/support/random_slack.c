// How far a correct result may be from the evaluator's. Beside each value goes its slack, element
// by element: none after exact operations, a few units in the last place after a math function, a
// share of the terms' magnitudes after a sum. Slack is then carried through later nodes, and where
// it reaches a jump (a comparison, a pole, an index) it becomes infinite. So a mismatch is always a
// fault, however ill-conditioned the program.
#include "tests/support/random_slack.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/reference/evaluate.h"
#include "ir/reference/node.h"

#include <float.h>
#include <math.h>

// The slack of a zero whose sign is open.
#define EITHER_SIGN DBL_MIN

static const struct {
    double epsilon, smallest, largest;
} formats[DTYPE_COUNT] = {
    [FRIT_F16] = {0x1p-10, 0x1p-24, 65504},
    [FRIT_BF16] = {0x1p-7, 0x1p-133, 0x1.fep127},
    [FRIT_F32] = {FLT_EPSILON, FLT_TRUE_MIN, FLT_MAX},
    [FRIT_F64] = {DBL_EPSILON, DBL_MIN, DBL_MAX},
};

static double last_place(frit_dtype d, double x) {
    return isfinite(x) ? fmax(fabs(x) * formats[d].epsilon, formats[d].smallest) : 0;
}

// Slack that could reach infinity says nothing.
static double bounded(frit_dtype d, double value, double slack) {
    bool overflows = isfinite(value) && slack > 0 && fabs(value) + slack > formats[d].largest;
    return overflows || isnan(slack) ? INFINITY : slack;
}

// Whether `o` is monotonic between the corners of its operands' slack.
static bool steady(op o, const scalar *x, const double *slack) {
    switch (o) {
    case OP_BITCAST:
    case OP_TAN:
    case OP_FMOD:
    case OP_POW: return false;
    case OP_EQ:
    case OP_NE: return !(fabs(x[0].f - x[1].f) <= 2 * (slack[0] + slack[1]));
    case OP_SIN:
    case OP_COS: return slack[0] < 1e-3;
    case OP_RSQRT: return !(fabs(x[0].f) <= 2 * slack[0]);
    case OP_DIV: return !slack[1] || !(fabs(x[1].f) <= 2 * slack[1]);
    case OP_ATAN2:
        return !(slack[0] && fabs(x[0].f) <= 2 * slack[0]) &&
               !(slack[1] && fabs(x[1].f) <= 2 * slack[1]);
    default: return true;
    }
}

static double carried(const node *n, frit_dtype from, const scalar *x, const double *slack,
                      scalar value) {
    frit_dtype to = n->type.dtype;
    if (!dtype_is_float(from) || isinf(slack[0] + slack[1]) || !steady(n->op, x, slack) ||
        (to == FRIT_BOOL && n->op == OP_CAST && fabs(x[0].f) <= slack[0]))
        return INFINITY;
    double spread = EITHER_SIGN;
    for (int corner = 0; corner < 1 << n->arity; corner++) {
        scalar moved[2];
        for (int k = 0; k < n->arity; k++)
            moved[k].f = slack[k] ? x[k].f + (corner >> k & 1 ? 2 : -2) * slack[k] : x[k].f;
        scalar result = evaluate_scalar(n->op, from, to, moved);
        if (dtype_is_float(to) && isfinite(result.f) && isfinite(value.f))
            spread = fmax(spread, fabs(result.f - value.f));
        else if (result.i != value.i && !(dtype_is_float(to) && isnan(result.f) && isnan(value.f)))
            return INFINITY;
    }
    return dtype_is_float(to) ? spread + last_place(to, value.f) : 0;
}

static double elementwise_slack(const node *n, const expected *in, int64_t i, scalar value) {
    if (n->op == OP_WHERE)
        return in[0].slack[i] ? INFINITY : in[element(&in[0], i).i ? 1 : 2].slack[i];
    frit_dtype from = in[0].type->dtype;
    frit_dtype to = n->type.dtype;
    scalar x[2] = {element(&in[0], i), element(&in[n->arity - 1], i)};
    double slack[2] = {in[0].slack[i], in[n->arity - 1].slack[i]};
    double result = slack[0] || slack[1] ? carried(n, from, x, slack, value) : 0;
    if (n->op == OP_BITCAST)
        return dtype_is_float(from) && isnan(x[0].f) ? INFINITY : result;
    if (dtype_is_float(to) && !(ops[n->op].properties & EXACT) && !op_is_identity(n->op))
        result += (dtype_is_half(to) ? 1 : 5) * last_place(to, value.f);
    return dtype_is_float(to) ? bounded(to, value.f, result) : result;
}

// Runs `n` with doubles in place of its operands, except for indices.
static double *on_doubles(arena *a, const node *n, op o, const expected *in,
                          double *const *values) {
    node wide = *n;
    wide.op = o;
    wide.type.dtype = FRIT_F64;
    type *types = NEW_ARRAY(a, type, n->arity);
    dense *operands = NEW_ARRAY(a, dense, n->arity);
    for (int k = 0; k < n->arity; k++) {
        types[k] = type_as(in[k].type, FRIT_F64);
        bool index = ops[n->op].rule == RULE_INDEX && k == 1;
        operands[k] =
            index ? (dense){in[k].type, in[k].data} : (dense){&types[k], (char *)values[k]};
    }
    double *result = NEW_ARRAY(a, double, type_count(&n->type));
    arena_require(a, evaluate_node(&wide, operands, (dense){&wide.type, (char *)result}));
    return result;
}

static double *on_slack(arena *a, const node *n, op o, const expected *in) {
    double **slack = NEW_ARRAY(a, double *, n->arity);
    for (int k = 0; k < n->arity; k++)
        slack[k] = in[k].slack;
    return on_doubles(a, n, o, in, slack);
}

static double *mapped(arena *a, const expected *e, double (*f)(double x, double slack)) {
    double *result = NEW_ARRAY(a, double, type_count(e->type));
    for (int64_t i = 0, count = type_count(e->type); i < count; i++)
        result[i] = f(element(e, i).f, e->slack[i]);
    return result;
}

static double magnitude(double x, double slack) { return isfinite(x) ? fabs(x) + slack : slack; }
static double reach(double x, double slack) { return fabs(x) + slack; }
static double relative(double x, double slack) { return slack ? slack / fabs(x) : 0; }
static double log_size(double x, double slack) {
    return x && isfinite(x) ? fabs(log(fabs(x))) : slack;
}

static bool any_above(const double *values, const type *t, double level) {
    for (int64_t i = 0, count = type_count(t); i < count; i++)
        if (!(values[i] <= level))
            return true;
    return false;
}

bool any_slack(const expected *e) { return any_above(e->slack, e->type, 0); }

// The slack that the operands of a contraction bring.
static double *contraction_slack(arena *a, const node *n, const expected *in) {
    double *slack = NEW_ARRAY(a, double, type_count(&n->type));
    for (int k = 0; k < 2; k++) {
        if (!any_slack(&in[k]))
            continue;
        double *factors[2];
        factors[k] = in[k].slack;
        factors[!k] = mapped(a, &in[!k], reach);
        const double *part = on_doubles(a, n, n->op, in, factors);
        for (int64_t i = 0, count = type_count(&n->type); i < count; i++)
            slack[i] += part[i];
    }
    return slack;
}

static double is_zero(double x, double slack) { return x == 0 && !isinf(slack); }
static double is_not_finite(double x, double slack) { return !isfinite(x) || isinf(slack); }
static double is_weight(double x, double slack) { return x != 0 || slack; }

// A product may skip the terms that a mask has made zero, whatever they meet. And it may divide
// after it has summed, as attention does, and then overflows if the plain sum does.
static void open_for_shortcuts(arena *a, const node *n, const expected *in, double *slack) {
    for (int k = 0; k < 2; k++) {
        for (int divides = 0; divides < 2; divides++) {
            if (!(in[k].origin & (divides ? FROM_DIVISION : FROM_MASK)))
                continue;
            double *factors[2];
            factors[k] = mapped(a, &in[k], divides ? is_weight : is_zero);
            factors[!k] = mapped(a, &in[!k], divides ? magnitude : is_not_finite);
            double most = divides ? formats[n->type.dtype].largest : 0;
            if (!any_above(factors[!k], in[!k].type, most / (double)type_count(in[!k].type)))
                continue;
            const double *sum = on_doubles(a, n, n->op, in, factors);
            for (int64_t i = 0, count = type_count(&n->type); i < count; i++)
                slack[i] = sum[i] > most ? INFINITY : slack[i];
        }
    }
}

enum { LONGEST_BLOCK = 320 };

// Any order of adding is right. Rounding errors mostly cancel, so even a long plain loop loses far
// less than a unit for each term. But equal terms all round one way within a block of a sum.
static double *sum_slack(arena *a, const node *n, const expected *in, const expected *out) {
    frit_dtype d = n->type.dtype;
    double *sizes[3] = {0};
    int64_t terms = 0;
    for (int k = 0; k < n->arity; k++) {
        terms = max64(terms, type_count(in[k].type));
        if (in[k].type->dtype == d)
            sizes[k] = mapped(a, &in[k], magnitude);
    }
    bool rounds_as_it_goes = n->op == OP_SCATTER_ADD || !dtype_is_half(d);
    double block =
        n->op == OP_SUM ? (double)min64(terms / max64(type_count(&n->type), 1), LONGEST_BLOCK) : 0;
    double share =
        formats[rounds_as_it_goes ? d : FRIT_F32].epsilon *
        (8 + block / 8 +
         (double)terms / (n->op == OP_SUM ? 2048 : 8) / sqrt((double)type_count(&n->type) + 1));
    // Each product that underflows may be off by half of the smallest number.
    double products = n->op == OP_CONTRACT && !dtype_is_half(d) ? (double)terms : 0;
    double underflow = (4 + products / 2) * formats[d].smallest;
    double *slack = n->op == OP_CONTRACT ? contraction_slack(a, n, in) : on_slack(a, n, n->op, in);
    const double *size = on_doubles(a, n, n->op, in, sizes);
    for (int64_t i = 0, count = type_count(&n->type); i < count; i++) {
        slack[i] += share * size[i] + underflow + last_place(d, element(out, i).f);
        slack[i] = isinf(size[i]) ? INFINITY : bounded(d, size[i], slack[i]);
    }
    if (n->op == OP_CONTRACT)
        open_for_shortcuts(a, n, in, slack);
    return slack;
}

static double *product_slack(arena *a, const node *n, const expected *in, const expected *out) {
    frit_dtype d = n->type.dtype;
    double terms = (double)type_count(in->type) / (double)type_count(&n->type);
    double *slack = on_doubles(a, n, OP_SUM, in, (double *[]){mapped(a, in, relative)});
    const double *range = on_doubles(a, n, OP_SUM, in, (double *[]){mapped(a, in, log_size)});
    for (int64_t i = 0, count = type_count(&n->type); i < count; i++) {
        double value = element(out, i).f;
        bool safe = slack[i] < 0.01 && range[i] < 0.8 * log(formats[d].largest);
        slack[i] =
            safe ? 2 * magnitude(value, 0) * slack[i] + terms * last_place(d, value) : INFINITY;
    }
    return slack;
}

static double *trimmed_slack(arena *a, const node *n, const expected *in) {
    int64_t count = type_count(&n->type), strides[MAX_RANK];
    double *slack = arena_copy(a, in[0].slack, (size_t)count, sizeof *slack);
    type_strides(&n->type, strides);
    for (int64_t i = 0; i < count; i++)
        if (i / strides[n->axis] % n->type.dims[n->axis] >= element(&in[1], 0).i)
            slack[i] = INFINITY;
    return slack;
}

double *slack_of(arena *a, const node *n, const expected *in, const expected *out) {
    int64_t count = type_count(&n->type);
    op_rule rule = ops[n->op].rule;
    bool floats = dtype_is_float(n->type.dtype);
    double *slack = NEW_ARRAY(a, double, count);
    if (op_is_elementwise(n->op)) {
        for (int64_t i = 0; i < count; i++)
            slack[i] = elementwise_slack(n, in, i, element(out, i));
        return slack;
    }
    if (n->op == OP_TRIM)
        return trimmed_slack(a, n, in);
    if (rule == RULE_INDEX && any_slack(&in[1])) {
        fill(slack, &n->type, INFINITY);
        return slack;
    }
    if (rule == RULE_MOVE || n->op == OP_GATHER || n->op == OP_SCATTER)
        return on_slack(a, n, n->op, in);
    if (n->op == OP_AMAX || n->op == OP_AMIN) {
        slack = on_slack(a, n, OP_AMAX, in);
        for (int64_t i = 0; i < count; i++)
            slack[i] = fmax(slack[i], floats && element(out, i).f == 0 ? EITHER_SIGN : 0);
        return slack;
    }
    if (floats && rule != RULE_SOURCE)
        return (n->op == OP_PROD ? product_slack : sum_slack)(a, n, in, out);
    bool open = n->op == OP_EMPTY;
    for (int k = 0; k < n->arity; k++)
        open = open || any_slack(&in[k]);
    fill(slack, &n->type, open ? INFINITY : 0);
    return slack;
}

void allow_other_order(const expected *sum, const expected *first) {
    frit_dtype d = sum->type->dtype;
    for (int64_t i = 0, count = type_count(sum->type); i < count; i++) {
        double size = magnitude(element(sum, i).f, 0) + magnitude(element(first, i).f, 0);
        sum->slack[i] = bounded(d, size, sum->slack[i] + 2 * last_place(d, size));
    }
}
