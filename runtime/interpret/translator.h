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
typedef struct slot {
    int32_t at;
    frit_dtype dtype;
    frit_dtype held; // the dtype, or the integer that a bool's mask is made of
    bool varying;
    bool is_local; // so it may change
} slot;

typedef struct naming {
    uint64_t key;
    const slot *hidden; // what the key meant before
} naming;

typedef struct translator {
    arena *arena;
    const kernel *kernel;
    const routine_set *routines;
    int lanes;
    text prologue, body;
    int32_t top, highest, lowest; // the ends of the stack, now and ever, and of the constants
    map constants;                // a register for each pattern of bits
    map arguments;                // the position of each array, by its id
    map names;                    // the slot of an expression, a variable or a local
    VEC(naming) namings;          // what to undo in `names` when a block closes
    slot lane_numbers[WIDTHS];
} translator;

static inline int width_of(frit_dtype d) { return __builtin_ctz(dtype_size(d)); }

// translate.c: instructions and names.
// Appends an instruction, and returns its position in the body.
size_t code_append(translator *t, text *part, const void *instruction, size_t bytes);
#define code_emit(t, T, ...) code_append((t), &(t)->body, &(T){__VA_ARGS__}, sizeof(T))
// Makes the operation at `position` jump to the next instruction to be appended.
void code_land(translator *t, size_t position);
// The slot that a statement in scope gave `e`, or NULL.
const slot *code_named(const translator *t, const expr *e);

// slot.c: registers, primitives and conversions.
slot slot_new(translator *t, frit_dtype dtype, frit_dtype held, bool varying);
// The register that holds `a` from this lane on.
int32_t slot_from_lane(slot a, int lane);
slot slot_constant(translator *t, frit_dtype dtype, scalar value);
slot slot_integer(translator *t, frit_dtype dtype, int64_t value);
slot slot_lane_numbers(translator *t, frit_dtype dtype);
void slot_assign(translator *t, slot to, slot from);
// A bool whose lanes are as wide as those of `like`.
slot slot_mask(translator *t, slot condition, frit_dtype like);
slot slot_apply(translator *t, op o, const slot *in);
#define slot_of(t, o, ...) slot_apply((t), (o), (const slot[3]){__VA_ARGS__})
slot slot_fold(translator *t, op o, slot a);
slot slot_convert(translator *t, slot a, frit_dtype to);

// value.c: expressions.
// The slot of `e` if it has one, or else code_compute.
slot code_value(translator *t, const expr *e);
slot code_compute(translator *t, const expr *e);
// base + scale * (the constant and the scalar terms of `index`), with no routine or value yet.
addressing code_scalar_part(translator *t, int32_t base, const expr *index, int64_t scale);
// Works that out, as an i64.
slot code_total(translator *t, addressing sum);

// access.c: memory.
slot code_load(translator *t, const expr *e);
void code_store(translator *t, const stmt *s);
// S_PRODUCT, S_TRANSPOSE or S_SORT.
void code_block_operation(translator *t, const stmt *s);
