// Sizes that are known only at run time. A *dim* is one that each call supplies, between two
// bounds. Every other is a formula of dims: a polynomial whose factors may also be quotients, such
// as `(length - 3) // 2 + 1`.
//
// A size is an int64_t: either a plain number, or a code for a formula in a table. Equal formulas
// have one code, so code that only copies and compares sizes needs no change. A code is larger than
// any real size, and it holds its *capacity*, a number that its formula never exceeds. Graphs never
// hold codes: they are built for the capacities.
#pragma once

#include "base/text.h"
#include "ir/graph/type.h"

enum { MOST_DIMS = 32, MOST_ATOMS = 255, MOST_FACTORS = 7, MOST_TERMS = 32 };

// A bit for each axis whose size is dynamic.
uint64_t type_dynamic_axes(const type *t);
// `t` with each size replaced by its capacity.
type type_padded(const type *t);

typedef struct size_range {
    int64_t low, high; // both included
} size_range;

// What terms are products of.
typedef struct size_atom {
    int dim;                   // its number, or -1 for a quotient
    int64_t dividend, divisor; // sizes
    size_range range;
} size_atom;

typedef struct size_term {
    int64_t coefficient;
    uint8_t degree, atoms[MOST_FACTORS]; // in rising order, and then zeros
} size_term;

typedef struct size_formula {
    int64_t code;
    size_range range;
    int count;
    size_term terms[MOST_TERMS]; // the highest degree first
} size_formula;

typedef enum size_relation { SIZES_EQUAL, SIZES_UNEQUAL, SIZES_LESS, SIZES_AT_MOST } size_relation;

// Something that a trace took for granted, and so that each call must check.
typedef struct size_condition {
    int64_t left, right;
    size_relation relation;
    const char *who; // the public operation that asked, in static storage
} size_condition;

enum { LONGEST_DIM_NAME = 63 };

typedef struct size_dim {
    char name[LONGEST_DIM_NAME + 1];
    size_range range;
    int64_t size; // its code
} size_dim;

// A zeroed table is empty. After a failure, which stays in `status`, sizes come out as 0.
typedef struct size_table {
    frit_status status;
    unsigned id; // makes its codes differ from those of other tables
    int dim_count, atom_count, formula_count, condition_count;
    size_dim dims[MOST_DIMS];
    int64_t examples[MOST_DIMS]; // a value for each dim, which decides what the ranges do not
    size_atom atoms[MOST_ATOMS];
    size_formula *formulas;
    size_condition *conditions;
} size_table;

void size_table_free(size_table *t);
// A copy that must not grow or be freed.
const size_table *size_table_copy(arena *a, const size_table *t);
// The formula of a size, or NULL if that is no code of this table.
const size_formula *size_find(const size_table *t, int64_t size);

// All sizes given to the rest are numbers or codes of the table.

int64_t size_table_dim(size_table *t, const char *name, size_range range, int64_t example);
// a + times * b
int64_t size_table_add(size_table *t, int64_t a, int64_t times, int64_t b);
int64_t size_table_multiply(size_table *t, int64_t a, int64_t b);
// Rounds down. It is only right where the divisor is positive.
int64_t size_table_divide(size_table *t, int64_t a, int64_t b);

size_range size_range_of(const size_table *t, int64_t size);
// Its value, given one for each dim.
int64_t size_evaluate(const size_table *t, int64_t size, const int64_t *dims);

// Whether `c` holds for every value of the dims. It may fail to see that.
bool size_proves(size_table *t, size_condition c);
// Whether `c` holds for the examples. Unless that is so for all values, the answer becomes a
// condition of the table.
bool size_decide(size_table *t, size_condition c);
bool size_condition_holds(const size_table *t, const size_condition *c, const int64_t *dims);

// How to print: for people if it is NULL, and otherwise as C.
typedef struct size_spelling {
    const char *const *dims; // an identifier for each
    const char *quotient;    // the name of a function
} size_spelling;
void size_print(text *out, const size_table *t, int64_t size, const size_spelling *s);
void size_condition_print(text *out, const size_table *t, const size_condition *c,
                          const size_spelling *s);
// As type_name, with formulas: "f32[batch, 784]".
const char *sized_type_name(arena *a, const size_table *t, const type *sized,
                            const size_spelling *s);
