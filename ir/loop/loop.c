// Questions about finished statements: what a kernel touches, and how an access is shaped.
#include "ir/loop/loop.h"

#include "base/integer.h"

access_shape shape_of_access(const expr *index) {
    access_shape shape = {.stride = index->kind == X_LANE};
    for (int i = 0; index->kind == X_AFFINE && i < index->arity; i++)
        if (index->in[i]->kind == X_LANE)
            shape.stride = index->factor[i];
        else if (index->in[i]->varying)
            shape.offsets = index->in[i];
    return shape;
}

stmt_vec stmt_list(arena *a, stmt *root) {
    stmt_vec list = {0}, stack = {0};
    vec_push(a, &stack, root);
    while (stack.count) {
        stmt *s = stack.at[--stack.count];
        vec_push(a, &list, s);
        for (int i = s->body.count - 1; i >= 0; i--)
            vec_push(a, &stack, s->body.at[i]);
    }
    return list;
}

static void add_scratch(arena *a, kernel *k, const array *scratch) {
    ((array *)scratch)->offset = scratch->overlay ? scratch->overlay->offset : k->scratch_bytes;
    if (!scratch->overlay) // which has been written by now
        k->scratch_bytes += round_up(scratch->count * dtype_size(scratch->dtype), 64);
    vec_push(a, &k->scratch, scratch);
}

// `seen` holds each array's position among the arguments, plus one.
static void note_array(arena *a, kernel *k, map *seen, const array *used, bool read, bool written) {
    if (!used || used->space == SPACE_REGISTERS)
        return;
    map_value *position = map_slot(a, seen, (uint64_t)used->id);
    if (used->space == SPACE_SCRATCH) {
        if (position->number++ == 0)
            add_scratch(a, k, used);
        return;
    }
    if (position->number == 0) {
        vec_push(a, &k->arguments, (kernel_argument){.array = used});
        position->number = k->arguments.count;
    }
    k->arguments.at[position->number - 1].read |= read;
    k->arguments.at[position->number - 1].written |= written;
}

static void note_check(arena *a, kernel *k, const check *c) {
    vec_each (known, &k->checks)
        if (*known == c)
            return;
    vec_push(a, &k->checks, c);
}

void kernel_collect(arena *a, kernel *k) {
    map seen = {0};
    stmt_vec all = stmt_list(a, k->body);
    vec_each (at, &all) {
        const stmt *s = *at;
        if (s->kind == S_LET && s->value->kind == X_CHECK)
            note_check(a, k, s->value->check);
        if (s->kind == S_LET)
            note_array(a, k, &seen, s->value->array, true, false);
        note_array(a, k, &seen, s->from.array, true, false);
        note_array(a, k, &seen, s->panel.array, true, false);
        note_array(a, k, &seen, s->row_table.array, true, false);
        note_array(a, k, &seen, s->term_table.array, true, false);
        note_array(a, k, &seen, s->to.array, s->accumulate || s->kind == S_PREFETCH,
                   s->kind != S_PREFETCH);
    }
}
