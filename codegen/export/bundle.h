// A bundle is an exported function: its plan, and a place in the entry point's world for each of
// the plan's parameters and outputs. It prints as a header, a source file, and the files of its
// data.
#pragma once

#include "ir/graph/size.h"
#include "passes/plan/plan.h"

typedef enum port_kind {
    PORT_ARGUMENT, // a pointer of its own
    PORT_CONSTANT, // an array in the source
    PORT_WEIGHTS,  // at `offset` in the argument `weights`
    PORT_STATE,    // at `offset` in the argument `state`
    PORT_RANDOM,   // random[offset], in host memory
    PORT_UNUSED,   // a captured tensor that only the prepare phase needed
    PORT_SIZE,     // the value of dim number `offset`
} port_kind;

typedef struct port {
    port_kind kind;
    const char *label; // what the user calls it, which may be any text
    const void *data;  // the value of a captured tensor
    const type *sized; // its type with any dynamic sizes, or NULL
    bool is_prepared;  // `data` was made from captured tensors
    bool is_table;     // `data` follows from the function's form, so a plan may fold it in
    bool is_repeat;    // another bundle in the source prints this constant
    // bundle_prepare fills in the rest, and moves constants to the files.
    const char *name; // an identifier, for an argument or a constant
    const type *type;
    bool written;
    int64_t offset;   // for an argument with dynamic sizes, among the padded arrays
    int padded_index; // and which of those it is
} port;

// NAME.weights or NAME.state. It has no bytes if the function needs no such file.
typedef struct data_file {
    const char *role; // "weights" or "state"
    uint64_t *words;
    int64_t bytes;
    uint64_t fingerprint; // a hash of the types in it, and of the values of the source's constants
} data_file;

// The function as it is planned for one kind of processor.
typedef struct edition {
    target target;
    const plan *plan;
    const plan *block_plan; // the function of `block` examples, or NULL
    const int *port_of;     // for each parameter of `plan`, its place in the bundle's
} edition;

typedef struct bundle {
    arena *arena;
    const char *name;
    const char *target_name;
    int threads;
    bool is_routine; // it is private to a source of several, which holds its weights
    // A call takes the first that its processor can run. The last is also the one being printed.
    VEC(edition) editions;
    edition edition;
    int block;
    // The function's parameters, inputs first, and then the prepared values of all the editions. A
    // plan's outputs are the results, and then the new values of
    // the parameters that `replaces` names.
    port *params, *results;
    int param_count, result_count;
    const int *replaces;
    uint64_t draws;          // how far a call moves random[1]
    const size_table *sizes; // NULL if none is dynamic
    // From bundle_prepare.
    int padded_count;
    int64_t padded_bytes;
    const char *macro; // the name in upper case
    data_file weights, state;
} bundle;

// All of these run inside arena_try on the bundle's arena.

// names.c. Fails unless the bundle's name can be that of a function in its source.
void bundle_check_name(const bundle *b);
// Gives each argument and constant an identifier that nothing else has.
void bundle_name_ports(bundle *b);

// bundle.c
void bundle_prepare(bundle *b);
// Where a step of `p` finds `h`, as an expression of the entry point's arguments and of `memory`,
// which is its workspace as a char pointer aligned to 64 bytes.
const char *bundle_address(const bundle *b, const plan *p, home h);
// The bytes of `memory` that `p` takes: its workspace, each new value that is not computed in
// place, and the padded arrays.
int64_t bundle_memory_bytes(const bundle *b, const plan *p);
// The macro that a failure of `c` returns.
const char *bundle_failure(const bundle *b, const check *c);
// Appends the definition of each constant, after `qualifiers`.
void bundle_print_constants(text *out, const bundle *b, const char *qualifiers);
// Appends NAME_check_weights, NAME_check_state and NAME_seal_state, which need the prelude's
// export_files.h.
void bundle_print_file_checks(text *out, const bundle *b);

// steps.c
typedef struct step_printer {
    // Appends the statements for a step that is not a loop, indented once.
    void (*leaf)(void *context, text *out, const step *s);
    // The condition that a loop's flag, at `address`, is true.
    const char *(*flag)(void *context, const char *address);
    // One statement that copies between arrays that do not overlap.
    const char *(*copy)(void *context, const char *to, const char *from, const char *bytes);
    void *context;
} step_printer;
// Appends the steps of `p`, then a copy into its parameter of each new value that was not computed
// in place.
void bundle_print_steps(text *out, const bundle *b, const plan *p, step_printer printer);
// Appends what ends a call that has succeeded.
void bundle_print_ending(text *out, const bundle *b);

// sizes.c. For a function with no dynamic sizes they print nothing.
bool port_is_padded(const port *s);
// The bytes of an argument in this call, as an expression.
const char *bundle_argument_bytes(const bundle *b, const port *s);
size_spelling bundle_spelling(const bundle *b);
// What must come before the entry point, and its first statements.
void bundle_print_size_helpers(text *out, const bundle *b);
void bundle_print_size_checks(text *out, const bundle *b);
// What comes before the steps, and after them.
void bundle_print_padding(text *out, const bundle *b, step_printer printer);
void bundle_print_unpadding(text *out, const bundle *b, step_printer printer);

// overlap.c. Appends statements that refuse a call in which something written overlaps another
// argument. With `batch`, they are for NAME_batch.
void bundle_print_overlap_check(text *out, const bundle *b, bool batch);

// header.c
typedef struct entry_argument {
    const char *element, *name; // "const float" and "x"
    const port *port;           // NULL for weights, state and random
} entry_argument;
typedef VEC(entry_argument) entry_arguments;
// The entry point's pointers before `workspace`, which a CUDA export follows with `stream`.
entry_arguments bundle_arguments(const bundle *b);
// Appends `opening`, such as "int f(", the parameters and ")".
void bundle_print_prototype(text *out, const bundle *b, const char *opening);

// The bytes of NAME_WORKSPACE_BYTES and of NAME_BATCH_WORKSPACE_BYTES, and NAME_THREADS.
typedef struct bundle_needs {
    int64_t workspace, batch_workspace;
    int threads;
} bundle_needs;
void bundle_print_header(text *out, const bundle *b, bundle_needs needs);
// Its parts. The notice, which opens every file, says what made it for what, and who may use it.
void bundle_print_notice(text *out, const char *name, const char *purpose);
void bundle_open_header(text *out, const char *name, const char *purpose);
void bundle_print_macros(text *out, const bundle *b, bundle_needs needs);
void bundle_close_header(text *out);
// The usual purpose: the bundle's target.
const char *bundle_purpose(const bundle *b);

// main_program.c. Appends NAME_main.c, whose self-check has these dynamic sizes.
void bundle_print_main(text *out, const bundle *b, const int64_t *stored_sizes);

// Each appends a whole source file.
bundle_needs bundle_print_c(text *out, const bundle *b);
bundle_needs bundle_print_cuda(text *out, const bundle *b);
// Appends the code of bundles that have the same targets, and sets what each needs.
void bundle_print_together(text *out, const bundle *const *bundles, int count, bundle_needs *needs);
