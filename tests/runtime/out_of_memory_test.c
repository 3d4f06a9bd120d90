// Memory runs out at each point of compiling, loading, profiling and handling files. The linker
// sends here every request to an arena as well as to the heap, so no point is hidden in a block
// that an arena already has. AddressSanitizer checks for leaks from the heap.
#include "ir/graph/build.h"
#include "runtime/program/program.h"
#include "tests/runtime/probe.h"

#include <errno.h>

TestSuite(out_of_memory, .init = use_empty_cache);

static long countdown = -1;

static bool fails(void) {
    if (countdown < 0 || countdown-- > 0)
        return false;
    errno = ENOMEM;
    return true;
}

__attribute__((weak)) int __lsan_do_recoverable_leak_check(void);
void *__real_malloc(size_t size);
void *__real_arena_alloc(arena *a, size_t count, size_t size);
void *__wrap_malloc(size_t size) { return fails() ? NULL : __real_malloc(size); }

void *__wrap_arena_alloc(arena *a, size_t count, size_t size) {
    if (fails())
        arena_require(a, fail_memory());
    return __real_arena_alloc(a, count, size);
}

static void fail_each_in_turn(frit_status (*work)(void)) {
    EXPECT_OK(work());
    frit_empty_cache();
    int descriptors = count_descriptors(), mappings = count_mappings("frit-"), failures = 0;
    for (long point = 0; countdown < 0; point++) {
        countdown = point;
        frit_status status = work();
        cr_assert(status == FRIT_OK || (status == FRIT_ERROR_MEMORY && countdown < 0), "at %ld: %s",
                  point, frit_last_error());
        failures += status != FRIT_OK;
        frit_empty_cache();
        cr_assert(count_descriptors() == descriptors && count_mappings("frit-") == mappings &&
                      COUNTER(LIVE_BYTES) == 0,
                  "at %ld", point);
    }
    countdown = -1;
    cr_expect_gt(failures, 3);
    cr_expect(!__lsan_do_recoverable_leak_check || !__lsan_do_recoverable_leak_check());
}

static graph *negation;

static void build_negation(arena *a, void *context) {
    (void)context;
    negation = graph_new(a);
    graph_output(negation, g_unary(negation, OP_NEG,
                                   graph_param(negation, &(type){FRIT_I32, 1, {1}}, false)));
}

static frit_status compile_and_run(void) {
    program *p = NULL;
    TRY(program_new(negation, (device){DEVICE_CPU, 0}, NULL, SIZES_ADAPT, &p));
    int32_t x = 5, y = 0;
    frit_status status = program_run(p, (void *[]){&x}, (void *[]){&y});
    program_release(p);
    cr_assert(status != FRIT_OK || y == -5);
    return status;
}

static frit_status compile_anew(void) {
    frit_set_cache_limit(0);
    return compile_and_run();
}

Test(out_of_memory, while_compiling_and_loading_kernels) {
    arena a = {0};
    EXPECT_OK(arena_try(&a, build_negation, NULL));
    setenv("TMPDIR", sandbox_path(""), 1);
    fail_each_in_turn(compile_anew);
    frit_set_cache_limit(1 << 20);
    fail_each_in_turn(compile_and_run);
    cr_expect_eq(count_files(sandbox_path("frit-*")) + count_files(sandbox_path("cache/*.partial")),
                 0);
    arena_free(&a);
}

static frit_status interpret_and_catch_up(void) {
    program *p = NULL;
    frit_set_compile_policy("adaptive");
    TRY(program_new(negation, (device){DEVICE_CPU, 0}, NULL, SIZES_ADAPT, &p));
    int32_t x = 5, y = 0, z = 0;
    frit_status status = program_run(p, (void *[]){&x}, (void *[]){&y});
    frit_set_compile_policy("always");
    if (status == FRIT_OK)
        status = program_run(p, (void *[]){&y}, (void *[]){&z});
    program_release(p);
    cr_assert(status != FRIT_OK || (y == -5 && z == 5));
    return status;
}

Test(out_of_memory, while_interpreting_a_kernel_and_replacing_it) {
    arena a = {0};
    EXPECT_OK(arena_try(&a, build_negation, NULL));
    frit_set_cache_dir("");
    fail_each_in_turn(interpret_and_catch_up);
    cr_expect(COUNTER(KERNELS_INTERPRETED) > 0 && COUNTER(COMPILES) > 0);
    arena_free(&a);
}

static frit_status profile(void) {
    frit_profile_start();
    TRY(probe(0));
    frit_profile_stop();
    char *table = NULL;
    TRY(frit_profile_table(&table));
    cr_assert(strstr(table, "mul"));
    free(table);
    return frit_profile_save(sandbox_path("trace"));
}

Test(out_of_memory, while_profiling) { fail_each_in_turn(profile); }

static frit_status round_trip(frit_tensor t) {
    static const char *const names[] = {"a.name.longer.than.the.first.buffer.of.the.parser"};
    TRY(frit_save_npy(sandbox_path("a.npy"), t));
    t = frit_load_npy(sandbox_path("a.npy"));
    for (int zipped = 0; zipped < 2; zipped++) {
        const char *path = sandbox_path(zipped ? "model.npz" : "model");
        TRY(frit_save(path, &(frit_named){names[0], t}, 1,
                      &(frit_save_options){names, names, 1, zipped}));
        frit_file *file = NULL;
        TRY(frit_file_open(path, &(frit_file_options){.mmap = true}, &file));
        t = frit_file_get(file, names[0]);
        cr_assert_str_eq(frit_file_metadata(file, names[0]), names[0]);
        frit_file_close(file);
    }
    double last = 0;
    TRY(frit_item(frit_select(t, 0, -1), &last));
    cr_assert_eq(last, 7);
    return FRIT_OK;
}

static frit_status save_and_load(void) {
    static int8_t values[100000] = {[99999] = 7};
    frit_scope scope = frit_scope_begin();
    frit_status status = scope.id ? round_trip(frit_from_data(values, FRIT_DIMS(100000), FRIT_I8))
                                  : FRIT_ERROR_MEMORY;
    frit_scope_end(scope);
    return status;
}

Test(out_of_memory, while_saving_and_loading_files) {
    fail_each_in_turn(save_and_load);
    cr_expect_eq(count_files(sandbox_path(".frit*")), 0);
}
