// A segment is traced for what is *live* at its first node: the items that earlier nodes made and
// later ones read. Their shapes, and the elements of those that are known, are its key. Their
// tensors are its arguments, and its results are those of the live items that it makes.
#include "import/onnx/segment.h"

#include "base/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SEGMENTS_AT_A_NODE = 256 };

typedef struct made_item {
    int slot;
    const item *pattern; // with no tensors
} made_item;

typedef struct segment {
    arena arena;
    struct segment *next; // at the same node, the last to be used first
    int references;
    text key;
    int end;                 // the node after it, which needs a value unless it is past the last
    frit_function *function; // NULL if it has no tensors to make
    VEC(made_item) made;
    int result_count;
} segment;

struct segment_cache {
    pthread_mutex_t lock;
    const onnx_function *main;
    int *last_readers; // by slot: a node, or the number of nodes for an output
    segment **at_node;
};

typedef VEC(frit_tensor) tensor_vec;

static void segment_release(void *pointer) {
    segment *g = pointer;
    if (__atomic_sub_fetch(&g->references, 1, __ATOMIC_ACQ_REL))
        return;
    frit_function_free(g->function);
    arena_free(&g->arena);
    free(g);
}

static void release_list(segment *g) {
    for (segment *next; g; g = next) {
        next = g->next;
        segment_release(g);
    }
}

static void cache_free(void *pointer) {
    segment_cache *c = pointer;
    for (int i = 0; i <= c->main->graph.nodes.count; i++)
        release_list(c->at_node[i]);
    pthread_mutex_destroy(&c->lock);
}

segment_cache *segment_cache_new(arena *a, const onnx_function *main) {
    const onnx_graph *g = &main->graph;
    int slots = main->slots.count, nodes = g->nodes.count;
    segment_cache *c = NEW(a, segment_cache);
    *c = (segment_cache){PTHREAD_MUTEX_INITIALIZER, main, NEW_ARRAY(a, int, slots),
                         NEW_ARRAY(a, segment *, nodes + 1)};
    for (int slot = 0; slot < slots; slot++)
        c->last_readers[slot] = -1;
    for (int i = 0; i < nodes; i++)
        vec_each (slot, &g->nodes.at[i]->needs)
            c->last_readers[*slot] = i;
    vec_each (port, &g->outputs)
        c->last_readers[port->slot] = nodes;
    arena_defer(a, cache_free, c);
    return c;
}

// Items, taken apart and put together.

static void describe(const onnx_step *s, const item *x, text *key, tensor_vec *tensors) {
    int64_t head[] = {x->kind, x->type, x->count, x->shape.count, x->known != NULL};
    text_append(key, (const char *)head, sizeof head);
    text_append(key, (const char *)x->shape.at, (size_t)x->shape.count * sizeof *x->shape.at);
    for (int64_t i = 0, count = x->known ? count_in(s, x->shape) : 0; i < count; i++)
        text_append(key, (const char *)&x->known[i], offsetof(number, is_size));
    for (int i = 0; i < x->count; i++)
        describe(s, x->members[i], key, tensors);
    if (x->kind == ITEM_TENSOR && !x->known)
        vec_push(s->arena, tensors, x->tensor);
}

// A copy in the arena of `s`, with the next of `*tensors` in place of each of its own.
static const item *with_tensors(const onnx_step *s, const item *x, const frit_tensor **tensors) {
    item *copy = arena_copy(s->arena, x, 1, sizeof *x);
    copy->has_spare_place = false;
    copy->members = x->count ? NEW_ARRAY(s->arena, const item *, x->count) : NULL;
    for (int i = 0; i < x->count; i++)
        copy->members[i] = with_tensors(s, x->members[i], tensors);
    if (x->known) {
        size_t count = (size_t)count_in(s, x->shape);
        copy->known =
            count ? arena_copy(s->arena, x->known, count, sizeof(number)) : NEW(s->arena, number);
    } else if (x->kind == ITEM_TENSOR) {
        copy->tensor = *(*tensors)++;
    }
    return copy;
}

// Tracing.

typedef struct tracer {
    const segment_cache *cache;
    onnx_frame *outside, *inside;
    int start;
    int_vec live;
    tensor_vec arguments, results;
    bool has_other_sizes; // a segment has started here before
    segment *segment;
} tracer;

static void trace_nodes(arena *a, void *context) {
    (void)a;
    tracer *t = context;
    const onnx_graph *g = &t->cache->main->graph;
    for (t->segment->end = t->start; t->segment->end < g->nodes.count; t->segment->end++)
        replay_node(t->inside, g->nodes.at[t->segment->end]);
}

static void keep_patterns(arena *a, void *context) {
    tracer *t = context;
    segment *g = t->segment;
    const frit_tensor *results = t->results.at;
    g->key = (text){a, arena_copy(a, g->key.data, g->key.length, 1), g->key.length};
    g->made.at = arena_copy(a, g->made.at, g->made.count, sizeof *g->made.at);
    vec_each (made, &g->made)
        made->pattern = with_tensors(&(onnx_step){a}, made->pattern, &results);
}

static frit_named *unnamed(arena *a, const tensor_vec *tensors) {
    frit_named *list = NEW_ARRAY(a, frit_named, tensors->count);
    for (int i = 0; i < tensors->count; i++)
        list[i].tensor = tensors->at[i];
    return list;
}

static void trace_segment(arena *a, tracer *t) {
    onnx_replay *r = t->outside->replay;
    const segment_cache *c = t->cache;
    onnx_step s = frame_step(t->outside);
    segment *g = t->segment;
    frit_scope trace = frit_trace_begin();
    frit_set_grad_enabled(true); // A transform may record the segment later.
    tensor_vec inputs = {0};
    vec_each (x, &t->arguments)
        vec_push(a, &inputs, frit_input(frit_empty_like(*x)));
    t->inside = frame_new(r, c->main, NULL);
    const frit_tensor *next = inputs.at;
    vec_each (slot, &t->live)
        t->inside->slots[*slot] = with_tensors(&s, t->outside->slots[*slot], &next);
    frit_status status = arena_try(a, trace_nodes, t);
    arena_require(a, r->is_waiting ? FRIT_OK : status);
    r->is_waiting = r->is_described = false;
    for (int i = t->start; i < g->end; i++) {
        const onnx_node *n = c->main->graph.nodes.at[i];
        for (const int *slot = n->outputs; slot < n->outputs + n->output_names.count; slot++) {
            if (*slot == NO_SLOT || c->last_readers[*slot] < g->end)
                continue;
            vec_push(a, &g->made, (made_item){*slot, t->inside->slots[*slot]});
            describe(&s, t->inside->slots[*slot], &(text){a}, &t->results);
        }
    }
    arena_require(a, arena_try(&g->arena, keep_patterns, t));
    if ((g->result_count = t->results.count))
        arena_require(a, (t->has_other_sizes ? frit_compile_general : frit_function_new)(
                             unnamed(a, &inputs), inputs.count, unnamed(a, &t->results),
                             t->results.count, &g->function));
    arena_require(a, frit_scope_end(trace));
}

// The cache. Its lock is never held while frit works, so two threads may trace the same segment.

static segment *find_segment(segment_cache *c, tracer *t, const text *key) {
    pthread_mutex_lock(&c->lock);
    segment **first = &c->at_node[t->start], **place = first;
    t->has_other_sizes = *first;
    while (*place && ((*place)->key.length != key->length ||
                      memcmp((*place)->key.data, key->data, key->length) != 0))
        place = &(*place)->next;
    segment *found = *place;
    if (found) {
        *place = found->next;
        found->next = *first;
        *first = found;
        __atomic_add_fetch(&found->references, 1, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&c->lock);
    return found;
}

static void add_segment(segment_cache *c, int start, segment *g) {
    pthread_mutex_lock(&c->lock);
    g->references++;
    g->next = c->at_node[start];
    segment **place = &c->at_node[start];
    *place = g;
    for (int kept = 0; *place && kept < MOST_SEGMENTS_AT_A_NODE; kept++)
        place = &(*place)->next;
    segment *oldest = *place;
    *place = NULL;
    pthread_mutex_unlock(&c->lock);
    release_list(oldest);
}

static const segment *segment_for(segment_cache *c, tracer *t) {
    onnx_step s = frame_step(t->outside);
    text key = {s.arena};
    text_put(&key, "key");
    vec_each (slot, &t->live)
        describe(&s, t->outside->slots[*slot], &key, &t->arguments);
    segment *found = find_segment(c, t, &key);
    segment *g = t->segment = found ? found : calloc(1, sizeof *g);
    if (!g)
        arena_require(s.arena, fail_memory());
    if (!found)
        *g = (segment){.references = 1, .key = key};
    arena_defer(s.arena, segment_release, g);
    if (!found) {
        trace_segment(s.arena, t);
        add_segment(c, t->start, g);
    }
    return g;
}

// Drops from `live` what no node from `start` on reads.
static void forget_dead(const segment_cache *c, int_vec *live, int start) {
    int kept = 0;
    vec_each (slot, live)
        if (*slot != NO_SLOT && c->last_readers[*slot] >= start)
            live->at[kept++] = *slot;
    live->count = kept;
}

static int compare_slots(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

// A bool has only two values. So if a node waits and takes one, it is read and becomes a part of
// the key, and the node starts the next segment. That way the side that an If takes is compiled.
static bool learn_condition(onnx_frame *f, const onnx_node *n) {
    onnx_step s = frame_step(f);
    for (int k = 0; k < n->input_names.count; k++) {
        const item *x = frame_item(f, n->inputs[k]);
        if (x->type == ELEMENT_BOOL && !x->known && count_in(&s, x->shape) == 1 &&
            !f->function->slots.at[n->inputs[k]]) {
            f->slots[n->inputs[k]] = item_known(&s, x->type, x->shape, item_numbers(&s, x));
            return true;
        }
    }
    return false;
}

void run_in_segments(segment_cache *c, onnx_frame *f) {
    onnx_step s = frame_step(f);
    const onnx_graph *graph = &c->main->graph;
    int_vec live = {0};
    vec_each (port, &graph->inputs)
        vec_push(s.arena, &live, port->slot);
    for (int start = 0; start < graph->nodes.count;) {
        forget_dead(c, &live, start);
        if (live.count > 1)
            qsort(live.at, (size_t)live.count, sizeof *live.at, compare_slots);
        tracer t = {c, f, .start = start, .live = live};
        const segment *g = segment_for(c, &t);
        frit_tensor *results = NEW_ARRAY(s.arena, frit_tensor, g->result_count);
        if (g->function)
            arena_require(s.arena, frit_call(g->function, t.arguments.at, t.arguments.count,
                                             results, g->result_count));
        const frit_tensor *next = results;
        vec_each (made, &g->made) {
            f->slots[made->slot] = with_tensors(&s, made->pattern, &next);
            vec_push(s.arena, &live, made->slot);
        }
        if (g->end == graph->nodes.count)
            break;
        const onnx_node *waiting = graph->nodes.at[g->end];
        start = g->end;
        if (learn_condition(f, waiting))
            continue;
        replay_node(f, waiting);
        for (int k = 0; k < waiting->output_names.count; k++)
            vec_push(s.arena, &live, waiting->outputs[k]);
        start++;
    }
}
