// frit-bench: each workload fused against eager, as a table or as JSON.
#include "machine.h"
#include "measure.h"

#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: frit-bench [OPTION]... [NAME]...\n"
    "Times the workloads or groups that are named, or whose names contain a NAME, or else all.\n"
    "  --list         name the workloads and their groups\n"
    "  --json         print JSON instead of a table\n"
    "  --seconds S    time each workload for about S seconds (0.5)\n"
    "  --quick        time only the compiled function, briefly, and check nothing\n"
    "  --cold         use no cached kernels, so that every first call compiles\n"
    "  --profile      also print the time of each kernel\n"
    "  --explain      describe the kernels instead of timing them\n"
    "  --source       the same, with their source\n"
    "FRIT_NUM_THREADS, FRIT_CPU_TARGET and FRIT_DEVICE choose where they run.\n";

typedef struct request {
    measure_options measuring;
    bool list, json, cold, explain, source;
    char **names;
    int name_count;
} request;

static _Noreturn void refuse(void) {
    fputs(usage, stderr);
    exit(2);
}

static request parse(int argc, char **argv) {
    static const struct option options[] = {{"list", 0, NULL, 'l'},    {"json", 0, NULL, 'j'},
                                            {"seconds", 1, NULL, 't'}, {"quick", 0, NULL, 'q'},
                                            {"cold", 0, NULL, 'c'},    {"profile", 0, NULL, 'p'},
                                            {"explain", 0, NULL, 'e'}, {"source", 0, NULL, 's'},
                                            {"help", 0, NULL, 'h'},    {0}};
    request r = {0};
    char *end = NULL;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'l': r.list = true; break;
        case 'j': r.json = true; break;
        case 'q': r.measuring.only_compiled = true; break;
        case 'c': r.cold = true; break;
        case 'p': r.measuring.profile = true; break;
        case 'e': r.explain = true; break;
        case 's': r.explain = r.source = true; break;
        case 't': r.measuring.seconds = strtod(optarg, &end); break;
        case 'h': fputs(usage, stdout); exit(0);
        default: refuse();
        }
    }
    if ((end && (*end || !(r.measuring.seconds > 0))) ||
        (r.json && (r.measuring.profile || r.explain || r.list)))
        refuse();
    if (!end)
        r.measuring.seconds = r.measuring.only_compiled ? 0.1 : 0.5;
    r.names = argv + optind;
    r.name_count = argc - optind;
    return r;
}

static bool is_called(const workload *w, const char *name) {
    return strcmp(w->name, name) == 0 || strcmp(w->group, name) == 0;
}

// A whole name means only itself, so that "matmul" can be had without its variants.
static bool matches(const workload *w, const char *name) {
    for (int i = 0; i < workload_count; i++)
        if (is_called(&workloads[i], name))
            return is_called(w, name);
    return strstr(w->name, name) != NULL;
}

static bool is_chosen(const request *r, const workload *w) {
    for (int i = 0; i < r->name_count; i++)
        if (matches(w, r->names[i]))
            return true;
    return r->name_count == 0;
}

static void require_known_names(const request *r) {
    for (int i = 0; i < r->name_count; i++) {
        bool known = false;
        for (int k = 0; k < workload_count; k++)
            known = known || matches(&workloads[k], r->names[i]);
        if (!known) {
            fprintf(stderr, "frit-bench: no workload is called \"%s\"; try --list\n", r->names[i]);
            exit(2);
        }
    }
}

static const char *explain(const workload *w, bool source) {
    frit_scope scope = frit_scope_begin();
    frit_tensor inputs[WORKLOAD_TENSORS];
    frit_function *function = NULL;
    char *text = NULL;
    workload_inputs(w, WORKLOAD_FULL, inputs);
    if (workload_compile(w, inputs, &function) == FRIT_OK &&
        frit_function_explain(function, source ? FRIT_EXPLAIN_SOURCE : FRIT_EXPLAIN_TEXT, &text) ==
            FRIT_OK)
        printf("%s:\n%s\n", w->name, text);
    const char *problem = text ? NULL : frit_last_error();
    free(text);
    frit_function_free(function);
    frit_scope_end(scope);
    return problem;
}

// What has been printed so far, for the closing lines.
typedef struct report {
    bool json;
    double peak_flops; // 0 off the CPU
    int rows, ratios;
    double log_ratio_sum;
    double one_direction, eight_directions;
} report;

static void begin_report(const report *r) {
    static const char *const devices[] = {"cpu", "cuda", "reference"};
    const char *device = devices[frit_get_device().type];
    const char *target = frit_get_cpu_target();
    if (r->json) {
        printf("{\"version\": 1, \"device\": \"%s\", \"cpu_target\": \"%s\", \"threads\": %d, "
               "\"peak_flops\": %.4g, \"workloads\": [",
               device, target, frit_get_num_threads(), r->peak_flops);
        return;
    }
    printf("Median times on %s", device);
    if (r->peak_flops)
        printf(" (%s, %d threads, peak %.0f GFLOP/s in f32)", target, frit_get_num_threads(),
               r->peak_flops / 1e9);
    printf("\n%-21s %9s %9s %7s %9s %7s %10s  %s\n", "workload", "fused", "eager", "ratio",
           "compiled", "kernels", "first call", "share of");
}

static void print_time(double seconds, int width) {
    const char *unit = seconds < 1e-3 ? "us" : "ms";
    double value = seconds < 1e-3 ? seconds * 1e6 : seconds * 1e3;
    if (seconds > 0)
        printf(" %*.*f %s", width - 3, value < 10 ? 2 : value < 100, value, unit);
    else
        printf(" %*s", width, "-");
}

static void print_table_row(const workload *w, const measurement *m, double share) {
    printf("%-21s", w->name);
    print_time(m->seconds[FUSED], 9);
    print_time(m->seconds[EAGER], 9);
    if (m->seconds[FUSED] > 0)
        printf(" %6.2fx", m->seconds[EAGER] / m->seconds[FUSED]);
    else
        printf(" %7s", "-");
    print_time(m->seconds[COMPILED], 9);
    if (m->seconds[FUSED] > 0)
        printf(" %3" PRId64 "/%-3" PRId64, m->kernels[FUSED], m->kernels[EAGER]);
    else
        printf(" %7" PRId64, m->kernels[COMPILED]);
    print_time(m->first_call, 10);
    if (share > 0)
        printf("  %3.0f%% %s", 100 * share, w->flops ? "peak" : "bandwidth");
    putchar('\n');
}

static void print_json_row(const workload *w, const measurement *m, double share, bool first) {
    static const char *const names[] = {"fused", "eager", "compiled"};
    printf("%s\n  {\"name\": \"%s\", \"group\": \"%s\"", first ? "" : ",", w->name, w->group);
    for (contender who = FUSED; who <= COMPILED; who++)
        if (m->seconds[who] > 0)
            printf(", \"%s_seconds\": %.4g, \"%s_kernels\": %" PRId64, names[who], m->seconds[who],
                   names[who], m->kernels[who]);
    if (m->seconds[FUSED] > 0)
        printf(", \"ratio\": %.4g, \"error\": %.3g", m->seconds[EAGER] / m->seconds[FUSED],
               m->error);
    if (share > 0)
        printf(", \"share_of_%s\": %.3g", w->flops ? "peak" : "bandwidth", share);
    printf(", \"bytes\": %" PRId64 ", \"first_call_seconds\": %.4g, \"compiles\": %" PRId64 "}",
           m->bytes, m->first_call, m->compiles);
}

static void add_row(report *r, const workload *w, const measurement *m) {
    double seconds = m->seconds[m->seconds[FUSED] > 0 ? FUSED : COMPILED];
    double share = m->seconds[STREAM] / seconds;
    if (w->flops && r->peak_flops)
        share = w->flops / seconds / (w->f64 ? r->peak_flops / 2 : r->peak_flops);
    if (r->json)
        print_json_row(w, m, share, r->rows == 0);
    else
        print_table_row(w, m, share);
    r->rows++;
    if (m->seconds[EAGER] > 0) {
        r->ratios++;
        r->log_ratio_sum += log(m->seconds[EAGER] / seconds);
    }
    if (w == workload_named("jvp_width_1"))
        r->one_direction = seconds;
    if (w == workload_named("jvp_width_8"))
        r->eight_directions = seconds;
}

static void end_report(const report *r) {
    if (r->json)
        printf("\n]");
    if (r->ratios > 1)
        printf(r->json ? ", \"mean_ratio\": %.4g" : "Geometric mean of the ratios: %.2fx\n",
               exp(r->log_ratio_sum / r->ratios));
    if (r->one_direction && r->eight_directions)
        printf(r->json ? ", \"batched_jvp_gain\": %.4g"
                       : "One jvp of width 8 against eight of width 1: %.2fx\n",
               8 * r->one_direction / r->eight_directions);
    if (r->json)
        puts("}");
}

static const char *run(const request *r, const workload *w, report *table) {
    if (r->list) {
        printf("%-21s %s\n", w->name, w->group);
        return NULL;
    }
    if (r->explain)
        return explain(w, r->source);
    if (r->cold)
        frit_empty_cache();
    measurement m;
    const char *problem = measure(w, &r->measuring, &m);
    if (!problem)
        add_row(table, w, &m);
    return problem;
}

int main(int argc, char **argv) {
    request r = parse(argc, argv);
    require_known_names(&r);
    setvbuf(stdout, NULL, _IOLBF, 0);
    frit_set_eager(false);
    frit_set_compile_policy("always");
    if (r.cold)
        frit_set_cache_dir("");
    bool timing = !r.list && !r.explain;
    report table = {.json = r.json};
    if (timing && frit_get_device().type == FRIT_CPU)
        table.peak_flops = peak_flops(frit_get_num_threads());
    if (timing)
        begin_report(&table);
    int failures = 0;
    for (const workload *w = workloads; w < workloads + workload_count; w++) {
        const char *problem = is_chosen(&r, w) ? run(&r, w, &table) : NULL;
        if (problem)
            fprintf(stderr, "frit-bench: %s: %s\n", w->name, problem);
        failures += problem != NULL;
    }
    end_report(&table);
    return failures > 0;
}
