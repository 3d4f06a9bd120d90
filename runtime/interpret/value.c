// Translating expressions. One instruction adds up two terms of an index and scales them, and an
// access does the same for itself, so most addresses cost no instruction at all.
#include "base/integer.h"
#include "runtime/interpret/runs.h"
#include "runtime/interpret/translator.h"

reg code_total(translator *t, addressing sum) {
    const stmt *running = t->running;
    t->running = sum.base.step || sum.advance ? running : NULL;
    reg result = reg_new(t, FRIT_I64, FRIT_I64, false);
    t->running = running;
    sum.run = t->routines->sum;
    sum.value = result.first;
    code_append(t, &t->body, &sum, sizeof sum);
    return result;
}

static int64_t wrapping_product(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

// In a run, the loop's variable advances evenly. Any other term that changes joins the base.
static void add_term(translator *t, addressing *sum, const expr *term, int64_t factor) {
    reg value = reg_convert(t, code_value(t, term), FRIT_I64);
    if (value.first.step && term->kind != X_VAR) {
        reg scaled = reg_of(t, OP_MUL, value, reg_integer(t, FRIT_I64, factor));
        sum->base = reg_of(t, OP_ADD, scaled, {sum->base, FRIT_I64, FRIT_I64}).first;
        return;
    }
    if (sum->term_count == TERMS) {
        int64_t advance = sum->advance;
        sum->advance = 0;
        *sum = (addressing){.base = code_total(t, *sum).first, .advance = advance};
    }
    if (value.first.step)
        sum->advance += wrapping_product(factor, t->running->step);
    sum->term[sum->term_count] = value.first.at;
    sum->factor[sum->term_count++] = factor;
}

static addressing sum_of_terms(translator *t, int32_t base, const expr *index, int64_t scale) {
    addressing sum = {.base = {base}};
    for (int i = 0; i < index->arity; i++)
        if (!index->in[i]->varying)
            add_term(t, &sum, index->in[i], wrapping_product(index->factor[i], scale));
    sum.constant = wrapping_product(index->value.i, scale);
    return sum;
}

addressing code_scalar_part(translator *t, int32_t base, const expr *index, int64_t scale) {
    bool is_named = !index->varying && code_named(t, index);
    if ((index->kind == X_AFFINE && !is_named) || index->kind == X_CONST)
        return sum_of_terms(t, base, index, scale);
    addressing sum = {.base = {base}};
    if (!index->varying)
        add_term(t, &sum, index, scale);
    return sum;
}

static reg affine(translator *t, const expr *e) {
    addressing part = sum_of_terms(t, REGISTER_ZERO, e, 1);
    bool is_constant = !part.term_count && part.base.at == REGISTER_ZERO;
    reg sum = is_constant ? reg_integer(t, e->dtype, part.constant)
                          : reg_convert(t, code_total(t, part), e->dtype);
    for (int i = 0; i < e->arity; i++) {
        if (!e->in[i]->varying)
            continue;
        reg term = reg_convert(t, code_value(t, e->in[i]), e->dtype);
        if (abs64(e->factor[i]) != 1)
            term = reg_of(t, OP_MUL, term, reg_integer(t, e->dtype, e->factor[i]));
        sum = reg_of(t, e->factor[i] == -1 ? OP_SUB : OP_ADD, sum, term);
    }
    return sum;
}

static reg division(translator *t, const expr *e) {
    int64_t divisor = e->value.i;
    frit_dtype d = divisor > dtype_highest(e->dtype).i ? FRIT_I64 : e->dtype;
    reg a = reg_convert(t, code_value(t, e->in[0]), d);
    if (divisor & (divisor - 1))
        a = reg_of(t, e->kind == X_DIV ? OP_FLOOR_DIV : OP_FLOOR_MOD, a,
                   reg_integer(t, d, divisor));
    else if (e->kind == X_DIV)
        a = reg_of(t, OP_SHR, a, reg_integer(t, d, __builtin_ctzll(divisor)));
    else
        a = reg_of(t, OP_AND, a, reg_integer(t, d, divisor - 1));
    return reg_convert(t, a, e->dtype);
}

static reg primitive(translator *t, const expr *e) {
    reg in[3] = {0};
    for (int i = 0; i < e->arity; i++)
        in[i] = code_value(t, e->in[i]);
    const expr *total = t->running ? run_accumulator(t->running, e) : NULL;
    if (total) {
        reg_accumulate(t, code_value(t, total), e->op, in);
        return code_value(t, total);
    }
    if (e->op == OP_CAST)
        return reg_convert(t, in[0], e->dtype);
    if (e->op != OP_BITCAST)
        return reg_apply(t, e->op, in);
    in[0].dtype = in[0].held = e->dtype;
    return in[0];
}

static reg failure(translator *t, const check *c, reg a) {
    if (c->kind == CHECK_DIVISOR)
        return reg_of(t, OP_EQ, a, reg_integer(t, a.dtype, 0));
    int64_t low = max64(c->low, dtype_lowest(a.dtype).i);
    int64_t last = min64(c->high - 1, dtype_highest(a.dtype).i);
    if (last < low)
        return reg_integer(t, FRIT_BOOL, true);
    reg below = reg_of(t, OP_LT, a, reg_integer(t, a.dtype, low));
    return reg_of(t, OP_OR, below, reg_of(t, OP_LT, reg_integer(t, a.dtype, last), a));
}

static int check_number(const translator *t, const check *c) {
    for (int i = 0; i < t->kernel->checks.count; i++)
        if (t->kernel->checks.at[i] == c)
            return i + 1;
    arena_fail(t->arena, FRIT_ERROR_INTERNAL, "kernel %s does not list a check", t->kernel->name);
}

static reg checked(translator *t, const expr *e) {
    reg a = code_value(t, e->in[0]), bad = failure(t, e->check, a), failed = bad;
    if (!x_is(e->in[1], true))
        failed = reg_of(t, OP_AND, code_value(t, e->in[1]), bad);
    failed = reg_mask(t, failed, e->dtype);
    int lanes = e->varying ? t->lanes : 1;
    int step = (int)min64(lanes, t->routines->bytes / dtype_size(e->dtype));
    for (int lane = 0; lane < lanes; lane += step)
        code_emit(t, complaint, t->routines->complain[e->dtype], REGISTER_FAULT,
                  reg_from_lane(a, lane).at, reg_from_lane(failed, lane).at, step,
                  check_number(t, e->check));
    int64_t harmless = e->check->kind == CHECK_DIVISOR ? 1 : e->check->low;
    return reg_of(t, OP_WHERE, bad, reg_integer(t, e->dtype, harmless), a);
}

reg code_compute(translator *t, const expr *e) {
    switch (e->kind) {
    case X_CONST: return reg_constant(t, e->dtype, e->value);
    case X_LANE: return reg_lane_numbers(t, e->dtype);
    case X_AFFINE: return affine(t, e);
    case X_DIV:
    case X_MOD: return division(t, e);
    case X_OP: return primitive(t, e);
    case X_CHECK: return checked(t, e);
    case X_LOAD: return code_load(t, e);
    case X_FOLD: return reg_fold(t, e->op, code_value(t, e->in[0]));
    case X_VAR:
    case X_LOCAL: break;
    }
    const reg *named = code_named(t, e);
    if (!named)
        arena_fail(t->arena, FRIT_ERROR_INTERNAL, "kernel %s uses a variable outside its scope",
                   t->kernel->name);
    return *named;
}

reg code_value(translator *t, const expr *e) {
    const reg *named = code_named(t, e);
    return named ? *named : code_compute(t, e);
}
