// How far a correct result may be from the evaluator's. Beside each value goes its slack, element
// by element: none after exact operations, a few units in the last place after a math function, a
// share of the terms' magnitudes after a sum. Slack is then carried through later nodes, and where
// it reaches a jump (a comparison, a pole, an index) it becomes infinite. So a mismatch is always a
// fault, however ill-conditioned the program.
#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/graph/callee.h"
#include "ir/reference/evaluate.h"
#include "ir/reference/node.h"
#include "tests/support/random_graph.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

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

static scalar element(const expected *e, int64_t i) {
    return scalar_load(e->type->dtype, e->data + i * dtype_size(e->type->dtype));
}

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

static bool any_slack(const expected *e) {
    for (int64_t i = 0, count = type_count(e->type); i < count; i++)
        if (e->slack[i])
            return true;
    return false;
}

static void fill(double *slack, const type *t, double value) {
    for (int64_t i = 0, count = type_count(t); i < count; i++)
        slack[i] = value;
}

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
    double *slack = n->op == OP_CONTRACT ? contraction_slack(a, n, in) : on_slack(a, n, n->op, in);
    const double *size = on_doubles(a, n, n->op, in, sizes);
    for (int64_t i = 0, count = type_count(&n->type); i < count; i++) {
        slack[i] += share * size[i] + 4 * formats[d].smallest + last_place(d, element(out, i).f);
        slack[i] = isinf(size[i]) ? INFINITY : bounded(d, size[i], slack[i]);
    }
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

static double *slack_of(arena *a, const node *n, const expected *in, const expected *out) {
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

static expected expect_node(arena *a, const node *n, const expected *in) {
    expected out = {&n->type, arena_alloc(a, (size_t)type_bytes(&n->type), 1), NULL};
    dense *operands = NEW_ARRAY(a, dense, n->arity);
    for (int k = 0; k < n->arity; k++)
        operands[k] = (dense){in[k].type, in[k].data};
    arena_require(a, evaluate_node(n, operands, (dense){out.type, out.data}));
    out.slack = slack_of(a, n, in, &out);
    return out;
}

static const expected *expect_graph(arena *a, const graph *g, const expected *params);

static expected *expect_outputs(arena *a, const graph *g, const expected *params) {
    const expected *all = expect_graph(a, g, params);
    expected *outputs = NEW_ARRAY(a, expected, g->outputs.count);
    for (int i = 0; i < g->outputs.count; i++)
        outputs[i] = all[g->outputs.at[i]];
    return outputs;
}

static expected zeros(arena *a, type t) {
    return (expected){arena_copy(a, &t, 1, sizeof t), NEW_ARRAY(a, char, type_bytes(&t)),
                      NEW_ARRAY(a, double, type_count(&t))};
}

static expected row_of(const expected *rows, const type *row, int64_t position) {
    return (expected){row, rows->data + position * type_bytes(row),
                      rows->slack + position * type_count(row)};
}

static bool any_true(const expected *flag) {
    return memchr(flag->data, 1, (size_t)type_count(flag->type));
}

// The unrolled program. After a flag that may go either way, the results may be anything.
static const expected *expect_recurrence(arena *a, const node *n, const expected *in) {
    const graph *body = n->callee->body;
    const recurrence *form = n->callee->recurrence;
    expected *seen = arena_copy(a, in, (size_t)n->arity, sizeof *in);
    expected *results = NEW_ARRAY(a, expected, body->outputs.count);
    for (int i = 0; i < body->outputs.count; i++)
        results[i] = i < form->carries ? in[i] : zeros(a, callee_result_type(n->callee, i));
    for (int64_t step = 0; step < form->steps; step++) {
        if (form->conditional && any_slack(&seen[0])) {
            for (int i = 0; i < body->outputs.count; i++) {
                results[i].slack = NEW_ARRAY(a, double, type_count(results[i].type));
                fill(results[i].slack, results[i].type, INFINITY);
            }
        }
        if (form->conditional && !any_true(&seen[0]))
            break;
        int64_t position = form->reverse ? form->steps - 1 - step : step;
        for (int i = form->carries; i < form->carries + form->rows; i++)
            seen[i] = row_of(&in[i], type_at(body, body->params.at[i]), position);
        bool open = form->conditional && any_slack(&seen[0]);
        const expected *outputs = expect_outputs(a, body, seen);
        for (int i = 0; i < body->outputs.count; i++) {
            const type *t = outputs[i].type;
            if (i < form->carries)
                results[i] = seen[i] = zeros(a, *t);
            expected place = i < form->carries ? results[i] : row_of(&results[i], t, position);
            memcpy(place.data, outputs[i].data, (size_t)type_bytes(t));
            for (int64_t k = 0; k < type_count(t); k++)
                place.slack[k] = open ? INFINITY : outputs[i].slack[k];
        }
    }
    return results;
}

static const expected *expect_graph(arena *a, const graph *g, const expected *params) {
    expected *all = NEW_ARRAY(a, expected, g->nodes.count);
    const expected **results = NEW_ARRAY(a, const expected *, g->nodes.count);
    for (ref r = 0; r < g->nodes.count; r++) {
        const node *n = node_at(g, r);
        expected *in = NEW_ARRAY(a, expected, n->arity);
        for (int k = 0; k < n->arity; k++)
            in[k] = all[n->in[k]];
        if (n->op == OP_PARAM)
            all[r] = params[n->param.index];
        else if (n->op == OP_CALL)
            results[r] = n->callee->recurrence ? expect_recurrence(a, n, in)
                                               : expect_outputs(a, n->callee->body, in);
        else if (n->op == OP_RESULT)
            all[r] = results[n->in[0]][n->result];
        else
            all[r] = expect_node(a, n, in);
    }
    return all;
}

const expected *expect_nodes(arena *a, const sample *s) {
    expected *params = NEW_ARRAY(a, expected, s->params.count);
    for (int i = 0; i < s->params.count; i++) {
        const type *t = type_at(s->graph, s->graph->params.at[i]);
        params[i] = (expected){t, s->params.at[i], NEW_ARRAY(a, double, type_count(t))};
    }
    return expect_graph(a, s->graph, params);
}

static bool matches(frit_dtype d, scalar got, scalar want, double slack) {
    if (isinf(slack) || got.i == want.i)
        return true;
    return dtype_is_float(d) &&
           (isnan(want.f) ? isnan(got.f) : slack && fabs(got.f - want.f) <= slack);
}

static const char *spelled(arena *a, frit_dtype d, scalar x) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.17g", x.f);
    return dtype_is_float(d) ? arena_printf(a, "%s", digits) : arena_printf(a, "%" PRId64, x.i);
}

const char *first_mismatch(arena *a, const expected *e, const void *actual) {
    frit_dtype d = e->type->dtype;
    expected got = {e->type, (char *)actual, NULL};
    int64_t first = -1;
    int64_t wrong = 0;
    for (int64_t i = type_count(e->type) - 1; i >= 0; i--) {
        bool malformed = d == FRIT_BOOL && !e->slack[i] && (unsigned char)got.data[i] > 1;
        if (malformed || !matches(d, element(&got, i), element(e, i), e->slack[i])) {
            first = i;
            wrong++;
        }
    }
    if (!wrong)
        return NULL;
    return arena_printf(a, "%" PRId64 " wrong in %s; element %" PRId64 " is %s, not %s within %s",
                        wrong, type_name(e->type).text, first, spelled(a, d, element(&got, first)),
                        spelled(a, d, element(e, first)),
                        spelled(a, FRIT_F64, (scalar){.f = e->slack[first]}));
}
