// Exported functions, built with warnings as errors into programs that do not link frit, against
// the compiled functions that they came from.
#include "base/integer.h"
#include "bench/workloads.h"
#include "tests/codegen/toolchain.h"
#include "tests/support/loops.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

// The program that is being written: its includes, and the statements of its main function.
static FILE *program;
static frit_scope scope;

static void begin(void) {
    enter_folder();
    scope = frit_scope_begin();
    program = fopen("main.c", "w");
    cr_assert(program);
    fputs("#include \"exports.h\"\n#include \"tests/tensor/compiled/export_host.h\"\nint "
          "main(void) {\n",
          program);
}

static void end(void) {
    frit_scope_end(scope);
    leave_folder();
}

TestSuite(export, .init = begin, .fini = end);

#define STATEMENTS(...) fputs("{" #__VA_ARGS__ "}\n", program)

static const toolchain plain_gcc = {"gcc", BASELINE_TARGET, ""};

// Builds every export in the folder `out` into one program, and runs it if this machine can.
static bool run_program(const toolchain *t, const char *flags) {
    fputs("return 0;\n}\n", program);
    cr_assert(fclose(program) == 0);
    run_command("ls out/*.h | sed 's/.*/#include \"&\"/' >exports.h && "
                "%s -std=c11 -Wall -Wextra -Werror %s -I. -I'" SOURCE_DIR
                "' main.c out/*.c -lm -o main",
                t->compiler, flags);
    if (toolchain_runs(t))
        run_command("%s ./main", t->emulator);
    return toolchain_runs(t);
}

static size_t bytes_of(frit_tensor t) {
    return (size_t)frit_numel(t) * (size_t)frit_element_size(t);
}

static void save(const char *path, frit_tensor t) {
    write_file(path, frit_const_data_ptr(frit_contiguous(t)), bytes_of(t));
}

// What the program wrote to `path`, shaped like `model`.
static frit_tensor load(const char *path, frit_tensor model) {
    frit_tensor t = frit_empty_like(model);
    FILE *file = fopen(path, "rb");
    cr_assert(file && fread(frit_data_ptr(t), 1, bytes_of(t), file) == bytes_of(t), "%s", path);
    fclose(file);
    return frit_seal(t);
}

// Compiles the current trace, ends it, and exports the function to the folder `out`.
static frit_function *finish(frit_scope trace, const char *name, const frit_named *in, int in_count,
                             const frit_named *out, int out_count, frit_export_options options) {
    frit_function *f = NULL;
    EXPECT_OK(frit_compile(in, in_count, out, out_count, &f));
    frit_scope_end(trace);
    EXPECT_OK(frit_export(f, name, "out", &options));
    return f;
}

typedef struct path {
    char text[64];
} path;

static path path_of(const workload *w, const char *role, int i) {
    path p;
    snprintf(p.text, sizeof p.text, "%s.%s%d", w->name, role, i);
    return p;
}

static void add_workload(const workload *w, const char *target_name, frit_tensor *expected) {
    frit_tensor in[WORKLOAD_TENSORS];
    int count = workload_inputs(w, WORKLOAD_SMALL, in);
    frit_function *f = NULL;
    EXPECT_OK(workload_compile(w, in, &f));
    EXPECT_OK(frit_call(f, in, count, expected, w->output_count));
    EXPECT_OK(frit_export(f, w->name, "out", &(frit_export_options){.target = target_name}));
    frit_function_free(f);
    fprintf(program, "EXPECT(!%s(", w->name);
    for (int i = 0; i < count; i++) {
        save(path_of(w, "in", i).text, in[i]);
        fprintf(program, "input(\"%s\"), ", path_of(w, "in", i).text);
    }
    for (int i = 0; i < w->output_count; i++)
        fprintf(program, "output(\"%s\", %zu), ", path_of(w, "out", i).text, bytes_of(expected[i]));
    fputs("workspace(", program);
    for (const char *c = w->name; *c; c++)
        fputc(*c >= 'a' ? *c - 'a' + 'A' : *c, program);
    fputs("_WORKSPACE_BYTES)));\n", program);
}

static void check_workloads(const toolchain *t, const char *target_name, const char *flags,
                            double tolerance) {
    require_toolchain(t);
    frit_tensor expected[STANDARD_WORKLOADS][WORKLOAD_TENSORS];
    for (int i = 0; i < STANDARD_WORKLOADS; i++)
        add_workload(&workloads[i], target_name, expected[i]);
    if (!run_program(t, flags))
        return;
    for (const workload *w = workloads; w < workloads + STANDARD_WORKLOADS; w++) {
        for (int i = 0; i < w->output_count; i++) {
            frit_tensor model = expected[w - workloads][i];
            double error = workload_error(load(path_of(w, "out", i).text, model), model);
            cr_expect(error <= tolerance, "output %d of %s is %g off", i, w->name, error);
        }
    }
}

Test(export, workloads_keep_their_bits_whatever_the_flags) {
    EXPECT_OK(frit_set_cpu_target("native"));
    check_workloads(&plain_gcc, "native", "-O3 -ffp-contract=fast -fopenmp", 0);
}

Test(export, workloads_match_with_clang_on_the_default_target) {
    check_workloads(&(toolchain){"clang", BASELINE_TARGET, ""}, NULL, "-O1", 1e-4);
}

Test(export, workloads_match_with_clang_on_avx512) {
    check_workloads(&(toolchain){"clang", AVX512_TARGET, ""}, "avx512", "-O0", 1e-4);
}

Test(export, workloads_match_on_aarch64) {
    check_workloads(&(toolchain){ARM_GCC, NEON_TARGET, ARM_EMULATOR}, "neon", "-O1", 1e-4);
}

// y = x @ weights + bias, with large weights and a small bias.
static frit_function *export_layer(const char *name, int64_t width, double scale) {
    frit_tensor weights = frit_mul(counting(FRIT_DIMS(2, width), FRIT_F32), frit_scalar(scale));
    frit_tensor bias = frit_full(FRIT_DIMS(1), 0.5 * scale, FRIT_F32);
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(F32S(0, 0))};
    frit_named y = {"y", frit_add(frit_matmul(x.tensor, weights), bias)};
    return finish(trace, name, &x, 1, &y, 1, (frit_export_options){0});
}

Test(export, weights_are_checked_and_can_be_replaced) {
    frit_function_free(export_layer("layer", 1000, 2));
    run_command("mv out/layer.weights retrained");
    frit_function_free(export_layer("layer", 1000, 1));
    frit_function_free(export_layer("other", 1001, 1));
    STATEMENTS(float x[] = {1, 2}, y[1000]; void *memory = workspace(LAYER_WORKSPACE_BYTES);
               unsigned char *weights = input("out/layer.weights");
               EXPECT(!layer_check_weights(weights, LAYER_WEIGHTS_BYTES));
               EXPECT(!layer(x, weights, y, memory) && y[7] == 2021.5f);
               EXPECT(!layer(x, input("retrained"), y, memory) && y[7] == 4043);
               EXPECT(layer(x, input("out/other.weights"), y, memory) == LAYER_BAD_FILE);
               EXPECT(layer(x, NULL, y, memory) == LAYER_BAD_FILE);
               EXPECT(layer_check_weights(weights, LAYER_WEIGHTS_BYTES - 8) == LAYER_BAD_FILE);
               weights[8] = 2; EXPECT(layer(x, weights, y, memory) == LAYER_BAD_FILE););
    STATEMENTS(unsigned char *weights = input("out/layer.weights");
               for (int i = 0; i < LAYER_WEIGHTS_BYTES; i++) {
                   weights[i] ^= 4;
                   EXPECT(layer_check_weights(weights, LAYER_WEIGHTS_BYTES) == LAYER_BAD_FILE);
                   weights[i] ^= 4;
               });
    run_program(&plain_gcc, "-O1");
}

static void export_reversal(void) {
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(F32S(0, 0, 0))}, y = {"y", frit_flip(x.tensor, FRIT_DIMS(0))};
    frit_function_free(finish(trace, "turn", &x, 1, &y, 1, (frit_export_options){.batch = true}));
}

Test(export, an_output_that_overlaps_another_argument_is_refused) {
    export_reversal();
    STATEMENTS(
        float x[12] = {1, 2, 3, 4, 5, 6}; void *memory = workspace(TURN_BATCH_WORKSPACE_BYTES);
        EXPECT(turn(x, x, memory) == TURN_OVERLAP); EXPECT(turn(x, x + 2, memory) == TURN_OVERLAP);
        EXPECT(turn(x + 2, x, memory) == TURN_OVERLAP);
        EXPECT(turn(x, x + 3, (char *)x + 23) == TURN_OVERLAP);
        EXPECT(turn_batch(2, x, x + 5, memory) == TURN_OVERLAP);
        EXPECT(!turn_batch(0, x, x, memory) && x[2] == 3 && x[5] == 6);
        EXPECT(!turn_batch(2, x, x + 6, memory) && x[6] == 3 && x[11] == 4);
        EXPECT(!turn(x, x + 3, memory) && x[3] == 3););
    run_program(&plain_gcc, "-O2");
}

#ifdef __x86_64__
Test(export, a_build_that_fuses_products_with_sums_is_refused) {
    const toolchain clang = {"clang", AVX2_TARGET, ""};
    require_toolchain(&clang);
    export_reversal();
    STATEMENTS(float x[3] = {0}, y[3];
               EXPECT(turn(x, y, workspace(TURN_WORKSPACE_BYTES)) == TURN_BAD_BUILD););
    run_program(&clang, "-O2 -mfma -ffp-contract=fast");
}
#endif

// total += x * gain, with a gain that is small enough for the source.
static void export_counter(const char *name, double start, double gain_value) {
    frit_tensor total = frit_full(FRIT_NO_DIMS, start, FRIT_F32);
    frit_tensor gain = frit_full(FRIT_NO_DIMS, gain_value, FRIT_F32);
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(frit_zeros_like(total))};
    frit_named y = {"y", frit_clone(frit_add_(total, frit_mul(x.tensor, gain)))};
    frit_function_free(finish(trace, name, &x, 1, &y, 1, (frit_export_options){0}));
}

Test(export, state_that_was_exported_beside_other_constants_is_refused) {
    export_counter("counter", 0, 2);
    export_counter("later", 10, 2);
    export_counter("other", 10, 3);
    STATEMENTS(float x = 1, y; void *memory = workspace(COUNTER_WORKSPACE_BYTES);
               EXPECT(!counter(&x, input("out/later.state"), &y, memory) && y == 12);
               EXPECT(counter(&x, input("out/other.state"), &y, memory) == COUNTER_BAD_FILE););
    run_program(&plain_gcc, "-O1");
}

// total += sum(x * weights) + bias, as in tests/stored/export-1.
static void export_like_stored(const char *name) {
    frit_tensor weights = counting(FRIT_DIMS(1025), FRIT_F32), bias = F32S(100), total = F32S(0);
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(F32S(0))};
    frit_tensor sum = frit_sum(frit_mul(x.tensor, weights), FRIT_NO_DIMS, false);
    frit_named y = {"y", frit_clone(frit_add_(total, frit_add(sum, bias)))};
    frit_function_free(finish(trace, name, &x, 1, &y, 1, (frit_export_options){0}));
}

Test(export, stored_version_1_files_work_with_their_code_and_are_never_mixed) {
    export_like_stored("fresh");
    run_command("cp '" SOURCE_DIR "'/tests/stored/export-1/stored.* out");
    STATEMENTS(
        float x = 2, y; void *memory = workspace(STORED_WORKSPACE_BYTES + FRESH_WORKSPACE_BYTES);
        void *weights = input("out/stored.weights"), *state = input("out/stored.state");
        void *fresh_weights = input("out/fresh.weights");
        EXPECT(!stored_check_weights(weights, STORED_WEIGHTS_BYTES));
        EXPECT(!fresh_check_state(state, FRESH_STATE_BYTES));
        EXPECT(!stored(&x, weights, state, &y, memory) && y == 7 + 1049600 + 0.5f);
        EXPECT(stored(&x, fresh_weights, state, &y, memory) == STORED_BAD_FILE);
        EXPECT(fresh(&x, weights, state, &y, memory) == FRESH_BAD_FILE);
        EXPECT(!fresh(&x, fresh_weights, state, &y, memory) && y == 7 + 2 * 1049600 + 100.5f););
    run_program(&plain_gcc, "-O1");
}

// To ask what the processor can run, the default target reads a word of the compiler's own.
Test(export, objects_need_no_library_and_have_no_variables) {
    frit_function *f = export_layer("layer", 100000, 1);
    for (int named = 0; named < 2; named++) {
        run_command("gcc -O2 -fno-stack-protector -c out/layer.c && nm layer.o >symbols && "
                    "! grep -v -e ' [trT] ' -e ' U mem' -e GLOBAL_OFFSET %s symbols && "
                    "test $(grep -c ' T ' symbols) = 2 && clang++ -fsyntax-only -xc++ out/layer.h",
                    named ? "" : "-e ' U __cpu_model'");
        EXPECT_OK(frit_export(f, "layer", "out", &(frit_export_options){.target = "baseline"}));
    }
    frit_function_free(f);
}

// y = x @ (weights * 2)^T, for 13 rows of 64.
static frit_function *export_dense(const char *name, frit_tensor weights, bool plain) {
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(frit_zeros(FRIT_DIMS(13, 64), FRIT_F32))};
    frit_named y = {"y", frit_linear(x.tensor, frit_mul(weights, frit_scalar(2)), FRIT_UNDEFINED)};
    return finish(trace, name, &x, 1, &y, 1, (frit_export_options){.plain_weights = plain});
}

Test(export, prepared_weights_are_stored_once_for_all_processors_and_can_be_replaced) {
    frit_tensor x = counting(FRIT_DIMS(13, 64), FRIT_F32), expected;
    frit_tensor weights = frit_randn(FRIT_DIMS(48, 64), FRIT_F32);
    frit_function *f = export_dense("dense", weights, false);
    EXPECT_OK(frit_call(f, &x, 1, &expected, 1));
    frit_function_free(f);
    frit_function_free(export_dense("plain", weights, true));
    save("x", x);
    save("weights", weights);
    run_command(
        "mv out/dense.weights retrained && tail -c +65 out/plain.weights | cmp - weights && "
        "rm out/plain.*");
    frit_function_free(export_dense("dense", frit_zeros_like(weights), false));
    STATEMENTS(EXPECT(DENSE_WEIGHTS_BYTES == 64 + 48 * 64 * 4);
               EXPECT(!dense(input("x"), input("retrained"), output("y", 13 * 48 * 4),
                             workspace(DENSE_WORKSPACE_BYTES))););
    run_program(&plain_gcc, "-O1");
    cr_expect_leq(workload_error(load("y", expected), expected), 1e-6);
    // As on a processor without AVX-512, and on one without AVX2 either.
    for (int i = 0; i < 2; i++) {
        run_command("rm y && gcc -O1 '-D__builtin_cpu_supports(set)=%s' -I. -I'" SOURCE_DIR
                    "' main.c out/dense.c -lm -o main && ./main",
                    i ? "0" : "(sizeof(set) < 6 && __builtin_cpu_supports(set))");
        cr_expect_leq(workload_error(load("y", expected), expected), 1e-6);
    }
}

Test(export, source_is_deterministic_and_follows_the_graph) {
    frit_function_free(export_layer("layer", 100000, 1));
    run_command("mv out first");
    frit_function_free(export_layer("layer", 100000, 1));
    run_command("diff -r first out && rm -r out");
    frit_function_free(export_layer("layer", 1000000, 1));
    run_command("test $(wc -c <out/layer.c) -lt $(($(wc -c <first/layer.c) * 2))");
}

// A short carry stays in one kernel, and a long one takes a loop of kernels.
Test(export, loops_and_their_gradients_need_no_heap_and_draw_like_the_library) {
    frit_tensor expected[2][2];
    for (int i = 0; i < 2; i++) {
        frit_tensor x = frit_linspace(0, 1, i ? 3000 : 3, FRIT_F64);
        frit_function *f = compile_noisy_loop(frit_numel(x), 9);
        EXPECT_OK(frit_export(f, i ? "wide" : "narrow", "out", NULL));
        frit_manual_seed(7);
        EXPECT_OK(frit_call(f, &x, 1, expected[i], 2));
        frit_function_free(f);
        save(i ? "wide.x" : "narrow.x", x);
    }
    STATEMENTS(EXPECT(!narrow(input("narrow.x"), (uint64_t[]){7, 0}, output("0", 24),
                              output("1", 24), workspace(NARROW_WORKSPACE_BYTES))););
    STATEMENTS(EXPECT(!wide(input("wide.x"), (uint64_t[]){7, 0}, output("2", 24000),
                            output("3", 24000), workspace(WIDE_WORKSPACE_BYTES))););
    run_command("! grep -E 'alloc *\\(' out/*.c");
    run_program(&plain_gcc, "-O1");
    for (int i = 0; i < 4; i++) {
        frit_tensor right = expected[i / 2][i % 2];
        EXPECT_SAME(load((char[]){(char)('0' + i), 0}, right), right, 1e-12);
    }
}

Test(export, a_training_step_keeps_its_state_and_draws_like_the_library) {
    frit_tensor table = frit_variable(frit_ones(FRIT_DIMS(5, 3), FRIT_F32));
    frit_tensor velocity = frit_zeros_like(table), rows = I64S(4, 0, 4), gradient, loss;
    frit_scope trace = frit_trace_begin();
    frit_named in = {"rows", frit_input(rows)};
    frit_tensor picked = frit_dropout(frit_embedding(in.tensor, table), 0.25, true);
    frit_named out = {"loss", frit_sum(frit_square(picked), FRIT_NO_DIMS, false)};
    EXPECT_OK(frit_grad(out.tensor, &table, 1, &gradient));
    frit_sgd_(table, gradient, velocity, frit_scalar(0.05), &(frit_sgd_options){.momentum = 0.9});
    frit_function *f = finish(trace, "train", &in, 1, &out, 1, (frit_export_options){0});
    STATEMENTS(void *state = input("out/train.state"), *memory = workspace(TRAIN_WORKSPACE_BYTES);
               float *losses = output("losses", 16); uint64_t random[2] = {7, 0};
               EXPECT(!train_check_state(state, TRAIN_STATE_BYTES)); EXPECT(
                   train((int64_t[]){4, 5, 4}, state, random, losses, memory) == TRAIN_BAD_INDEX);
               for (int i = 0; i < 4; i++)
                   EXPECT(!train((int64_t[]){4, 0, 4}, state, random, &losses[i], memory));
               EXPECT(train_check_state(state, TRAIN_STATE_BYTES) == TRAIN_BAD_FILE);
               train_seal_state(state); EXPECT(!train_check_state(state, TRAIN_STATE_BYTES)););
    run_program(&plain_gcc, "-O1");
    frit_tensor losses = load("losses", F32S(0, 0, 0, 0));
    frit_manual_seed(7);
    for (int i = 0; i < 4; i++) {
        EXPECT_OK(frit_call(f, &rows, 1, &loss, 1));
        EXPECT_SAME(frit_select(losses, 0, i), frit_detach(loss), 1e-5);
    }
    frit_function_free(f);
}

Test(export, a_failed_parallel_kernel_returns_its_code_and_updates_nothing) {
    frit_scope trace = frit_trace_begin();
    frit_tensor example = frit_ones(FRIT_DIMS(300000), FRIT_I32);
    frit_named in[] = {{"x", frit_input(example)}, {"divisor", frit_input(example)}};
    frit_copy_(in[0].tensor,
               frit_flip(frit_floor_divide(in[0].tensor, in[1].tensor), FRIT_DIMS(0)));
    frit_function_free(
        finish(trace, "divide", in, 2, NULL, 0, (frit_export_options){.threads = 3}));
    STATEMENTS(static int32_t x[300000], divisor[300000];
               void *memory = workspace(DIVIDE_WORKSPACE_BYTES);
               for (int i = 0; i < 300000; i++) x[i] = i, divisor[i] = i == 299990 ? 0 : -2;
               EXPECT(DIVIDE_THREADS == 3 && divide(x, divisor, memory) == DIVIDE_ZERO_DIVISION);
               for (int i = 0; i < 300000; i++) EXPECT(x[i] == i); divisor[299990] = -2;
               EXPECT(!divide(x, divisor, memory));
               for (int i = 0; i < 300000; i++) EXPECT(x[299999 - i] == -((i + 1) / 2)););
    run_program(&plain_gcc, "-O1 -fopenmp");
}

Test(export, a_blocked_solve_needs_no_library_and_reports_a_singular_matrix) {
    frit_scope trace = frit_trace_begin();
    frit_named in[] = {{"a", frit_input(frit_ones(FRIT_DIMS(40, 40), FRIT_F32))},
                       {"b", frit_input(frit_ones(FRIT_DIMS(40), FRIT_F32))}};
    frit_named out = {"x", frit_solve(in[0].tensor, in[1].tensor, true)};
    frit_function_free(finish(trace, "solver", in, 2, &out, 1, (frit_export_options){0}));
    STATEMENTS(static float a[40 * 40], b[40], x[40];
               void *memory = workspace(SOLVER_WORKSPACE_BYTES);
               EXPECT(solver(a, b, x, memory) == SOLVER_BAD_MATRIX);
               for (int i = 0; i < 40; i++) a[40 * i + 39 - i] = 2, b[i] = (float)i;
               EXPECT(!solver(a, b, x, memory));
               for (int i = 0; i < 40; i++) EXPECT(2 * x[39 - i] == b[i]););
    run_program(&plain_gcc, "-O0");
}

Test(export, threads_share_a_large_copy) {
    frit_scope trace = frit_trace_begin();
    frit_named in = {"x", frit_input(frit_ones(FRIT_DIMS(600001), FRIT_U8))},
               out = {"y", in.tensor};
    frit_function_free(finish(trace, "same", &in, 1, &out, 1, (frit_export_options){0}));
    STATEMENTS(static uint8_t x[600001]; uint8_t *y = output(NULL, sizeof x);
               for (int i = 0; i < 600001; i++) x[i] = i % 241;
               EXPECT(SAME_THREADS == 8 && !same(x, y, workspace(SAME_WORKSPACE_BYTES)));
               EXPECT(memcmp(x, y, sizeof x) == 0););
    run_program(&plain_gcc, "-O1 -fopenmp");
}

// Output i is the sum of (4 i + j + 1) x[j], filled one element at a time.
static void export_tangents(const char *name, frit_jvp_layout layout) {
    frit_scope trace = frit_trace_begin();
    int count = layout == FRIT_JVP_PACKED ? 1 : 4;
    frit_tensor x = frit_input(F64S(0, 0, 0, 0)), y = frit_zeros(FRIT_DIMS(5), FRIT_F64), seeds[4],
                tangents[4];
    for (int i = 0; i < 5; i++)
        frit_copy_(frit_select(y, 0, i),
                   frit_dot(x, frit_arange(4 * i + 1, 4 * i + 5, 1, FRIT_F64)));
    frit_named in[5] = {{"x", x}}, out[5] = {{"y", y}};
    for (int i = 0; i < count; i++)
        in[i + 1].tensor = seeds[i] = frit_input(frit_zeros(FRIT_DIMS(16 / count), FRIT_F64));
    EXPECT_OK(frit_jvp_batched(&y, 1, &x, 1, seeds, 4, layout, tangents));
    for (int i = 0; i < count; i++)
        out[i + 1].tensor = tangents[i];
    frit_function_free(
        finish(trace, name, in, count + 1, out, count + 1, (frit_export_options){0}));
}

Test(export, both_layouts_of_batched_tangents_give_the_jacobian) {
    export_tangents("packed", FRIT_JVP_PACKED);
    export_tangents("separate", FRIT_JVP_SEPARATE);
    STATEMENTS(double x[] = {1, 0, 0, 2}, s[16] = {[0] = 1, [5] = 1, [10] = 1, [15] = 1};
               double y[5], z[5], t[20], u[4][5];
               EXPECT(!packed(x, s, y, t, workspace(PACKED_WORKSPACE_BYTES)));
               EXPECT(!separate(x, s, s + 4, s + 8, s + 12, z, u[0], u[1], u[2], u[3],
                                workspace(SEPARATE_WORKSPACE_BYTES)));
               for (int i = 0; i < 5; i++) EXPECT(y[i] == 12 * i + 9 && z[i] == y[i]);
               for (int k = 0; k < 20; k++)
                   EXPECT(t[k] == k % 5 * 4 + k / 5 + 1 && u[k / 5][k % 5] == t[k]););
    run_program(&plain_gcc, "-O1");
}

Test(export, the_batch_entry_takes_any_count) {
    frit_tensor table = counting(FRIT_DIMS(2000), FRIT_F32);
    frit_scope trace = frit_trace_begin();
    frit_named in[] = {{"x", frit_input(F32S(0, 0, 0))}, {"row", frit_input(I64S(0))}};
    frit_named out = {
        "y", frit_add(frit_cumsum(in[0].tensor, 0), frit_index_select(table, 0, in[1].tensor))};
    frit_function_free(
        finish(trace, "example", in, 2, &out, 1, (frit_export_options){.batch = true}));
    STATEMENTS(
        void *weights = input("out/example.weights"),
        *memory = workspace(EXAMPLE_BATCH_WORKSPACE_BYTES);
        static const size_t counts[] = {0, 1, 63, 64, 65, 30001};
        static float x[30001][3], y[30002][3]; static int64_t rows[30001];
        for (int i = 0; i < 30001; i++) x[i][0] = i, x[i][2] = 1, rows[i] = i % 2000;
        for (const size_t *count = counts; count < counts + 6; count++) {
            memset(y, 0, sizeof y);
            EXPECT(!example_batch(*count, x[0], rows, weights, y[0], memory) && y[*count][0] == 0);
            for (size_t i = 0; i < *count; i++)
                EXPECT(y[i][1] == i + i % 2000 && y[i][2] == y[i][1] + 1);
        } rows[20000] = 2000;
        EXPECT(example_batch(30001, x[0], rows, weights, y[0], memory) == EXAMPLE_BAD_INDEX););
    run_program(&plain_gcc, "-O1 -fopenmp");
}

Test(export, any_text_can_name_an_argument) {
    frit_scope trace = frit_trace_begin();
    const char *labels[] = {"int",   "workspace", "a b\\\n*/ #error ?\?/", "input0",
                            "f32x4", "memory",    "NAMES_THREADS",         "names"};
    frit_named in[COUNT_OF(labels)], out[] = {{"output1", frit_scalar(0)}, {"class", {0}}};
    for (int i = 0; i < COUNT_OF(labels); i++) {
        in[i] = (frit_named){labels[i], frit_input(F32S(0))};
        out[0].tensor = i == 5 ? out[0].tensor : frit_add(out[0].tensor, in[i].tensor);
    }
    out[1].tensor = frit_zeros(FRIT_DIMS(0, 3), FRIT_BOOL);
    frit_function_free(
        finish(trace, "names", in, COUNT_OF(labels), out, 2, (frit_export_options){0}));
    STATEMENTS(float x = 2, y; EXPECT(!names(&x, &x, &x, &x, &x, &x, &x, &x, &y, NULL,
                                             workspace(NAMES_WORKSPACE_BYTES)) &&
                                      y == 14););
    run_program(&plain_gcc, "-O0");
}

Test(export, names_that_only_resemble_reserved_ones_are_kept) {
    require_toolchain(&(toolchain){"clang", BASELINE_TARGET, ""});
    const char *const names[] = {"int8_model", "kernel3x3", "constant2d", "workspace"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        frit_scope trace = frit_trace_begin();
        frit_named in[] = {{"x_t", frit_input(F32S(0))}, {"I", frit_input(F32S(0))}};
        frit_named out = {"INT8_MAX", frit_sub(in[0].tensor, in[1].tensor)};
        frit_function_free(finish(trace, names[i], in, 2, &out, 1, (frit_export_options){0}));
    }
    run_command("grep -q 'int int8_model(const float .x_t,' out/int8_model.h");
    run_command("cat out/*.h | clang -fsyntax-only -Werror -x c++ - && "
                "gcc -fsyntax-only -Werror -include complex.h out/*.c");
}

Test(export, the_stack_does_not_grow_with_the_number_of_kernels) {
    frit_scope trace = frit_trace_begin();
    frit_named x = {"x", frit_input(frit_zeros(FRIT_DIMS(200, 200), FRIT_F32))}, y = x;
    for (int i = 0; i < 100; i++)
        y = (frit_named){"y", frit_matmul(x.tensor, y.tensor)};
    frit_function_free(finish(trace, "deep", &x, 1, &y, 1, (frit_export_options){0}));
    run_command("gcc -O1 -fopenmp -c -fstack-usage out/deep.c && "
                "test \"$(cut -f1,2 deep.su | grep ':deep[[:space:]]' | cut -f2)\" -lt 1024");
}

Test(export, the_default_target_builds_for_small_processors) {
    require_toolchain(&(toolchain){"clang", BASELINE_TARGET, ""});
    frit_function_free(export_layer("layer", 3, 1));
    run_command("for cpu in thumbv7em-none-eabihf riscv32 wasm32; do clang --target=$cpu -O1 "
                "-ffreestanding -std=c11 -Wall -Wextra -Werror -c out/layer.c || exit; done");
    run_command("clang --target=i386 -mno-sse -ffreestanding -fsyntax-only out/layer.c 2>&1 | "
                "grep -q mfpmath=sse");
}

Test(export, bad_names_and_options_are_refused_before_anything_is_written) {
    frit_function *f = export_layer("layer", 3, 1);
    const char *const malformed[] = {"", "2x", "my model", "../x", "a-b", "caf\xc3\xa9"};
    for (int i = 0; i < COUNT_OF(malformed); i++)
        EXPECT_FAILURE(frit_export(f, malformed[i], "new", NULL), FRIT_ERROR_ARGUMENT,
                       "not a C identifier");
    const char *const taken[] = {"int",       "class",   "main", "expf", "_Bool",    "f32",
                                 "exp_f32x4", "kernel0", "y0",   "std",  "uintptr_t"};
    for (int i = 0; i < COUNT_OF(taken); i++)
        EXPECT_FAILURE(frit_export(f, taken[i], "new", NULL), FRIT_ERROR_ARGUMENT,
                       "already has a meaning");
    EXPECT_FAILURE(frit_export(f, "features", "new", NULL), FRIT_ERROR_ARGUMENT, "<features.h>");
    EXPECT_FAILURE(frit_export(f, "f", "new", &(frit_export_options){.target = "sse"}),
                   FRIT_ERROR_ARGUMENT, "unknown target");
    EXPECT_FAILURE(frit_export(f, "f", "new", &(frit_export_options){.threads = -1}),
                   FRIT_ERROR_ARGUMENT, "threads");
    EXPECT_FAILURE(frit_export(NULL, "f", "new", NULL), FRIT_ERROR_ARGUMENT, "NULL");
    EXPECT_FAILURE(frit_export(f, "f", "main.c/new", NULL), FRIT_ERROR_FILE, "main.c/new");
    run_command("test ! -e new");
    frit_function_free(f);
}

Test(export, a_full_disk_leaves_the_earlier_export_whole) {
    frit_function *large = export_layer("large", 100000, 1);
    frit_function_free(export_layer("layer", 1000, 1));
    run_command("cp -r out before");
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit usual;
    cr_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    cr_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){400000, usual.rlim_max}) == 0);
    frit_status status = frit_export(large, "layer", "out", NULL);
    cr_assert(setrlimit(RLIMIT_FSIZE, &usual) == 0);
    EXPECT_FAILURE(status, FRIT_ERROR_FILE, "out/layer.weights: File too large");
    run_command("diff -r before out");
    frit_function_free(large);
}
