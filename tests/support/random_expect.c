// What a graph must give: the evaluator's values, each with its slack, through calls and loops.
#include "ir/graph/callee.h"
#include "ir/reference/node.h"
#include "tests/support/random_slack.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static unsigned origin_of(const node *n, const expected *in) {
    unsigned origin = n->op == OP_IOTA ? FROM_POSITIONS : n->op == OP_DIV ? FROM_DIVISION : 0;
    bool passes_on = op_is_elementwise(n->op) || ops[n->op].rule == RULE_MOVE;
    for (int k = 0; passes_on && k < n->arity; k++)
        origin |= in[k].origin;
    return origin | (n->op == OP_WHERE && in[0].origin & FROM_POSITIONS ? FROM_MASK : 0);
}

static expected expect_node(arena *a, const node *n, const expected *in) {
    expected out = {&n->type, arena_alloc(a, (size_t)type_bytes(&n->type), 1), NULL};
    dense *operands = NEW_ARRAY(a, dense, n->arity);
    for (int k = 0; k < n->arity; k++)
        operands[k] = (dense){in[k].type, in[k].data};
    arena_require(a, evaluate_node(n, operands, (dense){out.type, out.data}));
    out.slack = slack_of(a, n, in, &out);
    out.origin = origin_of(n, in);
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

// Such a carry is a sum over the steps, which may be taken in any order.
static bool is_running_sum(const graph *body, int carry) {
    const node *next = node_at(body, body->outputs.at[carry]);
    ref sum = body->params.at[carry];
    return next->op == OP_ADD && (next->in[0] == sum || next->in[1] == sum) &&
           (next->type.dtype == FRIT_F32 || next->type.dtype == FRIT_F64);
}

// The unrolled program. After a flag that may go either way, the results may be anything.
static const expected *expect_recurrence(arena *a, const node *n, const expected *in) {
    const graph *body = n->callee->body;
    const recurrence *form = n->callee->recurrence;
    expected *seen = arena_copy(a, in, (size_t)n->arity, sizeof *in);
    expected *results = NEW_ARRAY(a, expected, body->outputs.count);
    for (int i = 0; i < body->outputs.count; i++)
        results[i] = i < form->carries ? in[i] : zeros(a, callee_result_type(n->callee, i));
    for (int i = 0; i < form->carries; i++) {
        if (!is_running_sum(body, i))
            continue;
        // If it takes no step it still gets the sum of no terms, which turns -0 into 0.
        results[i].slack =
            arena_copy(a, in[i].slack, (size_t)type_count(in[i].type), sizeof(double));
        allow_other_order(&results[i], &in[i]);
    }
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
            if (i < form->carries && is_running_sum(body, i))
                allow_other_order(&place, &in[i]);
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
