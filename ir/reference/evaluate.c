// Running a graph node by node. Each value gets heap memory of its own, and gives it back after its
// last reader.
#include "ir/reference/evaluate.h"

#include "ir/graph/recurrence.h"
#include "ir/reference/node.h"

#include <stdlib.h>
#include <string.h>

// What is known of one node. A call's memory is a table of its outputs, followed by those outputs.
typedef struct cell {
    char *data;
    bool owned;
    int readers; // that are needed and have yet to run, outputs included
} cell;

typedef frit_status poll_function(void);

static void count_readers(const graph *g, cell *cells) {
    for (int i = 0; i < g->outputs.count; i++)
        cells[g->outputs.at[i]].readers++;
    for (ref r = g->nodes.count - 1; r >= 0; r--)
        for (int i = 0; cells[r].readers && i < node_at(g, r)->arity; i++)
            cells[node_at(g, r)->in[i]].readers++;
}

static frit_status allocate(cell *s, size_t bytes) {
    s->data = calloc(bytes ? bytes : 1, 1);
    s->owned = true;
    return s->data ? FRIT_OK : fail_memory();
}

static void discard(cell *s) {
    if (s->owned)
        free(s->data);
    *s = (cell){0};
}

static size_t output_bytes(const graph *g, int i) {
    return (size_t)type_bytes(type_at(g, g->outputs.at[i]));
}

// NOLINTBEGIN(misc-no-recursion): callees nest at most MAX_CALL_DEPTH deep.
static frit_status run_recurrence(const callee *c, const void **params, void **results,
                                  poll_function *poll) {
    const graph *body = c->body;
    const recurrence *r = c->recurrence;
    for (int i = 0; i < r->carries; i++)
        if (output_bytes(body, i))
            params[i] = memcpy(results[i], params[i], output_bytes(body, i));
    // Each step's own parameters and outputs follow those of the whole.
    const void **seen = params + body->params.count;
    void **made = results + body->outputs.count;
    for (int64_t done = 0; done < r->steps; done++) {
        if (r->conditional && !memchr(results[0], true, output_bytes(body, 0)))
            break;
        int64_t position = r->reverse ? r->steps - 1 - done : done;
        for (int i = 0; i < body->params.count; i++)
            seen[i] = role_of(r, i) != ROLE_ROWS
                          ? params[i]
                          : (const char *)params[i] +
                                position * type_bytes(type_at(body, body->params.at[i]));
        for (int i = 0; i < body->outputs.count; i++)
            made[i] = (char *)results[i] +
                      (i < r->carries ? 0 : (size_t)position * output_bytes(body, i));
        TRY(poll ? poll() : FRIT_OK);
        TRY(evaluate_polling(body, seen, made, poll));
    }
    return FRIT_OK;
}

static size_t result_bytes(const callee *c, int i) {
    return (size_t)type_bytes((type[]){callee_result_type(c, i)});
}

static frit_status run_call(const node *n, const cell *cells, cell *s, poll_function *poll) {
    const callee *c = n->callee;
    size_t count = (size_t)c->body->outputs.count, pointers = 2 * (count + (size_t)n->arity);
    size_t bytes = pointers * sizeof(void *);
    for (int i = 0; i < c->body->outputs.count; i++)
        if (__builtin_add_overflow(bytes, result_bytes(c, i), &bytes))
            return fail_memory();
    TRY(allocate(s, bytes));
    void **outputs = (void **)s->data;
    const void **params = (const void **)outputs + 2 * count;
    char *next = (char *)(outputs + pointers);
    for (int i = 0; i < c->body->outputs.count; next += result_bytes(c, i++))
        outputs[i] = next;
    for (int i = 0; i < n->arity; i++)
        params[i] = cells[n->in[i]].data;
    return c->recurrence ? run_recurrence(c, params, outputs, poll)
                         : evaluate_polling(c->body, params, outputs, poll);
}

static frit_status run_primitive(const graph *g, const node *n, const cell *cells, cell *s) {
    TRY(allocate(s, (size_t)type_bytes(&n->type)));
    dense few[3];
    dense *in = n->arity <= 3 ? few : calloc((size_t)n->arity, sizeof *in);
    if (!in)
        return fail_memory();
    for (int i = 0; i < n->arity; i++)
        in[i] = (dense){type_at(g, n->in[i]), cells[n->in[i]].data};
    frit_status status = evaluate_node(n, in, (dense){&n->type, s->data});
    if (in != few)
        free(in);
    return status;
}

static frit_status take_copy(cell *s, const void *source, const type *t) {
    size_t bytes = (size_t)type_bytes(t);
    TRY(allocate(s, bytes));
    if (bytes)
        memcpy(s->data, source, bytes);
    return FRIT_OK;
}

static frit_status run_node(const graph *g, ref r, const void *const *params, cell *cells,
                            poll_function *poll) {
    const node *n = node_at(g, r);
    switch (n->op) {
    case OP_PARAM: cells[r].data = (char *)params[n->param.index]; return FRIT_OK;
    case OP_CALL: return run_call(n, cells, &cells[r], poll);
    case OP_RESULT:
        return take_copy(&cells[r], ((void **)cells[n->in[0]].data)[n->result], &n->type);
    default: return run_primitive(g, n, cells, &cells[r]);
    }
}

static frit_status run_nodes(const graph *g, const void *const *params, cell *cells,
                             poll_function *poll) {
    for (ref r = 0; r < g->nodes.count; r++) {
        if (!cells[r].readers)
            continue;
        TRY(run_node(g, r, params, cells, poll));
        const node *n = node_at(g, r);
        for (int i = 0; i < n->arity; i++)
            if (--cells[n->in[i]].readers == 0)
                discard(&cells[n->in[i]]);
    }
    // A parameter that is also an output might be overwritten by an earlier output.
    for (int i = 0; i < g->outputs.count; i++) {
        ref r = g->outputs.at[i];
        if (!cells[r].owned)
            TRY(take_copy(&cells[r], cells[r].data, type_at(g, r)));
    }
    return FRIT_OK;
}

frit_status evaluate_polling(const graph *g, const void *const *params, void *const *outputs,
                             poll_function *poll) {
    cell *cells = calloc((size_t)g->nodes.count + 1, sizeof *cells);
    if (!cells)
        return fail_memory();
    count_readers(g, cells);
    frit_status status = run_nodes(g, params, cells, poll);
    for (int i = 0; status == FRIT_OK && i < g->outputs.count; i++)
        if (output_bytes(g, i))
            memcpy(outputs[i], cells[g->outputs.at[i]].data, output_bytes(g, i));
    for (ref r = 0; r < g->nodes.count; r++)
        discard(&cells[r]);
    free(cells);
    return status;
}
// NOLINTEND(misc-no-recursion)

frit_status evaluate_graph(const graph *g, const void *const *params, void *const *outputs) {
    return evaluate_polling(g, params, outputs, NULL);
}
