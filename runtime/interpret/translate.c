// Translating a kernel's statements, once, in the order of their text. Running the result is only
// calling routines until one says that it was the last.
#include "base/integer.h"
#include "runtime/interpret/runs.h"
#include "runtime/interpret/translator.h"

#include <string.h>

extern const routine_set routines_baseline, routines_neon, routines_avx2, routines_avx512;

static const routine_set *routines_for(instruction_set isa) {
    switch (isa) {
#if defined(__x86_64__)
    case ISA_AVX512: return &routines_avx512;
    case ISA_AVX2: return &routines_avx2;
#elif defined(__aarch64__)
    case ISA_NEON: return &routines_neon;
#endif
    default: return &routines_baseline;
    }
}

size_t code_append(translator *t, text *part, const void *instruction, size_t bytes) {
    if (!*(routine *const *)instruction)
        arena_fail(t->arena, FRIT_ERROR_INTERNAL, "kernel %s needs a routine that does not exist",
                   t->kernel->name);
    text_append(part, instruction, bytes);
    return part->length - bytes;
}

void code_land(translator *t, size_t position) {
    int32_t distance = (int32_t)(t->body.length - position);
    memcpy(t->body.data + position + offsetof(jump, distance), &distance, sizeof distance);
}

static uint64_t key_of(const expr *e) {
    bool numbered = e->kind == X_VAR || e->kind == X_LOCAL;
    return numbered ? (uint64_t)e->value.i << 2 | e->kind : (uint64_t)e->id << 2;
}

const reg *code_named(const translator *t, const expr *e) {
    const map_value *found = map_find(&t->names, key_of(e));
    return found ? found->constant : NULL;
}

static void give_name(translator *t, const expr *e, reg s) {
    map_value *entry = map_slot(t->arena, &t->names, key_of(e));
    vec_push(t->arena, &t->namings, (naming){key_of(e), entry->constant});
    entry->constant = arena_copy(t->arena, &s, 1, sizeof s);
}

static void forget_names(translator *t, int kept) {
    for (; t->namings.count > kept; t->namings.count--)
        map_find(&t->names, vec_last(&t->namings).key)->constant = vec_last(&t->namings).hidden;
}

static reg copy_of(translator *t, reg a, bool varying) {
    reg copy = reg_new(t, a.dtype, a.held, varying);
    reg_assign(t, copy, a);
    return copy;
}

static void translate_let(translator *t, const expr *e) {
    reg value = code_compute(t, e);
    bool may_change = value.is_local && !t->running; // there, nothing reads a local that changes
    give_name(t, e, may_change ? copy_of(t, value, value.varying) : value);
}

static void translate_declaration(translator *t, const stmt *s) {
    reg local = copy_of(t, code_value(t, s->value), s->target->varying);
    local.is_local = true;
    give_name(t, s->target, local);
}

static void translate_statement(translator *t, const stmt *s);

static void translate_body(translator *t, const stmt *s) {
    vec_each (inner, &s->body)
        translate_statement(t, *inner);
}

static void translate_loop(translator *t, const stmt *s) {
    const routine_set *r = t->routines;
    reg begin = reg_convert(t, code_value(t, s->begin), FRIT_I64);
    jump turn = {.end = reg_convert(t, code_value(t, s->end), FRIT_I64).first.at,
                 .longest_run = run_length(s, t->lanes),
                 .step = s->step};
    bool has_runs = turn.longest_run > 1;
    turn.run = has_runs ? r->begin_run : r->enter_loop;
    turn.from = (has_runs ? copy_of(t, begin, false) : begin).first.at;
    t->running = has_runs ? s : NULL;
    t->run_length = turn.longest_run;
    reg variable = reg_new(t, FRIT_I64, FRIT_I64, false);
    give_name(t, s->target, variable);
    turn.variable = variable.first.at;
    size_t entry = code_append(t, &t->body, &turn, sizeof turn);
    translate_body(t, s);
    t->running = NULL;
    turn.run = has_runs ? r->jump_back : r->repeat_loop;
    turn.distance = (int32_t)(entry + (has_runs ? 0 : sizeof turn)) - (int32_t)t->body.length;
    code_append(t, &t->body, &turn, sizeof turn);
    code_land(t, entry);
}

static void translate_choice(translator *t, const stmt *s) {
    int32_t guard = code_value(t, s->guard).first.at;
    size_t skip = code_emit(t, jump, t->routines->jump_unless, .from = guard);
    translate_body(t, s);
    code_land(t, skip);
}

// In a run, the value has been computed in place.
static void translate_assignment(translator *t, const stmt *s) {
    if (!t->running)
        reg_assign(t, code_value(t, s->target), code_value(t, s->value));
}

static void translate_statement(translator *t, const stmt *s) {
    int32_t top = t->top;
    int names = t->namings.count;
    switch (s->kind) {
    case S_LET: translate_let(t, s->value); return;
    case S_DECLARE: translate_declaration(t, s); return;
    case S_BLOCK: translate_body(t, s); break;
    case S_FOR: translate_loop(t, s); break;
    case S_IF: translate_choice(t, s); break;
    case S_ASSIGN: translate_assignment(t, s); break;
    case S_STORE: code_store(t, s); break;
    case S_PREFETCH: break;
    case S_TRANSPOSE:
    case S_PRODUCT:
    case S_INDIRECT:
    case S_SORT: code_block_operation(t, s); break;
    case S_GPU: arena_fail(t->arena, FRIT_ERROR_INTERNAL, "a GPU statement in a CPU kernel");
    }
    t->top = top;
    forget_names(t, names);
}

static void name_task_limit(translator *t, int variable, int32_t at) {
    code_append(t, &t->prologue, &(operation){t->routines->splat[width_of(FRIT_I64)], {at}, {at}},
                sizeof(operation));
    give_name(t, &(expr){.kind = X_VAR, .value.i = variable}, (reg){{at}, FRIT_I64, FRIT_I64});
}

const register_code *interpreter_translate(arena *a, arena *keeper, const kernel *k,
                                           const target *machine) {
    translator t = {.arena = a,
                    .kernel = k,
                    .routines = routines_for(machine->isa),
                    .lanes = k->lanes,
                    .prologue.arena = a,
                    .body.arena = a,
                    .lowest = -(int32_t)round_up(8 * k->arguments.count - REGISTER_ARGUMENTS, 64)};
    for (int i = 0; i < k->arguments.count; i++)
        map_slot(a, &t.arguments, (uint64_t)k->arguments.at[i].array->id)->number = i;
    name_task_limit(&t, VAR_FIRST_TASK, REGISTER_FIRST_TASK);
    name_task_limit(&t, VAR_END_TASK, REGISTER_END_TASK);
    translate_statement(&t, k->body);
    code_emit(&t, operation, t.routines->end);

    char *instructions = arena_alloc(keeper, t.prologue.length + t.body.length, 1);
    memcpy(mempcpy(instructions, t.prologue.data, t.prologue.length), t.body.data, t.body.length);
    register_code *code = NEW(keeper, register_code);
    *code = (register_code){instructions, k->arguments.count, .base = round_up(-t.lowest, 64)};
    // Conversions and folds reach up to a register past their operands.
    code->register_bytes = code->base + round_up(t.highest + t.routines->bytes, 64);
    return code;
}

void interpreter_run(const register_code *code, void *const *arguments, int64_t first, int64_t end,
                     void *scratch, kernel_fault *fault, char *registers) {
    registers += code->base;
    memset(registers + REGISTER_ZERO, 0, -REGISTER_ZERO);
    memcpy(registers + REGISTER_FIRST_TASK, &first, sizeof first);
    memcpy(registers + REGISTER_END_TASK, &end, sizeof end);
    memcpy(registers + REGISTER_SCRATCH, &scratch, sizeof scratch);
    memcpy(registers + REGISTER_FAULT, &fault, sizeof fault);
    for (int i = 0; i < code->argument_count; i++)
        memcpy(registers + REGISTER_ARGUMENTS - 8 * i, &arguments[i], sizeof arguments[i]);
    for (const void *next = code->instructions; next;)
        next = (*(routine *const *)next)(next, registers, 1);
}
