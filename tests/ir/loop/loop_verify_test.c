// Kernels written by hand, each wrong in one way, beside the right one that they were made from.
#include "ir/loop/gpu.h"
#include "ir/loop/index.h"
#include "ir/loop/verify.h"

#include <criterion/criterion.h>
#include <string.h>

typedef enum mistake {
    NONE,
    VARIABLE_AFTER_ITS_LOOP,
    VARIABLE_IN_ITS_OWN_BOUND,
    LOOP_INSIDE_ITSELF,
    VALUE_AFTER_ITS_BLOCK,
    VALUE_BEFORE_ITS_LET,
    LOCAL_AFTER_ITS_BLOCK,
    SUM_WITH_NO_LET, // only a GPU needs one
    WIDE_STORE_OF_NOTHING,
} mistake;

typedef struct attempt {
    mistake mistake;
    bool on_gpu;
} attempt;

static stmt *add(arena *a, stmt *block, stmt s) {
    vec_push(a, &block->body, (stmt *)arena_copy(a, &s, 1, sizeof s));
    return vec_last(&block->body);
}

// total = 0; for i below 8 { total = total + x[2 * i + 1]; } y[0] = total;
static void verify_a_sum(arena *a, void *context) {
    const attempt *how = context;
    mistake m = how->mistake;
    pool *p = arena_copy(a, &(pool){.arena = a}, 1, sizeof(pool));
    array *x = array_new(p, SPACE_MEMORY, FRIT_F32, 16);
    array *y = array_new(p, SPACE_MEMORY, FRIT_F32, 1);
    const expr *zero = i_const(p, 0), *always = x_bool(p, true), *i = i_var(p, 0, 8);
    const expr *term = x_load(p, x, i_offset(p, i_scale(p, i, 2), 1), always);
    const expr *total = x_local(p, 0, FRIT_F32, false), *next = x_binary(p, OP_ADD, total, term);
    stmt whole = {0}, loop = {S_FOR, .target = i, .begin = zero, .end = i_const(p, 8), .step = 1};
    loop.end = m == VARIABLE_IN_ITS_OWN_BOUND ? i : loop.end;

    stmt *block = add(a, &whole, (stmt){S_BLOCK});
    add(a, block, (stmt){S_DECLARE, .target = total, .value = x_number(p, FRIT_F32, 0)});
    stmt *inside = add(a, block, loop);
    if (m == LOOP_INSIDE_ITSELF)
        add(a, inside, loop);
    if (how->on_gpu && m != SUM_WITH_NO_LET)
        add(a, inside, (stmt){S_LET, .value = i_scale(p, i, 2)});
    add(a, inside, (stmt){S_LET, .value = m == VALUE_BEFORE_ITS_LET ? next : term});
    add(a, inside, (stmt){S_LET, .value = m == VALUE_BEFORE_ITS_LET ? term : next});
    add(a, inside, (stmt){S_ASSIGN, .target = total, .value = next});
    if (m == VARIABLE_AFTER_ITS_LOOP)
        add(a, block, (stmt){S_PREFETCH, .to = {x, i_offset(p, i, 4)}});
    gpu_stmt wide = {GPU_STORE, .count = 2, .elements = (const expr *[]){total, term}};
    if (m == WIDE_STORE_OF_NOTHING)
        add(a, block, (stmt){S_GPU, .to = {x, zero}, .guard = always, .gpu = &wide});
    const expr *stored = m == VALUE_AFTER_ITS_BLOCK ? next : total;
    add(a, m == LOCAL_AFTER_ITS_BLOCK ? &whole : block,
        (stmt){S_STORE, .to = {y, zero}, .value = stored, .guard = always});
    gpu_launch launch = {0};
    kernel_verify(p, &(kernel){"sum", .gpu = how->on_gpu ? &launch : NULL, .body = &whole});
}

// `complaint` is NULL for a kernel that is right.
static void expect_verdict(mistake m, bool on_gpu, const char *complaint) {
    arena a = {0};
    frit_status status = arena_try(&a, verify_a_sum, &(attempt){m, on_gpu});
    cr_expect_eq(status, complaint ? FRIT_ERROR_INTERNAL : FRIT_OK, "mistake %d", m);
    cr_expect(!complaint || strstr(error_message(), complaint), "%s", error_message());
    arena_free(&a);
}

Test(loop_verify, names_are_used_only_in_their_scopes) {
    for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
        expect_verdict(NONE, on_gpu, NULL);
        expect_verdict(VARIABLE_AFTER_ITS_LOOP, on_gpu,
                       "kernel sum: v0 is used outside its loop, in: prefetch m0 at (v0 + 4)");
        expect_verdict(VARIABLE_IN_ITS_OWN_BOUND, on_gpu, "v0 is used outside its loop, in: for");
        expect_verdict(LOOP_INSIDE_ITSELF, on_gpu, "v0 has a loop inside its own");
        expect_verdict(VALUE_AFTER_ITS_BLOCK, on_gpu, "has no value, in: store");
        expect_verdict(VALUE_BEFORE_ITS_LET, on_gpu, "has no value, in: let");
        expect_verdict(LOCAL_AFTER_ITS_BLOCK, on_gpu, "r0 is used where it is not declared");
    }
}

Test(loop_verify, a_gpu_names_its_sums_and_wide_accesses) {
    expect_verdict(SUM_WITH_NO_LET, false, NULL);
    expect_verdict(SUM_WITH_NO_LET, true, "(2*v0) is used where it has no value");
    expect_verdict(WIDE_STORE_OF_NOTHING, true, "has no value, in: gpu");
}
