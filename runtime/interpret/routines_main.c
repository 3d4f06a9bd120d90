// A program that the build runs, to write the interpreter's routines for one instruction set as C.
// It prints their table, and the prelude supplies whatever the table names.
//
// Usage: frit-routines avx512|avx2|neon|baseline FILE
#include "base/integer.h"
#include "base/vec.h"
#include "codegen/c/processor.h"
#include "codegen/source/prelude.h"
#include "runtime/interpret/instruction.h"

#include <stdio.h>
#include <string.h>

static const struct set {
    const char *name;
    instruction_set isa;
    int bytes, widest_tile;
    int least_masked; // the smallest element that has masked accesses
} sets[] = {{"avx512", ISA_AVX512, 64, 4, 1},
            {"avx2", ISA_AVX2, 32, 2, 4},
            {"neon", ISA_NEON, 16, 4, 16},
            {"baseline", ISA_BASELINE, 16, 2, 16}};

// The steps that every cast is made of.
static const frit_dtype conversions[][2] = {
    {FRIT_U8, FRIT_I16},  {FRIT_I8, FRIT_I16},  {FRIT_U8, FRIT_I32},   {FRIT_I8, FRIT_I32},
    {FRIT_I16, FRIT_I32}, {FRIT_I32, FRIT_I64}, {FRIT_I64, FRIT_I32},  {FRIT_I32, FRIT_I16},
    {FRIT_I16, FRIT_I8},  {FRIT_I32, FRIT_F32}, {FRIT_I32, FRIT_F64},  {FRIT_I64, FRIT_F32},
    {FRIT_I64, FRIT_F64}, {FRIT_F32, FRIT_F64}, {FRIT_F64, FRIT_F32},  {FRIT_F32, FRIT_I32},
    {FRIT_F64, FRIT_I64}, {FRIT_F16, FRIT_F32}, {FRIT_BF16, FRIT_F32}, {FRIT_F32, FRIT_F16},
    {FRIT_F32, FRIT_BF16}};

typedef struct writer {
    arena *arena;
    const struct set *set;
    text functions, table, unit;
} writer;

static const char *vector_of(const writer *w, frit_dtype d, int lanes) {
    return arena_printf(w->arena, "%sx%d", dtype_name(d), lanes);
}

static const char *register_of(const writer *w, frit_dtype d) {
    return vector_of(w, d, w->set->bytes / dtype_size(d));
}

// A routine that does `statements` for each iteration.
static void write_routine(writer *w, const char *name, const char *suffix, const char *statements) {
    text_printf(&w->functions,
                "\nstatic const void *run_%s_%s(ROUTINE_PARAMETERS) {\n"
                "    const operation i = *(const operation *)code;\n"
                "    EACH_ITERATION {\n        %s\n    }\n    NEXT;\n}\n",
                name, suffix, statements);
}

static const char *operand_of(const writer *w, op o, frit_dtype d, const char *field) {
    if (goes_by_lane(o, d))
        return arena_printf(w->arena, "(&VECTOR(%s, i.%s))[l]", dtype_name(d), field);
    return arena_printf(w->arena, "VECTOR(unaligned_%s, i.%s)", register_of(w, d), field);
}

static void write_primitive(writer *w, op o, frit_dtype d) {
    static const char *const fields[] = {"a", "b", "c"};
    const char *name = ops[o].name, *element = dtype_name(d);
    bool by_lane = goes_by_lane(o, d);
    text line = {.arena = w->arena};
    text_printf(&line, "%s%s = %s_%s(", by_lane ? "for (int l = 0; l < i.c.at; l++) " : "",
                operand_of(w, o, d, "to"), name, by_lane ? element : register_of(w, d));
    for (int k = 0; k < ops[o].arity; k++)
        text_printf(&line, "%s%s", operand_of(w, o, d, fields[k]),
                    k + 1 < ops[o].arity ? ", " : ");");
    write_routine(w, name, element, text_string(&line));
    text_printf(&w->table, "    .apply[%d][%d] = run_%s_%s,\n", o, d, name, element);
}

// The total stays in one of the processor's registers throughout a run.
static void write_accumulation(writer *w, op o, frit_dtype d) {
    const char *type = register_of(w, d), *b = operand_of(w, o, d, "b");
    const char *operands = accumulated_operand(o) == 0 ? arena_printf(w->arena, "total, %s", b)
                                                       : arena_printf(w->arena, "%s, %s, total",
                                                                      operand_of(w, o, d, "a"), b);
    text_printf(&w->functions,
                "\nstatic const void *run_total_%s_%s(ROUTINE_PARAMETERS) {\n"
                "    const operation i = *(const operation *)code;\n"
                "    %s total = REGISTER(unaligned_%s, i.to.at);\n"
                "    EACH_ITERATION { total = %s_%s(%s); }\n"
                "    REGISTER(unaligned_%s, i.to.at) = total;\n    NEXT;\n}\n",
                ops[o].name, type, type, type, ops[o].name, type, operands, type);
    text_printf(&w->table, "    .accumulate[%d][%d] = run_total_%s_%s,\n", o, d, ops[o].name, type);
}

static bool needs_routine(op o, frit_dtype d) {
    if (!op_is_elementwise(o) || op_is_identity(o) || ops[o].rule == RULE_CONVERT || o == OP_CHECK)
        return false;
    if (only_moves_bits(o) || o == OP_ROTATE || o == OP_DOT)
        return d == (only_moves_bits(o) ? FRIT_I64 : FRIT_I32);
    return op_accepts(o, d) && d != FRIT_BOOL && !dtype_is_half(d);
}

static void write_conversion(writer *w, frit_dtype from, frit_dtype to) {
    int lanes = w->set->bytes / (int)max64(dtype_size(from), dtype_size(to));
    const char *source = vector_of(w, from, lanes), *result = vector_of(w, to, lanes);
    const char *name = arena_printf(w->arena, "%s_from", dtype_name(to));
    bool saturates = dtype_is_float(from) && !dtype_is_float(to);
    write_routine(w, name, dtype_name(from),
                  arena_printf(w->arena,
                               "%s result = %s_%s(VECTOR(unaligned_%s, i.a));\n"
                               "        UNROLLED for (int n = 0; n < %d; n++)\n"
                               "            (&VECTOR(unaligned_%s, i.to))[n] = result;",
                               result, saturates ? "saturate" : name, source, source,
                               w->set->bytes / lanes / dtype_size(to), result));
    text_printf(&w->table, "    .convert[%d][%d] = run_%s_%s,\n", from, to, name, dtype_name(from));
}

// Lists run_NAME_SUFFIX of codegen/prelude/routines.h, as field[index] if the index is not -1.
static void list_as(writer *w, const char *field, int index, const char *name, const char *suffix) {
    text_printf(&w->table, "    .%s", field);
    if (index >= 0)
        text_printf(&w->table, "[%d]", index);
    text_printf(&w->table, " = run_%s_%s,\n", name, suffix);
}

static void list(writer *w, const char *name, int index, const char *suffix) {
    list_as(w, name, index, name, suffix);
}

static void list_by_element(writer *w, frit_dtype d) {
    int size = dtype_size(d), width = __builtin_ctz(size);
    const char *element = dtype_name(d), *whole = register_of(w, d);
    list(w, "splat", width, whole);
    list(w, "count_lanes", width, whole);
    list_as(w, "load", width, "load_one", whole);
    list(w, "load_lanes", width, whole);
    list(w, "store_lanes", width, element);
    list(w, "transpose", width, size >= 4 ? whole : element);
    if (size >= 4) {
        list(w, "sort", width, element);
        list(w, "load_strided", width, whole);
    }
    if (size >= w->set->least_masked) {
        list(w, "load_masked", width, whole);
        list(w, "store_masked", width, whole);
    }
}

static void list_general(writer *w) {
    static const char *const plain[] = {"copy",       "literal",     "sum",
                                        "enter_loop", "repeat_loop", "begin_run"};
    static const char *const parts[] = {"load", "load_half", "load_quarter"};
    const char *whole = register_of(w, FRIT_I64);
    text_printf(&w->table,
                "    .bytes = %d, .end = run_end, .jump_unless = run_jump_unless,\n"
                "    .jump_back = run_jump_back,\n",
                w->set->bytes);
    for (int i = 0; i < COUNT_OF(plain); i++)
        list(w, plain[i], -1, whole);
    for (int i = 0; w->set->bytes >> i > 8; i++)
        list_as(w, "load", __builtin_ctz(w->set->bytes >> i), parts[i], whole);
    for (int bytes = 1; bytes <= w->set->bytes; bytes *= 2)
        list(w, "store", __builtin_ctz(bytes), vector_of(w, FRIT_U8, bytes));
}

static void list_tiles(writer *w, frit_dtype d) {
    for (int width = 1; width <= w->set->widest_tile; width *= 2)
        text_printf(&w->table, "    .tile[%d][%d] = run_tile%d_%s,\n", d, __builtin_ctz(width),
                    width, register_of(w, d));
    list(w, "indirect", d, register_of(w, d));
    list(w, "narrow_tile", d, dtype_name(d));
}

static void write_routines(writer *w) {
    list_general(w);
    for (frit_dtype d = 0; (int)d < DTYPE_COUNT; d++) {
        for (op o = 0; o < OP_COUNT; o++) {
            if (needs_routine(o, d))
                write_primitive(w, o, d);
            if (needs_routine(o, d) && dtype_is_float(d) && accumulated_operand(o) >= 0)
                write_accumulation(w, o, d);
        }
        if (dtype_is_integer(d))
            list(w, "complain", d, register_of(w, d));
        if (dtype_is_integer(d) && d != FRIT_U8)
            list_by_element(w, d);
        if (dtype_is_float(d) && !dtype_is_half(d))
            list_tiles(w, d);
    }
    for (int i = 0; i < COUNT_OF(conversions); i++)
        write_conversion(w, conversions[i][0], conversions[i][1]);
}

static void write_unit(arena *a, void *context) {
    writer *w = context;
    const target t = {.isa = w->set->isa};
    w->arena = w->functions.arena = w->table.arena = w->unit.arena = a;
    write_routines(w);
    text_printf(&w->functions, "\nconst routine_set routines_%s = {\n%s};\n", w->set->name,
                text_string(&w->table));
    VEC(const char *) files = {0};
    for (const char *const *file = c_prelude_files(&t, false); *file; file++)
        vec_push(a, &files, *file);
    vec_push(a, &files, "routines.h");
    vec_push(a, &files, NULL);
    text_printf(&w->unit, "#include \"runtime/interpret/instruction.h\"\n\n%s",
                prelude_file("opening.h"));
    c_enable_features(&w->unit, &t);
    prelude_print(&w->unit, files.at, text_string(&w->functions));
    text_put(&w->unit, text_string(&w->functions));
    c_end_features(&w->unit, &t);
}

int main(int count, char **arguments) {
    writer w = {0};
    for (int i = 0; count == 3 && i < COUNT_OF(sets); i++)
        if (strcmp(arguments[1], sets[i].name) == 0)
            w.set = &sets[i];
    arena a = {0};
    FILE *file =
        w.set && arena_try(&a, write_unit, &w) == FRIT_OK ? fopen(arguments[2], "w") : NULL;
    bool written = file && fputs(w.unit.data, file) >= 0 && fclose(file) == 0;
    if (!written)
        (void)fprintf(stderr, "frit-routines: cannot write the routines. %s\n", error_message());
    arena_free(&a);
    return !written;
}
