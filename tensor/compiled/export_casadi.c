// CasADi has only matrices of doubles, which it stores column by column. So the function is called
// on pieces of one vector of f64, and its derivatives are taken by that vector. Their patterns are
// then in CasADi's own numbering.
#include "tensor/compiled/export_casadi.h"

#include "tensor/frame/operation.h"
#include "tensor/frame/table.h"

#include <frit/frit.h>

// A tensor that is not a matrix is a column.
static int64_t lay_out_matrices(const type *types, int count, casadi_matrix *matrices) {
    int64_t start = 0;
    for (int i = 0; i < count; start += type_count(&types[i++])) {
        bool is_matrix = types[i].rank == 2;
        matrices[i] = (casadi_matrix){.rows = is_matrix ? types[i].dims[0] : type_count(&types[i]),
                                      .columns = is_matrix ? types[i].dims[1] : 1,
                                      .start = start};
    }
    return start;
}

static frit_tensor argument_from(frit_tensor point, const casadi_matrix *m, const type *t) {
    frit_dims shape = {.count = t->rank};
    for (int axis = 0; axis < t->rank; axis++)
        shape.at[axis] = t->dims[axis];
    frit_tensor piece = frit_narrow(point, 0, m->start, m->rows * m->columns);
    piece = t->rank == 2 ? frit_transpose(frit_reshape(piece, FRIT_DIMS(m->columns, m->rows)), 0, 1)
                         : frit_reshape(piece, shape);
    return frit_cast(piece, t->dtype);
}

static frit_tensor as_column(frit_tensor t) {
    t = frit_dim(t) == 2 ? frit_transpose(t, 0, 1) : t;
    return frit_cast(frit_reshape(t, FRIT_DIMS(frit_numel(t))), FRIT_F64);
}

static frit_tensor results_at(const frit_function *f, const casadi_export *x, frit_tensor point) {
    frit_tensor *in = NEW_ARRAY(operation_arena(), frit_tensor, x->input_count);
    frit_tensor *out = NEW_ARRAY(operation_arena(), frit_tensor, x->output_count);
    for (int i = 0; i < x->input_count; i++) {
        in[i] = argument_from(point, &x->inputs[i], &f->types[i]);
        if (f->is_complex[i])
            in[i] = frit_complex(frit_select(in[i], -1, 0), frit_select(in[i], -1, 1));
    }
    pass_on(frit_call((frit_function *)f, in, x->input_count, out, x->output_count));
    for (int i = 0; i < x->output_count; i++)
        out[i] = as_column(f->is_complex[x->input_count + i] ? frit_view_as_real(out[i]) : out[i]);
    return frit_cat(out, x->output_count, 0);
}

static frit_tensor values_of(frit_tensor matrix, csr_pattern *pattern) {
    pass_on(frit_check(matrix));
    int64_t starts = frit_size(matrix, 0) + 1, count = frit_nnz(matrix);
    *pattern = (csr_pattern){NEW_ARRAY(operation_arena(), int32_t, starts),
                             NEW_ARRAY(operation_arena(), int32_t, count), count};
    pass_on(frit_read(frit_crow_indices(matrix), pattern->starts, starts, FRIT_I32));
    pass_on(frit_read(frit_col_indices(matrix), pattern->column, count, FRIT_I32));
    return frit_values(matrix);
}

static frit_tensor new_input(const frit_function *f, int64_t size) {
    frit_device where = device_is_host(f->device) ? (frit_device){FRIT_CPU, -1}
                                                  : (frit_device){FRIT_CUDA, f->device.index};
    return frit_input(frit_to_device(frit_zeros(FRIT_DIMS(size), FRIT_F64), where));
}

static frit_function *record_routine(const frit_function *f, casadi_export *x, int routine) {
    frit_named inputs[] = {{"point", new_input(f, x->point_size)},
                           {"seeds", new_input(f, x->seed_size)}};
    frit_tensor point = inputs[0].tensor, seeds = inputs[1].tensor;
    frit_tensor results = results_at(f, x, point), values = results;
    if (routine == CASADI_JACOBIAN)
        values = values_of(frit_sparse_jacobian(&results, 1, &point, 1), &x->jacobian);
    if (routine == CASADI_GRADIENT)
        pass_on(frit_vjp(&results, 1, &point, 1, &seeds, &values));
    if (routine == CASADI_HESSIAN) {
        frit_tensor sum = frit_sum(frit_mul(results, seeds), FRIT_NO_DIMS, false);
        values = values_of(frit_sparse_hessian(sum, &point, 1), &x->hessian);
    }
    frit_function *made = NULL;
    pass_on(frit_function_new(inputs, 2, &(frit_named){"values", values}, 1, &made));
    return made;
}

static void free_function(void *function) { frit_function_free(function); }

static void return_to_scope(void *scope) { scopes_end_to(scope); }

casadi_export *casadi_trace(const frit_function *f, frit_function *routines[CASADI_ROUTINES]) {
    REQUIRE(!f->dims, "CasADi's functions cannot have dynamic sizes");
    REQUIRE(f->graph->outputs.count == f->output_count && !f->draws,
            "CasADi's functions cannot update a tensor or draw random numbers");
    REQUIRE(f->input_count && f->output_count, "CasADi needs a function with an %s",
            f->input_count ? "output" : "input");
    arena *a = operation_arena();
    casadi_export *x = NEW(a, casadi_export);
    x->input_count = f->input_count;
    x->output_count = f->output_count;
    x->inputs = NEW_ARRAY(a, casadi_matrix, x->input_count);
    x->outputs = NEW_ARRAY(a, casadi_matrix, x->output_count);
    x->point_size = lay_out_matrices(f->types, x->input_count, x->inputs);
    x->seed_size = lay_out_matrices(f->types + f->graph->params.count, x->output_count, x->outputs);
    arena_defer(a, return_to_scope, lock_holder->scope);
    for (int r = 0; r < CASADI_ROUTINES; r++) {
        frit_scope trace = frit_trace_begin();
        frit_set_grad_enabled(true); // until the trace ends
        routines[r] = record_routine(f, x, r);
        arena_defer(a, free_function, routines[r]);
        pass_on(frit_scope_end(trace));
    }
    return x;
}
