// How values are spelled in CUDA. A GPU does 64-bit arithmetic in several steps, so every index
// whose interval fits in 32 bits is held and computed there.
#include "codegen/cuda/emitter.h"

#include "base/integer.h"
#include "ir/target/gpu_tuning.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool fits(const expr *x) { return x_within(x, -INT32_MAX, INT32_MAX); }

// A sum fits only if all of its partial sums do.
static bool is_narrow(const expr *x) {
    if (x->kind != X_AFFINE)
        return fits(x);
    double reach = fabs((double)x->value.i);
    for (int i = 0; i < x->arity; i++)
        reach += fabs((double)x->factor[i]) *
                 fmax(1, fmax(-(double)x->in[i]->low, (double)x->in[i]->high));
    return reach <= INT32_MAX;
}

static bool is_narrowed(const expr *x) { return x->dtype == FRIT_I64 && is_narrow(x); }

const char *cuda_type(const expr *x) { return is_narrowed(x) ? "i32" : dtype_name(x->dtype); }

static void print_number(cuda_emitter *e, int64_t value) {
    if (value == INT64_MIN)
        text_put(&e->source->text, "(-9223372036854775807 - 1)");
    else if (e->literal || e->source->holes.count + e->kernel->arguments.count >= MOST_PARAMETERS)
        text_printf(&e->source->text, "%" PRId64, value);
    else
        source_hole(e->source, value);
}

static void print_constant(cuda_emitter *e, const expr *x) {
    text *out = &e->source->text;
    uint64_t bits = 0;
    scalar_store(x->dtype, &bits, x->value);
    bool single = x->dtype == FRIT_F32;
    if (x->dtype == FRIT_BOOL) {
        text_put(out, bits ? "true" : "false");
    } else if (dtype_is_half(x->dtype)) {
        text_printf(out, "(u16)0x%" PRIx64, bits);
    } else if (!dtype_is_float(x->dtype)) {
        bool was_literal = e->literal;
        e->literal = true;
        print_number(e, x->value.i);
        e->literal = was_literal;
    } else if (!signbit(x->value.f) && x->value.f < 1e9 && x->value.f == floor(x->value.f)) {
        text_printf(out, "%d.0%s", (int)x->value.f, single ? "f" : "");
    } else {
        text_printf(out, "bitcast<%s>(0x%" PRIx64 "%s)", dtype_name(x->dtype), bits,
                    single ? "u" : "ull");
    }
}

static void print_terms(cuda_emitter *e, const expr *x) {
    for (int i = 0; i < x->arity; i++) {
        int64_t factor = x->factor[i];
        cuda_print(e, "%s%s%e", factor < 0 ? (i ? " - " : "-") : (i ? " + " : ""),
                   is_narrow(x) ? "" : "(i64)", x->in[i]);
        if (abs64(factor) != 1)
            cuda_print(e, " * %n", abs64(factor));
    }
}

// The key under which a sum without its constant term is named.
static uint64_t terms_key(const expr *x) {
    uint64_t hash = x->dtype;
    for (int i = 0; i < x->arity; i++)
        hash = hash_mix(hash_mix(hash, (uint64_t)x->in[i]->id), (uint64_t)x->factor[i]);
    return hash | BIT(63);
}

uint64_t cuda_name_key(const expr *x) {
    return x->kind == X_AFFINE ? terms_key(x) : (uint64_t)x->id;
}

static const char *name_of(cuda_emitter *e, const expr *x) {
    const map_value *name = map_find(&e->names, cuda_name_key(x));
    if (!name)
        arena_fail(e->source->text.arena, FRIT_ERROR_INTERNAL, "%s uses a value before it is set",
                   e->kernel->name);
    return name->constant;
}

static void print_sum(cuda_emitter *e, const expr *x) {
    if (e->literal || (x->arity == 1 && x->factor[0] == 1))
        print_terms(e, x);
    else
        cuda_print(e, "%s%s", is_narrow(x) || !x->value.i ? "" : "(i64)", name_of(e, x));
    if (x->value.i) {
        cuda_print(e, x->value.i < 0 ? " - " : " + ");
        print_number(e, abs64(x->value.i));
    }
}

static void print_operand(cuda_emitter *e, const expr *x) {
    bool compound = x->kind == X_AFFINE && (x->value.i || e->literal);
    cuda_print(e, compound ? "(" : "");
    if (x->kind == X_CONST)
        print_constant(e, x);
    else if (x->kind == X_AFFINE)
        print_sum(e, x);
    else
        cuda_print(e, "%s", name_of(e, x));
    cuda_print(e, compound ? ")" : "");
}

static void print_exact(cuda_emitter *e, const expr *x) {
    bool promoted = dtype_is_integer(x->dtype) && (x->kind == X_CONST || x->kind == X_AFFINE);
    if (promoted || is_narrowed(x))
        cuda_print(e, "(%s)", dtype_name(x->dtype));
    print_operand(e, x);
}

static void print_element(cuda_emitter *e, const array *a, const expr *index) {
    bool was_literal = e->literal;
    e->literal |= gpu_is_tile(e->kernel->gpu, a);
    cuda_print(e, "%a[", a);
    if (index->kind == X_AFFINE)
        print_sum(e, index);
    else if (index->kind == X_CONST && index->value.i)
        print_number(e, index->value.i);
    else
        print_operand(e, index);
    cuda_print(e, "]");
    e->literal = was_literal;
}

// An operand that is often a size when it is a constant.
static void print_bound(cuda_emitter *e, const expr *x) {
    if (x->kind == X_CONST && (x->dtype == FRIT_I32 || x->dtype == FRIT_I64))
        cuda_print(e, "(%s)%n", cuda_type(x), x->value.i);
    else
        print_operand(e, x);
}

void cuda_print(cuda_emitter *e, const char *format, ...) {
    text *out = &e->source->text;
    va_list list;
    va_start(list, format);
    for (const char *at = format;; at += 2) {
        size_t plain = strcspn(at, "%");
        text_append(out, at, plain);
        if (!*(at += plain))
            break;
        switch (at[1]) {
        case 's': text_put(out, va_arg(list, const char *)); break;
        case 'd': text_printf(out, "%d", va_arg(list, int)); break;
        case 'n': print_number(e, va_arg(list, int64_t)); break;
        case 'e': print_operand(e, va_arg(list, const expr *)); break;
        case 'x': print_exact(e, va_arg(list, const expr *)); break;
        case 'b': print_bound(e, va_arg(list, const expr *)); break;
        case 'a':
            text_put(out, map_find(&e->array_names, va_arg(list, const array *)->id)->constant);
            break;
        default: {
            const place *p = va_arg(list, const place *);
            print_element(e, p->array, p->index);
        }
        }
    }
    va_end(list);
}

static void print_cast(cuda_emitter *e, const expr *x) {
    const expr *from = x->in[0];
    if (dtype_is_half(x->dtype)) {
        cuda_print(e, "ptx_narrow_%s(%e)", dtype_name(x->dtype), from);
    } else if (dtype_is_half(from->dtype)) {
        cuda_print(e, from->dtype == FRIT_F16 ? "ptx_widen_f16(%e)" : "widen_bf16(%e)", from);
    } else if (dtype_is_float(from->dtype) && dtype_is_integer(x->dtype)) {
        expr low = {.kind = X_CONST, .dtype = x->dtype, .value = dtype_lowest(x->dtype)};
        expr high = {.kind = X_CONST, .dtype = x->dtype, .value = dtype_highest(x->dtype)};
        cuda_print(e, "saturate_to<%s>(%e, %e, %e)", dtype_name(x->dtype), from, &low, &high);
    } else {
        cuda_print(e, "(%s)%e", cuda_type(x), from);
    }
}

static const char *infix_of(op o, frit_dtype dtype) {
    bool real = dtype_is_float(dtype);
    switch (o) {
    case OP_ADD: return real ? "+" : NULL;
    case OP_SUB: return real ? "-" : NULL;
    case OP_DIV: return "/";
    case OP_AND: return "&";
    case OP_OR: return "|";
    case OP_XOR: return "^";
    case OP_EQ: return "==";
    case OP_NE: return "!=";
    case OP_LT: return "<";
    case OP_LE: return "<=";
    default: return NULL;
    }
}

// Most are named as in the table of primitives, by CUDA or by the prelude.
static void print_function(cuda_emitter *e, op o, frit_dtype dtype) {
    bool real = dtype_is_float(dtype);
    bool wraps =
        o == OP_ADD || o == OP_SUB || o == OP_MUL || o == OP_NEG || o == OP_ABS || o == OP_POW;
    if (o == OP_MAX || o == OP_MIN)
        cuda_print(e, "%simum", ops[o].name);
    else if (o == OP_ROUND || (o == OP_ABS && real))
        cuda_print(e, o == OP_ABS ? "fabs" : "rint");
    else if (o == OP_NEG && real)
        cuda_print(e, "-");
    else if (o == OP_NOT)
        cuda_print(e, dtype == FRIT_BOOL ? "!" : "~");
    else
        cuda_print(e, "%s%s", wraps && !real ? "wrapping_" : "", ops[o].name);
}

void cuda_print_combiner(cuda_emitter *e, op o, frit_dtype dtype) {
    cuda_print(e, "[](%s a, %s b) { return ", dtype_name(dtype), dtype_name(dtype));
    if (infix_of(o, dtype)) {
        cuda_print(e, "a %s b; }", infix_of(o, dtype));
        return;
    }
    print_function(e, o, dtype);
    cuda_print(e, "(a, b); }");
}

static void print_operation(cuda_emitter *e, const expr *x) {
    const expr *const *in = x->in;
    const char *infix = infix_of(x->op, in[0]->dtype);
    if (x->op == OP_CAST) {
        print_cast(e, x);
    } else if (x->op == OP_BITCAST) {
        cuda_print(e, "bitcast<%s>(%x)", dtype_name(x->dtype), in[0]);
    } else if (x->op == OP_WHERE) {
        cuda_print(e, "%e ? %b : %b", in[0], in[1], in[2]);
    } else if (infix) {
        cuda_print(e, ops[x->op].rule == RULE_COMPARE ? "%b %s %b" : "%e %s %e", in[0], infix,
                   in[1]);
    } else if ((x->op == OP_MAX || x->op == OP_MIN) && dtype_is_integer(x->dtype)) {
        print_function(e, x->op, x->dtype);
        cuda_print(e, "<%s>(%b, %b)", fits(in[0]) && fits(in[1]) ? "i32" : "i64", in[0], in[1]);
    } else {
        print_function(e, x->op, x->dtype);
        for (int i = 0; i < x->arity; i++)
            cuda_print(e, i ? ", %x" : "(%x", in[i]);
        cuda_print(e, ")");
    }
}

// How a block's threads are arranged never follows the sizes.
static void print_division(cuda_emitter *e, const expr *x) {
    const expr *a = x->in[0];
    bool was_literal = e->literal, narrow = fits(a) && x->value.i <= INT32_MAX;
    const char *type = a->low < 0 ? (narrow ? "i32" : "i64") : (narrow ? "u32" : "u64");
    const expr *root = a->kind == X_DIV || a->kind == X_MOD ? a->in[0] : a;
    if (a->low < 0)
        cuda_print(e, "floor_%s<%s>(%e, ", x->kind == X_DIV ? "div" : "mod", type, a);
    else
        cuda_print(e, "(%s)%e %s (%s)", type, a, x->kind == X_DIV ? "/" : "%", type);
    e->literal |= root->kind == X_VAR && root->value.i == VAR_THREAD;
    cuda_print(e, a->low < 0 ? "%n)" : "%n", x->value.i);
    e->literal = was_literal;
}

static void print_load(cuda_emitter *e, const expr *x) {
    if (!x_is(x->in[1], 1))
        cuda_print(e, "!%e ? 0 : ", x->in[1]);
    if (x->array->space == SPACE_VALUE)
        cuda_print(e, "%a", x->array);
    else
        print_element(e, x->array, x->in[0]);
}

void cuda_print_definition(cuda_emitter *e, const expr *x) {
    switch (x->kind) {
    case X_AFFINE: print_terms(e, x); break;
    case X_DIV:
    case X_MOD: print_division(e, x); break;
    case X_LOAD: print_load(e, x); break;
    default: print_operation(e, x);
    }
}
