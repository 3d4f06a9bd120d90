// Register code, which the interpreter runs. An instruction starts with the routine that carries it
// out, and the next instruction follows it in memory.
//
// A register is one vector of the processor, named by its distance in bytes from a base address. A
// scalar fills every lane of its register, so one routine serves scalars, vectors and mixtures. A
// bool is a mask, whose lanes are all ones or all zeros. Lanes past the kernel's own hold anything.
#pragma once

#include "ir/graph/op.h"

// Carries out `code`, and perhaps those after it. Returns the next instruction, or NULL at the end.
typedef const void *routine(const void *code, char *registers);

// to = f(a, b, c). A routine that goes lane by lane has their number in `c`, and one that jumps has
// the distance there, in bytes from this instruction.
typedef struct operation {
    routine *run;
    int32_t to, a, b, c;
} operation;

typedef struct literal {
    routine *run;
    int32_t to;
    int64_t bits; // for every 8 bytes of the register
} literal;

// Works out base + term[0] * factor[0] + term[1] * factor[1] + constant, from registers of i64. The
// result is an address to load `value` from or store it at, or else is itself the value.
typedef struct addressing {
    routine *run;
    int32_t value, base, term[2];
    int64_t factor[2], constant;
} addressing;

enum { NO_OFFSETS = INT32_MIN };

// Lane l is l * stride + offsets[l] elements past `at`, and is touched only where `mask` is on.
typedef struct lane_access {
    addressing at;
    int32_t mask, offsets, lanes;
    int64_t stride;
} lane_access;

// Reports the first of `lanes` values whose lane of `failed` is on, to the record at `fault`.
typedef struct complaint {
    routine *run;
    int32_t fault, values, failed, lanes, check;
} complaint;

// S_PRODUCT, S_TRANSPOSE or S_SORT. The registers hold addresses, counts and a mask.
typedef struct block_operation {
    routine *run;
    int32_t to, from, panel, rows, columns, depth, resume;
    int32_t lanes; // the most rows and columns of a transpose, or the columns of a product
    int64_t to_stride, row_stride, column_stride, panel_stride;
} block_operation;

enum { WIDTHS = 7 }; // the powers of two up to 64 bytes

// The routines for one instruction set. An array of WIDTHS goes by the logarithm of a size.
typedef struct routine_set {
    int bytes; // of a register
    routine *end, *copy, *literal, *sum, *jump_unless, *enter_loop, *repeat_loop;
    routine *apply[OP_COUNT][DTYPE_COUNT]; // those that only move bits are under FRIT_I64
    // As many lanes as a register has of the wider type, repeated to fill the result's register.
    routine *convert[DTYPE_COUNT][DTYPE_COUNT];
    routine *load[WIDTHS], *store[WIDTHS]; // of that many bytes, which a load repeats likewise
    // These go by the size of an element. A masked access is to consecutive ones, and may be NULL.
    routine *splat[WIDTHS], *count_lanes[WIDTHS], *load_masked[WIDTHS], *store_masked[WIDTHS];
    routine *load_lanes[WIDTHS], *store_lanes[WIDTHS], *transpose[WIDTHS], *sort[WIDTHS];
    routine *complain[DTYPE_COUNT];
    // Products that are 1, 2 or 4 registers wide, of which the last may be NULL, and narrower ones.
    routine *tile[DTYPE_COUNT][3], *narrow_tile[DTYPE_COUNT];
} routine_set;

static inline bool only_moves_bits(op o) {
    return o == OP_AND || o == OP_OR || o == OP_XOR || o == OP_NOT || o == OP_WHERE;
}

// No processor has these for vectors.
static inline bool goes_by_lane(op o, frit_dtype d) {
    return dtype_is_integer(d) && (o == OP_POW || o == OP_FLOOR_DIV || o == OP_FLOOR_MOD);
}
