// A compiler that misbehaves gives an error that says how, leaves nothing behind, and does not stop
// the next one from working.
#include "tests/runtime/probe.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int descriptors;

static void prepare(void) {
    use_empty_cache();
    mkdir(sandbox_path("temporary"), 0700);
    setenv("TMPDIR", sandbox_path("temporary"), 1);
    descriptors = count_descriptors();
}

TestSuite(compiler, .init = prepare);

static void expect_recovery(void) {
    cr_expect_eq(count_files(sandbox_path("cache/*")), 0);
    EXPECT_OK(frit_set_compiler(NULL));
    EXPECT_OK(frit_set_compile_timeout(120000));
    EXPECT_OK(probe(0));
    cr_expect_eq(count_files(sandbox_path("temporary/*")), 0);
    cr_expect_eq(count_descriptors(), descriptors);
    cr_expect_eq(waitpid(-1, NULL, WNOHANG), -1);
}

static void expect_refusal(const char *script, const char *words) {
    frit_set_compiler(sandbox_script("cc", script));
    EXPECT_FAILURE(probe(0), FRIT_ERROR_COMPILER, words);
}

Test(compiler, missing_one_is_named_and_the_same_tensor_can_be_read_later) {
    frit_scope scope = frit_scope_begin();
    frit_set_compiler("no-such-cc -O2");
    frit_tensor y = frit_neg(F32S(1, 2));
    EXPECT_ERROR(y, FRIT_ERROR_COMPILER, "cannot find the C compiler \"no-such-cc -O2\"");
    EXPECT_VALUES(frit_clone(frit_full(FRIT_DIMS(2), 7, FRIT_F32)), 7, 7);
    frit_set_compiler(sandbox_path("temporary"));
    EXPECT_ERROR(y, FRIT_ERROR_COMPILER, "cannot find");
    expect_recovery();
    EXPECT_VALUES(y, -1, -2);
    frit_scope_end(scope);
}

Test(compiler, failing_one_is_quoted) {
    expect_refusal("echo 'out of cheese' >&2; exit 3", "failed with status 3:\nout of cheese");
    expect_refusal("yes chatter | head -n 100000; exit 1", "chatter\nchatter");
    expect_refusal("kill -9 $$", "was killed by signal 9");
    chmod(sandbox_file("cc", "no program", 10), 0755);
    EXPECT_FAILURE(probe(0), FRIT_ERROR_COMPILER, "cannot run");
    expect_recovery();
}

#define FIND_OUTPUT "for word; do case $word in *.so) out=$word;; esac; done; "

Test(compiler, one_that_claims_success_is_not_believed) {
    expect_refusal("exit 0", "made no shared object");
    expect_refusal(FIND_OUTPUT "echo text >$out", "made no shared object");
    expect_refusal(FIND_OUTPUT "cc \"$@\"; truncate -s 900 $out", "made no shared object");
    expect_refusal(FIND_OUTPUT "cc -shared -xc /dev/null -o $out", "left out a kernel");
    expect_recovery();
}

// Dead, though its new parent may not have collected it yet.
static bool ends_soon(int process) {
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/status", process);
    for (int attempt = 0; attempt < 1000; attempt++, usleep(10000))
        if (!*file_text(path) || strstr(file_text(path), "zombie"))
            return true;
    return false;
}

static bool compiler_has_started(void *context) {
    (void)context;
    return strchr(file_text(sandbox_path("cc.child")), '\n');
}

Test(compiler, hanging_one_is_stopped) {
    frit_set_compile_timeout(100);
    expect_refusal("sleep 600", "was stopped after 100 ms");
    expect_refusal("exec >&- 2>&-; sleep 600", "was stopped after 100 ms");
    expect_refusal("yes", "was stopped after 100 ms");
    expect_recovery();
}

Test(compiler, interrupt_stops_it_and_all_that_it_started) {
    frit_set_compiler(
        sandbox_script("cc", "touch \"$TMPDIR/litter\"; sleep 600 & echo $! >\"$0.child\"; wait"));
    frit_set_interrupt(compiler_has_started, NULL);
    EXPECT_FAILURE(probe(0), FRIT_ERROR_INTERRUPTED, "interrupted");
    frit_set_interrupt(NULL, NULL);
    cr_expect(ends_soon((int)strtol(file_text(sandbox_path("cc.child")), NULL, 10)));
    expect_recovery();
}

Test(compiler, host_may_ignore_sigchld) {
    (void)signal(SIGCHLD, SIG_IGN);
    expect_refusal("echo 'out of cheese'; exit 3", "out of cheese");
    expect_recovery();
}

static void reap_everything(int number) {
    (void)number;
    while (waitpid(-1, NULL, WNOHANG) > 0) {
    }
}

Test(compiler, host_may_reap_every_child_itself) {
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap_everything}, NULL);
    expect_recovery();
}

static bool works_with_no_standard_streams(void) {
    return close(0) == 0 && close(1) == 0 && close(2) == 0 && probe(0) == FRIT_OK;
}

Test(compiler, host_may_have_closed_its_standard_streams) {
    cr_expect(in_child(works_with_no_standard_streams));
}

Test(compiler, unusable_temporary_directory_is_named) {
    setenv("TMPDIR", sandbox_path("absent"), 1);
    EXPECT_FAILURE(probe(0), FRIT_ERROR_COMPILER, "absent (TMPDIR): No such file");
}

Test(compiler, clang_serves_as_well) {
    frit_set_compiler("clang");
    frit_status status = probe_parallel();
    if (status == FRIT_ERROR_COMPILER && strstr(frit_last_error(), "cannot find"))
        cr_skip_test("clang is not installed");
    EXPECT_OK(status);
}
