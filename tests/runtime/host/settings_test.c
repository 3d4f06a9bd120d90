// Settings come from the environment, then from their functions, and refuse nonsense.
#include "tests/runtime/probe.h"

TestSuite(settings, .init = use_cpu);

Test(settings, environment_gives_the_defaults_and_null_restores_them) {
    setenv("FRIT_CC", "my-cc", 1);
    setenv("FRIT_CACHE_DIR", "/my cache", 1);
    setenv("FRIT_CACHE_LIMIT", "3g", 1);
    setenv("FRIT_COMPILE_TIMEOUT_MS", "250", 1);
    setenv("FRIT_KERNEL_LIMIT", "2K", 1);
    setenv("FRIT_NUM_THREADS", "5", 1);
    setenv("FRIT_CPU_TARGET", "baseline", 1);
    setenv("FRIT_DEBUG", "2", 1);
    EXPECT_OK(frit_set_compiler("other"));
    EXPECT_OK(frit_set_cache_dir("elsewhere"));
    EXPECT_OK(frit_set_cpu_target("baseline64"));
    const char *kept = frit_get_compiler();
    cr_expect_str_eq(frit_get_cache_dir(), "elsewhere");
    EXPECT_OK(frit_set_compiler(NULL));
    EXPECT_OK(frit_set_cache_dir(NULL));
    EXPECT_OK(frit_set_cpu_target(NULL));
    cr_expect_str_eq(kept, "other");
    cr_expect_str_eq(frit_get_compiler(), "my-cc");
    cr_expect_str_eq(frit_get_cache_dir(), "/my cache");
    cr_expect_str_eq(frit_get_cpu_target(), "baseline");
    cr_expect_eq(frit_get_cache_limit(), (int64_t)3 << 30);
    cr_expect_eq(frit_get_compile_timeout(), 250);
    cr_expect_eq(frit_get_kernel_limit(), 2048);
    cr_expect_eq(frit_get_num_threads(), 5);
    cr_expect_eq(frit_get_debug(), 2);
}

static const char *expected;
static bool has_expected_cache(void) { return strcmp(frit_get_cache_dir(), expected) == 0; }

Test(settings, cache_is_in_the_users_cache_directory_or_nowhere) {
    const char *cases[][3] = {
        {"/x", "/h", "/x/frit"}, {"relative", "/h", "/h/.cache/frit"}, {"", "", ""}};
    unsetenv("FRIT_CACHE_DIR");
    for (int i = 0; i < 3; i++) {
        setenv("XDG_CACHE_HOME", cases[i][0], 1);
        setenv("HOME", cases[i][1], 1);
        expected = cases[i][2];
        cr_expect(in_child(has_expected_cache), "%s", expected);
    }
}

static bool fails_as_expected(void) {
    return probe(0) == FRIT_ERROR_ARGUMENT && strstr(frit_last_error(), expected);
}

Test(settings, nonsense_in_the_environment_is_an_error_until_it_is_replaced) {
    const char *values[] = {
        "lots", "-1", "1.5G", "5 ", "5MB", "9999999999999G", "99999999999999999999"};
    expected = "FRIT_CACHE_LIMIT is";
    for (int i = 0; i < 7; i++) {
        setenv("FRIT_CACHE_LIMIT", values[i], 1);
        cr_expect(in_child(fails_as_expected), "%s", values[i]);
    }
    setenv("FRIT_CPU_TARGET", "sse9", 1);
    EXPECT_OK(frit_set_cache_limit(1 << 28));
    EXPECT_FAILURE(probe(0), FRIT_ERROR_ARGUMENT, "FRIT_CPU_TARGET: unknown CPU target \"sse9\"");
    EXPECT_OK(frit_set_cpu_target("native"));
    EXPECT_OK(probe(0));
}

Test(settings, refused_value_leaves_the_old_one) {
    EXPECT_OK(frit_set_num_threads(3));
    EXPECT_FAILURE(frit_set_num_threads(-1), FRIT_ERROR_ARGUMENT,
                   "frit_set_num_threads: expected from 0 to 1024, got -1");
    EXPECT_FAILURE(frit_set_debug(5), FRIT_ERROR_ARGUMENT, "from 0 to 4");
    EXPECT_FAILURE(frit_set_compile_timeout(0), FRIT_ERROR_ARGUMENT, "from 1");
    EXPECT_FAILURE(frit_set_compiler(""), FRIT_ERROR_ARGUMENT, "empty");
    cr_expect_eq(frit_get_num_threads(), 3);
}
