// An export for CasADi: four routines in one source, behind the functions that CasADi looks for.
#pragma once

#include "codegen/export/bundle.h"

// Each takes the point, which is all the arguments as one vector of f64, and the seeds, which are
// like all the results. The last two are derivatives of the sum of seeds times results. The
// matrices come as the values of their CSR form.
enum { CASADI_VALUE, CASADI_JACOBIAN, CASADI_GRADIENT, CASADI_HESSIAN, CASADI_ROUTINES };

// An argument or a result. Its elements lie column by column, from `start` in the point or seeds.
typedef struct casadi_matrix {
    const char *name; // an identifier
    int64_t rows, columns, start;
} casadi_matrix;

typedef struct csr_pattern {
    int32_t *starts, *column;
    int64_t count;
} csr_pattern;

typedef struct casadi_export {
    const char *name;
    casadi_matrix *inputs, *outputs;
    int input_count, output_count;
    int64_t point_size, seed_size;
    csr_pattern jacobian, hessian;
    bundle *routines[CASADI_ROUTINES]; // from bundle_prepare
} casadi_export;

// Appends NAME.h and NAME.c.
void casadi_print(text *header, text *source, const casadi_export *x);
