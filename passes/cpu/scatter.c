// A task owns a range of destinations. Its thread reads all the indices and does the writes that
// land in that range, in order, so there are no atomics and every run adds in the same order. The
// writes that it owns are listed first, a block at a time: that takes no branch, which would be
// unpredictable, and the list says what to prefetch.
#include "passes/cpu/scatter.h"

#include "base/integer.h"
#include "ir/loop/index.h"

static uint64_t row_vars(const stage *s) { return stage_vars(s) & ~s->along & ~s->position->vars; }

bool choose_scatter(const chooser *c) {
    const stage *s = c->group->stages.at[0];
    if (s->kind != STAGE_SCATTER || c->group->stages.count > 1 || !c->schedule->parallel ||
        !s->along)
        return false;
    bool misses = s->array->count * dtype_size(s->array->dtype) > c->m.target->l2_bytes;
    if (s->position->high - s->position->low < FEWEST_DESTINATIONS ||
        stage_count(s, s->position->vars & ~s->along) >= FEWEST_DESTINATIONS ||
        (stage_count(s, row_vars(s)) < WORTHY_ROW && !misses))
        return false;
    c->schedule->kind = CPU_SCATTER;
    c->schedule->scatter = (scatter_choice){ceil_div(s->position->high + 1, MOST_SCATTER_TASKS),
                                            LISTED_WRITES, WRITES_AHEAD};
    return true;
}

// Fills `list` with the steps of the block at `begin` for which `owned` holds, and returns how
// many.
static const expr *list_owned(machine *m, const scatter_choice *how, const stage *s,
                              const expr *owned, const array *list, const expr *begin) {
    pool *p = m->pool;
    int along = next_bit(s->along, 0);
    const expr *step = i_var(p, along, s->extent[along]), *always = x_bool(p, true);
    const expr *count = body_local(m->body, i_const(p, 0), false);
    body_for(m->body, step, begin,
             x_binary(p, OP_MIN, i_offset(p, begin, how->listed), stage_length(p, s, along)), 1);
    body_store(m->body, list, count, step, always);
    body_assign(m->body, count, x_binary(p, OP_ADD, count, x_cast(p, FRIT_I64, owned)));
    body_close(m->body);
    for (int i = 0; i < how->ahead; i++)
        body_store(m->body, list, x_binary(p, OP_ADD, count, i_const(p, i)), begin, always);
    return count;
}

static void write_listed(machine *m, const scatter_choice *how, const stage *s, const array *list,
                         const expr *count) {
    pool *p = m->pool;
    int along = next_bit(s->along, 0);
    const expr *entry = i_var(p, VAR_ROWS, how->listed), *always = x_bool(p, true);
    const expr *now = x_load(p, list, entry, always),
               *soon = x_load(p, list, i_offset(p, entry, how->ahead), always);
    const result *r = &s->results.at[0];
    nest n = nest_of_store(p, "scatter", s->array, x_substitute(p, r->index, along, now),
                           x_substitute(p, r->value, along, now));
    n.lines.at[0].combine = s->combine;
    n.lines.at[0].adds = s->combine == OP_ADD;
    each_bit (v, row_vars(s))
        nest_loop(&n, v,
                  s->limit[v] ? range_limited(m, s->limit[v], s->extent[v])
                              : range_of(p, s->extent[v]));
    vec_each (use, &s->accesses)
        if (use->index->vars & s->along && (!use->load || x_is(use->load->in[1], 1)))
            vec_push(
                p->arena, &n.upcoming,
                (place){.array = use->array, .index = x_substitute(p, use->index, along, soon)});
    body_pass(m->body, NULL);
    body_for(m->body, entry, i_const(p, 0), count, 1);
    nest_emit(m, &n);
    body_close(m->body);
    body_close(m->body);
}

void scatter_emit(tiling *t) {
    machine *m = &t->m;
    pool *p = m->pool;
    const stage *s = t->group->stages.at[0];
    const scatter_choice *how = &t->schedule->scatter;
    int64_t each = how->destinations, tasks = ceil_div(s->position->high + 1, each);
    int64_t steps = stage_count(s, s->along);
    m->body->kernel->tasks = tasks;
    m->body->kernel->even_split = true;
    const expr *first = i_scale(p, i_var(p, VAR_FIRST_TASK, tasks), each);
    const expr *end = i_scale(p, i_var(p, VAR_END_TASK, tasks + 1), each);
    const expr *owned = x_binary(p, OP_AND, x_binary(p, OP_LE, first, s->position),
                                 x_binary(p, OP_LT, s->position, end));
    array *list = body_scratch(m->body, FRIT_I64, how->listed + how->ahead);
    list->low = 0;
    list->high = steps - 1;
    uint64_t outer = s->position->vars & ~s->along;
    each_bit (v, outer)
        body_for(m->body, i_var(p, v, s->extent[v]), i_const(p, 0), stage_length(p, s, v), 1);
    const expr *begin = i_var(p, VAR_ORIGIN, steps);
    body_for(m->body, begin, i_const(p, 0), stage_length(p, s, next_bit(s->along, 0)), how->listed);
    write_listed(m, how, s, list, list_owned(m, how, s, owned, list, begin));
    for (int open = __builtin_popcountll(outer); open >= 0; open--)
        body_close(m->body);
}
