// All of a graph's names are defined before any is looked up, so the file's order does not matter.
// A name that an inner graph takes from an outer one is a need of the node that holds it.
#include "import/onnx/file/resolve.h"

#include "import/onnx/file/names.h"

typedef struct name_scope {
    struct name_scope *outer;
    name_table slots;
    onnx_node *node; // the one being resolved, or NULL
} name_scope;

typedef struct resolver {
    arena *arena;
    onnx_function *function;
    int_vec makers; // by slot: the index in its graph of the node that fills it, or -1
} resolver;

static int define(resolver *r, name_scope *scope, const char *name, onnx_constant *c, int maker) {
    if (!*name)
        return NO_SLOT;
    if (name_find(&scope->slots, name))
        MALFORMED_MODEL(r->arena, "the name \"%s\" is given to two values", name);
    name_slot(r->arena, &scope->slots, name)->number = r->makers.count;
    vec_push(r->arena, &r->function->slots, c);
    vec_push(r->arena, &r->makers, maker);
    return r->makers.count - 1;
}

static int look_up(resolver *r, name_scope *scope, const char *name) {
    for (name_scope *s = scope; s; s = s->outer) {
        const map_value *found = name_find(&s->slots, name);
        if (found && s->node)
            vec_push(r->arena, &s->node->needs, (int)found->number);
        if (found)
            return (int)found->number;
    }
    if (scope->node)
        MALFORMED_MODEL(r->arena, "the node \"%s\" reads \"%s\", which nothing defines",
                        scope->node->name, name);
    MALFORMED_MODEL(r->arena, "nothing defines the output \"%s\"", name);
}

// A depth-first search with a stack of its own. It keeps an order that is already right.
static void put_in_order(resolver *r, onnx_graph *g) {
    enum { UNSEEN, OPEN, PLACED };
    arena *a = r->arena;
    int count = g->nodes.count, placed = 0;
    onnx_node **nodes = arena_copy(a, g->nodes.at, count, sizeof *nodes);
    int *states = NEW_ARRAY(a, int, count), *followed = NEW_ARRAY(a, int, count);
    int *stack = NEW_ARRAY(a, int, count);
    for (int root = 0; root < count; root++) {
        stack[0] = root;
        for (int depth = states[root] == UNSEEN; depth;) {
            int n = stack[depth - 1];
            states[n] = OPEN;
            if (followed[n] == nodes[n]->needs.count) {
                states[n] = PLACED;
                g->nodes.at[placed++] = nodes[stack[--depth]];
                continue;
            }
            int maker = r->makers.at[nodes[n]->needs.at[followed[n]++]];
            if (maker >= 0 && states[maker] == OPEN)
                MALFORMED_MODEL(a, "the graph has a cycle through the node \"%s\"",
                                nodes[maker]->name);
            if (maker >= 0 && states[maker] == UNSEEN)
                stack[depth++] = maker;
        }
    }
}

static void define_all(resolver *r, name_scope *scope, onnx_graph *g) {
    vec_each (c, &g->constants)
        define(r, scope, (*c)->name, *c, -1);
    int kept = 0;
    vec_each (port, &g->inputs) {
        const map_value *given = name_find(&scope->slots, port->shown.name);
        if (given && r->function->slots.at[given->number])
            continue; // Old files list every initialiser as an input.
        port->slot = define(r, scope, port->shown.name, NULL, -1);
        g->inputs.at[kept++] = *port;
    }
    g->inputs.count = kept;
    for (int i = 0; i < g->nodes.count; i++) {
        onnx_node *n = g->nodes.at[i];
        n->outputs = NEW_ARRAY(r->arena, int, n->output_names.count);
        for (int k = 0; k < n->output_names.count; k++)
            n->outputs[k] = define(r, scope, n->output_names.at[k], NULL, i);
    }
}

static void resolve_graph(resolver *r, name_scope *outer, onnx_graph *g) {
    name_scope scope = {outer};
    define_all(r, &scope, g);
    vec_each (each, &g->nodes) {
        onnx_node *n = scope.node = *each;
        n->inputs = NEW_ARRAY(r->arena, int, n->input_names.count);
        for (int k = 0; k < n->input_names.count; k++) {
            const char *name = n->input_names.at[k];
            n->inputs[k] = *name ? look_up(r, &scope, name) : NO_SLOT;
        }
        vec_each (attribute, &n->attributes)
            if (attribute->graph)
                resolve_graph(r, &scope, attribute->graph);
    }
    scope.node = NULL;
    vec_each (port, &g->outputs)
        port->slot = look_up(r, &scope, port->shown.name);
    put_in_order(r, g);
}

void function_resolve(arena *a, onnx_function *f) {
    resolve_graph(&(resolver){a, f}, NULL, &f->graph);
}
