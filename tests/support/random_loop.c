// Scans, while loops and branches in random graphs. A body is a random program of its own, made by
// a maker inside the one around it, so loops nest and hold every other kind of step.
#include "passes/derive/batch.h"
#include "passes/derive/differentiate.h"
#include "tests/support/random_maker.h"

enum { MOST_CARRIES = 3 };

static int64_t draw_steps(maker *m) {
    return one_in(m, 12) ? draw_below(m, 2) : 2 + draw_below(m, one_in(m, 6) && !m->outer ? 18 : 4);
}

static ref see(maker *inner, operand_role role, ref outside) {
    ref inside = recurrence_take(inner->loop, role, outside);
    vec_push(inner->g->arena, &inner->pool, inside);
    return inside;
}

static maker body_maker(maker *m, recurrence_builder *b) {
    maker inner = *m;
    inner.g = b->body;
    inner.pool = (int_vec){0};
    inner.outer = m;
    inner.loop = b;
    inner.state = draw_bits(m);
    see(&inner, ROLE_FIXED, draw_recent(m));
    return inner;
}

static void draw_body(maker *inner) {
    for (int64_t left = 1 + draw_below(inner, 4); left > 0; left--)
        draw_step(inner, false);
}

// Mostly what the body made last, and sometimes another carry, or the same one, as it is.
static void give_next(maker *inner, ref carry) {
    const type *t = type_at(inner->g, carry);
    ref next = one_in(inner, 8) ? carry : draw_recent(inner);
    if (!type_equal(t, type_at(inner->g, next)))
        next = draw_fitted(inner, next, t);
    if (t->dtype != FRIT_BOOL && one_in(inner, 2))
        next = g_binary(inner->g, OP_ADD, carry, next);
    recurrence_find(inner->loop, carry)->next = next;
}

// The type with a new first axis, or one of no rank if that would be too large.
static type with_rows(const maker *m, const type *t, int64_t rows) {
    bool fits = t->rank < MOST_RANK && type_count(t) * rows <= 2 * m->most_elements;
    return fits ? batched_type(m->g, t, rows) : (type){.dtype = t->dtype};
}

// One bool that depends on the data, and is more often true than false.
static ref draw_flag(maker *m) {
    const type one = {.dtype = m->dtype == FRIT_BOOL ? FRIT_I32 : m->dtype};
    ref x = draw_fitted(m, draw_recent(m), &one);
    return g_binary(m->g, OP_LT, x, g_number(m->g, &one, (double)draw_below(m, 3)));
}

static ref counts_below(maker *m, ref count, ref limit) {
    ref goes_on = g_binary(m->g, OP_LT, count, limit);
    return one_in(m, 2) ? goes_on : g_binary(m->g, OP_AND, goes_on, draw_flag(m));
}

// Carries a count, and ends the loop when that reaches a limit in the data, or earlier.
static void make_conditional(maker *m, maker *inner) {
    const type integer = {.dtype = FRIT_I64};
    ref zero = g_number(m->g, &integer, 0);
    ref limit = g_binary(m->g, OP_AND, draw_operand(m, &integer), g_number(m->g, &integer, 7));
    recurrence_builder *b = inner->loop;
    b->flag = recurrence_take(b, ROLE_CARRY, counts_below(m, zero, limit));
    ref count = recurrence_take(b, ROLE_CARRY, zero);
    ref next = g_binary(inner->g, OP_ADD, count, g_number(inner->g, &integer, 1));
    ref goes_on = counts_below(inner, next, recurrence_take(b, ROLE_FIXED, limit));
    recurrence_find(b, count)->next = next;
    recurrence_find(b, b->flag)->next = goes_on;
}

static void keep(maker *m, ref r) { vec_push(m->g->arena, &m->pool, r); }

static void draw_repetition(maker *m, bool conditional) {
    bool unbounded = conditional && !m->bounded && one_in(m, 2);
    recurrence form = {unbounded ? UNBOUNDED : draw_steps(m)};
    form.reverse = !conditional && one_in(m, 3);
    recurrence_builder b = recurrence_begin(m->g, &form);
    maker inner = body_maker(m, &b);
    for (int64_t left = unbounded ? 0 : draw_below(m, 3); left > 0; left--) {
        type rows = with_rows(m, type_at(m->g, draw_recent(m)), form.steps);
        if (rows.rank)
            see(&inner, ROLE_ROWS, draw_operand(m, &rows));
    }
    ref carries[MOST_CARRIES];
    int count = 1 + (int)draw_below(m, MOST_CARRIES);
    for (int i = 0; i < count; i++) {
        ref model = draw_recent(m);
        ref first = one_in(m, 2) ? model : draw_operand(m, type_at(m->g, model));
        carries[i] = see(&inner, ROLE_CARRY, first);
    }
    draw_body(&inner);
    for (int i = 0; i < count; i++)
        give_next(&inner, carries[i]);
    if (conditional)
        make_conditional(m, &inner);
    for (int64_t left = unbounded ? 0 : draw_below(m, 3); left > 0; left--) {
        ref kept = draw_recent(&inner);
        if (with_rows(m, type_at(inner.g, kept), form.steps).rank)
            recurrence_stack(&b, kept);
    }
    recurrence_end(&b);
    vec_each (stack, &b.stacked)
        keep(m, *stack);
    for (int i = 0; i < count; i++)
        keep(m, recurrence_find(&b, carries[i])->last);
}

static void draw_choice(maker *m) {
    ref flag = draw_flag(m);
    ref result = g_empty(m->g, type_at(m->g, draw_recent(m)));
    for (int side = 0; side < 2; side++) {
        recurrence_builder b = recurrence_begin(m->g, &(recurrence){1});
        maker inner = body_maker(m, &b);
        b.flag = recurrence_take(&b, ROLE_CARRY, side ? g_unary(m->g, OP_NOT, flag) : flag);
        ref carry = recurrence_take(&b, ROLE_CARRY, result);
        draw_body(&inner);
        ref next = draw_fitted(&inner, draw_recent(&inner), type_at(inner.g, carry));
        recurrence_find(&b, carry)->next = next;
        recurrence_end(&b);
        result = recurrence_find(&b, carry)->last;
    }
    keep(m, result);
}

static void draw_plain(maker *m) {
    int64_t kind = draw_below(m, 3);
    if (kind == 2)
        draw_choice(m);
    else
        draw_repetition(m, kind == 1);
}

// A loop of a new parameter, batched or differentiated by it.
static void draw_transformed(maker *m) {
    enum { BATCHED, FORWARD, REVERSE, KINDS };
    int64_t kind = draw_below(m, KINDS), examples = 1 + draw_below(m, 19);
    type t = *type_at(m->g, draw_recent(m));
    t.dtype = kind == BATCHED || dtype_is_float(t.dtype) ? t.dtype : FRIT_F32;
    ref x = draw_param(m, &t, false);
    keep(m, x);
    m->bounded = kind == REVERSE;
    draw_plain(m);
    m->bounded = false;
    ref y = vec_last(&m->pool);
    const type *result = type_at(m->g, y);
    if (kind == BATCHED ? !with_rows(m, &t, examples).rank || !with_rows(m, result, examples).rank
                        : !dtype_is_float(result->dtype))
        return;
    type given = kind == BATCHED ? with_rows(m, &t, examples) : kind == FORWARD ? t : *result;
    ref seed = draw_param(m, &given, false);
    subgraph f = {m->g, &x, 1, &y, 1};
    ref made = kind == BATCHED   ? *batch_function(&f, &seed, examples)
               : kind == FORWARD ? *forward_mode(&f, &seed)
                                 : *reverse_mode(&f, &seed);
    if (made != NO_REF)
        keep(m, made);
    fill_added_params(m);
}

void draw_loop(maker *m) {
    if (!m->outer && one_in(m, 2))
        draw_transformed(m);
    else
        draw_plain(m);
}
