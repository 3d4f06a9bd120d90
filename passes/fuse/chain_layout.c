// A chain can write its results in any order at no cost. Attention's come out by heads, and the
// product after it sums over the heads and their elements together. So the axes that such a reader
// sums go last, and it then finds its rows in one piece and need not pack them.
#include "base/integer.h"
#include "ir/loop/index.h"
#include "passes/fuse/fuse.h"

typedef struct relayer {
    const stage *writer;
    const expr *old; // the writer's address
    int64_t stride[MAX_STAGE_VARS];
} relayer;

static const expr *digit_of(pool *p, const relayer *w, const expr *address, int v) {
    return i_digit(p, address, i_stride(w->old, v), w->writer->extent[v]);
}

static const expr *new_address(pool *p, const relayer *w, const expr *address) {
    const expr *moved = i_const(p, 0);
    each_bit (v, w->old->vars)
        moved = i_mix(p, moved, w->stride[v], digit_of(p, w, address, v));
    return moved;
}

static const expr *relaid_load(rewriter *r, const expr *e, const expr *const *in) {
    const relayer *w = r->context;
    return e->kind == X_LOAD && e->array == w->writer->array
               ? x_load(r->pool, e->array, new_address(r->pool, w, in[0]), in[1])
               : NULL;
}

// Sets the strides that suit `reader`, and returns whether they are new.
static bool choose_strides(pool *p, relayer *w, const stage *reader) {
    const expr *address = stage_address(reader, w->writer->array);
    uint64_t summed = 0;
    each_bit (v, w->old->vars)
        summed |= digit_of(p, w, address, v)->vars & reader->along ? BIT(v) : 0;
    int64_t stride = 1;
    bool changes = false;
    for (uint64_t left = w->old->vars; left;) {
        int next = -1;
        each_bit (v, left & summed ? left & summed : left)
            next = next < 0 || i_stride(w->old, v) < i_stride(w->old, next) ? v : next;
        if (stride == 1 && i_stride(w->old, next) != 1)
            return false;
        changes |= stride != i_stride(w->old, next);
        w->stride[next] = stride;
        stride *= w->writer->extent[next];
        left &= ~BIT(next);
    }
    return changes;
}

// Whether every address that `s` has in the array stays a plain sum.
static bool can_follow(pool *p, const relayer *w, const stage *s) {
    vec_each (use, &s->accesses)
        each_bit (v, use->array == w->writer->array ? use->index->vars : 0)
            if (i_stride(new_address(p, w, use->index), v) == IRREGULAR)
                return false;
    return s->base != w->writer->array;
}

static void relay(pool *p, stage *writer, const stage_vec *users) {
    relayer w = {writer, writer->results.at[0].index};
    bool changes = false;
    vec_each (s, users)
        changes = changes || ((*s)->kind == STAGE_CONTRACT && choose_strides(p, &w, *s));
    vec_each (s, users)
        changes = changes && can_follow(p, &w, *s);
    if (!changes)
        return;
    vec_each (s, users)
        stage_rewrite(p, *s, &(rewriter){p, .rule = relaid_load, .context = &w});
    writer->results.at[0].index = new_address(p, &w, w.old);
    stage_update(p, writer);
}

void lay_out_chain_results(pool *p, const group_vec *groups) {
    struct {
        stage_vec stages;
        bool in_chain;
    } *users = arena_alloc(p->arena, (size_t)p->arrays, sizeof *users);
    vec_each (g, groups)
        vec_each (s, &(*g)->stages) {
            if ((*s)->base)
                vec_push(p->arena, &users[(*s)->base->id].stages, *s);
            vec_each (use, &(*s)->accesses) {
                stage_vec *known = &users[use->array->id].stages;
                if (use->load && (!known->count || vec_last(known) != *s))
                    vec_push(p->arena, known, *s);
                users[use->array->id].in_chain |=
                    use->load && group_is_chain(*g) && (*s)->kind == STAGE_CONTRACT;
            }
        }
    vec_each (g, groups)
        vec_each (s, &(*g)->stages) {
            const array *a = (*s)->array;
            if (group_is_chain(*g) && (*s)->var_count > (*g)->rank && !a->is_output &&
                !users[a->id].in_chain &&
                ((*s)->kind == STAGE_CONTRACT || !group_has_columns(*g, *s)))
                relay(p, *s, &users[a->id].stages);
        }
}
