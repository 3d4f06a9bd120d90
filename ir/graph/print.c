// Graphs as text, a line for each node:
//
//     %2 = view %0 [i1, 2*i0 + 1] : f32[2, 3]
#include "base/integer.h"
#include "ir/graph/recurrence.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The fewest digits that read back the same, with a point whatever the locale.
static void print_float(text *out, double value, frit_dtype d) {
    char digits[48];
    for (int precision = 6; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (scalar_cast((scalar){.f = strtod(digits, NULL)}, FRIT_F64, d).f == value)
            break;
    }
    const char *plain = "0123456789+-einfa";
    size_t whole = strspn(digits, plain);
    text_append(out, digits, whole);
    if (digits[whole])
        text_printf(out, ".%s", digits + whole + strcspn(digits + whole, plain));
}

static void print_term(text *out, int64_t factor, bool first) {
    const char *plus = first ? "" : " + ";
    const char *minus = first ? "-" : " - ";
    text_printf(out, "%s%" PRId64, factor < 0 ? minus : plus, abs64(factor));
}

static void print_view_axis(text *out, const view_axis *axis) {
    bool first = true;
    text_put(out, axis->divisor > 1 ? "(" : "");
    for (int i = 0; i < MAX_RANK; i++) {
        if (!axis->step[i])
            continue;
        if (axis->step[i] == 1) {
            text_printf(out, "%si%d", first ? "" : " + ", i);
        } else {
            print_term(out, axis->step[i], first);
            text_printf(out, "*i%d", i);
        }
        first = false;
    }
    if (axis->offset || first)
        print_term(out, axis->offset, first);
    if (axis->divisor > 1)
        text_printf(out, ") / %" PRId64, axis->divisor);
}

static void print_map(text *out, const node *n) {
    text_put(out, " [");
    for (int a = 0; a < n->map_rank; a++) {
        text_put(out, a ? ", " : "");
        print_view_axis(out, &n->map[a]);
    }
    text_put(out, "]");
}

static void print_labels(text *out, const char *before, const uint8_t *labels, const type *t) {
    text_put(out, before);
    for (int i = 0; i < t->rank; i++)
        text_printf(out, "%c", 'a' + labels[i]);
}

static void print_recurrence(text *out, const recurrence *r) {
    if (r->steps != UNBOUNDED)
        text_printf(out, ", %s%" PRId64 " times", r->conditional ? "at most " : "", r->steps);
    text_printf(out, "%s%s, carrying %d, with rows of %d",
                r->conditional ? ", while its flag holds" : "", r->reverse ? ", backwards" : "",
                r->carries, r->rows);
}

static void print_attributes(text *out, const graph *g, const node *n) {
    op_rule rule = ops[n->op].rule;
    if (n->op == OP_PARAM) {
        text_printf(out, " %d%s", n->param.index, n->param.by_value ? " by value" : "");
    } else if (n->op == OP_CONST && dtype_is_float(n->type.dtype)) {
        text_put(out, " ");
        print_float(out, n->value.f, n->type.dtype);
    } else if (n->op == OP_CONST) {
        text_printf(out, " %" PRId64, n->value.i);
    } else if (node_has_tag(n)) {
        text_printf(out, " tag %" PRIu64, n->tag);
    } else if (n->op == OP_WHERE && n->dispensable) {
        text_put(out, " dispensable");
    } else if (n->op == OP_CHECK && n->check.kind != CHECK_DIVISOR) {
        text_printf(out, " in [%" PRId64 ", %" PRId64 ")", n->check.low, n->check.high);
    } else if (n->op == OP_CHECK) {
        text_put(out, " not zero");
    } else if (n->op == OP_VIEW || n->op == OP_UPDATE) {
        print_map(out, n);
    } else if (n->op == OP_CONTRACT) {
        print_labels(out, " ", n->labels.left, type_at(g, n->in[0]));
        print_labels(out, ",", n->labels.right, type_at(g, n->in[1]));
        print_labels(out, "->", n->labels.result, &n->type);
    } else if (n->op == OP_CALL) {
        text_printf(out, " of %d nodes", n->callee->body->nodes.count);
        if (recurrence_of(n))
            print_recurrence(out, recurrence_of(n));
    } else if (n->op == OP_RESULT) {
        text_printf(out, " number %d", n->result);
    } else if (rule == RULE_REDUCE) {
        text_put(out, " over");
        each_bit (axis, n->axes)
            text_printf(out, " %d", axis);
    } else if (rule == RULE_ALONG || rule == RULE_INDEX || n->op == OP_IOTA || n->op == OP_CAT) {
        bool descending = n->op == OP_ARGSORT && n->descending;
        text_printf(out, " along %d%s", n->axis, descending ? " descending" : "");
    }
}

void node_print(text *out, const graph *g, ref r) {
    const node *n = node_at(g, r);
    text_printf(out, "%%%d = %s", r, ops[n->op].name);
    for (int i = 0; i < n->arity; i++)
        text_printf(out, "%s %%%d", i ? "," : "", n->in[i]);
    print_attributes(out, g, n);
    if (n->op != OP_CALL)
        text_printf(out, " : %s", type_name(&n->type).text);
}

void graph_print(text *out, const graph *g) {
    for (ref r = 0; r < g->nodes.count; r++) {
        node_print(out, g, r);
        text_put(out, "\n");
    }
    text_put(out, "return");
    for (int i = 0; i < g->outputs.count; i++)
        text_printf(out, "%s %%%d", i ? "," : "", g->outputs.at[i]);
    text_put(out, "\n");
}
