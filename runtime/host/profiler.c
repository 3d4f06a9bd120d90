// A profile is a row of totals for each distinct kernel, and a list of events that point at rows.
// Numbers are printed as integers with a point put in, since printf's would follow the locale.
#include "runtime/host/profiler.h"

#include "base/integer.h"
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"
#include "runtime/host/counters.h"
#include "runtime/host/file.h"
#include "runtime/host/process.h"
#include "runtime/host/settings.h"

#include <frit/profile.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum { MAX_EVENTS = 1000000 };

typedef struct row {
    activity what;
    int64_t calls, nanoseconds;
} row;

typedef struct event {
    const row *row;
    int64_t start, nanoseconds;
    int thread;
} event;

static struct {
    arena arena;
    map known;
    VEC(row *) rows;
    VEC(event) events;
    int64_t start;
    int64_t left_out; // events past MAX_EVENTS
    bool incomplete;  // memory ran out
} profile;

static atomic_bool recording;

bool profiler_active(void) { return recording || frit_get_debug() >= DEBUG_TIMES; }

typedef struct decimal {
    char text[32];
} decimal;

// The quotient, to two places.
static decimal ratio(double amount, double per) {
    int64_t hundredths = per > 0 ? (int64_t)(amount / per * 100 + 0.5) : 0;
    decimal d;
    (void)snprintf(d.text, sizeof d.text, "%" PRId64 ".%02d", hundredths / 100,
                   (int)(hundredths % 100));
    return d;
}

static const char *remark_on(const activity *what) {
    return what->interpreted ? " (interpreted)" : "";
}

static row *row_of(arena *a, const activity *what) {
    uint64_t key =
        XXH3_64bits_withSeed(what->name, strlen(what->name), what->identity + what->interpreted);
    map_value *known =
        map_slot(a, &profile.known, hash_mix(hash_mix(key, what->bytes), what->flops));
    if (!known->pointer) {
        row *r = NEW(a, row);
        r->what = *what;
        r->what.name = arena_printf(a, "%s%s", what->name, remark_on(what));
        vec_push(a, &profile.rows, r);
        known->pointer = r;
    }
    return known->pointer;
}

typedef struct measurement {
    const activity *what;
    int64_t start, nanoseconds;
} measurement;

static void add_measurement(arena *a, void *context) {
    const measurement *m = context;
    row *r = row_of(a, m->what);
    r->calls++;
    r->nanoseconds += m->nanoseconds;
    if (profile.events.count < MAX_EVENTS)
        vec_push(a, &profile.events,
                 (event){r, m->start - profile.start, m->nanoseconds, (pid_t)syscall(SYS_gettid)});
    else
        profile.left_out++;
}

void profiler_record(const activity *what, int64_t start) {
    measurement m = {what, start, clock_now() - start};
    if (frit_get_debug() >= DEBUG_TIMES)
        (void)fprintf(stderr, "frit: %12s us %8s GB/s %8s GFLOP/s  %s%s\n",
                      ratio(m.nanoseconds, 1e3).text, ratio(what->bytes, m.nanoseconds).text,
                      ratio(what->flops, m.nanoseconds).text, what->name, remark_on(what));
    lock_take(LOCK_PROFILE);
    if (recording && start >= profile.start)
        profile.incomplete |= arena_try(&profile.arena, add_measurement, &m) != FRIT_OK;
    lock_drop(LOCK_PROFILE);
}

void profiler_count(frit_counter counter, const char *name, int64_t start) {
    counter_add(counter, clock_now() - start);
    if (profiler_active())
        profiler_record(&(activity){.name = name}, start);
}

frit_status frit_profile_note(const char *name, int64_t nanoseconds) {
    if (!name || nanoseconds < 0)
        return fail(FRIT_ERROR_ARGUMENT, "frit_profile_note: %s",
                    name ? "the time is negative" : "the name is NULL");
    if (profiler_active())
        profiler_record(&(activity){.name = name, .encloses = true}, clock_now() - nanoseconds);
    return FRIT_OK;
}

void frit_profile_start(void) {
    lock_take(LOCK_PROFILE);
    arena_free(&profile.arena);
    memset(&profile, 0, sizeof profile);
    profile.start = clock_now();
    recording = true;
    lock_drop(LOCK_PROFILE);
}

void frit_profile_stop(void) { recording = false; }

static int slowest_first(const void *a, const void *b) {
    const row *const *left = a, *const *right = b;
    return ((*left)->nanoseconds < (*right)->nanoseconds) -
           ((*left)->nanoseconds > (*right)->nanoseconds);
}

static void print_table(arena *a, void *context) {
    static const char format[] = "%7s %10s %9s %11s %14s %8s %14s %8s  %s\n";
    row **rows = arena_copy(a, profile.rows.at, profile.rows.count, sizeof *rows);
    qsort(rows, profile.rows.count, sizeof *rows, slowest_first);
    double total = 0;
    for (int i = 0; i < profile.rows.count; i++)
        total += rows[i]->what.encloses ? 0 : rows[i]->nanoseconds;
    text out = {.arena = a};
    text_printf(&out, format, "%", "total ms", "calls", "us/call", "bytes/call", "GB/s",
                "flops/call", "GFLOP/s", "kernel");
    for (int i = 0; i < profile.rows.count; i++) {
        const row *r = rows[i];
        double each = (double)r->nanoseconds / r->calls;
        text_printf(&out, format, ratio(100.0 * r->nanoseconds, total).text,
                    ratio(r->nanoseconds, 1e6).text, arena_printf(a, "%" PRId64, r->calls),
                    ratio(each, 1e3).text, arena_printf(a, "%" PRId64, r->what.bytes),
                    ratio(r->what.bytes, each).text, arena_printf(a, "%" PRId64, r->what.flops),
                    ratio(r->what.flops, each).text, r->what.name);
    }
    char *table = malloc(out.length + 1);
    if (!table)
        arena_require(a, fail_memory());
    *(char **)context = memcpy(table, out.data, out.length + 1);
}

static frit_status read_profile(arena *a, void (*print)(arena *a, void *context), void *context) {
    lock_take(LOCK_PROFILE);
    frit_status status =
        profile.incomplete
            ? fail(FRIT_ERROR_MEMORY, "memory ran out while the profile was being recorded")
            : arena_try(a, print, context);
    lock_drop(LOCK_PROFILE);
    return status;
}

frit_status frit_profile_table(char **text) {
    if (!text)
        return fail(FRIT_ERROR_ARGUMENT, "frit_profile_table: the result is NULL");
    *text = NULL;
    arena a = {0};
    frit_status status = read_profile(&a, print_table, text);
    arena_free(&a);
    return status;
}

// Times are in microseconds.
static void print_event(text *out, const event *e) {
    const activity *what = &e->row->what;
    text_put(out, "{\"name\":");
    put_json_string(out, what->name);
    text_printf(out, ",\"ph\":\"X\",\"ts\":%" PRId64 ".%03d,\"dur\":%" PRId64 ".%03d",
                e->start / 1000, (int)(e->start % 1000), e->nanoseconds / 1000,
                (int)(e->nanoseconds % 1000));
    text_printf(out,
                ",\"pid\":%d,\"tid\":%d,\"args\":{\"bytes\":%" PRId64 ",\"flops\":%" PRId64 "}}",
                (int)getpid(), e->thread, what->bytes, what->flops);
}

static bool write_text(int descriptor, void *context) {
    const text *t = context;
    return write_all(descriptor, t->data, t->length);
}

// A mark across every track, without which a full trace would look like the end of the work.
static void print_cut(text *out, const event *last) {
    text_printf(out,
                ",\n{\"name\":\"%" PRId64 " later events were left out\",\"ph\":\"i\",\"s\":\"g\","
                "\"ts\":%" PRId64 ",\"pid\":%d,\"tid\":%d}",
                profile.left_out, ceil_div(last->start + last->nanoseconds, 1000), (int)getpid(),
                last->thread);
}

static void print_trace(arena *a, void *context) {
    text *out = context;
    out->arena = a;
    text_put(out, "{\"traceEvents\":[");
    for (int i = 0; i < profile.events.count; i++) {
        text_put(out, i ? ",\n" : "\n");
        print_event(out, &profile.events.at[i]);
    }
    if (profile.left_out)
        print_cut(out, &profile.events.at[profile.events.count - 1]);
    text_put(out, "\n]}\n");
}

frit_status frit_profile_save(const char *path) {
    if (!path)
        return fail(FRIT_ERROR_ARGUMENT, "frit_profile_save: the path is NULL");
    arena a = {0};
    text trace = {0};
    frit_status status = read_profile(&a, print_trace, &trace);
    if (status == FRIT_OK)
        status = file_replace(path, write_text, &trace);
    arena_free(&a);
    return status == FRIT_OK ? status : fail(status, "frit_profile_save: %s", error_message());
}
