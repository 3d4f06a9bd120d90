// Counters, the profile and the debug levels tell what ran.
#include "runtime/host/profiler.h"
#include "tests/runtime/probe.h"

#include <fcntl.h>
#include <unistd.h>

TestSuite(profiler, .init = use_cpu);

Test(profiler, counters_follow_kernels_plans_and_bytes) {
    use_empty_cache();
    for (int i = 0; i < 3; i++)
        EXPECT_OK(probe(0));
    cr_expect(COUNTER(KERNELS) == 3 && COUNTER(COMPILES) == 1 && COUNTER(PLANS) == 1 &&
              COUNTER(PLAN_HITS) == 2);
    cr_expect(COUNTER(LIVE_BYTES) == 0 && COUNTER(PEAK_BYTES) == 2 * 64 * 4 &&
              COUNTER(ALLOCATIONS) == 6);
    frit_scope scope = frit_scope_begin();
    F32S(1, 2, 3);
    frit_reset_counters();
    cr_expect(COUNTER(KERNELS) == 0 && COUNTER(LIVE_BYTES) == 12 && COUNTER(PEAK_BYTES) == 12);
    frit_scope_end(scope);
    cr_expect_str_eq(frit_counter_name(FRIT_COUNTER_PEAK_BYTES), "peak_bytes");
    cr_expect(!frit_counter_name(1000) && frit_counter_value(-1) == -1);
}

static void profile_five_runs(void) {
    EXPECT_OK(probe_sized(0, 1000));
    EXPECT_OK(probe_sized(1, 1000));
    frit_profile_start();
    for (int i = 0; i < 5; i++)
        EXPECT_OK(probe_sized(i % 2, 1000));
    frit_profile_stop();
    EXPECT_OK(probe(2));
}

Test(profiler, table_has_a_row_for_each_kernel_between_start_and_stop) {
    profile_five_runs();
    char *table = NULL;
    EXPECT_OK(frit_profile_table(&table));
    long calls = 0, rows = 0;
    for (const char *row = strchr(table, '\n'); row[1]; row = strchr(row + 1, '\n'), rows++) {
        double columns[8];
        char *at = (char *)row;
        for (int i = 0; i < 8; i++)
            columns[i] = strtod(at, &at);
        calls += (long)columns[2];
        cr_expect(columns[3] > 0 && columns[4] == 8000 && columns[6] >= 1000, "%s", table);
    }
    cr_expect(rows == 2 && calls == 5, "%s", table);
    frit_profile_start();
    free(table);
    EXPECT_OK(frit_profile_table(&table));
    cr_expect_str_eq(strchr(table, '\n'), "\n");
    free(table);
}

static double number_after(const char *json, const char *key) {
    cr_assert(strstr(json, key));
    return strtod(strstr(json, key) + strlen(key), NULL);
}

Test(profiler, trace_has_an_event_for_each_run_in_order) {
    profile_five_runs();
    EXPECT_OK(frit_profile_save(sandbox_path("trace.json")));
    const char *event = file_text(sandbox_path("trace.json"));
    double end = 0;
    for (int i = 0; i < 5; i++) {
        event = strstr(event + 1, "\n{\"name\":");
        cr_assert(event);
        cr_expect(strstr(event, "mul") && strstr(event, "\"ph\":\"X\"") &&
                  number_after(event, "\"ts\":") >= end &&
                  number_after(event, "\"tid\":") == gettid() &&
                  number_after(event, "\"bytes\":") == 8000);
        end = number_after(event, "\"ts\":") + number_after(event, "\"dur\":");
    }
    cr_expect_str_eq(strchr(event + 1, '\n'), "\n]}\n");
    EXPECT_FAILURE(frit_profile_save(sandbox_path("absent/trace")), FRIT_ERROR_FILE,
                   "absent/trace: No such file");
}

Test(profiler, full_trace_says_how_many_events_it_left_out) {
    frit_profile_start();
    for (int i = 0; i < 1000007; i++)
        profiler_record(&(activity){.name = "k"}, clock_now());
    EXPECT_OK(frit_profile_save(sandbox_path("trace.json")));
    char end[200] = "";
    int descriptor = open(sandbox_path("trace.json"), O_RDONLY);
    lseek(descriptor, 1 - (off_t)sizeof end, SEEK_END);
    cr_assert_gt(read(descriptor, end, sizeof end - 1), 0);
    close(descriptor);
    cr_expect(strstr(end, "},\n{\"name\":\"7 later events were left out\"") &&
                  strstr(end, "}\n]}\n"),
              "%s", end);
}

static bool prints_to_the_log(void) {
    return dup2(creat(sandbox_path("log"), 0600), STDERR_FILENO) >= 0 && probe(0) == FRIT_OK;
}

Test(profiler, each_debug_level_adds_to_the_one_before) {
    const char *added[] = {"", "GB/s", "step 0: ", "store", "arguments[0]"};
    size_t before = 0;
    sandbox_file("log", "", 0);
    for (int level = 0; level <= 4; level++) {
        frit_set_debug(level);
        cr_assert(in_child(prints_to_the_log));
        const char *log = file_text(sandbox_path("log"));
        cr_expect(strstr(log, added[level]) && (level ? strlen(log) > before : !*log),
                  "level %d: %s", level, log);
        before = strlen(log);
    }
}
