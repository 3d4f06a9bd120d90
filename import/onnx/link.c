// Linking also bounds what a replay can cost: how deep it nests, and how many nodes it visits. A
// few functions that each call the next twice would otherwise stand for billions.
#include "import/onnx/link.h"

#include "base/text.h"
#include "import/onnx/file/names.h"
#include "import/onnx/file/resolve.h"
#include "import/onnx/operators/operators.h"

#include <stdlib.h>
#include <string.h>

// With its functions written out.
typedef struct extent {
    int64_t nodes;
    int depth;
} extent;

typedef struct linked_function {
    onnx_function *function;
    enum { UNSEEN, OPEN, LINKED } state;
    extent extent;
} linked_function;

typedef struct linker {
    arena *arena;
    name_table functions, uses_by_name;
    operator_use_vec uses;
    name_table lacked_types;
    text lacked; // those, listed
} linker;

static extent link_graph(linker *l, onnx_graph *g, int depth);

static const char *function_key(arena *a, const char *type, const char *overload) {
    return *overload ? arena_printf(a, "%s:%s", type, overload) : type;
}

static void lack_type(linker *l, const char *type, const char *name) {
    if (!name_slot(l->arena, &l->lacked_types, type)->number++)
        text_printf(&l->lacked, "; values of type %s (such as \"%.60s\")", type, name);
}

static extent link_function(linker *l, linked_function *f, int depth) {
    if (f->state == OPEN)
        MALFORMED_MODEL(l->arena, "the function %s calls itself", f->function->type);
    if (f->state == UNSEEN) {
        f->state = OPEN;
        function_resolve(l->arena, f->function);
        f->extent = link_graph(l, &f->function->graph, depth);
        f->state = LINKED;
    }
    return f->extent;
}

static const onnx_operator *use_operator(linker *l, const onnx_node *n) {
    map_value *position = name_slot(l->arena, &l->uses_by_name, n->type);
    if (!position->number) {
        vec_push(l->arena, &l->uses, (operator_use){n->type, find_operator(n->type), n->name});
        position->number = l->uses.count;
    }
    l->uses.at[position->number - 1].count++;
    return l->uses.at[position->number - 1].op;
}

static void require_bounded(const linker *l, int64_t nodes, int depth) {
    if (depth > DEEPEST_NESTING)
        arena_fail(l->arena, FRIT_ERROR_LIMIT, "the model nests more than %d deep",
                   DEEPEST_NESTING);
    if (nodes > MOST_NODES)
        arena_fail(l->arena, FRIT_ERROR_LIMIT,
                   "with its functions written out, the model has more than %d nodes", MOST_NODES);
}

static void include(const linker *l, extent *whole, extent part, int depth) {
    whole->nodes += part.nodes;
    whole->depth = part.depth + 1 > whole->depth ? part.depth + 1 : whole->depth;
    require_bounded(l, whole->nodes, depth + whole->depth);
}

static extent link_graph(linker *l, onnx_graph *g, int depth) {
    extent whole = {g->nodes.count, 1};
    require_bounded(l, whole.nodes, depth + 1);
    vec_each (c, &g->constants)
        if (!element_forms[(*c)->type].bits)
            lack_type(l, element_forms[(*c)->type].name, (*c)->name);
    vec_each (each, &g->nodes) {
        onnx_node *n = *each;
        const map_value *own =
            name_find(&l->functions, function_key(l->arena, n->type, n->overload));
        if (own) {
            n->function = ((linked_function *)own->pointer)->function;
            include(l, &whole, link_function(l, own->pointer, depth + 1), depth);
        } else {
            n->op = use_operator(l, n);
        }
        vec_each (attribute, &n->attributes)
            if (attribute->graph)
                include(l, &whole, link_graph(l, attribute->graph, depth + 1), depth);
    }
    return whole;
}

static int most_used_first(const void *first, const void *second) {
    const operator_use *a = first, *b = second;
    return a->count != b->count ? b->count - a->count : strcmp(a->name, b->name);
}

// The names of nodes are cut as short as it takes for a message to hold every operator.
static void require_supported(linker *l) {
    int missing = 0;
    vec_each (use, &l->uses)
        missing += !use->op;
    int room = missing ? 1500 / missing - 40 : 0;
    text list = {l->arena};
    vec_each (use, &l->uses) {
        if (use->op)
            continue;
        size_t length = strlen(use->first_node), kept = room < 8 ? 8 : (size_t)room;
        text_printf(&list, "; %.80s (node \"%s%s\"", use->name, length > kept ? "..." : "",
                    use->first_node + (length > kept ? length - kept : 0));
        text_put(&list,
                 use->count > 1 ? arena_printf(l->arena, " and %d more)", use->count - 1) : ")");
    }
    text_put(&list, text_string(&l->lacked));
    if (list.length)
        MALFORMED_MODEL(l->arena, "the model needs what frit does not have:%s", list.data + 1);
}

operator_use_vec model_link(arena *a, onnx_model *model) {
    linker l = {a, .lacked = {a}};
    vec_each (function, &model->functions) {
        const char *key = function_key(a, (*function)->type, (*function)->overload);
        name_slot(a, &l.functions, key)->pointer =
            arena_copy(a, &(linked_function){*function}, 1, sizeof(linked_function));
    }
    link_function(&l, &(linked_function){&model->main}, 0);
    for (int side = 0; side < 2; side++)
        vec_each (port, side ? &model->main.graph.outputs : &model->main.graph.inputs)
            if (port->unsupported)
                lack_type(&l, port->unsupported, port->shown.name);
    if (l.uses.count)
        qsort(l.uses.at, (size_t)l.uses.count, sizeof *l.uses.at, most_used_first);
    require_supported(&l);
    return l.uses;
}
