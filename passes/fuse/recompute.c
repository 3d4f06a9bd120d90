// The cut prices an array as if it stayed in cache. One that waits for several contractions does
// not, and takes memory all the while. So a late reader that has the map's operands in hand anyway
// computes the map itself. In x * sigmoid(x), the gradient then reads only x. What was made from
// such a map is made again too, just before it is needed, so that x alone is kept.
#include "passes/fuse/recompute.h"

#include "base/integer.h"
#include "passes/fuse/fuse.h"

typedef struct array_life {
    int_vec readers; // stages, in order
    bool is_base;
    const stage *inlined; // its writer, if late readers compute that themselves
} array_life;

typedef struct recomputer {
    pool *pool;
    stage_vec *stages;
    int known_arrays;
    array_life *arrays;   // by id
    int *products_before; // by stage
    stage_vec *inserted;  // by the stage that they come before
    // These are for rewriting one reader: the array that it is to do without, any other that it may
    // read instead, and the nodes that it computes.
    const array *old, *copy;
    int_vec nodes;
} recomputer;

static bool is_far_after(const recomputer *w, int earlier, int later) {
    return w->products_before[later] - w->products_before[earlier + 1] >= FAR_PRODUCTS;
}

static bool is_operand(const stage *s, const array_use *use) {
    return use->load && use->array->count * LITTLE_PART > s->array->count;
}

static const expr *for_late_reader(rewriter *r, const expr *e, const expr *const *in) {
    recomputer *w = r->context;
    if (e->kind != X_LOAD || e->array->id >= w->known_arrays)
        return NULL;
    if (e->array == w->old && w->copy)
        return x_load(r->pool, w->copy, in[0], in[1]);
    const stage *writer = w->arrays[e->array->id].inlined;
    if (!writer || !x_is(in[1], 1) || (w->old && e->array != w->old))
        return NULL;
    vec_each (n, &writer->nodes)
        vec_push(r->pool->arena, &w->nodes, *n);
    return stage_value_at(r->pool, writer, in[0]);
}

static void rewrite_late(recomputer *w, stage *s, const array *old, const array *copy) {
    w->old = old;
    w->copy = copy;
    w->nodes = s->nodes;
    w->nodes.capacity = w->nodes.count; // other stages may share them
    stage_rewrite(w->pool, s, &(rewriter){w->pool, .rule = for_late_reader, .context = w});
    s->nodes = w->nodes;
}

// Whether `reader` could compute `s` once for each element, from what it reads already.
static bool has_operands_of(const stage *reader, const stage *s) {
    int loads = 0;
    vec_each (use, &reader->accesses)
        loads += use->array != s->array ? 0 : x_is(use->load->in[1], 1) ? 1 : 2;
    vec_each (use, &s->accesses)
        if (is_operand(s, use) && !stage_address(reader, use->array))
            return false;
    return loads == 1 && reader->kind <= STAGE_REDUCE && reader->points <= s->points &&
           reader->size + s->size <= MAX_STAGE_SIZE &&
           reader->accesses.count <= MAX_STAGE_INPUTS / ARRAY_INPUTS / 2;
}

// The stage before which `copy` can be made again from what is kept until then in any case, or -1.
// That is far after stage `early`, and no later than stage `late`.
static int place_for(recomputer *w, stage *copy, int early, int late) {
    rewrite_late(w, copy, NULL, NULL);
    vec_each (use, &copy->accesses)
        if (is_operand(copy, use) && use->array->id < w->known_arrays)
            late = (int)min64(late, vec_last(&w->arrays[use->array->id].readers));
    return late > early && is_far_after(w, early, late) && copy->cost <= RECOMPUTED_COST ? late
                                                                                         : -1;
}

static void consider(recomputer *w, const stage *s) {
    pool *p = w->pool;
    array_life *life = &w->arrays[s->array->id];
    const int *readers = life->readers.at;
    int late = 1;
    while (late < life->readers.count && !is_far_after(w, readers[late - 1], readers[late]))
        late++;
    vec_each (use, &s->accesses)
        if (use->array->id < w->known_arrays && w->arrays[use->array->id].is_base)
            return;
    if (late >= life->readers.count)
        return;
    // A copy costs little more than its store if the kernel of some late reader has the operands.
    bool inlines = true, is_at_hand = false;
    for (int i = late; i < life->readers.count; i++) {
        bool has_operands = has_operands_of(w->stages->at[readers[i]], s);
        inlines &= has_operands;
        is_at_hand |= has_operands;
    }
    vec_each (use, &s->accesses)
        is_at_hand |= use->array->id < w->known_arrays && w->arrays[use->array->id].inlined;
    stage *copy = stage_copy(p, s);
    int at = inlines || !is_at_hand ? -1 : place_for(w, copy, readers[late - 1], readers[late]);
    if (inlines) {
        life->inlined = copy;
    } else if (at >= 0) {
        copy->array = array_new(p, SPACE_MEMORY, s->array->dtype, s->array->count);
        copy->array->low = s->array->low;
        copy->array->high = s->array->high;
        copy->era = w->stages->at[at]->era;
        copy->reason = "it is computed again, rather than kept";
        stage_update(p, copy);
        vec_push(p->arena, &w->inserted[at], copy);
    } else {
        return;
    }
    for (int i = late; i < life->readers.count; i++)
        rewrite_late(w, w->stages->at[readers[i]], s->array, inlines ? NULL : copy->array);
    life->readers.count = late;
}

void recompute_for_late_readers(pool *p, staged_graph *cut, const target *t) {
    arena *a = p->arena;
    int count = cut->stages.count;
    recomputer w = {p,
                    &cut->stages,
                    p->arrays,
                    NEW_ARRAY(a, array_life, p->arrays),
                    NEW_ARRAY(a, int, count + 1),
                    NEW_ARRAY(a, stage_vec, count)};
    for (int i = 0; i < count; i++) {
        const stage *s = cut->stages.at[i];
        w.products_before[i + 1] = w.products_before[i] + (s->kind == STAGE_CONTRACT);
        if (s->base)
            w.arrays[s->base->id].is_base = true;
        vec_each (use, &s->accesses) {
            int_vec *readers = &w.arrays[use->array->id].readers;
            if (use->load && (!readers->count || vec_last(readers) != i))
                vec_push(a, readers, i);
        }
    }
    vec_each (at, &cut->stages) {
        const stage *s = *at;
        if (s->kind == STAGE_MAP && !s->shares_array && s->results.count == 1 && !s->has_check &&
            !s->array->is_output && s->cost <= RECOMPUTED_COST &&
            s->array->count * dtype_size(s->array->dtype) > t->l2_bytes)
            consider(&w, s);
    }
    stage_vec all = {0};
    for (int i = 0; i < count; i++) {
        vec_each (s, &w.inserted[i])
            vec_push(a, &all, *s);
        vec_push(a, &all, cut->stages.at[i]);
    }
    cut->stages = all;
}
