// The statements and accesses of the C emitter. The host program puts every array against a
// forbidden page, so a masked access that touches what it should not ends the test.
#include "base/integer.h"
#include "tests/codegen/workshop.h"

#include <criterion/criterion.h>
#include <string.h>

static int lanes_for(const workshop *w, frit_dtype d) {
    return w->toolchain->target.vector_bytes / (int)max64(4, dtype_size(d));
}

static scalar number(frit_dtype d, int64_t value) {
    return scalar_cast((scalar){.i = value}, FRIT_I64, d);
}
static int64_t integer_at(const trial *t, const array *a, int64_t i) {
    return scalar_cast(element_of(t, a, i), a->dtype, FRIT_I64).i;
}

// An array of small numbers that differ from their neighbours.
static const array *add_numbers(workshop *w, trial *t, frit_dtype d, int64_t count, bool written) {
    const array *a = add_array(w, t, d, count, written);
    for (int64_t i = 0; i < count; i++)
        set_element(t, a, i, number(d, i * 7 % 31 + 1));
    return a;
}

static const array *argument(const trial *t, int i) { return t->kernel.arguments.at[i].array; }

// Element i of a copy is at start + stride * i, or where a table says if the stride is 0.
typedef struct copy {
    frit_dtype dtype;
    int stride;
    bool masked;
} copy;

static const copy copies[] = {
    {FRIT_F32, 1, true},  {FRIT_F32, -1, true},  {FRIT_F32, 3, true},  {FRIT_F32, 2, true},
    {FRIT_F64, 2, true},  {FRIT_F32, 0, true},   {FRIT_F32, 1, false}, {FRIT_F32, -1, false},
    {FRIT_F32, 2, false}, {FRIT_F32, -3, false}, {FRIT_F32, 0, false}, {FRIT_F64, -1, true},
    {FRIT_I64, -2, true}, {FRIT_F64, 0, true},   {FRIT_I64, 0, false}, {FRIT_U8, 1, true},
    {FRIT_I8, -1, false}, {FRIT_F16, -1, true},  {FRIT_I16, 0, true},  {FRIT_BF16, 2, true},
};

static int64_t copy_count(const copy *c) { return c->masked ? 37 : 48; }
static int64_t copy_place(const copy *c, int64_t i) {
    int64_t count = copy_count(c);
    return c->stride ? (c->stride < 0 ? i + 1 - count : i) * c->stride : i * 5 % count;
}

// Adds a strided array to another, and also packs it.
static void add_copy(workshop *w, const copy *c, bool general) {
    pool *p = w->pool;
    trial *t = new_trial(w, lanes_for(w, c->dtype));
    t->general = general;
    int64_t count = copy_count(c), span = (count - 1) * max64(1, abs64(c->stride)) + 1;
    const array *from = add_numbers(w, t, c->dtype, span, false);
    const array *to = add_numbers(w, t, c->dtype, span, true),
                *packed = add_array(w, t, c->dtype, count, true);
    const expr *i = NULL;
    stmt *loop = add_loop(w, t->kernel.body, count, t->kernel.lanes, &i);
    const expr *guard = c->masked ? add_let(w, loop, i_below(p, i, count)) : x_bool(p, true);
    const expr *index = i_offset(p, i_scale(p, i, c->stride), copy_place(c, 0));
    if (!c->stride) {
        array *table = (array *)add_array(w, t, FRIT_I32, count, false);
        table->low = 0, table->high = count - 1;
        for (int64_t k = 0; k < count; k++)
            set_element(t, table, k, (scalar){.i = copy_place(c, k)});
        const expr *offsets = add_let(w, loop, x_load(p, table, i, guard));
        expr sum = {X_AFFINE,       .dtype = FRIT_I64,       .arity = 1,
                    .in = &offsets, .factor = &(int64_t){1}, .high = count - 1};
        index = expr_intern(p, &sum);
    }
    const expr *value = add_let(w, loop, x_load(p, from, index, guard));
    stmt *sum = add_store(w, loop, to, index, value), *plain = add_store(w, loop, packed, i, value);
    sum->guard = plain->guard = guard;
    sum->accumulate = true;
    plain->stream = !c->masked;
}

static void check_copy(const trial *t, const copy *c) {
    int64_t touched = 0;
    for (int64_t i = 0; i < copy_count(c); i++) {
        int64_t value = integer_at(t, argument(t, 0), copy_place(c, i));
        cr_assert_eq(integer_at(t, argument(t, 2), i), value, "%s by %d", dtype_name(c->dtype),
                     c->stride);
        cr_assert_eq(integer_at(t, argument(t, 1), copy_place(c, i)), 2 * value);
    }
    for (int64_t i = 0; i < argument(t, 0)->count; i++)
        touched += integer_at(t, argument(t, 0), i) != integer_at(t, argument(t, 1), i);
    cr_assert_eq(touched, copy_count(c));
}

static void accesses_touch_only_their_elements(workshop *w) {
    for (int i = 0; i < COUNT_OF(copies); i++)
        add_copy(w, &copies[i], i % 2);
    if (run_trials(w))
        for (int i = 0; i < COUNT_OF(copies); i++)
            check_copy(w->trials.at[i], &copies[i]);
}

static trial *add_transpose(workshop *w, frit_dtype d, int rows_short, int columns_short) {
    pool *p = w->pool;
    trial *t = new_trial(w, lanes_for(w, d));
    int rows = t->kernel.lanes - rows_short, columns = t->kernel.lanes - columns_short;
    const array *from = add_numbers(w, t, d, rows * columns, false),
                *to = add_array(w, t, d, rows * columns, true);
    add_statement(w, t->kernel.body,
                  (stmt){S_TRANSPOSE, .from = {from, i_const(p, 0), .row_stride = columns},
                         .to = {to, i_const(p, 0), .row_stride = rows}, .rows = i_const(p, rows),
                         .columns = i_const(p, columns)});
    t->general = rows_short;
    return t;
}

static void check_transpose(const trial *t) {
    const stmt *s = t->kernel.body->body.at[0];
    int64_t rows = s->rows->low, columns = s->columns->low;
    for (int64_t i = 0; i < rows * columns; i++)
        cr_assert_eq(integer_at(t, s->to.array, i % columns * rows + i / columns),
                     integer_at(t, s->from.array, i));
}

enum { DEPTH = 9, TILE = 6 };

static trial *add_product(workshop *w, frit_dtype d, int rows, int vectors, bool resume) {
    pool *p = w->pool;
    trial *t = new_trial(w, lanes_for(w, d));
    int width = vectors * t->kernel.lanes;
    const expr *zero = i_const(p, 0);
    stmt s = {S_PRODUCT,
              .guard = x_bool(p, resume),
              .rows = i_const(p, rows),
              .depth = i_const(p, DEPTH),
              .tile_rows = TILE,
              .vectors = vectors};
    s.from = (place){add_numbers(w, t, d, rows * DEPTH, false), zero, resume ? 1 : DEPTH,
                     resume ? rows : 1};
    s.panel = (place){add_numbers(w, t, d, DEPTH * width, false), zero, .row_stride = width};
    s.to = (place){add_numbers(w, t, d, round_up(rows, TILE) * width, true), zero,
                   .row_stride = width};
    add_statement(w, t->kernel.body, s);
    t->general = resume;
    t->untidy = rows % TILE ? s.to.array : NULL;
    return t;
}

static void check_product(const trial *t) {
    const stmt *s = t->kernel.body->body.at[0];
    int64_t width = s->to.row_stride;
    for (int64_t i = 0; i < s->rows->low * width; i++) {
        int64_t sum = x_is(s->guard, true) ? i * 7 % 31 + 1 : 0;
        for (int64_t k = 0; k < DEPTH; k++)
            sum += integer_at(t, s->from.array,
                              i / width * s->from.row_stride + k * s->from.column_stride) *
                   integer_at(t, s->panel.array, k * width + i % width);
        cr_assert_eq(integer_at(t, s->to.array, i), sum);
    }
}

static void tiles_are_right_when_partly_filled(workshop *w) {
    const trial *transposes[] = {add_transpose(w, FRIT_F32, 0, 0), add_transpose(w, FRIT_F32, 1, 2),
                                 add_transpose(w, FRIT_F64, 0, 1),
                                 add_transpose(w, FRIT_I16, 0, 0)};
    const trial *products[] = {
        add_product(w, FRIT_F32, 13, 2, false), add_product(w, FRIT_F64, 11, 2, true),
        add_product(w, FRIT_F32, 9, 4, true), add_product(w, FRIT_F32, 1, 1, false)};
    if (!run_trials(w))
        return;
    for (int i = 0; i < COUNT_OF(transposes); i++)
        check_transpose(transposes[i]);
    for (int i = 0; i < COUNT_OF(products); i++)
        check_product(products[i]);
}

// Whether a loop of the assembly, from a label to a jump back to it, has FMAs and no other branch.
static bool is_inner_product(const char *loop) {
    const char *jump = strstr(loop, "\n\tj");
    return strstr(loop, "vfmadd") && (!jump || !strstr(jump + 1, "\n\tj"));
}

static void product_sums_stay_in_registers(workshop *w) {
    int vectors = w->toolchain->target.vector_registers / 8;
    add_product(w, FRIT_F64, 14, vectors, true);
    stmt *constant = add_product(w, FRIT_F32, 64, vectors, false)->kernel.body->body.at[0];
    constant->depth = i_const(w->pool, 192);
    char *assembly = assemble_trials(w);
    int loops = 0;
    for (const char *label = strstr(assembly, "\n.L"); label; label = strstr(label + 1, "\n.L")) {
        const char *name =
            arena_printf(w->arena, "\t%.*s\n", (int)strcspn(label + 1, ":"), label + 1);
        const char *back = strstr(label, name);
        char *loop = (char *)arena_printf(w->arena, "%.*s", back ? (int)(back - label) : 0, label);
        if (!is_inner_product(loop))
            continue;
        loops++;
        for (const char *line = strtok(loop, "\n"); line; line = strtok(NULL, "\n"))
            cr_assert(!(strstr(line, "vmov") && strstr(line, "mm") < strchr(line, '(')),
                      "a spill: %s", line);
    }
    cr_assert_geq(loops, 3);
}

static int64_t sort_key(frit_dtype d, int64_t i) {
    uint64_t seed = (uint64_t)i % 300;
    return number(d, (int64_t)(next_random(&seed) & ~(uint64_t)0xff00)).i;
}

static void add_sort(workshop *w, frit_dtype d, int64_t count, int64_t wanted) {
    trial *t = new_trial(w, 2);
    const array *keys = add_array(w, t, d, 2 * count, true),
                *order = add_array(w, t, FRIT_I64, 2 * count, true);
    for (int64_t i = 0; i < count; i++)
        set_element(t, keys, i, (scalar){.i = sort_key(d, i)});
    const expr *zero = i_const(w->pool, 0);
    add_statement(w, t->kernel.body,
                  (stmt){S_SORT, .from = {keys, .index = zero}, .to = {order, .index = zero},
                         .rows = i_const(w->pool, count), .columns = i_const(w->pool, wanted)});
}

// Each position must have as many before it as its rank.
static void check_sort(const trial *t) {
    const stmt *s = t->kernel.body->body.at[0];
    const int64_t *order = data_of(t, s->to.array);
    frit_dtype d = s->from.array->dtype;
    for (int64_t rank = 0; rank < s->columns->low; rank++) {
        int64_t key = sort_key(d, order[rank]), before = 0;
        for (int64_t i = 0; i < s->rows->low; i++)
            before += sort_key(d, i) < key || (sort_key(d, i) == key && i < order[rank]);
        cr_assert_eq(before, rank);
    }
}

static void sort_is_stable(workshop *w) {
    static const int sizes[][2] = {{40, 40},  {1000, 1000}, {1000, 1},
                                   {1000, 9}, {1000, 110},  {50, 9}};
    for (int i = 0; i < 2 * COUNT_OF(sizes); i++)
        add_sort(w, i % 2 ? FRIT_I64 : FRIT_I32, sizes[i / 2][0], sizes[i / 2][1]);
    cr_assert(run_trials(w));
    for (int i = 0; i < w->trials.count; i++)
        check_sort(w->trials.at[i]);
}

// Folds f(i) over 48 elements with a local: the checked element i, plus (i - shift) / 5 + i % 3.
static trial *add_reduction(workshop *w, op o, int64_t shift, bool vectors) {
    static const check below_28 = {CHECK_INDEX, 1, 28, "test"};
    pool *p = w->pool;
    trial *t = new_trial(w, lanes_for(w, FRIT_I64));
    t->general = shift;
    vec_push(w->arena, &t->kernel.checks, &below_28);
    const array *in = add_numbers(w, t, FRIT_I64, 48, false),
                *out = add_array(w, t, FRIT_I64, 1, true);
    const expr *total = x_local(p, 0, FRIT_I64, vectors), *i = NULL;
    add_statement(w, t->kernel.body,
                  (stmt){S_DECLARE, .target = total, .value = x_identity(p, o, FRIT_I64)});
    stmt *loop = add_loop(w, t->kernel.body, 48, vectors ? t->kernel.lanes : 1, &i);
    const expr *guard = x_binary(p, OP_LT, i_const(p, 4), i);
    const expr *value =
        add_let(w, loop, x_check(p, &below_28, x_load(p, in, i, x_bool(p, true)), guard));
    value = i_add(p, value, i_add(p, i_div(p, i_offset(p, i, -shift), 5), i_mod(p, i, 3)));
    add_statement(w, loop,
                  (stmt){S_ASSIGN, .target = total, .value = x_binary(p, o, total, value)});
    add_store(w, t->kernel.body, out, i_const(p, 0), vectors ? x_fold(p, o, total) : total);
    return t;
}

static void check_reduction(const trial *t, op o, int64_t shift) {
    int64_t total = 0;
    for (int64_t i = 0; i < 48; i++) {
        int64_t element = integer_at(t, argument(t, 0), i);
        int64_t value = (element < 28 ? element : 1) + floor_div(i - shift, 5) + i % 3;
        total = o == OP_ADD ? total + value : max64(total, value);
    }
    cr_assert_eq(integer_at(t, argument(t, 1), 0), total);
    cr_assert(t->fault.check == 1 && t->fault.value == 30); // 29 comes first, but is not guarded
}

static void reductions_report_the_first_failed_check(workshop *w) {
    for (int i = 0; i < 4; i++)
        add_reduction(w, i == 1 ? OP_MAX : OP_ADD, i % 2 ? 0 : 13, i < 3);
    if (run_trials(w))
        for (int i = 0; i < 4; i++)
            check_reduction(w->trials.at[i], i == 1 ? OP_MAX : OP_ADD, i % 2 ? 0 : 13);
}

static void sizes_do_not_change_the_template(workshop *w) {
    const target *machine = &w->toolchain->target;
    const kernel_source *a =
        c_kernel_source(w->arena, &add_product(w, FRIT_F32, 12, 2, true)->kernel, machine);
    const kernel_source *b =
        c_kernel_source(w->arena, &add_product(w, FRIT_F32, 30, 2, true)->kernel, machine);
    cr_assert_str_eq(a->text.data, b->text.data);
    text filled[2] = {{.arena = w->arena}, {.arena = w->arena}};
    source_fill(&filled[0], a, "f", NULL);
    source_fill(&filled[1], b, "f", NULL);
    cr_assert_str_neq(filled[0].data, filled[1].data);
}

static void a_unit_has_only_the_prelude_that_it_uses(workshop *w) {
    text unit = {.arena = w->arena};
    c_unit(&unit, &w->toolchain->target,
           "// no log_f32x4\nf32x4 f(f32x4 x) { return exp_f32x4(x); }\n", &(source_vec){0});
    cr_assert(strstr(unit.data, "f32x4 expm1_series_f32x4(f32x4 x)"));
    cr_assert(!strstr(unit.data, "log_split") && !strstr(unit.data, "f64x"));
}

ON_GCC(c_statement, accesses_touch_only_their_elements)
ON_CLANG(c_statement, accesses_touch_only_their_elements)
ON_GCC(c_statement, tiles_are_right_when_partly_filled)
ON_CLANG(c_statement, tiles_are_right_when_partly_filled)
ON_GCC(c_statement, reductions_report_the_first_failed_check)
ON_CLANG(c_statement, reductions_report_the_first_failed_check)
ON_TOOLCHAIN(c_statement, sort_is_stable, gcc, "gcc", BASELINE_TARGET, "")
ON_TOOLCHAIN(c_statement, sizes_do_not_change_the_template, gcc, "gcc", BASELINE_TARGET, "")
ON_TOOLCHAIN(c_statement, a_unit_has_only_the_prelude_that_it_uses, gcc, "gcc", BASELINE_TARGET, "")
ON_TOOLCHAIN(c_statement, product_sums_stay_in_registers, gcc_avx2, "gcc", AVX2_TARGET, "")
ON_TOOLCHAIN(c_statement, product_sums_stay_in_registers, gcc_avx512, "gcc", AVX512_TARGET, "")
ON_TOOLCHAIN(c_statement, product_sums_stay_in_registers, clang_avx2, "clang", AVX2_TARGET, "")
ON_TOOLCHAIN(c_statement, product_sums_stay_in_registers, clang_avx512, "clang", AVX512_TARGET, "")
