// Printing expressions. A primitive is a C operator where that means the same, and otherwise a call
// to the prelude's function of its name, so a new primitive needs only that function.
#include "codegen/c/emitter.h"

#include "base/integer.h"

#include <inttypes.h>

static const char *const operators[OP_COUNT] = {
    [OP_ADD] = "+", [OP_SUB] = "-", [OP_MUL] = "*", [OP_DIV] = "/", [OP_AND] = "&", [OP_OR] = "|",
    [OP_XOR] = "^", [OP_EQ] = "==", [OP_NE] = "!=", [OP_LT] = "<",  [OP_LE] = "<=",
};

// GNU C takes a scalar beside a vector only if it surely fits, which a hole might not.
static operand infix(emitter *m, operand a, const char *symbol, operand b) {
    operand result = a.varying ? a : b;
    if (result.varying && !dtype_is_float(a.dtype)) {
        a = c_vector(m, a);
        b = c_vector(m, b);
    }
    return c_compound(m, result, "%s %s %s", c_wrapped(m, a), symbol, c_wrapped(m, b));
}

static operand compare(emitter *m, op o, operand a, operand b) {
    operand result = infix(m, a, operators[o], b);
    result.dtype = FRIT_BOOL;
    result.mask = c_mask_for(a.dtype);
    return result;
}

static operand negation(emitter *m, operand a) {
    if (a.varying || a.dtype == FRIT_BOOL)
        return c_compound(m, a, a.varying ? "~%s" : "!%s", c_wrapped(m, a));
    return c_term(m, a, "(%s)~%s", c_type(m, a), c_wrapped(m, a));
}

static operand logic(emitter *m, op o, operand a, operand b) {
    if (a.varying || b.varying) {
        frit_dtype mask = !b.varying || (a.varying && a.mask == b.mask) ? a.mask
                          : a.varying                                   ? m->usual_mask
                                                                        : b.mask;
        a = c_mask(m, a, mask);
        b = c_mask(m, b, mask);
    }
    switch (o) {
    case OP_MIN: return infix(m, a, "&", b);
    case OP_MAX: return infix(m, a, "|", b);
    case OP_NE: return infix(m, a, "^", b);
    case OP_EQ: return infix(m, negation(m, a), "^", b);
    case OP_LT: return infix(m, negation(m, a), "&", b);
    case OP_LE: return infix(m, negation(m, a), "|", b);
    default: return infix(m, a, operators[o], b);
    }
}

static operand choose(emitter *m, operand condition, operand a, operand b) {
    if (!condition.varying && !a.varying && !b.varying)
        return c_compound(m, a, "%s ? %s : %s", c_wrapped(m, condition), c_wrapped(m, a),
                          c_wrapped(m, b));
    if (a.dtype == FRIT_BOOL) {
        a = c_vector(m, a);
        b = c_mask(m, b, a.mask);
    }
    a = c_vector(m, a);
    condition = c_mask(m, condition, a.dtype == FRIT_BOOL ? a.mask : c_mask_for(a.dtype));
    return c_term(m, a, "select_%s(%s, %s, %s)", c_type(m, a), condition.text, a.text,
                  c_vector(m, b).text);
}

static operand apply_to_floats(emitter *m, op o, const operand *in) {
    int count = ops[o].arity;
    if (operators[o])
        return infix(m, in[0], operators[o], in[1]);
    if (o == OP_NEG)
        return c_compound(m, in[0], "-%s", c_wrapped(m, in[0]));
    bool scalar_form = o == OP_ABS || o == OP_MAX || o == OP_MIN || o == OP_FMA;
    for (int i = 0; i < count; i++)
        scalar_form &= !in[i].varying;
    return (scalar_form ? c_call : c_call_wide)(m, ops[o].name, count, in);
}

operand c_apply(emitter *m, op o, const operand *in) {
    if (o == OP_WHERE)
        return choose(m, in[0], in[1], in[2]);
    if (o == OP_NOT)
        return negation(m, in[0]);
    if (in[0].dtype == FRIT_BOOL)
        return logic(m, o, in[0], in[1]);
    if (ops[o].rule == RULE_COMPARE)
        return compare(m, o, in[0], in[1]);
    if (dtype_is_float(in[0].dtype))
        return apply_to_floats(m, o, in);
    if (o == OP_AND || o == OP_OR || o == OP_XOR)
        return infix(m, in[0], operators[o], in[1]);
    return c_call(m, ops[o].name, ops[o].arity, in);
}

static operand cast(emitter *m, const expr *from, frit_dtype to) {
    if (from->kind == X_CONST && from->dtype == to) // a size, even if it is 0
        return c_term(m, (operand){.dtype = to}, "%s", c_hole(m, from->value.i));
    operand a = c_value(m, from);
    if (a.varying && a.dtype == FRIT_I64 && dtype_is_float(to) &&
        x_within(from, INT32_MIN, INT32_MAX))
        a = c_convert(m, a, FRIT_I32); // few processors convert vectors of i64
    return c_convert(m, a, to);
}

static bool is_plain_constant(const expr *e) {
    return e->kind == X_CONST && e->value.f == e->value.f;
}

// Processors that lack the one instruction have a shorter way for bytes below 128.
static const char *dot_function(const emitter *m, const expr *e) {
    bool small = !(x_possible_bits(e->in[0]) & 0x80808080);
    if (m->target->has_byte_dot)
        return small ? "native_small_dot" : "native_dot";
    return small ? "small_dot" : "dot";
}

static operand operation(emitter *m, const expr *e) {
    if (e->op == OP_CAST)
        return cast(m, e->in[0], e->dtype);
    if (e->op == OP_BITCAST)
        return c_bitcast(m, c_value(m, e->in[0]), e->dtype);
    // Shift counts, bit masks and divisors are much cheaper as literals, so they are never holes.
    bool literal = (ops[e->op].properties & ON_FLOAT) == 0;
    operand in[3] = {0};
    for (int i = 0; i < e->arity; i++) {
        const expr *x = e->in[i];
        in[i] = literal && x->kind == X_CONST ? c_constant(m, x->dtype, x->value) : c_value(m, x);
    }
    if (e->op == OP_DOT)
        return c_call(m, dot_function(m, e), 3, in);
    // Against a number, as in relu, only the first operand can be NaN, and one instruction does.
    if ((e->op == OP_MAX || e->op == OP_MIN) && e->varying && dtype_is_float(e->dtype) &&
        is_plain_constant(e->in[1]))
        return c_call_wide(m, e->op == OP_MAX ? "larger" : "smaller", 2, (operand[]){in[1], in[0]});
    return c_apply(m, e->op, in);
}

const char *c_scalar_part(emitter *m, const expr *index) {
    if (index->kind == X_CONST)
        return index->value.i ? c_hole(m, index->value.i) : "0";
    if (index->kind != X_AFFINE)
        return index->varying ? "0" : c_wrapped(m, c_value(m, index));
    text sum = {.arena = m->arena};
    for (int i = 0; i < index->arity; i++) {
        if (index->in[i]->varying)
            continue;
        int64_t factor = index->factor[i];
        const char *sign = factor == -1 ? (sum.length ? " - " : "-") : (sum.length ? " + " : "");
        text_printf(&sum, "%s%s", sign, c_wrapped(m, c_value(m, index->in[i])));
        if (abs64(factor) != 1)
            text_printf(&sum, " * %s", c_hole(m, factor));
    }
    if (index->value.i)
        text_printf(&sum, "%s%s", sum.length ? " + " : "", c_hole(m, index->value.i));
    return sum.length ? text_string(&sum) : "0";
}

static operand integer_hole(emitter *m, frit_dtype dtype, int64_t value) {
    return c_term(m, (operand){.dtype = dtype}, "%s", c_hole(m, value));
}

static operand affine(emitter *m, const expr *e) {
    operand sum = c_compound(m, (operand){.dtype = e->dtype}, "%s", c_scalar_part(m, e));
    for (int i = 0; i < e->arity; i++) {
        if (!e->in[i]->varying)
            continue;
        operand term = c_value(m, e->in[i]);
        if (abs64(e->factor[i]) != 1)
            term = infix(m, term, "*", integer_hole(m, e->dtype, e->factor[i]));
        sum = infix(m, sum, e->factor[i] == -1 ? "-" : "+", term);
    }
    return sum;
}

// Unsigned division is the cheaper, and on 32 bits it is also vectorised.
static operand division(emitter *m, const expr *e) {
    operand a = c_value(m, e->in[0]), divisor = integer_hole(m, e->dtype, e->value.i);
    if (e->in[0]->low < 0)
        return c_apply(m, e->kind == X_DIV ? OP_FLOOR_DIV : OP_FLOOR_MOD, (operand[]){a, divisor});
    bool small = e->in[0]->high <= INT32_MAX && e->value.i <= INT32_MAX;
    a = c_convert(m, a, small ? FRIT_I32 : FRIT_I64);
    const char *signed_type = c_type(m, a);
    a = c_term(m, a, "(%s)((u%s)%s %c (u%d)%s)", signed_type, signed_type + 1, c_wrapped(m, a),
               e->kind == X_DIV ? '/' : '%', small ? 32 : 64, divisor.text);
    return c_convert(m, a, e->dtype);
}

static operand failure(emitter *m, const check *c, operand a) {
    if (c->kind == CHECK_DIVISOR)
        return compare(m, OP_EQ, a, c_constant(m, a.dtype, (scalar){0}));
    int64_t low = max64(c->low, dtype_lowest(a.dtype).i);
    int64_t last = min64(c->high - 1, dtype_highest(a.dtype).i);
    if (last < low)
        return c_as_name(c_constant(m, FRIT_BOOL, (scalar){.i = 1}));
    operand above = compare(m, OP_LT, integer_hole(m, a.dtype, last), a);
    if (low == dtype_lowest(a.dtype).i)
        return above;
    return logic(m, OP_OR, compare(m, OP_LT, a, integer_hole(m, a.dtype, low)), above);
}

static int check_number(const emitter *m, const check *c) {
    for (int i = 0; i < m->kernel->checks.count; i++)
        if (m->kernel->checks.at[i] == c)
            return i + 1;
    arena_fail(m->arena, FRIT_ERROR_INTERNAL, "kernel %s does not list a check", m->kernel->name);
}

static operand checked(emitter *m, const expr *e) {
    operand a = c_value(m, e->in[0]);
    a = c_named(m, e->varying ? c_vector(m, a) : a);
    operand bad = c_named(m, failure(m, e->check, a)), failed = bad;
    if (!x_is(e->in[1], true))
        failed = logic(m, OP_AND, bad, c_value(m, e->in[1]));
    int number = check_number(m, e->check);
    if (e->varying) {
        failed = c_named(m, c_mask(m, failed, c_mask_for(e->dtype)));
        c_line(m, "if (any_%s(%s))", c_type(m, failed), failed.text);
        c_line(m, "    report_%s(fault, %d, %s, %s);", c_type(m, a), number, a.text, failed.text);
    } else {
        c_line(m, "if (%s)", failed.text);
        c_line(m, "    report(fault, %d, %s);", number, a.text);
    }
    int64_t harmless = e->check->kind == CHECK_DIVISOR ? 1 : e->check->low;
    harmless = scalar_cast((scalar){.i = harmless}, FRIT_I64, e->dtype).i;
    return choose(m, bad, integer_hole(m, e->dtype, harmless), a);
}

// Combines each lane with the one half a vector away, then a quarter, and so on.
static operand fold(emitter *m, const expr *e) {
    operand a = c_vector(m, c_value(m, e->in[0]));
    for (int distance = m->lanes / 2; distance; distance /= 2) {
        a = c_named(m, a);
        text order = {.arena = m->arena};
        for (int lane = 0; lane < m->lanes; lane++)
            text_printf(&order, ", %d", lane ^ distance);
        operand far =
            c_term(m, a, "shuffle_%s(%s, %s%s)", c_type(m, a), a.text, a.text, order.data);
        a = c_apply(m, e->op, (operand[]){a, far});
    }
    a.varying = false;
    return c_compound(m, a, a.dtype == FRIT_BOOL ? "%s[0] & 1" : "%s[0]", c_wrapped(m, a));
}

static operand leaf(emitter *m, const expr *e) {
    operand result = {.dtype = e->dtype, .varying = e->varying};
    if (e->kind == X_LANE)
        return c_term(m, result, "lane_%s", c_type(m, result));
    if (e->kind == X_VAR && e->value.i >= VAR_FIRST_TASK)
        return c_term(m, result, e->value.i == VAR_FIRST_TASK ? "first_task" : "end_task");
    if (e->kind == X_VAR)
        return c_term(m, result, "i%" PRId64, e->value.i);
    if ((e->dtype == FRIT_I32 || e->dtype == FRIT_I64) && e->value.i != 0)
        return integer_hole(m, e->dtype, e->value.i); // it may well be a size
    return c_constant(m, e->dtype, e->value);
}

operand c_compute(emitter *m, const expr *e) {
    switch (e->kind) {
    case X_CONST:
    case X_VAR:
    case X_LANE: return c_as_name(leaf(m, e));
    case X_AFFINE: return affine(m, e);
    case X_DIV:
    case X_MOD: return division(m, e);
    case X_OP: return operation(m, e);
    case X_CHECK: return checked(m, e);
    case X_LOAD: return c_load(m, e);
    case X_FOLD: return fold(m, e);
    case X_LOCAL: break;
    }
    const operand *local = c_bound(m, e);
    if (!local)
        arena_fail(m->arena, FRIT_ERROR_INTERNAL, "kernel %s uses an undeclared local",
                   m->kernel->name);
    return *local;
}

operand c_value(emitter *m, const expr *e) {
    const operand *name = c_bound(m, e);
    return name ? *name : c_compute(m, e);
}
