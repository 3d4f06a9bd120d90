// Small work is interpreted, hot and large work is compiled, and frit works without a compiler.
#include "runtime/host/profiler.h"
#include "runtime/host/quota.h"
#include "tests/runtime/probe.h"

#include <fcntl.h>
#include <pthread.h>
#include <pty.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { WARM = 1 << 15 }; // elements: quick to interpret once, and soon hot in a loop
static const int64_t LONGEST_WAIT = 100000000000; // nanoseconds, after which a loop gives up

static void prepare(void) {
    use_empty_cache();
    mkdir(sandbox_path("temporary"), 0700);
    setenv("TMPDIR", sandbox_path("temporary"), 1);
    EXPECT_OK(frit_set_compile_policy("adaptive"));
}

TestSuite(tiers, .init = prepare);

static frit_tensor chain(frit_tensor x) {
    for (int i = 0; i < 12; i++)
        x = frit_sub(frit_mul(x, x), frit_abs(x));
    return x;
}

static frit_tensor fractions(int count) {
    float *values = malloc(count * sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = (float)(i % 1000) / 1000;
    frit_tensor x = frit_from_data(values, FRIT_DIMS(count), FRIT_F32);
    free(values);
    return x;
}

// Runs a long formula on `x`, and checks one element. A child or any thread may call it.
static frit_status run_chain(frit_tensor x) {
    frit_scope scope = frit_scope_begin();
    frit_tensor y = chain(x);
    float got = 0, expected = 0.007f;
    for (int i = 0; i < 12; i++)
        expected = expected * expected - fabsf(expected);
    frit_status status = frit_realize_all(&y, 1);
    if (status == FRIT_OK)
        status = frit_read(frit_select(y, 0, 7), &got, 1, FRIT_F32);
    frit_scope_end(scope);
    return status == FRIT_OK && got != expected ? FRIT_ERROR_INTERNAL : status;
}

// Runs it until a run is not interpreted, fails, or leaves `enough` true.
static frit_status heat_until(bool (*enough)(void)) {
    frit_scope scope = frit_scope_begin();
    frit_tensor x = fractions(WARM);
    frit_status status = FRIT_OK;
    int64_t before = -1, start = clock_now();
    while (status == FRIT_OK && before != COUNTER(KERNELS_INTERPRETED) && !(enough && enough())) {
        before = COUNTER(KERNELS_INTERPRETED);
        status = clock_now() - start < LONGEST_WAIT ? run_chain(x) : FRIT_ERROR_INTERNAL;
    }
    frit_scope_end(scope);
    return status;
}

static bool heats(void) { return heat_until(NULL) == FRIT_OK; }
static bool has_started_compiler(void) { return COUNTER(COMPILES) > 0; }
static bool runs_from_disk(void) {
    return heats() && COUNTER(DISK_HITS) == 1 && COUNTER(KERNELS_INTERPRETED) == 0;
}

static void expect_nothing_left(void) {
    cr_expect_eq(count_files(sandbox_path("temporary/*")), 0);
    cr_expect_eq(waitpid(-1, NULL, WNOHANG), -1);
}

Test(tiers, small_work_starts_no_compiler) {
    for (int variant = 0; variant < 20; variant++)
        EXPECT_OK(probe(variant));
    cr_expect(COUNTER(COMPILES) == 0 && COUNTER(KERNELS) == 20);
    cr_expect(COUNTER(KERNELS_INTERPRETED) == 20 && COUNTER(INTERPRET_NS) > 0);
}

Test(tiers, large_work_is_compiled_before_it_runs) {
    frit_scope scope = frit_scope_begin();
    frit_set_num_threads(1);
    frit_tensor x = fractions(1 << 14);
    frit_tensor pairs = chain(frit_mul(frit_unsqueeze(x, 1), x));
    frit_tensor largest = frit_amax(pairs, FRIT_DIMS(1), false);
    EXPECT_OK(frit_realize_all(&largest, 1));
    cr_expect(COUNTER(COMPILES) == 1 && COUNTER(KERNELS_INTERPRETED) == 0);
    frit_scope_end(scope);
}

Test(tiers, hot_kernel_is_compiled_once_and_kept_for_the_next_process) {
    cr_assert(in_child(heats));
    cr_expect(in_child(runs_from_disk));
    frit_set_cache_dir("");
    cr_expect(heats());
    cr_expect(COUNTER(COMPILES) == 1 && COUNTER(KERNELS_INTERPRETED) > 1 && COUNTER(PLANS) == 1);
    expect_nothing_left();
}

Test(tiers, time_adds_up_over_plans_of_changing_sizes) {
    int64_t start = clock_now();
    int plans = 0;
    for (; !has_started_compiler() && clock_now() - start < LONGEST_WAIT; plans++) {
        frit_scope scope = frit_scope_begin();
        EXPECT_OK(run_chain(fractions(8 * WARM + 64 * plans)));
        frit_scope_end(scope);
    }
    cr_expect(has_started_compiler() && plans > 3 && COUNTER(PLAN_HITS) == 0);
    cr_expect_eq(COUNTER(PLANS_FOR_NEW_SIZES), plans - 1);
}

static void *heat_on_thread(void *status) {
    frit_scope scope = frit_scope_begin();
    frit_tensor x = fractions(WARM);
    frit_status *result = status;
    for (int64_t start = clock_now(), after = 0; *result == FRIT_OK && after < 50;) {
        *result = clock_now() - start < LONGEST_WAIT ? run_chain(x) : FRIT_ERROR_INTERNAL;
        after += COUNTER(KERNELS) > COUNTER(KERNELS_INTERPRETED) + 50;
    }
    frit_scope_end(scope);
    return NULL;
}

Test(tiers, kernel_is_replaced_while_threads_run_it) {
    pthread_t threads[3];
    frit_status statuses[3] = {FRIT_OK};
    for (int i = 0; i < 3; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, heat_on_thread, &statuses[i]), 0);
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
        cr_expect_eq(statuses[i], FRIT_OK);
    }
    cr_expect(COUNTER(COMPILES) == 1 && COUNTER(KERNELS_INTERPRETED) > 0);
}

static void hold_compiler_back(void) {
    if (processor_count() == 1)
        cr_skip_test("with one processor nothing is compiled in the background");
    frit_set_compiler(sandbox_script(
        "cc", "until [ -e \"$0.go\" ] || [ ! -e \"$0\" ]; do sleep 0.02; done; exec cc \"$@\""));
}

static bool releases_compiler_and_heats(void) {
    sandbox_file("cc.go", "", 0);
    return heats();
}

Test(tiers, work_goes_on_while_the_compiler_runs_and_a_fork_does_not_disturb_it) {
    hold_compiler_back();
    EXPECT_OK(heat_until(has_started_compiler));
    frit_scope scope = frit_scope_begin();
    int64_t before = COUNTER(KERNELS_INTERPRETED);
    for (int i = 0; i < 100; i++)
        EXPECT_OK(run_chain(fractions(WARM)));
    frit_scope_end(scope);
    cr_expect_eq(COUNTER(KERNELS_INTERPRETED), before + 100);
    cr_expect(in_child(releases_compiler_and_heats));
    cr_expect(heats() && COUNTER(COMPILES) == 1);
    expect_nothing_left();
}

static void require_one_processor(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
}

Test(tiers, with_one_processor_the_compiler_is_waited_for) {
    require_one_processor();
    EXPECT_OK(heat_until(has_started_compiler));
    cr_expect_eq(count_files(sandbox_path("cache/*.kernel")), 1);
    expect_nothing_left();
}

static bool compiler_is_running(void *context) {
    (void)context;
    return count_files(sandbox_path("temporary/*")) > 0;
}

Test(tiers, interrupt_stops_that_wait_and_loses_nothing) {
    require_one_processor();
    frit_set_compiler(sandbox_script("cc", "sleep 600"));
    frit_set_interrupt(compiler_is_running, NULL);
    EXPECT_FAILURE(heat_until(NULL), FRIT_ERROR_INTERRUPTED, "interrupted");
    frit_set_interrupt(NULL, NULL);
    expect_nothing_left();
    frit_set_compiler(NULL);
    cr_expect(heats());
}

Test(tiers, compiler_that_fails_on_a_hot_kernel_is_an_error_until_it_is_replaced) {
    frit_set_compiler(sandbox_script("cc", "echo 'out of cheese'; exit 3"));
    EXPECT_FAILURE(heat_until(NULL), FRIT_ERROR_COMPILER, "status 3:\nout of cheese");
    EXPECT_FAILURE(heat_until(NULL), FRIT_ERROR_COMPILER, "status 3:\nout of cheese");
    EXPECT_OK(probe(0));
    frit_set_compiler(NULL);
    cr_expect(heats());
    expect_nothing_left();
}

static bool (*logged)(void);
static bool runs_into_the_log(void) {
    return dup2(creat(sandbox_path("log"), 0600), STDERR_FILENO) >= 0 && logged();
}

static const char *log_of(bool (*body)(void)) {
    logged = body;
    cr_expect(in_child(runs_into_the_log));
    return file_text(sandbox_path("log"));
}

static bool interprets_even_when_hot(void) {
    frit_scope_begin();
    frit_tensor x = fractions(WARM);
    while (COUNTER(INTERPRET_NS) < 400000000)
        if (run_chain(x) != FRIT_OK || COUNTER(KERNELS_INTERPRETED) != COUNTER(KERNELS))
            return false;
    return probe(1) == FRIT_OK && probe_parallel() == FRIT_OK && COUNTER(COMPILES) == 0;
}

Test(tiers, without_a_compiler_it_says_so_once_and_interprets_or_uses_a_warm_cache) {
    frit_set_compiler("no-such-cc");
    const char *log = log_of(interprets_even_when_hot);
    cr_expect(strstr(log, "cannot find the C compiler \"no-such-cc\"") && !strchr(log, '\n')[1],
              "%s", log);
    frit_set_compiler(NULL);
    cr_assert(in_child(heats));
    frit_set_compiler("no-such-cc");
    cr_expect_str_empty(log_of(runs_from_disk));
}

Test(tiers, never_starts_no_compiler_and_says_nothing) {
    EXPECT_OK(frit_set_compile_policy("never"));
    cr_expect_str_empty(log_of(interprets_even_when_hot));
    EXPECT_FAILURE(frit_set_compile_policy("often"), FRIT_ERROR_ARGUMENT,
                   "expected adaptive, always or never, got \"often\"");
    cr_expect_str_eq(frit_get_compile_policy(), "never");
}

static frit_status call(frit_function *f, frit_tensor x) {
    frit_tensor y;
    return frit_call(f, &x, 1, &y, 1);
}

Test(tiers, function_catches_up_when_the_policy_becomes_always) {
    frit_scope scope = frit_scope_begin();
    frit_tensor example = fractions(64);
    frit_scope trace = frit_trace_begin();
    frit_tensor x = frit_input(example);
    frit_function *f = NULL;
    EXPECT_OK(frit_compile(&(frit_named){"x", x}, 1, &(frit_named){"y", chain(x)}, 1, &f));
    frit_scope_end(trace);
    EXPECT_OK(call(f, fractions(64)));
    cr_expect(COUNTER(COMPILES) == 0 && COUNTER(KERNELS_INTERPRETED) == 1);
    EXPECT_OK(frit_set_compile_policy("always"));
    EXPECT_OK(call(f, fractions(64)));
    cr_expect(COUNTER(COMPILES) == 1 && COUNTER(KERNELS_INTERPRETED) == 1);
    frit_function_free(f);
    frit_scope_end(scope);
}

Test(tiers, profile_says_what_was_planned_interpreted_and_compiled_and_why) {
    require_one_processor();
    frit_profile_start();
    cr_assert(heats() && probe_sized(0, 100) == FRIT_OK && probe_sized(0, 200) == FRIT_OK);
    frit_set_compiler(NULL);
    EXPECT_OK(probe_sized(0, 100));
    char *table = NULL;
    EXPECT_OK(frit_profile_table(&table));
    const char *rows[] = {"(planning) a new graph\n", "(planning) again, for new sizes\n",
                          "(planning) again, after a setting changed\n", "mul (interpreted)\n",
                          "(compiler) for hot kernels\n"};
    for (int i = 0; i < 5; i++)
        cr_expect(strstr(table, rows[i]), "%s is not in\n%s", rows[i], table);
    cr_expect(COUNTER(PLAN_NS) > 0 && COUNTER(COMPILE_NS) > 0 && COUNTER(KERNELS_COMPILED) == 1);
    free(table);
}

static int terminal;
static bool probes_at_the_terminal(void) {
    return dup2(terminal, STDERR_FILENO) >= 0 && probe(0) == FRIT_OK;
}
static bool probes(void) { return probe(1) == FRIT_OK; }

Test(tiers, long_wait_shows_progress_only_on_a_terminal) {
    int screen = -1;
    cr_assert_eq(openpty(&screen, &terminal, NULL, NULL, NULL), 0);
    frit_set_compile_policy("always");
    frit_set_compiler(sandbox_script("cc", "sleep 2.1; exec cc \"$@\""));
    pid_t watched = child_start(probes_at_the_terminal);
    cr_expect_str_empty(log_of(probes));
    cr_assert(child_succeeded(watched));
    char shown[4096] = "";
    fcntl(screen, F_SETFL, O_NONBLOCK);
    ssize_t length = read(screen, shown, sizeof shown - 1);
    cr_assert(strstr(shown, "\rfrit: compiling kernels, 0 of 1 parts done ("), "%s", shown);
    cr_expect_str_eq(shown + length - 3, "  \r");
}
