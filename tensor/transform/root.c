// Roots whose derivatives come from their equation, and not from the search that found them.
#include "passes/linalg/root.h"

#include "tensor/record/sizes.h"
#include "tensor/transform/recorded.h"

#include <frit/transform.h>
#include <inttypes.h>

static int64_t element_count(const type *types, int count, frit_dtype dtype) {
    int64_t total = 0;
    for (const type *t = types; t < types + count; t++) {
        REQUIRE(t->dtype == dtype && (dtype == FRIT_F32 || dtype == FRIT_F64),
                "the unknowns and the residuals must all be f32 or all be f64, but one is %s",
                frit_dtype_name(t->dtype));
        for (int axis = 0; axis < t->rank; axis++)
            fixed_size(t->dims[axis], "the size of a root");
        total += type_count(t);
    }
    return total;
}

typedef struct root_job {
    subgraph f;
    int unknowns;
    ref *results;
} root_job;

static void make_root(arena *a, void *context) {
    (void)a;
    root_job *j = context;
    j->results = implicit_root(&j->f, j->unknowns);
}

frit_status frit_custom_root(const frit_tensor *residuals, int residual_count,
                             const frit_tensor *inputs, int input_count, frit_tensor *results) {
    OPERATION_OR(failure_in_each(results, input_count));
    REQUIRE(input_count > 0 && residual_count > 0, "it needs an unknown and a residual");
    recorded r = differentiable_function(residuals, residual_count, inputs, input_count);
    REQUIRE(r.f.input_count == input_count, "an unknown was written between two reads of it");
    frit_dtype dtype = r.input_types[0].dtype;
    int64_t unknowns = element_count(r.input_types, input_count, dtype);
    int64_t equations = element_count(r.output_types, residual_count, dtype);
    REQUIRE(unknowns == equations, "there are %" PRId64 " unknowns but %" PRId64 " residuals",
            unknowns, equations);

    graph *g = r.f.g;
    ref *operands = refs_join(g, r.inputs, input_count, g->params.at, g->params.count);
    int count = input_count;
    vec_each (param, &g->params) {
        bool is_unknown = false;
        for (int j = 0; j < input_count; j++)
            is_unknown |= *param == r.inputs[j];
        if (!is_unknown)
            operands[count++] = *param;
    }
    root_job j = {{g, operands, count, r.f.outputs, residual_count}, input_count};
    unlocked(make_root, &j);
    return recorded_results(&r, j.results, r.input_types, input_count, results);
}
