// Trials run in a program of their own, kernel_host.c, so that an emulator can run them too.
#include "tests/codegen/workshop.h"

#include "base/integer.h"
#include "runtime/interpret/interpret.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct request {
    const toolchain *toolchain;
    void (*test)(workshop *w);
} request;

static void open_workshop(arena *a, void *context) {
    const request *r = context;
    r->test(&(workshop){.arena = a, .pool = &(pool){.arena = a}, .toolchain = r->toolchain});
}

void with_workshop(const toolchain *t, void (*test)(workshop *w)) {
    require_toolchain(t);
    enter_folder();
    arena a = {0};
    cr_assert(arena_try(&a, open_workshop, &(request){t, test}) == FRIT_OK, "%s", error_message());
    arena_free(&a);
    leave_folder();
}

trial *new_trial(workshop *w, int lanes) {
    trial *t = NEW(w->arena, trial);
    t->kernel = (kernel){.name = "trial", .lanes = lanes, .tasks = 1, .body = NEW(w->arena, stmt)};
    vec_push(w->arena, &w->trials, t);
    return t;
}

static size_t bytes_of(const array *a) { return (size_t)(a->count * dtype_size(a->dtype)); }

const array *add_array(workshop *w, trial *t, frit_dtype dtype, int64_t count, bool written) {
    const array *a = array_new(w->pool, SPACE_MEMORY, dtype, count);
    vec_push(w->arena, &t->kernel.arguments, (kernel_argument){a, !written, written});
    vec_push(w->arena, &t->data, arena_alloc(w->arena, bytes_of(a), 1));
    return a;
}

void *data_of(const trial *t, const array *a) {
    int i = 0;
    while (t->kernel.arguments.at[i].array != a)
        i++;
    return t->data.at[i];
}

scalar element_of(const trial *t, const array *a, int64_t i) {
    return scalar_load(a->dtype, (char *)data_of(t, a) + i * dtype_size(a->dtype));
}

void set_element(const trial *t, const array *a, int64_t i, scalar value) {
    scalar_store(a->dtype, (char *)data_of(t, a) + i * dtype_size(a->dtype), value);
}

stmt *add_statement(workshop *w, stmt *parent, stmt s) {
    vec_push(w->arena, &parent->body, arena_copy(w->arena, &s, 1, sizeof s));
    return vec_last(&parent->body);
}

stmt *add_loop(workshop *w, stmt *parent, int64_t count, int step, const expr **position) {
    pool *p = w->pool;
    const expr *i = i_var(p, 0, count);
    *position = step > 1 ? i_add(p, i, i_lane(p, step)) : i;
    stmt loop = {S_FOR, .target = i, .begin = i_const(p, 0), .end = i_const(p, count),
                 .step = step};
    return add_statement(w, parent, loop);
}

const expr *add_let(workshop *w, stmt *parent, const expr *value) {
    add_statement(w, parent, (stmt){S_LET, .value = value});
    return value;
}

stmt *add_store(workshop *w, stmt *parent, const array *to, const expr *index, const expr *value) {
    stmt store = {S_STORE, .to = {to, .index = index}, .value = value,
                  .guard = x_bool(w->pool, true)};
    return add_statement(w, parent, store);
}

static void put_number(text *out, int64_t number) {
    text_append(out, (char *)&number, sizeof number);
}

static const kernel_source *add_to_program(workshop *w, int number, text *kernels, text *input) {
    const trial *t = w->trials.at[number];
    const kernel_source *source = c_kernel_source(w->arena, &t->kernel, &w->toolchain->target);
    bool *general = NEW_ARRAY(w->arena, bool, source->holes.count);
    for (int i = 0; i < source->holes.count; i++)
        general[i] = t->general;
    source_fill(kernels, source, arena_printf(w->arena, "trial%d", number), general);
    int64_t *sizes = NEW_ARRAY(w->arena, int64_t, source->holes.count);
    int size_count = source_sizes(source, general, sizes);
    put_number(input, size_count);
    text_append(input, (char *)sizes, (size_t)size_count * sizeof *sizes);
    put_number(input, t->kernel.tasks);
    put_number(input, t->kernel.scratch_bytes);
    put_number(input, t->data.count);
    for (int i = 0; i < t->data.count; i++) {
        put_number(input, (int64_t)bytes_of(t->kernel.arguments.at[i].array));
        text_append(input, t->data.at[i], bytes_of(t->kernel.arguments.at[i].array));
    }
    return source;
}

static void read_results(workshop *w) {
    FILE *file = fopen("output", "rb");
    cr_assert(file);
    for (int number = 0; number < w->trials.count; number++) {
        trial *t = w->trials.at[number];
        for (int i = 0; i < t->data.count; i++)
            cr_assert(fread(t->data.at[i], bytes_of(t->kernel.arguments.at[i].array), 1, file));
        cr_assert(fread(&t->fault, sizeof t->fault, 1, file));
    }
    fclose(file);
}

// Writes unit.c and its input, and returns the command that compiles it.
static const char *write_unit(workshop *w) {
    const toolchain *tools = w->toolchain;
    text kernels = {.arena = w->arena}, input = kernels, unit = kernels, flags = kernels;
    source_vec sources = {0};
    for (int i = 0; i < w->trials.count; i++)
        vec_push(w->arena, &sources, add_to_program(w, i, &kernels, &input));
    c_unit(&unit, &tools->target, text_string(&kernels), &sources);
    text_put(&unit, "__typeof__(trial0) *const kernels[] = {");
    for (int i = 0; i < w->trials.count; i++)
        text_printf(&unit, "trial%d, ", i);
    text_put(&unit, "0};\n");
    for (const char *const *flag = c_flags(&tools->target); *flag; flag++)
        text_printf(&flags, " %s", *flag);
    write_file("unit.c", unit.data, unit.length);
    write_file("input", input.data, input.length);
    return arena_printf(w->arena, "%s%s -Wall -Wextra -Werror -Wno-psabi unit.c", tools->compiler,
                        flags.data);
}

char *assemble_trials(workshop *w) {
    enum { MOST_BYTES = 1 << 22 };
    run_command("%s -fPIC -S", write_unit(w));
    char *assembly = arena_alloc(w->arena, MOST_BYTES + 1, 1);
    FILE *file = fopen("unit.s", "r");
    cr_assert(file && fread(assembly, 1, MOST_BYTES, file) && fclose(file) == 0);
    return assembly;
}

static void *aligned_room(workshop *w, int64_t bytes) {
    char *room = arena_alloc(w->arena, (size_t)bytes + 64, 1);
    return room + -(uintptr_t)room % 64;
}

// The trial as the interpreter leaves it, on a copy of its data.
static trial interpreted(workshop *w, const trial *t) {
    const kernel *k = &t->kernel;
    trial copy = {.kernel = *k};
    for (int i = 0; i < t->data.count; i++)
        vec_push(w->arena, &copy.data,
                 arena_copy(w->arena, t->data.at[i], bytes_of(k->arguments.at[i].array), 1));
    const register_code *code = interpreter_translate(w->arena, w->arena, k, &w->toolchain->target);
    interpreter_run(code, copy.data.at, 0, k->tasks, aligned_room(w, k->scratch_bytes), &copy.fault,
                    aligned_room(w, code->register_bytes));
    return copy;
}

static void expect_same_results(int number, const trial *compiled, const trial *got) {
    cr_assert(memcmp(&compiled->fault, &got->fault, sizeof got->fault) == 0, "trial %d", number);
    for (int i = 0; i < got->data.count; i++) {
        const array *a = got->kernel.arguments.at[i].array;
        int64_t size = dtype_size(a->dtype), count = a == compiled->untidy ? 0 : a->count;
        for (int64_t at = 0; at < count; at++) {
            scalar want = scalar_load(a->dtype, (char *)compiled->data.at[i] + at * size);
            scalar value = scalar_load(a->dtype, (char *)got->data.at[i] + at * size);
            if (!same_scalar(a->dtype, want, value))
                cr_assert_fail("trial %d, argument %d, element %lld: interpreted as %llx, not %llx",
                               number, i, (long long)at, (long long)value.i, (long long)want.i);
        }
    }
}

bool run_trials(workshop *w) {
    const toolchain *tools = w->toolchain;
    run_command("%s -I'" SOURCE_DIR "' '" SOURCE_DIR "/tests/codegen/kernel_host.c' -lm -o host",
                write_unit(w));
    if (!toolchain_runs(tools))
        return false;
    run_command("%s ./host <input >output", tools->emulator);
    int count = *tools->emulator ? 0 : w->trials.count;
    trial *others = NEW_ARRAY(w->arena, trial, count);
    for (int i = 0; i < count; i++)
        others[i] = interpreted(w, w->trials.at[i]);
    read_results(w);
    for (int i = 0; i < count; i++)
        expect_same_results(i, w->trials.at[i], &others[i]);
    return true;
}

uint64_t next_random(uint64_t *state) {
    uint64_t x = *state += 0x9e3779b97f4a7c15U;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

bool same_scalar(frit_dtype dtype, scalar a, scalar b) {
    return a.i == b.i || (dtype_is_float(dtype) && isnan(a.f) && isnan(b.f));
}
