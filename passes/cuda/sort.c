// Sorting long rows. A block sorts a chunk in shared memory with a bitonic network, comparing
// positions where keys are equal, which makes it stable. Sorted runs are then merged in pairs: each
// element finds its place by a binary search of the other run.
#include "base/integer.h"
#include "passes/cuda/flow.h"
#include "passes/cuda/method.h"

// Keys, and the positions that they came from.
typedef struct pairs {
    const array *keys, *positions;
} pairs;

typedef struct sort {
    pool *pool;
    const group *group;
    space rows, along;
} sort;

static const expr *on_bits(pool *p, op o, const expr *a, const expr *b) {
    return x_binary(p, o, x_cast(p, FRIT_I32, a), x_cast(p, FRIT_I32, b));
}

static point *start_row(const sort *s, thread *t, const expr *number) {
    point *row = point_new(flow_new(t, s->group, NULL), NULL);
    point_place(row, &s->rows, number, 1, 0);
    return row;
}

// Stores a pair at `place` in its row of `to` or, if that is empty, the position as a result.
static void put(const sort *s, const point *row, const expr *number, const expr *place, pairs to,
                const expr *key, const expr *position) {
    thread *t = row->flow->thread;
    const stage *only = s->group->stages.at[0];
    point *at = point_new(row->flow, row);
    point_place(at, &s->along, place, 1, 0);
    if (!to.keys) {
        point_write(at, only, only->results.at[0].index, position, x_true(t->pool));
        return;
    }
    const expr *index = i_mix(t->pool, place, s->along.count, number);
    thread_store(t, to.keys, index, key, at->valid);
    thread_store(t, to.positions, index, position, at->valid);
}

// Orders the pairs that are 2^`shift` apart, within runs of 2^(`level` + 1) that rise and fall.
static void exchange(thread *t, pairs held, const expr *level, const expr *shift) {
    pool *p = t->pool;
    int64_t count = held.keys->count;
    const expr *pair = thread_for(t, t->index, i_const(p, count / 2), t->launch->threads);
    const expr *gap = on_bits(p, OP_SHL, i_const(p, 1), shift);
    const expr *within = on_bits(p, OP_AND, pair, on_bits(p, OP_SUB, gap, i_const(p, 1)));
    const expr *low = thread_bind(t, on_bits(p, OP_SUB, i_scale(p, pair, 2), within), count);
    const expr *at[] = {low, thread_bind(t, on_bits(p, OP_ADD, low, gap), count)};
    const expr *key[2], *position[2];
    for (int i = 0; i < 2; i++) {
        key[i] = x_at(p, held.keys, at[i]);
        position[i] = x_at(p, held.positions, at[i]);
    }
    const expr *ordered =
        x_where(p, x_binary(p, OP_LT, position[0], position[1]), x_binary(p, OP_LE, key[0], key[1]),
                x_binary(p, OP_LT, key[0], key[1]));
    const expr *run = on_bits(p, OP_AND, on_bits(p, OP_SHR, pair, level), i_const(p, 1));
    const expr *swap = x_binary(p, OP_NE, ordered, on_bits(p, OP_EQ, run, i_const(p, 0)));
    for (int i = 0; i < 2; i++) {
        thread_store(t, held.keys, at[i], key[1 - i], swap);
        thread_store(t, held.positions, at[i], position[1 - i], swap);
    }
    thread_close(t);
    thread_barrier(t);
}

// Past the end of the row are the highest key and later positions, which stay last.
static kernel *sort_chunks(const sort *s, int64_t length, pairs to) {
    pool *p = s->pool;
    const expr *value = s->group->stages.at[0]->results.at[0].value;
    int64_t chunks = ceil_div(s->along.count, length);
    thread *t = thread_new(p, BLOCK_THREADS, s->rows.count * chunks, false);
    const expr *number = i_div(p, t->block, chunks), *end = i_const(p, length);
    const expr *first = i_scale(p, i_mod(p, t->block, chunks), length);
    pairs held = {thread_shared(t, value->dtype, length), thread_shared(t, FRIT_I32, length)};
    point *row = start_row(s, t, number), *at = point_new(row->flow, row);

    const expr *i = thread_for(t, t->index, end, BLOCK_THREADS);
    point_place(at, &s->along, i_add(p, first, i), 1, 0);
    const expr *highest = x_identity(p, OP_MIN, value->dtype);
    thread_store(t, held.keys, i, x_where(p, at->valid, point_value(at, value), highest),
                 x_true(p));
    thread_store(t, held.positions, i, x_cast(p, FRIT_I32, i), x_true(p));
    thread_close(t);
    thread_barrier(t);

    const expr *level = thread_count(t, __builtin_ctzll((uint64_t)length));
    const expr *turn = thread_for(t, i_const(p, 0), i_offset(p, level, 1), 1);
    exchange(t, held, level, i_mix(p, level, -1, turn));
    thread_close(t);
    thread_close(t);

    i = thread_for(t, t->index, end, BLOCK_THREADS);
    const expr *position = x_cast(p, FRIT_I64, x_at(p, held.positions, i));
    put(s, row, number, i_add(p, first, i), to, x_at(p, held.keys, i), i_add(p, first, position));
    thread_close(t);
    return thread_finish(t);
}

static kernel *merge_runs(const sort *s, int64_t length, pairs from, pairs to) {
    pool *p = s->pool;
    int64_t count = s->along.count, all = s->rows.count * count;
    thread *t = thread_new(p, BLOCK_THREADS, ceil_div(all, BLOCK_THREADS), true);
    const expr *element = i_mix(p, t->index, BLOCK_THREADS, t->block);
    thread_if(t, i_under(p, element, all));
    element = thread_bind(t, element, all);
    const expr *number = i_div(p, element, count), *own = i_mod(p, element, count);
    const expr *second = i_digit(p, own, length, 2), *key = x_at(p, from.keys, element);
    const expr *start = i_scale(p, i_div(p, own, 2 * length), 2 * length);
    const expr *other = i_mix(p, i_offset(p, start, length), -length, second);
    const expr *passed = thread_bind(t, i_const(p, 0), length + 1);
    thread_let(t, &key, 1);

    const expr *halvings = thread_count(t, __builtin_ctzll((uint64_t)length) + 1);
    const expr *leap =
        thread_bind(t, x_binary(p, OP_SHR, i_const(p, length), halvings), length + 1);
    const expr *probe = i_add(p, passed, leap), *place = i_offset(p, i_add(p, other, probe), -1);
    const expr *inside = x_and(p, i_under(p, probe, length + 1), i_under(p, place, count));
    const expr *rival = x_load(p, from.keys, i_mix(p, place, count, number), inside);
    const expr *before = x_where(p, x_cast(p, FRIT_BOOL, second), x_binary(p, OP_LE, rival, key),
                                 x_binary(p, OP_LT, rival, key));
    const expr *moved = x_where(p, x_and(p, inside, before), probe, passed);
    thread_assign(t, &passed, &moved, 1);
    thread_close(t);

    put(s, start_row(s, t, number), number,
        i_add(p, i_add(p, start, i_mod(p, own, length)), passed), to, key,
        x_at(p, from.positions, element));
    thread_close(t);
    return thread_finish(t);
}

static const void *match(pool *p, const group *g) {
    uint64_t along = g->stages.at[0]->along;
    if (g->stages.at[0]->kind != STAGE_SORT)
        return NULL;
    sort form = {p, g, space_of(g->stages.at, 1, ~along), space_of(g->stages.at, 1, along)};
    return arena_copy(p->arena, &form, 1, sizeof form);
}

static bool choose(pool *p, const target *t, const void *form, cuda_schedule *s) {
    (void)p, (void)t;
    int64_t length = ((const sort *)form)->along.count;
    s->sort_chunk = min64(power_of_two_over(length), LONGEST_CHUNK);
    return length > SHORT_SORT;
}

static bool emit(kernel_list *list, const void *form, const cuda_schedule *schedule) {
    const sort *s = form;
    const stage *only = s->group->stages.at[0];
    int64_t length = schedule->sort_chunk;
    for (pairs from = {0}, to = {0};; from = to, to = (pairs){0}) {
        int64_t sorted = from.keys ? 2 * length : length;
        if (sorted < s->along.count)
            to = (pairs){array_new(list->pool, SPACE_MEMORY, only->results.at[0].value->dtype,
                                   only->array->count),
                         array_new(list->pool, SPACE_MEMORY, FRIT_I64, only->array->count)};
        kernel *made = from.keys ? merge_runs(s, length, from, to) : sort_chunks(s, length, to);
        vec_push(list->pool->arena, &list->kernels, made);
        if (!to.keys)
            return true;
        length = sorted;
    }
}

const cuda_method sort_method = {match, choose, emit};
