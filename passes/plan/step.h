// The steps of a plan form a tree: a step runs a kernel, calls a library, copies, or repeats other
// steps. A choice is a loop of at most one pass. Whatever runs, explains or prints a plan goes
// through steps_walk.
#pragma once

#include "ir/loop/loop.h"
#include "passes/prepare/prepare.h"

// Where an array is. Steps inside a loop name the same parameters, outputs and workspace as those
// around it, and reach what moves from one pass to the next through a cursor.
typedef struct home {
    enum { HOME_PARAM, HOME_OUTPUT, HOME_WORKSPACE, HOME_CURSOR } kind;
    int64_t at; // the number of the parameter, output or cursor, or a multiple of 64 bytes
} home;

// An address that a loop sets before each pass, and once more after the last:
//     base[pass % 2] + offset + pass * stride
// It walks along the rows of an array, or changes sides between two that take turns.
typedef struct cursor {
    home base[2];
    int64_t offset, stride; // in bytes
} cursor;

typedef enum step_kind {
    STEP_KERNEL,
    STEP_LIBRARY, // `kernel` only describes a product, which the GPU's library computes
    STEP_COPY,    // of `bytes` to homes[0] from homes[1], which is not by value and may be the same
    STEP_LOOP,    // if it has a home, that is a bool, and it goes on only while that is true
} step_kind;

typedef VEC(struct step) step_vec;

typedef struct step {
    step_kind kind;
    int number;           // its place in steps_list
    const kernel *kernel; // NULL for a copy or a loop
    const home *homes;    // a kernel has one for each argument
    int home_count;
    int64_t bytes, flops; // memory traffic and arithmetic; of a loop, for one pass
    bool may_fail;        // it has a check, or is a loop, which can be interrupted
    bool destructive;     // overwrites a parameter; no step from here on may fail

    step_vec body;  // of a loop
    int64_t passes; // the most that it makes
    VEC(cursor) cursors;
    int first_cursor; // the number of the first

    const graph *graph, *body_graph;
    int_vec nodes;        // what it computes, in `graph`
    const char *boundary; // why its results are stored, and not fused into what reads them
} step;

// A graph made ready to run: a tree of steps, and a home for every array.
typedef struct plan {
    // Simplified. It has the same outputs and parameters, and then those that `recipes` make.
    const graph *graph;
    recipe_vec recipes;
    const bool *uses_param; // whether any step does
    step_vec steps;
    int cursor_count;
    int64_t workspace_bytes;
    int64_t scratch_bytes; // for each thread: the most that any kernel needs
    // For each output, whether it is written over the parameter that it replaces. The caller then
    // passes that memory for both. Any other output needs memory of its own.
    const bool *in_place;
} plan;

typedef struct step_visitor {
    // Any step but a loop.
    frit_status (*leaf)(void *context, const step *s);
    // Called with the number of passes that `loop` has made, until it leaves `again` false. Running
    // a plan makes every pass, and printing it makes one.
    frit_status (*pass)(void *context, const step *loop, int64_t done, bool *again);
} step_visitor;

// Visits `count` steps and what is inside them, up to the first failure.
frit_status steps_walk(const step *steps, int count, const step_visitor *visitor, void *context);

// Each step once, with a loop before its body.
typedef VEC(step *) step_list;
step_list steps_list(arena *a, const step_vec *steps);
// A copy with only what running needs: no kernels, and nothing of the graph.
step_vec steps_copy(arena *a, const step_vec *steps);

static inline const char *step_name(const step *s) {
    return s->kernel ? s->kernel->name : s->kind == STEP_LOOP ? "loop" : "copy";
}

// Where a cursor points after `done` passes: this many bytes from this home.
static inline home cursor_home(const cursor *c, int64_t done) { return c->base[done % 2]; }
static inline int64_t cursor_offset(const cursor *c, int64_t done) {
    return c->offset + done * c->stride;
}
