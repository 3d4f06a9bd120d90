// The host's side of codegen/prelude/cuda_product.h.
#include "runtime/cuda/plain_product.h"

#include "base/integer.h"
#include "codegen/cuda/cuda.h"
#include "codegen/source/prelude.h"
#include "runtime/cuda/compile.h"

enum { THREADS = 256 };

typedef struct matrix_form {
    int64_t batch_stride, row_stride, column_stride, kind;
} matrix_form;

static matrix_form form_of(const gpu_matrix *m) {
    static const int kinds[DTYPE_COUNT] = {[FRIT_F64] = 1, [FRIT_F16] = 2, [FRIT_BF16] = 3};
    return (matrix_form){m->batch_stride, m->column_major ? 1 : m->leading,
                         m->column_major ? m->leading : 1, kinds[m->dtype]};
}

static void load_kernel(arena *a, void *context) {
    gpu *g = context;
    text source = {.arena = a};
    cuda_unit(&source, prelude_file("cuda_product.h"));
    build made = {.source = text_string(&source)};
    nvrtc_compile(a, &g->target, &made, 1);
    CUmodule module;
    arena_require(a, DRIVER(cuModuleLoadData, &module, made.image));
    arena_require(a, DRIVER(cuModuleGetFunction, &g->plain_product, module, "plain_product"));
}

frit_status plain_product_run(gpu *g, const gpu_product *p, const uint64_t *arguments,
                              CUstream stream) {
    if (!g->plain_product) {
        arena a = {0};
        frit_status status = arena_try(&a, load_kernel, g);
        arena_free(&a);
        TRY(status);
    }
    void *left = first_element(&p->left, arguments), *right = first_element(&p->right, arguments);
    void *result = first_element(&p->result, arguments);
    matrix_form forms[] = {form_of(&p->left), form_of(&p->right), form_of(&p->result)};
    int64_t sizes[] = {p->batches, p->rows, p->columns, p->depth};
    void *parameters[] = {&left,     &forms[0], &right,    &forms[1], &result,
                          &forms[2], &sizes[0], &sizes[1], &sizes[2], &sizes[3]};
    unsigned blocks = (unsigned)ceil_div(p->batches * p->rows * p->columns, THREADS);
    return DRIVER(cuLaunchKernel, g->plain_product, blocks, 1, 1, THREADS, 1, 1, 0, stream,
                  parameters, NULL);
}
