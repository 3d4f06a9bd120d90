// What the parts of the C emitter share. Expressions are printed into strings, as operands; a
// statement puts operands into a line, and only then do the holes in them join the template.
#pragma once

#include "codegen/c/c.h"

// A C expression and its type. A scalar bool is 0 or 1. A varying one is a mask, and stays as wide
// as the comparison that made it until something needs another width.
typedef struct operand {
    const char *text;
    frit_dtype dtype;
    frit_dtype mask; // the integer type of a varying bool
    bool varying;
    bool compound; // needs parentheses beside an operator
    bool is_name;  // or a constant, so that it costs nothing to use twice
} operand;

typedef struct binding {
    uint64_t key;
    const operand *hidden; // what the key meant before
} binding;

typedef struct array_name {
    const char *text;
    bool used;
} array_name;

typedef struct emitter {
    arena *arena;
    const kernel *kernel;
    const target *target;
    kernel_source *source;
    int lanes, indent, temporaries;
    int block_lines;       // since a block last opened or closed
    frit_dtype usual_mask; // as wide as the kernel's widest vectors
    map arrays;            // an array_name for each id
    map names;             // the operand that stands for an expression or a local
    VEC(binding) bindings; // what to undo in `names` when a block closes
    bool streams;
} emitter;

// A generated function that kernels call, and that a unit defines once for all of them. It is the
// first member of a struct of `size` bytes, which has whatever else `print` needs and points into
// no arena.
typedef struct routine {
    const char *name;
    size_t size;
    int lanes;
    void (*print)(emitter *m, const struct routine *r);
} routine;

// kernel.c: lines and names.
void c_line(emitter *m, const char *format, ...) PRINTF_LIKE(2);
// The same for a line that opens or closes a block.
#define c_brace_line(m, ...) ((m)->block_lines = 0, c_line((m), __VA_ARGS__))
// Stands for a hole in the text given to c_line.
const char *c_hole(emitter *m, int64_t value);
// The operand that an S_LET or S_DECLARE in scope gave `e`, or NULL.
const operand *c_bound(const emitter *m, const expr *e);
// Prints a line that names `a`, unless it is a name, so that it can be used twice.
operand c_named(emitter *m, operand a);

// operand.c: types and conversions.
// An operand of the type of `like`.
operand c_operand(emitter *m, operand like, bool compound, const char *format, ...) PRINTF_LIKE(4);
#define c_term(m, like, ...) c_operand((m), (like), false, __VA_ARGS__)
#define c_compound(m, like, ...) c_operand((m), (like), true, __VA_ARGS__)
static inline operand c_as_name(operand a) {
    a.is_name = true;
    return a;
}
const char *c_wrapped(emitter *m, operand a);
const char *c_element_type(frit_dtype d);
const char *c_vector_type(emitter *m, frit_dtype d);
const char *c_type(emitter *m, operand a);
// The signed integer as wide as `d`.
frit_dtype c_mask_for(frit_dtype d);
operand c_constant(emitter *m, frit_dtype d, scalar value);
operand c_vector(emitter *m, operand a);
operand c_mask(emitter *m, operand condition, frit_dtype mask);
operand c_convert(emitter *m, operand a, frit_dtype to);
operand c_bitcast(emitter *m, operand a, frit_dtype to);
// Calls the prelude's `name` for the operands' type, on vectors if any of them is one.
operand c_call(emitter *m, const char *name, int count, const operand *in);
// The same for a float function that exists only for whole registers.
operand c_call_wide(emitter *m, const char *name, int count, const operand *in);

// value.c: expressions.
// The name of `e` if it has one, or else c_compute.
operand c_value(emitter *m, const expr *e);
operand c_compute(emitter *m, const expr *e);
operand c_apply(emitter *m, op o, const operand *in);
// The sum of an index's constant and its scalar terms.
const char *c_scalar_part(emitter *m, const expr *index);

// access.c: loads and stores.
typedef struct access {
    frit_dtype dtype;
    const char *array, *index; // of the first lane
    bool at_start;             // that index is 0
    int64_t stride;
    const expr *offsets;
    const operand *guard; // NULL if it always holds
} access;
access c_access(emitter *m, const array *a, const expr *index, const expr *guard);
const char *c_address(emitter *m, const access *at);
// These two move vectors, and take bools as the bytes that they are in memory.
operand c_load_vector(emitter *m, const access *at);
void c_store_vector(emitter *m, const access *at, operand value, bool stream);
operand c_load(emitter *m, const expr *e);
void c_store(emitter *m, const stmt *s);

// indirect.c
void c_indirect(emitter *m, const stmt *s);

// transpose.c
void c_transpose(emitter *m, const stmt *s);

// product.c
void c_product(emitter *m, const stmt *s);
