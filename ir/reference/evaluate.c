// Running a graph node by node. Each value gets heap memory of its own, and gives it back after its
// last reader.
#include "ir/reference/evaluate.h"

#include "ir/graph/callee.h"
#include "ir/reference/node.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// What is known of one node. A call's memory is a table of its outputs, followed by those outputs.
typedef struct slot {
    char *data;
    bool owned;
    int readers; // that are needed and have yet to run, outputs included
} slot;

static void count_readers(const graph *g, slot *slots) {
    for (int i = 0; i < g->outputs.count; i++)
        slots[g->outputs.at[i]].readers++;
    for (ref r = g->nodes.count - 1; r >= 0; r--)
        for (int i = 0; slots[r].readers && i < node_at(g, r)->arity; i++)
            slots[node_at(g, r)->in[i]].readers++;
}

static frit_status allocate(slot *s, size_t bytes) {
    s->data = calloc(bytes ? bytes : 1, 1);
    s->owned = true;
    return s->data ? FRIT_OK : fail_memory();
}

static void discard(slot *s) {
    if (s->owned)
        free(s->data);
    *s = (slot){0};
}

static size_t output_bytes(const graph *g, int i) {
    return (size_t)type_bytes(type_at(g, g->outputs.at[i]));
}

// NOLINTBEGIN(misc-no-recursion): callees nest at most MAX_CALL_DEPTH deep.
static frit_status run_call(const node *n, const slot *slots, slot *s) {
    const graph *body = n->callee->body;
    size_t pointers = (size_t)body->outputs.count + (size_t)n->arity;
    size_t bytes = pointers * sizeof(void *);
    for (int i = 0; i < body->outputs.count; i++)
        if (__builtin_add_overflow(bytes, output_bytes(body, i), &bytes))
            return fail_memory();
    TRY(allocate(s, bytes));
    void **outputs = (void **)s->data;
    const void **params = (const void **)outputs + body->outputs.count;
    char *next = (char *)(outputs + pointers);
    for (int i = 0; i < body->outputs.count; next += output_bytes(body, i++))
        outputs[i] = next;
    for (int i = 0; i < n->arity; i++)
        params[i] = slots[n->in[i]].data;
    return evaluate_graph(body, params, outputs);
}

static frit_status run_primitive(const graph *g, const node *n, const slot *slots, slot *s) {
    TRY(allocate(s, (size_t)type_bytes(&n->type)));
    dense few[3];
    dense *in = n->arity <= 3 ? few : calloc((size_t)n->arity, sizeof *in);
    if (!in)
        return fail_memory();
    for (int i = 0; i < n->arity; i++)
        in[i] = (dense){type_at(g, n->in[i]), slots[n->in[i]].data};
    frit_status status = evaluate_node(n, in, (dense){&n->type, s->data});
    if (in != few)
        free(in);
    return status;
}

static frit_status take_copy(slot *s, const void *source, const type *t) {
    size_t bytes = (size_t)type_bytes(t);
    TRY(allocate(s, bytes));
    if (bytes)
        memcpy(s->data, source, bytes);
    return FRIT_OK;
}

static frit_status run_node(const graph *g, ref r, const void *const *params, slot *slots) {
    const node *n = node_at(g, r);
    switch (n->op) {
    case OP_PARAM: slots[r].data = (char *)params[n->param.index]; return FRIT_OK;
    case OP_CALL: return run_call(n, slots, &slots[r]);
    case OP_RESULT:
        return take_copy(&slots[r], ((void **)slots[n->in[0]].data)[n->result], &n->type);
    default: return run_primitive(g, n, slots, &slots[r]);
    }
}

static frit_status run_nodes(const graph *g, const void *const *params, slot *slots) {
    for (ref r = 0; r < g->nodes.count; r++) {
        if (!slots[r].readers)
            continue;
        TRY(run_node(g, r, params, slots));
        const node *n = node_at(g, r);
        for (int i = 0; i < n->arity; i++)
            if (--slots[n->in[i]].readers == 0)
                discard(&slots[n->in[i]]);
    }
    // A parameter that is also an output might be overwritten by an earlier output.
    for (int i = 0; i < g->outputs.count; i++) {
        ref r = g->outputs.at[i];
        if (!slots[r].owned)
            TRY(take_copy(&slots[r], slots[r].data, type_at(g, r)));
    }
    return FRIT_OK;
}

frit_status evaluate_graph(const graph *g, const void *const *params, void *const *outputs) {
    slot *slots = calloc((size_t)g->nodes.count + 1, sizeof *slots);
    if (!slots)
        return fail_memory();
    count_readers(g, slots);
    frit_status status = run_nodes(g, params, slots);
    for (int i = 0; status == FRIT_OK && i < g->outputs.count; i++)
        if (output_bytes(g, i))
            memcpy(outputs[i], slots[g->outputs.at[i]].data, output_bytes(g, i));
    for (ref r = 0; r < g->nodes.count; r++)
        discard(&slots[r]);
    free(slots);
    return status;
}
// NOLINTEND(misc-no-recursion)

frit_status fail_check(const check *c, int64_t value) {
    if (c->kind == CHECK_DIVISOR)
        return fail(FRIT_ERROR_ZERO_DIVISION, "%s: integer division by zero", c->who);
    return fail(FRIT_ERROR_INDEX,
                "%s: index %" PRId64 " is out of range: it must be at least %" PRId64
                " and below %" PRId64,
                c->who, value, c->low, c->high);
}
