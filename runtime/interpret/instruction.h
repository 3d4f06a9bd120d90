// Register code, which the interpreter runs. An instruction starts with the routine that carries it
// out, and the next instruction follows it in memory.
//
// A register is one vector of the processor, named by its distance in bytes from a base address. A
// scalar fills every lane of its register, so one routine serves scalars, vectors and mixtures. A
// bool is a mask, whose lanes are all ones or all zeros. Lanes past the kernel's own hold anything.
#pragma once

#include "ir/graph/op.h"

// Carries out `code` for `count` iterations of its loop (see runs.h), and perhaps the instructions
// after it. Returns the next one, to be called with a count of 1, or NULL at the end.
typedef const void *routine(const void *code, char *registers, int64_t count);

// The register at + k * step, in iteration k of a run.
typedef struct reach {
    int32_t at, step;
} reach;

// to = f(a, b, c). A routine that goes lane by lane has their number as c.at.
typedef struct operation {
    routine *run;
    reach to, a, b, c;
} operation;

// Goes `distance` bytes from itself, or on to the next instruction. A condition is in `from`.
typedef struct jump {
    routine *run;
    int32_t distance;
    int32_t variable, from, end; // of a loop
    int32_t longest_run;
    int64_t step;
} jump;

typedef struct literal {
    routine *run;
    int32_t to;
    int64_t bits; // for every 8 bytes of the register
} literal;

enum { TERMS = 3 };

// Works out base + the terms times their factors + constant + k * advance, from registers of i64.
// The result is an address to load `value` from or store it at, or else is itself the value.
typedef struct addressing {
    routine *run;
    reach value, base;
    int32_t term[TERMS], term_count; // the unused ones have a factor of 0
    int64_t factor[TERMS], constant, advance;
} addressing;

enum { NO_OFFSETS = INT32_MIN };

// Lane l is l * stride + offsets[l] elements past `at`, and is touched only where `mask` is on.
typedef struct lane_access {
    addressing at;
    reach mask, offsets;
    int64_t lanes, stride;
} lane_access;

// Reports the first of `lanes` values whose lane of `failed` is on, to the record at `fault`.
typedef struct complaint {
    routine *run;
    int32_t fault, values, failed, lanes, check;
} complaint;

// S_PRODUCT, S_INDIRECT, S_TRANSPOSE or S_SORT. The registers hold addresses, counts and a mask.
typedef struct block_operation {
    routine *run;
    int32_t to, from, panel, rows, columns, depth, resume, row_table, term_table;
    int32_t lanes; // the most rows and columns of a transpose, or the columns of a product
    int64_t to_stride, row_stride, column_stride, panel_stride;
    int64_t vector_stride; // along a row of the panel
} block_operation;

enum { WIDTHS = 7 }; // the powers of two up to 64 bytes

// The routines for one instruction set. An array of WIDTHS goes by the logarithm of a size.
typedef struct routine_set {
    int bytes; // of a register
    routine *end, *copy, *literal, *sum, *jump_unless, *enter_loop, *repeat_loop;
    routine *begin_run, *jump_back;
    routine *apply[OP_COUNT][DTYPE_COUNT]; // those that only move bits are under FRIT_I64
    // The same for floats, where `to` is also the operand that accumulated_operand names.
    routine *accumulate[OP_COUNT][DTYPE_COUNT];
    // As many lanes as a register has of the wider type, repeated to fill the result's register.
    routine *convert[DTYPE_COUNT][DTYPE_COUNT];
    routine *load[WIDTHS], *store[WIDTHS]; // of that many bytes, which a load repeats likewise
    // These go by the size of an element. A masked access is to consecutive ones, and may be NULL.
    routine *splat[WIDTHS], *count_lanes[WIDTHS], *load_masked[WIDTHS], *store_masked[WIDTHS];
    routine *load_lanes[WIDTHS], *store_lanes[WIDTHS], *transpose[WIDTHS], *sort[WIDTHS];
    routine *load_strided[WIDTHS]; // of a whole register, or NULL
    routine *complain[DTYPE_COUNT];
    // Products that are 1, 2 or 4 registers wide, of which the last may be NULL, and narrower ones.
    routine *tile[DTYPE_COUNT][3], *narrow_tile[DTYPE_COUNT];
    routine *indirect[DTYPE_COUNT];
} routine_set;

static inline bool only_moves_bits(op o) {
    return o == OP_AND || o == OP_OR || o == OP_XOR || o == OP_NOT || o == OP_WHERE;
}

// No processor has these for vectors.
static inline bool goes_by_lane(op o, frit_dtype d) {
    return dtype_is_integer(d) && (o == OP_POW || o == OP_FLOOR_DIV || o == OP_FLOOR_MOD);
}

// Which operand of `o` is usually a running total, or -1.
static inline int accumulated_operand(op o) {
    return o == OP_FMA ? 2 : o == OP_ADD || o == OP_MAX || o == OP_MIN ? 0 : -1;
}
