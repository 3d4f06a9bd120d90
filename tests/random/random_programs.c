// Runs as many random programs as it is asked to, and prints each failure as a small graph. Every
// trial is a process of its own, so that crashes and hangs are shrunk like wrong numbers.
#include "tests/support/random_graph.h"

#include <frit/settings.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: random-programs [-j JUDGE] [-s SEED] [-n PROGRAMS] [-b BATCH] "
    "[-z SIZES] [-e ELEMENTS] [-l] [-d] [-w] [-c] [-v]\n"
    "  JUDGE     cpu (the default), cuda, unfused, repeatable, interpreted, bad-index or\n"
    "            simplify\n"
    "  BATCH     programs to a compiler run (16)\n"
    "  SIZES     adapt, general or fixed; by default batches take turns\n"
    "  ELEMENTS  the most in one value\n"
    "  -l        make programs with loops and branches\n"
    "  -d        with dynamic sizes, which are known only at run time\n"
    "  -w        with weights, and so with a prepare phase\n"
    "  -c        that start with a convolutional network\n"
    "  -v        judge the programs once more, in this process, to let "
    "FRIT_DEBUG or a debugger see\n"
    "            the smallest failing one\n"
    "FRIT_CPU_TARGET chooses the vector instructions.\n";

enum { SECONDS_A_TRIAL = 600 };

static const char *judge_cuda(arena *a, const sample *s) {
    return judge_on_device(a, s, (device){DEVICE_CUDA, 0});
}

static const char *const judge_names[] = {"cpu",       "cuda",     "unfused",     "repeatable",
                                          "bad-index", "simplify", "interpreted", NULL};
static judge *const judges[] = {judge_cpu,       judge_cuda,     judge_unfused,    judge_repeatable,
                                judge_bad_index, judge_simplify, judge_interpreted};
static const char *const size_names[] = {"adapt", "general", "fixed", NULL};
static judge *chosen = judge_cpu;

typedef struct child {
    const sample *sample;
    int pipe;
} child;

static void report_fault(arena *a, void *context) {
    const child *c = context;
    const char *fault = chosen(a, c->sample);
    dprintf(c->pipe, "%s", fault ? fault : "");
}

static const char *judge_apart(arena *a, const sample *s) {
    int ends[2];
    pid_t pid = pipe(ends) == 0 ? fork() : -1;
    if (pid < 0)
        return "cannot start a process";
    if (pid == 0) {
        alarm(SECONDS_A_TRIAL);
        if (arena_try(a, report_fault, &(child){s, ends[1]}) != FRIT_OK)
            dprintf(ends[1], "%s", error_message());
        _exit(0);
    }
    close(ends[1]);
    int status = 0;
    waitpid(pid, &status, 0);
    char *fault = NEW_ARRAY(a, char, ERROR_CAPACITY + 1);
    ssize_t length = read(ends[0], fault, ERROR_CAPACITY);
    close(ends[0]);
    if (status != 0)
        return WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "the process exited";
    return length > 0 ? fault : NULL;
}

typedef struct request {
    uint64_t seed;
    int programs, batch, sizes;
    bool verbose;
    sample_options options;
} request;

static void judge_here(arena *a, void *context) {
    const request *r = context;
    sample s = shrink_sample(a, random_sample(a, r->seed, r->programs, r->options), judge_apart);
    frit_set_debug(4);
    const char *fault = chosen(a, &s);
    puts(fault ? fault : "no fault");
}

static int position(const char *const *names, const char *name) {
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    fputs(usage, stderr);
    exit(2);
}

static request parse(int argc, char **argv) {
    request r = {.programs = 1000, .batch = 16, .sizes = -1};
    for (int option; (option = getopt(argc, argv, "j:s:n:b:z:e:ldwcv")) != -1;) {
        switch (option) {
        case 'j': chosen = judges[position(judge_names, optarg)]; break;
        case 's': r.seed = strtoull(optarg, NULL, 10); break;
        case 'n': r.programs = atoi(optarg); break;
        case 'b': r.batch = atoi(optarg); break;
        case 'z': r.sizes = position(size_names, optarg); break;
        case 'e': r.options.most_elements = atoll(optarg); break;
        case 'l': r.options.loops = true; break;
        case 'd': r.options.lengths = true; break;
        case 'w': r.options.weights = true; break;
        case 'c': r.options.networks = true; break;
        case 'v': r.verbose = true; break;
        default: r.batch = 0;
        }
    }
    if (optind < argc || r.batch < 1 || r.programs < 1 || r.options.most_elements < 0) {
        fputs(usage, stderr);
        exit(2);
    }
    r.options.elementwise = chosen == judge_unfused;
    return r;
}

int main(int argc, char **argv) {
    request r = parse(argc, argv);
    setvbuf(stdout, NULL, _IONBF, 0);
    int failures = 0;
    for (int done = 0; done < r.programs; done += r.batch) {
        arena a = {0};
        int count = r.programs - done < r.batch ? r.programs - done : r.batch;
        r.options.sizes = (size_policy)(r.sizes >= 0 ? r.sizes : done / r.batch % 3);
        const char *report =
            judge_programs(&a, judge_apart, r.seed + (uint64_t)done, count, r.options);
        if (report)
            printf("with -z %s, %s\n", size_names[r.options.sizes], report);
        failures += report != NULL;
        arena_free(&a);
    }
    printf("%d programs from seed %" PRIu64 ": %d failing batches\n", r.programs, r.seed, failures);
    arena a = {0};
    if (r.verbose && arena_try(&a, judge_here, &r) != FRIT_OK)
        puts(error_message());
    arena_free(&a);
    return failures > 0;
}
