// A load is passed its value when its index is the very expression that a store had. Whether every
// load of an array will be is not known until the kernel is written, so the caller tries again
// whenever a miss adds to the spilled arrays.
#include "passes/cuda/flow.h"

#include "base/integer.h"

typedef struct holding {
    const expr *value;
    scope_mark mark;
} holding;

static uint64_t holding_key(const array *a, const expr *index) {
    return (uint64_t)index->id << 32 | (uint32_t)a->id;
}

flow *flow_new(thread *t, const group *g, map *spilled) {
    arena *a = t->pool->arena;
    flow *f = NEW(a, flow);
    *f = (flow){.thread = t, .group = g, .spilled = spilled ? spilled : NEW(a, map), .seats = 1};
    vec_each (s, &g->stages)
        map_slot(a, &f->writers, (uint64_t)(*s)->array->id)->pointer = *s;
    return f;
}

bool flow_is_spilled(const flow *f, const array *a) {
    return map_find(f->spilled, (uint64_t)a->id) != NULL;
}

static bool has_grid_strides(const group *g, const stage *writer) {
    for (int v = 0; v < g->rank; v++) {
        int64_t stride = i_stride(writer->results.at[0].index, v);
        if (stride <= 0 || stride == IRREGULAR)
            return false;
    }
    return g->rank == 0 || !writer->shares_array;
}

// The shared memory that stands for the array of `writer`, or NULL if it stays in global memory.
static const array *shared_for(flow *f, const stage *writer) {
    const array *a = writer->array;
    map_value *known = map_find(&f->moved, (uint64_t)a->id);
    if (known)
        return known->constant;
    int64_t count = a->count / stage_count(writer, first_vars(f->group->rank)) * f->seats;
    int64_t bytes = round_up(count * dtype_size(a->dtype), 64);
    array *shared = NULL;
    if (group_is_private(f->group, a) && has_grid_strides(f->group, writer) && !writer->base &&
        !writer->shares_array && bytes <= f->room) {
        shared = thread_shared(f->thread, a->dtype, count);
        shared->low = a->low;
        shared->high = a->high;
        f->room -= bytes;
    }
    return map_slot(f->thread->pool->arena, &f->moved, (uint64_t)a->id)->constant = shared;
}

// Takes the digits of the grid's variables out of a row-major index, from the highest down.
static const expr *index_in_shared(const point *at, const stage *writer, const array *shared,
                                   const expr *index) {
    const flow *f = at->flow;
    pool *p = f->thread->pool;
    const expr *own = writer->results.at[0].index;
    for (uint64_t left = first_vars(f->group->rank); left;) {
        int top = next_bit(left, 0);
        each_bit (v, left)
            top = i_stride(own, v) > i_stride(own, top) ? v : top;
        int64_t stride = i_stride(own, top);
        index = i_mix(p, i_mod(p, index, stride), stride,
                      i_div(p, index, stride * f->group->extent[top]));
        left &= ~BIT(top);
    }
    return f->interleaved ? i_mix(p, at->seat, f->seats, index)
                          : i_mix(p, index, shared->count / f->seats, at->seat);
}

static const expr *pass_on(rewriter *r, const expr *e, const expr *const *in) {
    const point *at = r->context;
    flow *f = at->flow;
    pool *p = r->pool;
    const map_value *writer =
        e->kind == X_LOAD ? map_find(&f->writers, (uint64_t)e->array->id) : NULL;
    if (!writer)
        return NULL;
    const map_value *found = map_find(&f->held, holding_key(e->array, in[0]));
    const holding *held = found ? found->constant : NULL;
    if (held && thread_within(f->thread, held->mark))
        return x_where(p, in[1], held->value, x_number(p, e->dtype, 0));
    f->missed |= !flow_is_spilled(f, e->array);
    map_slot(p->arena, f->spilled, (uint64_t)e->array->id);
    const array *shared = shared_for(f, writer->constant);
    return shared ? x_load(p, shared, index_in_shared(at, writer->constant, shared, in[0]), in[1])
                  : NULL;
}

point *point_new(flow *f, const point *parent) {
    pool *p = f->thread->pool;
    point *at = NEW(p->arena, point);
    *at = parent ? *parent
                 : (point){.flow = f, .valid = x_true(p), .kept = x_true(p), .seat = i_const(p, 0)};
    at->rewriter = (rewriter){.pool = p, .vars = at->at, .rule = pass_on, .context = at};
    return at;
}

// Whole runs are clamped, and not their elements, so that those stay recognisable as neighbours.
void point_place(point *at, const space *s, const expr *start, int width, int offset) {
    pool *p = at->rewriter.pool;
    width = space_width(s, width);
    const expr *run = i_offset(p, i_div(p, start, width), offset / width);
    const expr *inside = i_under(p, run, s->count / width);
    at->valid = x_and(p, at->valid, inside);
    at->kept = x_and(p, at->kept, inside);
    run = i_clamp(p, run, s->count / width);
    space_locate(p, s, i_offset(p, i_scale(p, run, width), offset % width), at->at);
}

const expr *point_value(point *at, const expr *e) { return rewrite(&at->rewriter, e); }

void point_write(point *at, const stage *s, const expr *index, const expr *value,
                 const expr *guard) {
    flow *f = at->flow;
    pool *p = f->thread->pool;
    index = point_value(at, index);
    value = x_cast(p, s->array->dtype, value);
    vec_push(p->arena, &f->fresh, value);
    if (!s->shares_array) {
        holding *held = NEW(p->arena, holding);
        *held = (holding){value, thread_mark(f->thread)};
        map_slot(p->arena, &f->held, holding_key(s->array, index))->constant = held;
    }
    bool spilled = flow_is_spilled(f, s->array);
    const array *shared = spilled ? shared_for(f, s) : NULL;
    if (shared)
        thread_store(f->thread, shared, index_in_shared(at, s, shared, index), value,
                     x_and(p, at->kept, guard));
    else if (spilled || !group_is_private(f->group, s->array))
        thread_store(f->thread, s->array, index, value, x_and(p, at->valid, guard));
}

void point_run(point *at, const stage *s, const expr *guard) {
    thread *t = at->flow->thread;
    vec_each (r, &s->results) {
        const expr *value = point_value(at, r->value);
        if (s->combine == OP_COUNT)
            point_write(at, s, r->index, value, guard);
        else
            thread_atomic(t, s->combine, s->array, point_value(at, r->index), value,
                          x_and(t->pool, at->valid, guard));
    }
}

void flow_settle(flow *f) {
    thread_let(f->thread, f->fresh.at, f->fresh.count);
    f->fresh.count = 0;
}
