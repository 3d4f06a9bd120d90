// The C back end: kernels as C11 with GNU vector types, which includes no headers.
//
//     kernel_source *s = c_kernel_source(a, k, t);
//     source_fill(&kernels, s, "name", general);   // as many kernels as one compiler run should do
//     vec_push(a, &sources, s);
//     c_unit(&unit, t, text_string(&kernels), &sources);   // compile with c_flags(t)
#pragma once

#include "codegen/c/processor.h"
#include "codegen/source/abi.h"
#include "codegen/source/prelude.h"
#include "codegen/source/source.h"
#include "ir/loop/loop.h"
#include "ir/target/target.h"

// Fills to a kernel_function. Runs inside arena_try, and takes some microseconds a statement.
kernel_source *c_kernel_source(arena *a, const kernel *k, const target *t);
// A copy that depends on nothing outside `a`.
kernel_source *c_source_copy(arena *a, const kernel_source *source);

// Appends a translation unit: what `kernels` needs of the prelude, and then `kernels`, each an
// exported symbol. It may call memcpy, memset and memmove, and for ISA_BASELINE, sqrt and sqrtf.
// `sources` are the templates that `kernels` was filled from.
void c_unit(text *out, const target *t, const char *kernels, const source_vec *sources);

// An export's code for one processor.
typedef struct c_variant {
    const target *target;
    const char *code;
    source_vec sources;
    map defined; // from add_word: what `code` defines
} c_variant;

// The same for an export. Its kernels are static, it may use the prelude's export files, and it
// sets for itself the options that c_flags would. Each variant but the last is built only where
// it could run, and what it defines has c_suffix after its name. `data` comes before them all.
void c_export_unit(text *out, const char *data, c_variant *variants, int count);
// Every piece that such a unit might hold, for any processor.
const prelude *c_export_prelude(arena *a);
