// Runs of about the square root of the steps need the least memory, at the price of taking each
// step once more. Each of the two recurrences is cut again if its own tape is still too large.
#include "passes/derive/tape_budget.h"

#include "base/integer.h"
#include "ir/graph/build.h"
#include "ir/graph/recurrence.h"
#include "ir/target/tuning.h"
#include "passes/derive/subgraph.h"

#include <math.h>

static bool needs_runs(const callee *c) {
    const recurrence *form = c->recurrence;
    double bytes = 0;
    for (int i = 0; i < form->carries; i++)
        bytes += (double)type_bytes(type_at(c->body, c->body->params.at[i]));
    // Runs give rows, and what is stacked, one more axis.
    for (int i = 0; i < form->carries + form->rows; i++)
        if (type_at(c->body, c->body->params.at[i])->rank + 2 > MAX_RANK)
            return false;
    vec_each (r, &c->body->outputs)
        if (type_at(c->body, *r)->rank + 2 > MAX_RANK)
            return false;
    return form->steps != UNBOUNDED && form->steps > SHORT_TAPE &&
           bytes * (double)form->steps > TAPE_BYTES;
}

// A divisor leaves no steps over, which would need a recurrence of their own.
static int64_t run_length(int64_t steps) {
    int64_t root = (int64_t)sqrt((double)steps);
    for (int64_t length = root; length > max64(root / 4, root - SHORT_TAPE * 1024); length--)
        if (steps % length == 0)
            return length;
    return root;
}

static ref *take_runs(graph *g, const callee *c, int64_t runs, int64_t length,
                      const ref *operands) {
    const recurrence *form = c->recurrence;
    recurrence_builder b = recurrence_begin(g, &(recurrence){runs, .reverse = form->reverse});
    ref *seen = refs_new(g, c->body->params.count);
    for (int i = 0; i < c->body->params.count; i++) {
        ref operand = operands[i];
        if (role_of(form, i) == ROLE_ROWS) {
            type run = type_resized(type_at(g, operand), 0, length);
            operand = g_reshape(g, operand, (type[]){type_of_rows(&run, runs)});
        }
        seen[i] = recurrence_take(&b, role_of(form, i), operand);
    }
    b.flag = form->conditional ? seen[0] : NO_REF;
    ref *results = call_for_steps(b.body, c, length, seen);
    recurrence_end_with(&b, seen, form->carries, results, c->body->outputs.count);
    for (int i = form->carries; i < c->body->outputs.count; i++)
        results[i] = g_reshape(
            g, results[i],
            (type[]){type_of_rows(type_at(c->body, c->body->outputs.at[i]), runs * length)});
    return results;
}

static ref *with_rows(graph *g, const callee *c, const ref *operands, int64_t start,
                      int64_t count) {
    ref *part = refs_join(g, operands, c->body->params.count, NULL, 0);
    for (int i = c->recurrence->carries; i < c->recurrence->carries + c->recurrence->rows; i++)
        part[i] = g_slice(g, part[i], 0, start, count);
    return part;
}

const graph *in_runs(arena *a, const callee *c) {
    if (!needs_runs(c))
        return NULL;
    const recurrence *form = c->recurrence;
    graph *g = graph_new(a);
    ref *operands = refs_new(g, c->body->params.count);
    for (int i = 0; i < c->body->params.count; i++)
        operands[i] = graph_param(g, (type[]){callee_operand_type(c, i)}, false);
    int64_t length = run_length(form->steps), over = form->steps % length,
            most = form->steps - over;
    const ref *first = take_runs(g, c, most / length, length,
                                 with_rows(g, c, operands, form->reverse ? over : 0, most));
    for (int i = 0; i < form->carries; i++)
        operands[i] = first[i];
    const ref *rest =
        over ? call_for_steps(g, c, over, with_rows(g, c, operands, form->reverse ? 0 : most, over))
             : first;
    for (int i = 0; i < c->body->outputs.count; i++) {
        ref parts[] = {form->reverse ? rest[i] : first[i], form->reverse ? first[i] : rest[i]};
        graph_output(g, i < form->carries || !over ? rest[i] : g_cat(g, parts, 2, 0));
    }
    return g;
}
