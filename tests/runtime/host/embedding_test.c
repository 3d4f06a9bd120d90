// The library lives in a process that is not its own.
#include "tests/runtime/probe.h"

#include <fenv.h>
#include <float.h>
#include <locale.h>
#include <omp.h>
#include <pthread.h>
#include <unistd.h>

TestSuite(embedding, .init = use_cpu);

static bool parallel_probe_succeeds(void) { return probe_parallel() == FRIT_OK; }

Test(embedding, child_forked_after_a_parallel_kernel_computes) {
    frit_set_num_threads(3);
    EXPECT_OK(probe_parallel());
    cr_assert_geq(threads_alive(), 3);
    cr_expect(in_child(parallel_probe_succeeds));
    EXPECT_OK(probe_parallel());
}

Test(embedding, child_forked_after_the_hosts_own_parallel_region_computes) {
    int members = 0;
#pragma omp parallel num_threads(2) reduction(+ : members)
    members++;
    cr_assert_eq(members, 2);
    frit_set_num_threads(2);
    cr_expect(in_child(parallel_probe_succeeds));
}

Test(embedding, kernels_run_on_the_hosts_openmp_threads) {
    omp_set_num_threads(3);
    int members = 0;
#pragma omp parallel reduction(+ : members)
    members++;
    int before = threads_alive();
    EXPECT_OK(probe_parallel());
    cr_expect(members == 3 && frit_get_num_threads() == 3);
    cr_expect_eq(threads_alive(), before);
}

Test(embedding, hosts_openmp_is_not_asked_for_threads_that_cannot_start, .disabled = SANITIZED) {
    frit_set_num_threads(1000);
    cr_assert(limit_address_space(200 << 20));
    EXPECT_OK(probe_parallel());
    cr_expect_lt(threads_alive(), 1000);
}

Test(embedding, calls_from_the_hosts_parallel_region_start_no_threads) {
    frit_set_num_threads(16);
    omp_set_max_active_levels(2);
    int before = threads_alive(), failures = 0, most = 0;
#pragma omp parallel num_threads(3) reduction(+ : failures)
    {
        failures += probe_parallel() != FRIT_OK;
#pragma omp master
        most = threads_alive();
    }
    cr_expect_eq(failures, 0);
    cr_expect_eq(most, before + 2);
}

// A network's gradient, a sort and both file formats, compiled from nothing.
static void *work_of_every_kind(void *status) {
    frit_scope scope = frit_scope_begin();
    frit_tensor w = frit_variable(frit_randn(FRIT_DIMS(200, 200), FRIT_F32)), gradient;
    frit_tensor y = frit_log_softmax(frit_tanh(frit_matmul(w, w)), 1);
    frit_grad(frit_sum(frit_mul(y, y), FRIT_NO_DIMS, false), &w, 1, &gradient);
    frit_tensor order = frit_argsort(gradient, 1, false);
    frit_safetensors *file = NULL;
    frit_save_safetensors(sandbox_path("a"), &(frit_named){"order", order}, 1, NULL, NULL, 0);
    frit_safetensors_open(sandbox_path("a"), &file);
    frit_save_npy(sandbox_path("b"), frit_safetensors_get(file, "order"));
    frit_safetensors_close(file);
    double total = 0;
    *(frit_status *)status =
        frit_item(frit_sum(frit_load_npy(sandbox_path("b")), FRIT_NO_DIMS, false), &total);
    EXPECT_OK(*(frit_status *)status);
    cr_expect_eq(total, 200 * 199 * 100);
    frit_scope_end(scope);
    return NULL;
}

Test(embedding, stack_of_256_kilobytes_is_enough) {
    use_empty_cache();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_t thread;
    frit_status status = FRIT_ERROR_INTERNAL;
    cr_assert_eq(pthread_create(&thread, &attributes, work_of_every_kind, &status), 0);
    pthread_join(thread, NULL);
    cr_expect_eq(status, FRIT_OK);
}

// Built here, since a machine need not have any such locale installed.
static void use_decimal_comma(void) {
    static const char numbers[] = "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep "
                                  "\"<U002E>\"\ngrouping 3;3\nEND LC_NUMERIC\n";
    static const char characters[] = "<code_set_name> ANSI_X3.4-1968\n<escape_char> "
                                     "/\nCHARMAP\n<U0000>..<U007F> /x00\nEND CHARMAP\n";
    sandbox_file("numbers", numbers, sizeof numbers - 1);
    sandbox_file("characters", characters, sizeof characters - 1);
    cr_assert_eq(
        system(sandbox_script(
            "make",
            "cd \"${0%/*}\"; localedef -c -i ./numbers -f ./characters ./comma 2>/dev/null; true")),
        0);
    setenv("LOCPATH", sandbox_path(""), 1);
    cr_assert(setlocale(LC_NUMERIC, "comma"));
    cr_assert_str_eq(localeconv()->decimal_point, ",");
}

Test(embedding, decimal_comma_reaches_no_kernel_and_no_text) {
    use_empty_cache();
    use_decimal_comma();
    frit_scope scope = frit_scope_begin();
    frit_profile_start();
    frit_tensor y = frit_mul(frit_sigmoid(F32S(0, 1.5)), frit_scalar(2.5));
    EXPECT_CLOSE(y, 1e-6, 1.25, 2.04393619);
    char *printed = NULL;
    EXPECT_OK(frit_to_string(y, &printed));
    cr_expect(strstr(printed, "1.25"), "%s", printed);
    free(printed);
    EXPECT_OK(frit_profile_table(&printed));
    cr_expect(strchr(printed, '.') && !strchr(printed, ','));
    free(printed);
    EXPECT_OK(frit_profile_save(sandbox_path("trace")));
    const char *duration = strstr(file_text(sandbox_path("trace")), "\"dur\":") + 6;
    cr_expect_eq(duration[strspn(duration, "0123456789")], '.');
    frit_scope_end(scope);
}

Test(embedding, floating_point_modes_are_left_alone) {
    EXPECT_OK(probe_parallel());
    volatile float smallest = FLT_MIN, half = smallest / 2;
    cr_expect(half > 0 && half + half == smallest);
    cr_expect_eq(fegetround(), FE_TONEAREST);
}

Test(embedding, callers_rounding_mode_holds_on_every_thread_and_is_left_on_none) {
    frit_set_num_threads(4);
    frit_scope scope = frit_scope_begin();
    frit_tensor ones = frit_ones(FRIT_DIMS(1 << 22), FRIT_F32), tiny = frit_scalar(0x1p-40);
    EXPECT_OK(frit_realize(ones));
    EXPECT_VALUES(frit_amin(frit_add(ones, tiny), FRIT_NO_DIMS, false), 1);
    fesetround(FE_UPWARD);
    frit_tensor least = frit_amin(frit_add(ones, tiny), FRIT_NO_DIMS, false);
    EXPECT_OK(frit_realize(least));
    fesetround(FE_TONEAREST);
    EXPECT_VALUES(least, 1 + FLT_EPSILON);
    int changed = 0;
#pragma omp parallel num_threads(4) reduction(+ : changed)
    changed += fegetround() != FE_TONEAREST;
    cr_expect_eq(changed, 0);
    frit_scope_end(scope);
}

static bool always(void *calls) { return ++*(int *)calls; }

Test(embedding, interrupted_write_happens_once_when_it_is_asked_for_again) {
    frit_scope scope = frit_scope_begin();
    frit_tensor x = F32S(1, 2, 3);
    EXPECT_VALUES(frit_add_(x, x), 2, 4, 6);
    int calls = 0;
    frit_set_interrupt(always, &calls);
    usleep(20000);
    EXPECT_ERROR(frit_add_(x, x), FRIT_ERROR_INTERRUPTED, "interrupted");
    frit_set_interrupt(NULL, NULL);
    cr_expect_eq(calls, 1);
    EXPECT_VALUES(x, 4, 8, 12);
    frit_scope_end(scope);
}
