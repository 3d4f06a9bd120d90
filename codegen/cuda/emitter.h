// The CUDA emitter's state, shared by its halves: statements in cuda.c, values in value.c.
#pragma once

#include "base/map.h"
#include "codegen/source/source.h"
#include "ir/loop/gpu.h"

typedef struct cuda_emitter {
    kernel_source *source;
    const kernel *kernel;
    map names;       // by cuda_name_key
    map array_names; // by array id
    int values, depth;
    bool literal; // sizes are printed as numbers, not as holes
} cuda_emitter;

// Appends `format`, in which these stand for the next argument:
//     %s a string    %d an int    %n an int64_t size    %a an array
//     %e an expression            %x the same, as exactly its dtype
//     %b an expression that is a size if it is a constant
//     %p a pointer to a place, as a subscripted element
void cuda_print(cuda_emitter *e, const char *format, ...);

// Appends the calculation of `x` from its operands.
void cuda_print_definition(cuda_emitter *e, const expr *x);
// Appends a function object that does `o` on two values of `dtype`.
void cuda_print_combiner(cuda_emitter *e, op o, frit_dtype dtype);

// The type that holds `x`: i32 for an i64 that is proved to fit, and otherwise its own.
const char *cuda_type(const expr *x);
// Sums that differ only in their constant term have one key.
uint64_t cuda_name_key(const expr *x);
