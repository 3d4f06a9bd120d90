// Runs each test in a process of its own. A data race makes that process exit with a failure.
#include <criterion/criterion.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_TESTS = 64 };

static plain_test tests[MOST_TESTS];
static int test_count;
static atomic_bool failed;

void plain_add_test(plain_test test) {
    if (test_count == MOST_TESTS)
        abort();
    if (!test.disabled)
        tests[test_count++] = test;
}

void plain_fail(bool fatal, const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fprintf(stderr, "%s:%d: check failed. ", file, line);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    failed = true;
    if (fatal)
        _exit(EXIT_FAILURE);
}

static bool passes(const plain_test *t) {
    pid_t child = fork();
    if (child == 0) {
        alarm(t->suite->timeout);
        if (t->suite->init)
            t->suite->init();
        t->body();
        exit(failed ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

int main(void) {
    int passed = 0;
    for (int i = 0; i < test_count; i++) {
        bool ok = passes(&tests[i]);
        (void)fprintf(stderr, "[%s] %s\n", ok ? "PASS" : "FAIL", tests[i].name);
        passed += ok;
    }
    return test_count && passed == test_count ? EXIT_SUCCESS : EXIT_FAILURE;
}
