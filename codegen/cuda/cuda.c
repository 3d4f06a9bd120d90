// Printing a kernel as CUDA: its parameters, its statements and the work that threads share.
#include "codegen/cuda/cuda.h"

#include "codegen/cuda/emitter.h"

#include "base/integer.h"
#include "codegen/source/prelude.h"

const char *const cuda_prelude[] = {"cuda.h", "cuda_math.h", "cuda_ptx.h", NULL};

static arena *arena_of(const cuda_emitter *e) { return e->source->text.arena; }

static const char *stored_type(const array *a) {
    return a->dtype == FRIT_BOOL ? "u8" : dtype_name(a->dtype);
}

static void start_line(cuda_emitter *e) {
    for (int i = 0; i < e->depth; i++)
        cuda_print(e, "    ");
}

static const char *give_name(cuda_emitter *e, const expr *x, const char *name) {
    return map_slot(arena_of(e), &e->names, cuda_name_key(x))->constant = name;
}

static const char *next_name(cuda_emitter *e, const char *stem) {
    return arena_printf(arena_of(e), "%s%d", stem, e->values++);
}

static int check_position(const kernel *k, const check *c) {
    int at = 0;
    while (k->checks.at[at] != c)
        at++;
    return at;
}

static void print_check(cuda_emitter *e, const expr *x, const char *name) {
    const check *c = x->check;
    const expr *value = x->in[0];
    const char *good = next_name(e, "good");
    if (c->kind != CHECK_DIVISOR)
        cuda_print(e, "const bool %s = %e >= %n && %e < %n;\n", good, value, c->low, value,
                   c->high);
    else
        cuda_print(e, "const bool %s = %e != 0;\n", good, value);
    start_line(e);
    cuda_print(e, x_is(x->in[1], 1) ? "if (!%s)\n" : "if (!%s && %e)\n", good, x->in[1]);
    start_line(e);
    cuda_print(e, "    report(fault, checks, %d, %e);\n", check_position(e->kernel, c), value);
    start_line(e);
    cuda_print(e, "const %s %s = %s ? %e : %n;\n", cuda_type(x), name, good, value,
               c->kind != CHECK_DIVISOR ? c->low : 1);
}

static void print_let(cuda_emitter *e, const expr *x) {
    bool is_index = x->kind == X_AFFINE || x->kind == X_DIV || x->kind == X_MOD;
    const char *name = next_name(e, is_index ? "j" : "v");
    if (x->kind == X_CHECK) {
        print_check(e, x, name);
    } else {
        cuda_print(e, "const %s %s = ", cuda_type(x), name);
        cuda_print_definition(e, x);
        cuda_print(e, ";\n");
    }
    give_name(e, x, name);
}

static void print_guard(cuda_emitter *e, const expr *guard) {
    if (x_is(guard, 1))
        return;
    cuda_print(e, "if (%e)\n    ", guard);
    start_line(e);
}

static void print_wide_load(cuda_emitter *e, const stmt *s) {
    const char *name = next_name(e, "p");
    cuda_print(e, "const auto %s = load<%d>(&%p", name, s->gpu->count, &s->from);
    cuda_print(e, x_is(s->guard, 1) ? ");\n" : ", %e);\n", s->guard);
    const char *convert = s->from.array->dtype == FRIT_BOOL ? "(bool)" : "";
    for (int i = 0; i < s->gpu->count; i++)
        give_name(e, s->gpu->elements[i],
                  arena_printf(arena_of(e), "%s%s.at[%d]", convert, name, i));
}

static void print_wide_store(cuda_emitter *e, const stmt *s) {
    const gpu_stmt *g = s->gpu;
    frit_dtype dtype = s->to.array->dtype;
    print_guard(e, s->guard);
    if (g->op == OP_COUNT)
        cuda_print(e, "store<%d>", g->count);
    else if (g->op == OP_MAX)
        cuda_print(e, "atomicMax");
    else if (g->count > 1)
        cuda_print(e, "atomic_add_four");
    else if (working_dtype(dtype) == FRIT_F32)
        cuda_print(e, "atomic_add_%s", dtype_name(dtype));
    else
        cuda_print(e, "atomic_add");
    cuda_print(e, g->count == 1 ? "(&%p, " : "(&%p, {{", &s->to);
    for (int i = 0; i < g->count; i++)
        cuda_print(e, i ? ", %x" : "%x", g->elements[i]);
    cuda_print(e, g->count == 1 ? ");\n" : "}});\n");
}

static void print_gpu(cuda_emitter *e, const stmt *s) {
    const gpu_stmt *g = s->gpu;
    switch (g->kind) {
    case GPU_BARRIER: cuda_print(e, "__syncthreads();\n"); return;
    case GPU_LOAD: print_wide_load(e, s); return;
    case GPU_STORE: print_wide_store(e, s); return;
    case GPU_MMA:
        cuda_print(e, "mma_%s<%d, %d>(%a, &%p, %d, &%p, %d);\n", dtype_name(s->from.array->dtype),
                   g->count, g->runs, s->to.array, &s->from, (int)s->from.row_stride, &s->panel,
                   (int)s->panel.row_stride);
        return;
    case GPU_FOLD:
        cuda_print(e, "%e = warp_fold<%d, %d>(%e, ", s->target, g->count, g->stride, s->target);
        break;
    case GPU_PREFIX_SUM: cuda_print(e, "%e = warp_prefix_sum(%e, ", s->target, s->target); break;
    }
    cuda_print_combiner(e, g->op, s->target->dtype);
    cuda_print(e, ");\n");
}

// The variable passes its bound by less than a step, and that must fit its type too.
static void print_loop_head(cuda_emitter *e, const stmt *s) {
    bool narrow = x_within(s->end, -INT32_MAX, INT32_MAX - s->step) &&
                  x_within(s->begin, -INT32_MAX, INT32_MAX);
    const char *name = give_name(e, s->target, next_name(e, "k"));
    if (s->unroll) {
        cuda_print(e, "#pragma unroll\n");
        start_line(e);
    }
    cuda_print(e, "for (%s %s = %e; ", narrow ? "i32" : "i64", name, s->begin);
    e->literal = s->unroll;
    cuda_print(e, s->unroll ? "%s < %e; " : "%s < %b; ", name, s->end);
    cuda_print(e, s->step == 1 ? "%s++) {\n" : "%s += %n) {\n", name, s->step);
    e->literal = false;
}

static void print_statement(cuda_emitter *e, const stmt *s);

static void print_body(cuda_emitter *e, const stmt *s) {
    e->depth++;
    for (int i = 0; i < s->body.count; i++)
        print_statement(e, s->body.at[i]);
    e->depth--;
    start_line(e);
    cuda_print(e, "}\n");
}

static void print_statement(cuda_emitter *e, const stmt *s) {
    start_line(e);
    switch (s->kind) {
    case S_LET: print_let(e, s->value); break;
    case S_DECLARE:
        give_name(e, s->target, next_name(e, "r"));
        cuda_print(e, "%s %e = %e;\n", cuda_type(s->target), s->target, s->value);
        break;
    case S_ASSIGN: cuda_print(e, "%e = %e;\n", s->target, s->value); break;
    case S_STORE:
        print_guard(e, s->guard);
        cuda_print(e, "%p = %e;\n", &s->to, s->value);
        break;
    case S_FOR:
        print_loop_head(e, s);
        print_body(e, s);
        break;
    case S_IF:
        cuda_print(e, "if (%e) {\n", s->guard);
        print_body(e, s);
        break;
    case S_GPU: print_gpu(e, s); break;
    default: cuda_print(e, "{ // %s\n", s->comment); print_body(e, s);
    }
}

static void name_array(cuda_emitter *e, const array *a, const char *stem, int number) {
    map_slot(arena_of(e), &e->array_names, (uint64_t)a->id)->constant =
        arena_printf(arena_of(e), "%s%d", stem, number);
}

static void print_signature(cuda_emitter *e) {
    const kernel *k = e->kernel;
    cuda_print(e, "\n// %s\nKERNEL void __launch_bounds__(%d", k->summary ? k->summary : k->name,
               k->gpu->threads);
    cuda_print(e, k->gpu->resident ? ", %d)" : ")", k->gpu->resident);
    cuda_print(e, " " MARK_NAME "(\n");
    for (int i = 0; i < k->arguments.count; i++) {
        const array *a = k->arguments.at[i].array;
        bool written = k->arguments.at[i].written, by_value = a->space == SPACE_VALUE;
        name_array(e, a, by_value ? "value" : written ? "out" : "in", i);
        cuda_print(e, "    %s%s %s%a,\n", written ? "" : "const ", stored_type(a),
                   by_value ? "" : "*", a);
    }
    cuda_print(e, "    const size_list<" MARK_SIZE_COUNT "> sizes, fault_record *fault, u64 checks"
                  ") {\n" MARK_SIZES);
}

static void print_declarations(cuda_emitter *e) {
    const kernel *k = e->kernel;
    if (!k->checks.count)
        cuda_print(e, "    if (fault && fault->check)\n        return;\n");
    e->literal = k->gpu->fixed_tiles;
    for (int i = 0; i < k->scratch.count; i++) {
        const array *a = k->scratch.at[i];
        name_array(e, a, "shared", i);
        cuda_print(e, "    %s *const %a = (%s *)(shared_memory + %n);\n", stored_type(a), a,
                   stored_type(a), a->offset);
    }
    e->literal = false;
    for (int i = 0; i < k->gpu->registers.count; i++) {
        const array *a = k->gpu->registers.at[i];
        name_array(e, a, "tile", i);
        cuda_print(e, "    %s %a[%d] = {};\n", stored_type(a), a, (int)a->count);
    }
    give_name(e, k->gpu->block, "(i32)blockIdx.x");
    give_name(e, k->gpu->thread, "(i32)threadIdx.x");
}

kernel_source *cuda_kernel_source(arena *a, const kernel *k) {
    cuda_emitter e = {.source = NEW(a, kernel_source), .kernel = k};
    e.source->text.arena = a;
    print_signature(&e);
    print_declarations(&e);
    print_body(&e, k->body);
    return e.source;
}

void cuda_unit(text *out, const char *kernels) {
    prelude_print(out, cuda_prelude, kernels);
    text_put(out, kernels);
}
