// The graph is pure, and this is where it becomes writes in place again: an array takes over the
// memory of another when nothing will read the other afterwards. Arrays joined so form a chain with
// one home. Homes in the workspace are handed out in step order and given back after their last
// use.
#include "passes/plan/memory.h"

#include "base/integer.h"
#include "ir/loop/gpu.h"

#include <limits.h>

void add_copy_step(arena *a, unplaced_steps *steps, const array *to, const array *from,
                   const char *why) {
    unplaced_step copy = {{STEP_COPY, .bytes = to->count * dtype_size(to->dtype), .boundary = why}};
    // A copy that may be left out does not count as the first write.
    vec_push(a, &copy.arrays, (kernel_argument){to});
    vec_push(a, &copy.arrays, (kernel_argument){from, .read = true});
    vec_push(a, steps, copy);
}

void add_kernel_step(arena *a, unplaced_steps *steps, step s, const group *from) {
    unplaced_step added = {s, .group = from};
    vec_each (argument, &s.kernel->arguments)
        vec_push(a, &added.arrays, *argument);
    vec_push(a, steps, added);
}

typedef struct life {
    const array *array;
    int first_write, last_read, last_use; // steps; the first leaves out a copy that starts it
    int output, param;                    // numbers, or -1
    struct life *heir, *before;           // the next and the previous in its chain
    int64_t offset;                       // of a chain's last: in the workspace, plus one
} life;

typedef struct gap {
    int64_t begin, end;
} gap;

typedef struct planner {
    arena *arena;
    const unplaced_steps *steps;
    const int *replaces;
    life *lives; // by array id
    int last_check, first_destructive;
    VEC(gap) gaps; // in order; the last has no end
    int64_t workspace_bytes;
} planner;

static life *last_of_chain(life *l) {
    life *last = l;
    while (last->heir)
        last = last->heir;
    if (l != last)
        l->heir = last;
    return last;
}

static void note(planner *m, const array *a, int step, bool read, bool written) {
    life *l = &m->lives[a->id];
    l->array = a;
    l->last_use = step;
    l->last_read = read ? step : l->last_read;
    l->first_write = written ? (int)min64(l->first_write, step) : l->first_write;
}

static void trace_lives(planner *m, bool expendable) {
    for (int i = 0; i < m->steps->count; i++) {
        const unplaced_step *d = &m->steps->at[i];
        vec_each (argument, &d->arrays)
            note(m, argument->array, i, argument->read, argument->written);
        m->last_check = d->step.may_fail && !expendable ? i : m->last_check;
    }
}

// What the kernel of `d` calls `used`, which differs if it was made for a twin (twins.h).
static const array *in_kernel(const unplaced_step *d, const array *used) {
    for (int i = 0; d->step.kernel && i < d->arrays.count; i++)
        if (d->arrays.at[i].array == used)
            return d->step.kernel->arguments.at[i].array;
    return used;
}

// Whether the load at position `at` of `block` is of an element that the block then stores to.
static bool is_stored_after(const stmt *block, int at, const array *to) {
    const expr *index = block->body.at[at]->value->in[0];
    for (int i = 0; i < block->body.count; i++) {
        const stmt *s = block->body.at[i];
        if (s->kind == S_STORE && s->to.array == to && s->to.index == index)
            return i > at;
    }
    return false;
}

// Whether the kernel reads each element of `from` only just before writing that element of `to`.
static bool reads_ahead_of_writes(const planner *m, const unplaced_step *d, const array *to,
                                  const array *from) {
    int writers = 0, loads = 0;
    vec_each (s, &d->group->stages)
        writers += (*s)->array != to ? 0 : (*s)->kind == STAGE_MAP ? 1 : 2;
    if (writers != 1 || dtype_size(to->dtype) != dtype_size(from->dtype))
        return false;
    if (d->step.kernel->gpu)
        return gpu_reads_ahead(m->arena, d->step.kernel, to, from);
    stmt_vec all = stmt_list(m->arena, d->step.kernel->body);
    vec_each (at, &all) {
        const stmt *block = *at;
        if (block->from.array == from || block->panel.array == from)
            return false;
        for (int i = 0; i < block->body.count; i++) {
            if (block->body.at[i]->kind != S_LET || block->body.at[i]->value->array != from)
                continue;
            if (!is_stored_after(block, i, to))
                return false;
            loads++;
        }
    }
    return loads > 0;
}

// Whether `to`, first written by step `write`, may have the memory of `from`.
static bool may_take(const planner *m, life *to, const life *from, int write) {
    if (from->heir || from->output >= 0 || write == INT_MAX || from->last_read > write)
        return false;
    int output = last_of_chain(to)->output;
    if (from->param >= 0 && (output < 0 || !m->replaces || m->replaces[output] != from->param ||
                             write <= m->last_check || from->array->space != SPACE_MEMORY))
        return false;
    const unplaced_step *d = &m->steps->at[write];
    return from->last_read < write ||
           (d->group &&
            reads_ahead_of_writes(m, d, in_kernel(d, to->array), in_kernel(d, from->array)));
}

// Streaming past the caches is a loss for lines that have just been read.
static void keep_in_cache(planner *m, const unplaced_step *d, const array *to) {
    stmt_vec all = d->step.kernel ? stmt_list(m->arena, d->step.kernel->body) : (stmt_vec){0};
    vec_each (s, &all)
        (*s)->stream &= (*s)->to.array != in_kernel(d, to);
}

static void take(planner *m, life *to, life *from, int write) {
    from->heir = to;
    to->before = from;
    life *last = last_of_chain(to);
    last->last_use = (int)max64(last->last_use, from->last_use);
    if (from->param >= 0)
        m->first_destructive = (int)min64(m->first_destructive, write);
    if (from->last_read == write)
        keep_in_cache(m, &m->steps->at[write], to->array);
}

static life *life_of(const planner *m, const unplaced_step *d, int i) {
    return &m->lives[d->arrays.at[i].array->id];
}

// Later copies go first, so that it is known whether a chain ends in an output.
static void drop_copies(planner *m) {
    for (int i = m->steps->count - 1; i >= 0; i--) {
        const unplaced_step *d = &m->steps->at[i];
        if (d->step.kind != STEP_COPY)
            continue;
        life *to = life_of(m, d, 0), *from = life_of(m, d, 1);
        if (may_take(m, to, from, to->first_write))
            take(m, to, from, to->first_write);
        else
            to->first_write = i;
    }
}

static bool overwrite_param(planner *m, life *output, life *param) {
    life *first = output;
    while (first->before)
        first = first->before;
    if (first != param && may_take(m, first, param, first->first_write))
        take(m, first, param, first->first_write);
    return last_of_chain(param) == output;
}

// Large arrays are a few lines apart, or those of one power-of-two size would share cache sets.
static int64_t room_for(const array *a) {
    int64_t bytes = round_up(a->count * dtype_size(a->dtype), 64);
    return bytes >= 1 << 16 ? bytes + 320 : bytes;
}

static int64_t reserve(planner *m, int64_t bytes) {
    gap *best = &vec_last(&m->gaps);
    vec_each (g, &m->gaps)
        if (g->end - g->begin >= bytes && g->end - g->begin < best->end - best->begin)
            best = g;
    best->begin += bytes;
    m->workspace_bytes = max64(m->workspace_bytes, best->begin);
    return best->begin - bytes;
}

static void give_back(planner *m, gap freed) {
    int kept = 0;
    vec_each (g, &m->gaps) {
        if (g->end == freed.begin || g->begin == freed.end)
            freed = (gap){min64(g->begin, freed.begin), max64(g->end, freed.end)};
        else if (g->begin < g->end)
            m->gaps.at[kept++] = *g;
    }
    m->gaps.count = kept;
    vec_push(m->arena, &m->gaps, freed);
    for (; kept > 0 && m->gaps.at[kept - 1].begin > freed.begin; kept--)
        m->gaps.at[kept] = m->gaps.at[kept - 1];
    m->gaps.at[kept] = freed;
}

static home home_of(planner *m, const array *a) {
    life *own = &m->lives[a->id], *last = last_of_chain(own);
    if (own->param >= 0)
        return (home){HOME_PARAM, own->param};
    if (last->output >= 0)
        return (home){HOME_OUTPUT, last->output};
    if (last->offset == 0)
        last->offset = reserve(m, room_for(a)) + 1;
    return (home){HOME_WORKSPACE, last->offset - 1};
}

static step place_step(planner *m, int number) {
    const unplaced_step *d = &m->steps->at[number];
    int count = d->arrays.count;
    home *homes = NEW_ARRAY(m->arena, home, count);
    for (int i = 0; i < count; i++)
        homes[i] = home_of(m, d->arrays.at[i].array);
    for (int i = 0; i < count; i++) {
        life *last = last_of_chain(life_of(m, d, i));
        if (last->offset == 0 || last->last_use != number)
            continue;
        give_back(m, (gap){last->offset - 1, last->offset - 1 + room_for(last->array)});
        last->offset = 0;
    }
    step result = d->step;
    result.homes = homes;
    result.home_count = count;
    result.destructive = number >= m->first_destructive;
    return result;
}

void plan_memory(pool *p, const staged_graph *cut, const unplaced_steps *steps, const int *replaces,
                 bool expendable, plan *result) {
    arena *a = p->arena;
    planner m = {a, steps, replaces, NEW_ARRAY(a, life, p->arrays), -1, INT_MAX, {0}, 0};
    for (int id = 0; id < p->arrays; id++)
        m.lives[id] = (life){.first_write = INT_MAX, .last_read = -1, .output = -1, .param = -1};
    for (int i = 0; i < cut->param_count; i++) {
        m.lives[cut->params[i]->id].array = cut->params[i];
        m.lives[cut->params[i]->id].param = i;
    }
    for (int i = 0; i < cut->output_count; i++)
        if (cut->outputs[i])
            m.lives[cut->outputs[i]->id].output = i;
    trace_lives(&m, expendable);
    drop_copies(&m);
    bool *in_place = NEW_ARRAY(a, bool, cut->output_count);
    for (int i = 0; replaces && i < cut->output_count; i++)
        if (replaces[i] >= 0 && cut->outputs[i])
            in_place[i] = overwrite_param(&m, &m.lives[cut->outputs[i]->id],
                                          &m.lives[cut->params[replaces[i]]->id]);
    vec_push(a, &m.gaps, (gap){0, INT64_MAX});
    for (int i = 0; i < steps->count; i++) {
        const unplaced_step *d = &steps->at[i];
        if (d->step.kind != STEP_COPY || life_of(&m, d, 0)->before != life_of(&m, d, 1))
            vec_push(a, &result->steps, place_step(&m, i));
    }
    result->workspace_bytes = m.workspace_bytes;
    result->in_place = in_place;
}
