// The loop IR as text, for debugging. A value is %id, and index arithmetic is written out.
#include "ir/loop/loop.h"

#include <inttypes.h>

static void print_array(text *out, const array *a) {
    text_printf(out, "%c%d",
                a->space == SPACE_MEMORY  ? 'm'
                : a->space == SPACE_VALUE ? 'p'
                                          : 's',
                a->id);
}

static void print_operand(text *out, const expr *e) {
    if (e->kind <= X_MOD && e->depth < 8)
        expr_print(out, e);
    else
        text_printf(out, "%%%d", e->id);
}

static void print_constant(text *out, const expr *e) {
    bool whole =
        e->value.f > -1e15 && e->value.f < 1e15 && e->value.f == (double)(int64_t)e->value.f;
    if (!dtype_is_float(e->dtype))
        text_printf(out, "%" PRId64, e->value.i);
    else if (whole)
        text_printf(out, "%" PRId64 ".0", (int64_t)e->value.f);
    else
        text_printf(out, "f64:%016" PRIx64, (uint64_t)e->value.i);
}

static void print_sum(text *out, const expr *e) {
    text_put(out, "(");
    for (int i = 0; i < e->arity; i++) {
        text_put(out, i ? " + " : "");
        if (e->factor[i] != 1)
            text_printf(out, "%" PRId64 "*", e->factor[i]);
        print_operand(out, e->in[i]);
    }
    if (e->value.i)
        text_printf(out, " + %" PRId64, e->value.i);
    text_put(out, ")");
}

static void print_call(text *out, const expr *e) {
    if (e->kind == X_LOAD)
        print_array(out, e->array);
    else
        text_printf(out, "%s%s.%s", e->kind == X_FOLD ? "fold_" : "",
                    e->kind == X_CHECK ? "check" : ops[e->op].name, dtype_name(e->dtype));
    for (int i = 0; i < e->arity; i++) {
        if (e->kind == X_LOAD && i == 1 && x_is(e->in[i], 1))
            break;
        text_put(out, i ? ", " : "(");
        print_operand(out, e->in[i]);
    }
    text_put(out, ")");
}

void expr_print(text *out, const expr *e) {
    if (e->kind == X_CONST) {
        print_constant(out, e);
    } else if (e->kind == X_VAR || e->kind == X_LOCAL) {
        text_printf(out, "%c%" PRId64, e->kind == X_VAR ? 'v' : 'r', e->value.i);
    } else if (e->kind == X_LANE) {
        text_put(out, "lane");
    } else if (e->kind == X_AFFINE) {
        print_sum(out, e);
    } else if (e->kind == X_DIV || e->kind == X_MOD) {
        print_operand(out, e->in[0]);
        text_printf(out, "%c%" PRId64, e->kind == X_DIV ? '/' : '%', e->value.i);
    } else {
        print_call(out, e);
    }
}

static void print_part(text *out, const char *label, const expr *e) {
    if (!e)
        return;
    text_put(out, label);
    print_operand(out, e);
}

static void print_place(text *out, const char *label, const place *at) {
    if (!at->array)
        return;
    text_put(out, label);
    print_array(out, at->array);
    print_part(out, " at ", at->index);
    if (at->row_stride || at->column_stride)
        text_printf(out, " by %" PRId64 ", %" PRId64, at->row_stride, at->column_stride);
}

void stmt_print(text *out, const stmt *s) {
    static const char *const names[] = {[S_BLOCK] = "block",
                                        [S_LET] = "let",
                                        [S_DECLARE] = "declare",
                                        [S_ASSIGN] = "assign",
                                        [S_FOR] = "for",
                                        [S_IF] = "if",
                                        [S_STORE] = "store",
                                        [S_PREFETCH] = "prefetch",
                                        [S_TRANSPOSE] = "transpose",
                                        [S_PRODUCT] = "product",
                                        [S_SORT] = "sort",
                                        [S_GPU] = "gpu",
                                        [S_INDIRECT] = "indirect product"};
    text_printf(out, "%s%s%s", s->accumulate ? "add and " : "", names[s->kind],
                s->stream ? " past caches" : "");
    if (s->comment)
        text_printf(out, " %s", s->comment);
    if (s->kind == S_LET) {
        text_printf(out, " %%%d = ", s->value->id);
        expr_print(out, s->value);
    }
    print_part(out, " ", s->target);
    print_place(out, " ", &s->to);
    print_part(out, " = ", s->kind == S_LET ? NULL : s->value);
    print_place(out, " from ", &s->from);
    print_place(out, " panel ", &s->panel);
    print_place(out, " row table ", &s->row_table);
    print_place(out, " term table ", &s->term_table);
    print_part(out, " from ", s->begin);
    print_part(out, " below ", s->end);
    if (s->step > 1)
        text_printf(out, " by %" PRId64, s->step);
    print_part(out, " rows ", s->rows);
    print_part(out, " columns ", s->columns);
    print_part(out, " depth ", s->depth);
    print_part(out, " where ", s->guard && !x_is(s->guard, 1) ? s->guard : NULL);
}

static void print_nested(text *out, const stmt *s, int indent) {
    text_printf(out, "%*s", 2 * indent, "");
    stmt_print(out, s);
    text_put(out, "\n");
    vec_each (inner, &s->body)
        print_nested(out, *inner, indent + 1);
}

void kernel_print(text *out, const kernel *k) {
    text_printf(out, "kernel %s: %" PRId64 " tasks, %d lanes, %" PRId64 " bytes of scratch\n",
                k->name, k->tasks, k->lanes, k->scratch_bytes);
    vec_each (s, &k->body->body)
        print_nested(out, *s, 1);
}
