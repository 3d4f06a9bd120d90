// Operands of generated C: their types, constants, and the conversions between them. Scalars that
// C has no exact operator for go through the vector code, so that every lane and tail agree.
#include "codegen/c/emitter.h"

#include "base/integer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { REGISTER_BYTES = 16 }; // the least that any target has

operand c_operand(emitter *m, operand like, bool compound, const char *format, ...) {
    text t = {.arena = m->arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&t, format, arguments);
    va_end(arguments);
    like.text = text_string(&t);
    like.compound = compound;
    like.is_name = false;
    return like;
}

const char *c_wrapped(emitter *m, operand a) {
    return a.compound ? arena_printf(m->arena, "(%s)", a.text) : a.text;
}

const char *c_element_type(frit_dtype d) { return dtype_name(d == FRIT_BOOL ? FRIT_U8 : d); }

const char *c_vector_type(emitter *m, frit_dtype d) {
    return arena_printf(m->arena, "%sx%d", c_element_type(d), m->lanes);
}

const char *c_type(emitter *m, operand a) {
    if (a.dtype == FRIT_BOOL)
        return a.varying ? c_vector_type(m, a.mask) : "int";
    return a.varying ? c_vector_type(m, a.dtype) : c_element_type(a.dtype);
}

frit_dtype c_mask_for(frit_dtype d) {
    int size = dtype_size(d);
    return size == 8 ? FRIT_I64 : size == 4 ? FRIT_I32 : size == 2 ? FRIT_I16 : FRIT_I8;
}

static operand retyped(operand a, frit_dtype dtype) {
    a.dtype = dtype;
    return a;
}

// Decimal where a few digits are exact, and otherwise hexadecimal. No locale has a say.
static const char *finite_literal(emitter *m, double size) {
    if (size < 1e6 && size * 16 == floor(size * 16)) {
        int fraction = (int)((size - floor(size)) * 10000), digits = 4;
        for (; digits > 1 && fraction % 10 == 0; digits--)
            fraction /= 10;
        return arena_printf(m->arena, "%d.%0*d", (int)size, digits, fraction);
    }
    int exponent = 0, digits = 13;
    uint64_t fraction = (uint64_t)ldexp(frexp(size, &exponent), 53) - BIT(52);
    for (; digits > 1 && fraction % 16 == 0; digits--)
        fraction /= 16;
    return arena_printf(m->arena, "0x1.%0*" PRIx64 "p%d", digits, fraction, exponent - 1);
}

operand c_constant(emitter *m, frit_dtype d, scalar value) {
    operand result = {.dtype = d};
    if (dtype_is_half(d)) {
        uint16_t bits = 0;
        scalar_store(d, &bits, value);
        return c_term(m, result, "0x%04x", bits);
    }
    if (!dtype_is_float(d) && value.i == INT64_MIN)
        return c_compound(m, result, "%" PRId64 " - 1", value.i + 1);
    if (!dtype_is_float(d))
        return c_term(m, result, "%" PRId64, value.i);
    const char *suffix = d == FRIT_F32 ? "f" : "";
    if (isnan(value.f))
        result = c_term(m, result, "__builtin_nan%s(\"\")", suffix);
    else if (isinf(value.f))
        result = c_term(m, result, "infinity_%s", dtype_name(d));
    else
        result = c_term(m, result, "%s%s", finite_literal(m, fabs(value.f)), suffix);
    return signbit(value.f) ? c_compound(m, result, "-%s", result.text) : result;
}

operand c_vector(emitter *m, operand a) {
    if (a.varying)
        return a;
    if (a.dtype == FRIT_BOOL)
        return c_mask(m, a, m->usual_mask);
    a.varying = true;
    return c_term(m, a, "splat_%s(%s)", c_type(m, a), a.text);
}

// One of the prelude's conversions.
static operand convert_once(emitter *m, operand a, frit_dtype to) {
    if (a.dtype == to)
        return a;
    return c_term(m, retyped(a, to), "%s_from_%s(%s)", dtype_name(to), c_type(m, a), a.text);
}

// Integer vectors narrow by halves, and widen by way of 32 bits.
static operand resize(emitter *m, operand a, frit_dtype to) {
    if (dtype_size(a.dtype) == 8 && dtype_size(to) < 8)
        a = convert_once(m, a, FRIT_I32);
    if (dtype_size(a.dtype) == 4 && dtype_size(to) < 4)
        a = convert_once(m, a, FRIT_I16);
    if (dtype_size(a.dtype) < 4 && dtype_size(to) == 8)
        a = convert_once(m, a, FRIT_I32);
    return convert_once(m, a, to);
}

operand c_mask(emitter *m, operand condition, frit_dtype mask) {
    operand lanes =
        condition.varying
            ? resize(m, retyped(condition, condition.mask), mask)
            : c_vector(m, c_compound(m, (operand){.dtype = mask}, "-%s", c_wrapped(m, condition)));
    lanes.mask = mask;
    return retyped(lanes, FRIT_BOOL);
}

static operand call(emitter *m, operand like, const char *name, const char *suffix, int count,
                    const char *const *arguments) {
    text list = {.arena = m->arena};
    for (int i = 0; i < count; i++)
        text_printf(&list, "%s%s", i ? ", " : "", arguments[i]);
    return c_term(m, like, "%s_%s(%s)", name, suffix, text_string(&list));
}

static operand result_of(int count, const operand *in) {
    operand result = in[0];
    for (int i = 1; i < count; i++)
        result.varying |= in[i].varying;
    return result;
}

operand c_call(emitter *m, const char *name, int count, const operand *in) {
    operand result = result_of(count, in);
    const char *arguments[3];
    for (int i = 0; i < count; i++)
        arguments[i] = (result.varying ? c_vector(m, in[i]) : in[i]).text;
    return call(m, result, name, c_type(m, result), count, arguments);
}

operand c_call_wide(emitter *m, const char *name, int count, const operand *in) {
    operand result = result_of(count, in);
    int lanes = REGISTER_BYTES / dtype_size(result.dtype);
    if (result.varying && m->lanes >= lanes)
        return c_call(m, name, count, in);
    const char *wide = arena_printf(m->arena, "%sx%d", dtype_name(result.dtype), lanes);
    const char *arguments[3];
    for (int i = 0; i < count; i++)
        arguments[i] = in[i].varying ? arena_printf(m->arena, "doubled_f32x2(%s)", in[i].text)
                                     : arena_printf(m->arena, "splat_%s(%s)", wide, in[i].text);
    result = call(m, result, name, wide, count, arguments);
    return c_term(m, result, result.varying ? "halved_f32x4(%s)" : "%s[0]", result.text);
}

static operand saturate_vector(emitter *m, operand a, frit_dtype to) {
    if (dtype_size(to) > dtype_size(a.dtype))
        a = convert_once(m, a, FRIT_F64);
    bool pair = a.dtype == FRIT_F32 && m->lanes == 2; // which f64 holds, as a whole register
    if (pair)
        a = convert_once(m, a, FRIT_F64);
    if (dtype_size(to) == dtype_size(a.dtype))
        return retyped(c_call(m, "saturate", 1, &a), to);
    a = c_term(m, a, "confine_%s(%s, %" PRId64 ".0, %" PRId64 ".0)", c_type(m, a), a.text,
               dtype_lowest(to).i, dtype_highest(to).i);
    return resize(m, convert_once(m, a, FRIT_I32), to);
}

static operand convert_vector(emitter *m, operand a, frit_dtype to) {
    if (a.dtype == FRIT_BOOL) {
        const char *mask = c_wrapped(m, c_mask(m, a, c_mask_for(to)));
        operand one = c_vector(m, c_constant(m, to, scalar_cast((scalar){.i = 1}, FRIT_I64, to)));
        return c_term(m, one, "(%s)(%s & (%s)%s)", c_type(m, one), mask,
                      c_vector_type(m, c_mask_for(to)), one.text);
    }
    if (dtype_is_float(a.dtype))
        return dtype_is_float(to) ? convert_once(m, a, to) : saturate_vector(m, a, to);
    if (!dtype_is_float(to))
        return resize(m, a, to);
    return convert_once(m, a.dtype == FRIT_I64 ? a : resize(m, a, FRIT_I32), to);
}

// Between f32 and one of the half types.
static operand convert_half(emitter *m, operand a, frit_dtype to) {
    if (a.varying && m->lanes >= 4)
        return convert_once(m, a, to);
    const char *from = dtype_name(a.dtype), *name = dtype_name(to);
    if (!a.varying)
        return c_term(m, retyped(a, to), "%s_from_%sx4(splat_%sx4(%s))[0]", name, from, from,
                      a.text);
    return c_term(m, retyped(a, to), "halved_%sx4(%s_from_%sx4(doubled_%sx2(%s)))", name, name,
                  from, from, a.text);
}

operand c_convert(emitter *m, operand a, frit_dtype to) {
    if (dtype_is_half(a.dtype) && a.dtype != to)
        a = convert_half(m, a, FRIT_F32);
    if (a.dtype == to)
        return a;
    if (dtype_is_half(to))
        return convert_half(m, c_convert(m, a, FRIT_F32), to);
    if (to == FRIT_BOOL) {
        a.mask = c_mask_for(a.dtype);
        return c_compound(m, retyped(a, to), "%s != 0", c_wrapped(m, a));
    }
    if (a.varying)
        return convert_vector(m, a, to);
    if (dtype_is_float(a.dtype) && !dtype_is_float(to))
        a = c_term(m, a, "saturate(%s, %s, %s)", a.text, c_constant(m, to, dtype_lowest(to)).text,
                   c_constant(m, to, dtype_highest(to)).text);
    return c_term(m, retyped(a, to), "(%s)%s", dtype_name(to), c_wrapped(m, a));
}

operand c_bitcast(emitter *m, operand a, frit_dtype to) {
    operand result = retyped(a, to);
    if (a.varying || dtype_size(to) < 4 || a.dtype == to)
        return c_term(m, result, "(%s)%s", c_type(m, result), c_wrapped(m, a));
    if (dtype_is_float(to))
        return c_term(m, result, "(bits_%s){.bits = %s}.value", dtype_name(to), a.text);
    return c_term(m, result, "(bits_%s){%s}.bits", dtype_name(a.dtype), a.text);
}
