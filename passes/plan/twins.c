// A group's outline is the bytes of its stages, expressions and arrays, with each pointer replaced
// by the order in which its object was first met. Equal outlines give equal kernels. Whole structs
// are copied, so a field that is added later can only keep two groups apart.
#include "passes/plan/twins.h"

#include "passes/cpu/panels.h"
#include "passes/fuse/slab.h"
#include "passes/plan/describe.h"

#include <string.h>

typedef struct outline {
    VEC(uint64_t) words;
    uint64_t hash;
    VEC(const array *) arrays;
    map array_numbers, expr_numbers; // by id, from 1
    int first_step, end_step;
} outline;

static void put_bytes(arena *a, outline *o, const void *bytes, size_t count) {
    for (size_t at = 0; at < count; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at,
               count - at < sizeof word ? count - at : sizeof word);
        if (word) { // Most are zero, so each of the others says where it was.
            vec_push(a, &o->words, at);
            vec_push(a, &o->words, word);
        }
    }
    vec_push(a, &o->words, UINT64_MAX);
}

static void put_array(arena *a, outline *o, const array *used) {
    map_value *number = used ? map_slot(a, &o->array_numbers, (uint64_t)used->id) : &(map_value){0};
    bool is_new = used && !number->number;
    if (is_new) {
        vec_push(a, &o->arrays, used);
        number->number = o->arrays.count;
    }
    vec_push(a, &o->words, (uint64_t)number->number);
    if (is_new) {
        array plain = *used;
        plain.id = 0;
        put_bytes(a, o, &plain, sizeof plain);
    }
}

static void put_number_of(arena *a, outline *o, const expr *e) {
    vec_push(a, &o->words, e ? (uint64_t)map_find(&o->expr_numbers, (uint64_t)e->id)->number : 0);
}

static void put_expr(arena *a, outline *o, const expr *e) {
    if (map_find(&o->expr_numbers, (uint64_t)e->id))
        return;
    map_value *number = map_slot(a, &o->expr_numbers, (uint64_t)e->id);
    number->number = (int64_t)o->expr_numbers.count;
    expr plain = *e;
    plain.id = plain.listing = 0;
    plain.in = NULL, plain.factor = NULL, plain.array = NULL, plain.check = NULL;
    put_bytes(a, o, &plain, sizeof plain);
    for (int i = 0; i < e->arity; i++)
        put_number_of(a, o, e->in[i]);
    put_bytes(a, o, e->factor, e->factor ? (size_t)e->arity * sizeof *e->factor : 0);
    put_bytes(a, o, e->check, e->check ? sizeof *e->check : 0);
    put_array(a, o, e->array);
}

static void put_stage(pool *p, outline *o, const stage *s) {
    arena *a = p->arena;
    stage plain = *s;
    memset(plain.limit, 0, sizeof plain.limit);
    plain.begin = plain.end = plain.position = NULL;
    plain.base = plain.array = NULL;
    plain.reason = NULL, plain.era = 0;
    memset(&plain.results, 0, sizeof plain.results);
    memset(&plain.nodes, 0, sizeof plain.nodes);
    memset(&plain.accesses, 0, sizeof plain.accesses);
    memset(&plain.exprs, 0, sizeof plain.exprs);
    put_bytes(a, o, &plain, sizeof plain);
    put_array(a, o, s->array);
    put_array(a, o, s->base);
    expr_vec roots = stage_roots(p, s), all = expr_list(p, roots.at, roots.count);
    put_bytes(a, o, (uint64_t[]){stage_limited_vars(s), (uint64_t)roots.count}, 16);
    vec_each (e, &all)
        put_expr(a, o, *e);
    vec_each (e, &roots)
        put_number_of(a, o, *e);
}

// What a slab knows of each stage follows from the stage, but for its links.
static void put_slab(pool *p, outline *o, const slab *s) {
    slab plain = *s;
    memset(plain.stages, 0, sizeof plain.stages);
    put_bytes(p->arena, o, &plain, sizeof plain);
    for (int i = 0; i < s->count; i++) {
        const slab_stage *each = s->stages[i];
        put_stage(p, o, each->stage);
        put_array(p->arena, o, each->reader ? each->reader->array : NULL);
        put_array(p->arena, o, each->packing ? each->packing->stage->array : NULL);
    }
}

static void put_group(pool *p, outline *o, const group *g) {
    group plain = *g;
    plain.stages = (stage_vec){.count = g->stages.count};
    plain.private_arrays.at = plain.has_columns.at = NULL;
    plain.private_arrays.capacity = plain.has_columns.capacity = 0;
    plain.boundary = NULL, plain.slab = NULL;
    put_bytes(p->arena, o, &plain, sizeof plain);
    vec_each (s, &g->stages)
        put_stage(p, o, *s);
    vec_each (each, &g->private_arrays)
        put_array(p->arena, o, *each);
    vec_each (each, &g->has_columns)
        put_array(p->arena, o, *each);
    if (g->slab)
        put_slab(p, o, g->slab);
    vec_each (word, &o->words)
        o->hash = hash_mix(o->hash, *word);
}

// What `own` has in place of an array of its `model`. One that scheduling made is made again.
static const array *counterpart(pool *p, const outline *model, const outline *own, map *made,
                                const array *used) {
    const map_value *number = map_find(&model->array_numbers, (uint64_t)used->id);
    if (number)
        return own->arrays.at[number->number - 1];
    const map_value *known = map_find(made, (uint64_t)used->id);
    if (known)
        return known->constant;
    array *fresh = array_new(p, used->space, used->dtype, used->count);
    int id = fresh->id;
    *fresh = *used;
    fresh->id = id;
    if (used->panels) {
        panels *packed = arena_copy(p->arena, used->panels, 1, sizeof *packed);
        packed->source = counterpart(p, model, own, made, packed->source);
        fresh->panels = packed;
    }
    return map_slot(p->arena, made, (uint64_t)used->id)->constant = fresh;
}

bool twins_add_steps(pool *p, twins *t, const group *g, unplaced_steps *steps) {
    arena *a = p->arena;
    outline *own = NEW(a, outline);
    if (t->last) { // It had a twin, so its words are free.
        own->words = t->last->words;
        own->words.count = 0;
    }
    put_group(p, t->last = own, g);
    own->first_step = steps->count;
    const outline *model = map_slot(a, &t->by_hash, own->hash)->constant;
    if (!model || model->words.count != own->words.count ||
        memcmp(model->words.at, own->words.at, (size_t)own->words.count * sizeof(uint64_t)) != 0)
        return false;
    map made = {0};
    int_vec nodes = group_nodes(a, g);
    for (int i = model->first_step; i < model->end_step; i++) {
        unplaced_step s = steps->at[i];
        s.arrays.at = arena_copy(a, s.arrays.at, (size_t)s.arrays.count, sizeof *s.arrays.at);
        s.arrays.capacity = s.arrays.count;
        vec_each (argument, &s.arrays)
            argument->array = counterpart(p, model, own, &made, argument->array);
        s.step.nodes = nodes;
        s.step.boundary = i + 1 < model->end_step ? s.step.boundary : g->boundary;
        vec_push(a, steps, s);
    }
    return true;
}

void twins_remember(pool *p, twins *t, const unplaced_steps *steps) {
    t->last->end_step = steps->count;
    map_slot(p->arena, &t->by_hash, t->last->hash)->constant = t->last;
    t->last = NULL;
}
