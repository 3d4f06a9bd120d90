// What the parts of the translation to register code share.
//
// Registers from 0 up are a stack, which a block gives back when it closes. Those below 0 hold what
// the caller passes and then the constants, which a prologue sets.
#pragma once

#include "base/text.h"
#include "runtime/interpret/instruction.h"
#include "runtime/interpret/interpret.h"

// Those that the caller sets. The address of argument i follows, 8 * i bytes below the first.
enum {
    REGISTER_ZERO = -64,
    REGISTER_FIRST_TASK = -128,
    REGISTER_END_TASK = -192,
    REGISTER_SCRATCH = -200,
    REGISTER_FAULT = -208,
    REGISTER_ARGUMENTS = -216,
};

// Where a value is. A vector that is longer than a register takes several in a row, and each
// operation on it takes as many instructions.
typedef struct reg {
    reach first;
    frit_dtype dtype;
    frit_dtype held; // the dtype, or the integer that a bool's mask is made of
    bool varying;
    bool is_local; // so it may change
} reg;

typedef struct naming {
    uint64_t key;
    const reg *hidden; // what the key meant before
} naming;

typedef struct translator {
    arena *arena;
    const kernel *kernel;
    const routine_set *routines;
    int lanes;
    const stmt *running; // the loop whose body this is, if that goes in runs
    int run_length;
    text prologue, body;
    int32_t top, highest, lowest; // the ends of the stack, now and ever, and of the constants
    map constants;                // a register for each pattern of bits
    map arguments;                // the position of each array, by its id
    map names;                    // the reg of an expression, a variable or a local
    VEC(naming) namings;          // what to undo in `names` when a block closes
    reg lane_numbers[WIDTHS];
} translator;

static inline int width_of(frit_dtype d) { return __builtin_ctz(dtype_size(d)); }

// translate.c: instructions and names.
// Appends an instruction, and returns its position in the body.
size_t code_append(translator *t, text *part, const void *instruction, size_t bytes);
#define code_emit(t, T, ...) code_append((t), &(t)->body, &(T){__VA_ARGS__}, sizeof(T))
// Makes the jump at `position` go to the next instruction to be appended.
void code_land(translator *t, size_t position);
// The reg that a statement in scope gave `e`, or NULL.
const reg *code_named(const translator *t, const expr *e);

// reg.c: registers, primitives and conversions.
reg reg_new(translator *t, frit_dtype dtype, frit_dtype held, bool varying);
// The register that holds `a` from this lane on.
reach reg_from_lane(reg a, int lane);
reg reg_constant(translator *t, frit_dtype dtype, scalar value);
reg reg_integer(translator *t, frit_dtype dtype, int64_t value);
reg reg_lane_numbers(translator *t, frit_dtype dtype);
void reg_assign(translator *t, reg to, reg from);
// A bool whose lanes are as wide as those of `like`.
reg reg_mask(translator *t, reg condition, frit_dtype like);
reg reg_apply(translator *t, op o, const reg *in);
#define reg_of(t, o, ...) reg_apply((t), (o), (const reg[3]){__VA_ARGS__})
// The same, into one of the operands, which are of its type.
void reg_accumulate(translator *t, reg total, op o, const reg *in);
// The first lane of `a`, or the low bytes of it, as a scalar.
reg reg_first_lane(translator *t, reg a, frit_dtype dtype);
reg reg_fold(translator *t, op o, reg a);
reg reg_convert(translator *t, reg a, frit_dtype to);

// value.c: expressions.
// The reg of `e` if it has one, or else code_compute.
reg code_value(translator *t, const expr *e);
reg code_compute(translator *t, const expr *e);
// base + scale * (the constant and the scalar terms of `index`), with no routine or value yet.
addressing code_scalar_part(translator *t, int32_t base, const expr *index, int64_t scale);
// Works that out, as an i64.
reg code_total(translator *t, addressing sum);

// access.c: memory.
reg code_load(translator *t, const expr *e);
void code_store(translator *t, const stmt *s);
// S_PRODUCT, S_INDIRECT, S_TRANSPOSE or S_SORT.
void code_block_operation(translator *t, const stmt *s);
