// Writes a kernel's statements. Schedules say what to store and in which loops; the builder gives
// each expression its S_LET, once, in the outermost block where its value is known.
#pragma once

#include "ir/loop/loop.h"
#include "ir/loop/rewrite.h"

typedef struct body_scope {
    stmt *stmt;
    int serial;
    bool fence;
} body_scope;

typedef struct body {
    pool *pool;
    kernel *kernel;
    VEC(body_scope) scopes;
    int var_depth[MAX_VARS]; // the scope that sets each variable; 0 for those set outside
    map placed;              // where each expression was last given its value
    map changing, written;   // arrays, by id
    rewriter legal;
    int serials, locals, statements;
    bool simultaneous;
    int widest; // bytes in the widest element of any vector so far
} body;

// Starts an empty kernel.
body *body_new(pool *p);
// Fills in the kernel's arguments, scratch and checks from the statements.
kernel *body_finish(body *b);

// Declares that the kernel writes `a`, before anything that loads it is added. Such loads never
// move out of the innermost body_pass.
void body_will_write(body *b, const array *a);
// While set, loads of `a` stay where they are used: for reading and writing it in one pass.
void body_set_changing(body *b, const array *a, bool changing);
// While set, statements share the values that depend on locals, as if they were one statement. So
// all those values must be computed before the first local is assigned.
void body_set_simultaneous(body *b, bool simultaneous);
// Scratch for this kernel. Its offset is set by body_finish.
array *body_scratch(body *b, frit_dtype dtype, int64_t count);

// Each of these opens a block, which body_close ends.
void body_pass(body *b, const char *comment);
// The same as body_pass, for an S_BLOCK that says what its body does.
void body_block(body *b, const stmt *s);
void body_for(body *b, const expr *var, const expr *begin, const expr *end, int64_t step);
// The same for a loop over tiles or blocks, whose step follows from the sizes.
void body_for_pieces(body *b, const expr *var, const expr *begin, const expr *end, int64_t size);
void body_if(body *b, const expr *condition);
void body_close(body *b);

// Gives `e` its value now, to read something before a later statement changes it. Returns the form
// of `e` that has the S_LET; the functions below find that themselves.
const expr *body_let(body *b, const expr *e);
// Adds a copy of `s`, after whatever its expressions need.
void body_add(body *b, const stmt *s);
void body_store(body *b, const array *to, const expr *index, const expr *value, const expr *guard);
// A new local that starts as `value`.
const expr *body_local(body *b, const expr *value, bool varying);
void body_assign(body *b, const expr *local, const expr *value);
