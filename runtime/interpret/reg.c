// Values in registers: constants, primitives and conversions. A result always goes to the top of
// the stack, so an instruction may write a whole register even if it needs only a part.
#include "base/integer.h"
#include "runtime/interpret/translator.h"

#include <string.h>

static frit_dtype integer_like(frit_dtype d) {
    static const frit_dtype by_width[] = {FRIT_I8, FRIT_I16, FRIT_I32, FRIT_I64};
    return by_width[width_of(d)];
}

static int lanes_of(const translator *t, reg a) { return a.varying ? t->lanes : 1; }
static int lanes_in_register(const translator *t, frit_dtype d) {
    return t->routines->bytes / dtype_size(d);
}
static int32_t bytes_of(const translator *t, reg a) {
    return (int32_t)max64(t->routines->bytes, lanes_of(t, a) * dtype_size(a.held));
}

static reg retyped(reg a, frit_dtype dtype) {
    a.dtype = a.held = dtype;
    return a;
}

static reg as_bool(reg mask) {
    mask.held = integer_like(mask.held);
    mask.dtype = FRIT_BOOL;
    return mask;
}

// In a run, each iteration's value is followed by `gap` spare bytes.
static reg allocate(translator *t, reg made, int32_t gap) {
    int32_t bytes = bytes_of(t, made);
    made.first = (reach){t->top, t->running ? bytes + gap : 0};
    t->top += t->running ? t->run_length * made.first.step : bytes;
    t->highest = (int32_t)max64(t->highest, t->top);
    return made;
}

reg reg_new(translator *t, frit_dtype dtype, frit_dtype held, bool varying) {
    return allocate(t, (reg){.dtype = dtype, .held = held, .varying = varying}, 0);
}

reach reg_from_lane(reg a, int lane) {
    return (reach){a.first.at + a.varying * lane * dtype_size(a.held), a.first.step};
}

// A scalar bool is a mask of any width. A varying local that starts as one is most often of this.
reg reg_constant(translator *t, frit_dtype dtype, scalar value) {
    reg made = {{REGISTER_ZERO}, dtype, dtype == FRIT_BOOL ? FRIT_I32 : dtype};
    char bytes[8];
    for (int at = 0; at < 8; at += dtype_size(made.held))
        scalar_store(made.held, bytes + at, dtype == FRIT_BOOL ? (scalar){.i = -value.i} : value);
    literal setting = {t->routines->literal};
    memcpy(&setting.bits, bytes, sizeof bytes);
    if (setting.bits == 0)
        return made;
    map_value *known = map_slot(t->arena, &t->constants, (uint64_t)setting.bits);
    if (!known->number) {
        known->number = setting.to = t->lowest -= t->routines->bytes;
        code_append(t, &t->prologue, &setting, sizeof setting);
    }
    made.first.at = (int32_t)known->number;
    return made;
}

reg reg_integer(translator *t, frit_dtype dtype, int64_t value) {
    return reg_constant(t, dtype, scalar_cast((scalar){.i = value}, FRIT_I64, dtype));
}

reg reg_lane_numbers(translator *t, frit_dtype dtype) {
    reg *known = &t->lane_numbers[width_of(dtype)];
    if (known->varying)
        return retyped(*known, dtype);
    *known = (reg){{0}, dtype, dtype, true};
    known->first.at = t->lowest -= bytes_of(t, *known);
    for (int lane = 0; lane < t->lanes; lane += lanes_in_register(t, dtype)) {
        literal count = {t->routines->count_lanes[width_of(dtype)], reg_from_lane(*known, lane).at,
                         lane};
        code_append(t, &t->prologue, &count, sizeof count);
    }
    return *known;
}

void reg_assign(translator *t, reg to, reg from) {
    if (to.dtype == FRIT_BOOL)
        from = reg_mask(t, from, to.held);
    for (int lane = 0; lane < lanes_of(t, to); lane += lanes_in_register(t, to.held))
        code_emit(t, operation, t->routines->copy, reg_from_lane(to, lane),
                  reg_from_lane(from, lane));
}

reg reg_first_lane(translator *t, reg a, frit_dtype dtype) {
    reg result = reg_new(t, dtype, dtype, false);
    code_emit(t, operation, t->routines->splat[width_of(dtype)], result.first, a.first);
    return result;
}

// The operands' lanes are all as wide as the result's, and only the first `lanes` of them matter.
static void compute_into(translator *t, reg result, op o, const reg *in, int lanes) {
    frit_dtype d = result.dtype;
    routine *run = t->routines->apply[o][only_moves_bits(o) ? FRIT_I64 : d];
    if (t->routines->accumulate[o][d] && in[accumulated_operand(o)].first.at == result.first.at)
        run = t->routines->accumulate[o][d];
    int step = lanes_in_register(t, d);
    for (int lane = 0; lane < lanes; lane += step)
        code_emit(t, operation, run, reg_from_lane(result, lane), reg_from_lane(in[0], lane),
                  reg_from_lane(in[1], lane),
                  goes_by_lane(o, d) ? (reach){(int32_t)min64(step, lanes)}
                                     : reg_from_lane(in[2], lane));
}

void reg_accumulate(translator *t, reg total, op o, const reg *in) {
    compute_into(t, total, o, in, lanes_of(t, total));
}

static reg compute(translator *t, op o, frit_dtype d, const reg *in, int lanes) {
    reg result = reg_new(t, d, d, in[0].varying || in[1].varying || in[2].varying);
    compute_into(t, result, o, in, result.varying ? lanes : 1);
    if (goes_by_lane(o, d) && !result.varying)
        result = reg_first_lane(t, result, d);
    return ops[o].rule == RULE_COMPARE ? as_bool(result) : result;
}

// As an integer true is -1, which turns the order of bools around.
static reg apply_to_bools(translator *t, op o, const reg *in, int lanes) {
    frit_dtype mask = in[0].held;
    for (int i = 0; i < ops[o].arity; i++)
        mask = in[i].varying ? in[i].held : mask;
    reg masks[3] = {0};
    for (int i = 0; i < ops[o].arity; i++)
        masks[ops[o].rule == RULE_COMPARE ? 1 - i : i] = reg_mask(t, in[i], mask);
    return as_bool(compute(t, o == OP_MAX ? OP_OR : o == OP_MIN ? OP_AND : o, mask, masks, lanes));
}

static reg apply(translator *t, op o, const reg *in, int lanes) {
    frit_dtype d = in[o == OP_WHERE].dtype;
    if (d == FRIT_BOOL)
        return apply_to_bools(t, o, in, lanes);
    if (o == OP_WHERE)
        return compute(t, o, d, (const reg[]){reg_mask(t, in[0], d), in[1], in[2]}, lanes);
    return compute(t, o, d, in, lanes);
}

reg reg_apply(translator *t, op o, const reg *in) { return apply(t, o, in, t->lanes); }

// Combines the first half of the lanes with the second, then the first quarter, and so on.
reg reg_fold(translator *t, op o, reg a) {
    for (int distance = t->lanes / 2; distance; distance /= 2) {
        reg far = a;
        far.first = reg_from_lane(a, distance);
        a = apply(t, o, (const reg[3]){a, far}, distance);
    }
    reg result = reg_first_lane(t, a, a.held);
    result.dtype = a.dtype;
    return result;
}

// Each instruction fills a register from its own lanes on, so the last of several writes too much.
static reg convert_once(translator *t, reg a, frit_dtype to) {
    if (a.held == to)
        return a;
    int step = (int)min64(lanes_in_register(t, to), lanes_in_register(t, a.held));
    reg result = allocate(t, (reg){.dtype = to, .held = to, .varying = a.varying},
                          step < lanes_of(t, a) ? t->routines->bytes : 0);
    for (int lane = 0; lane < lanes_of(t, a); lane += step)
        code_emit(t, operation, t->routines->convert[a.held][to], reg_from_lane(result, lane),
                  reg_from_lane(a, lane));
    return result;
}

// Integers narrow by halves, and widen by way of 32 bits.
static reg resize(translator *t, reg a, frit_dtype to) {
    static const frit_dtype halved[] = {[2] = FRIT_I8, [4] = FRIT_I16, [8] = FRIT_I32};
    if (!a.varying && dtype_size(a.held) > dtype_size(to))
        return reg_first_lane(t, a, to);
    while (dtype_size(a.held) > dtype_size(to))
        a = convert_once(t, a, halved[dtype_size(a.held)]);
    if (dtype_size(a.held) < 4 && dtype_size(to) == 8)
        a = convert_once(t, a, FRIT_I32);
    return dtype_size(a.held) == dtype_size(to) ? retyped(a, to) : convert_once(t, a, to);
}

reg reg_mask(translator *t, reg condition, frit_dtype like) {
    frit_dtype mask = integer_like(like);
    return as_bool(condition.varying ? resize(t, condition, mask) : retyped(condition, mask));
}

static reg saturate(translator *t, reg a, frit_dtype to) {
    if (to == FRIT_I64)
        a = convert_once(t, a, FRIT_F64);
    a = convert_once(t, a, integer_like(a.dtype));
    if (a.dtype == to)
        return a;
    a = reg_of(t, OP_MAX, a, reg_constant(t, a.dtype, dtype_lowest(to)));
    return resize(t, reg_of(t, OP_MIN, a, reg_constant(t, a.dtype, dtype_highest(to))), to);
}

reg reg_convert(translator *t, reg a, frit_dtype to) {
    if (dtype_is_half(a.dtype) && a.dtype != to)
        a = convert_once(t, a, FRIT_F32);
    if (a.dtype == to)
        return a;
    if (dtype_is_half(to))
        return convert_once(t, reg_convert(t, a, FRIT_F32), to);
    if (to == FRIT_BOOL)
        return reg_of(t, OP_NE, a, reg_integer(t, a.dtype, 0));
    if (a.dtype == FRIT_BOOL)
        return reg_of(t, OP_AND, retyped(reg_mask(t, a, to), to), reg_integer(t, to, 1));
    if (dtype_is_float(a.dtype))
        return dtype_is_float(to) ? convert_once(t, a, to) : saturate(t, a, to);
    if (!dtype_is_float(to))
        return resize(t, a, to);
    return convert_once(t, a.dtype == FRIT_I64 ? a : resize(t, a, FRIT_I32), to);
}
