// A run starts its steps and returns. It waits only for the verdict of its checks, if it has any,
// and even then keeps the GPU busy with the steps up to the first destructive one.
//
// Kernels move 16 bytes at a time, but a view may start at any element. Such an argument is rare,
// so it is copied to an aligned place instead of every kernel having a second version.
#include "runtime/cuda/run.h"

#include "base/integer.h"
#include "runtime/cuda/launch.h"
#include "runtime/cuda/pool.h"
#include "runtime/host/counters.h"
#include "runtime/host/settings.h"

#include <string.h>

enum { SHARED_WITHOUT_ASKING = 48 << 10 };

static void release_state(void *object) {
    gpu_program *s = object;
    gpu *g;
    if (gpu_enter(s->program->device.index, &g) != FRIT_OK)
        return;
    if (s->checked)
        verdict_await(g); // the fault record may point at this program's checks
    for (int i = 0; i < REPLAYS; i++)
        if (s->replays[i].graph)
            driver.cuGraphExecDestroy(s->replays[i].graph);
    for (int i = 0; i < s->program->launch_count; i++)
        if (s->steps[i].blas)
            blas_free(s->steps[i].blas);
    gpu_leave(g, FRIT_OK);
}

static void describe_operands(arena *a, gpu_program *s, const graph *g) {
    s->operand_count = g->params.count + g->outputs.count;
    s->operands = NEW_ARRAY(a, gpu_operand, s->operand_count);
    for (int i = 0; i < g->params.count; i++) {
        const node *n = node_at(g, g->params.at[i]);
        s->operands[i] =
            (gpu_operand){.bytes = type_bytes(&n->type), .by_value = n->param.by_value};
    }
    for (int i = 0; i < g->outputs.count; i++)
        s->operands[g->params.count + i].bytes = type_bytes(type_at(g, g->outputs.at[i]));
    s->words = NEW_ARRAY(a, uint64_t, s->operand_count + EXTRA_WORDS);
    for (int i = 0; s->program->launch_count >= FEWEST_REPLAYED_LAUNCHES && i < REPLAYS; i++)
        s->replays[i].words = NEW_ARRAY(a, uint64_t, s->operand_count + EXTRA_WORDS);
}

static void require_alignment(gpu_program *s, home h) {
    if (h.kind == HOME_PARAM || h.kind == HOME_OUTPUT)
        s->operands[h.at + (h.kind == HOME_OUTPUT ? s->program->param_count : 0)].needs_alignment =
            true;
}

static void describe_kernel(arena *a, gpu_program *s, const step *source, gpu_step *out) {
    const kernel *k = source->kernel;
    *out = (gpu_step){.threads = k->gpu->threads,
                      .shared_bytes = k->scratch_bytes,
                      .checks = k->checks.count > 0,
                      .launches = 1,
                      .kernels = 1};
    if (source->kind == STEP_LIBRARY) {
        out->blas = NEW(a, blas_call);
        out->blas->product = *k->gpu->product;
    }
    for (int i = 0; i < k->arguments.count; i++)
        if (gpu_needs_alignment(k->gpu, k->arguments.at[i].array))
            require_alignment(s, source->homes[i]);
}

// The steps of its body have been described. A loop that reads a flag cannot be replayed.
static void describe_loop(gpu_program *s, const step *loop, gpu_step *out) {
    int64_t too_many = MOST_REPLAYED_LAUNCHES + 1;
    int64_t passes = loop->home_count ? too_many : min64(loop->passes, too_many);
    vec_each (inner, &loop->body) {
        const gpu_step *part = &s->steps[inner->number];
        out->checks |= part->checks;
        out->launches = min64(out->launches + passes * part->launches, too_many);
        out->kernels = min64(out->kernels + passes * part->kernels, too_many);
    }
    out->launches = loop->home_count ? too_many : out->launches;
    vec_each (c, &loop->cursors) {
        require_alignment(s, c->base[0]);
        require_alignment(s, c->base[1]);
    }
}

static void describe_steps(arena *a, gpu_program *s, const step_vec *steps) {
    vec_each (source, steps) {
        gpu_step *out = &s->steps[source->number];
        describe_steps(a, s, &source->body);
        if (source->kernel)
            describe_kernel(a, s, source, out);
        else if (source->kind == STEP_LOOP)
            describe_loop(s, source, out);
        else
            out->launches = 1;
    }
}

// A kernel may be shared with programs that need more, so it is allowed all that there is.
static frit_status ready_steps(gpu *g, gpu_program *s) {
    for (int i = 0; i < s->program->launch_count; i++) {
        if (s->steps[i].blas)
            TRY(blas_prepare(g, s->steps[i].blas));
        if (s->steps[i].shared_bytes > SHARED_WITHOUT_ASKING)
            TRY(WITH_ROOM(g, DRIVER(cuFuncSetAttribute, s->program->launches[i].entry,
                                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    (int)g->target.l1_bytes)));
    }
    return FRIT_OK;
}

static frit_status try_library_calls(gpu *g, const step_vec *steps) {
    vec_each (s, steps) {
        TRY(try_library_calls(g, &s->body));
        if (s->kind != STEP_LIBRARY)
            continue;
        blas_call call = {.product = *s->kernel->gpu->product};
        frit_status status = blas_prepare(g, &call);
        blas_free(&call);
        TRY(status);
    }
    return FRIT_OK;
}

// Running out of memory is no refusal, since the choice of kernels decides a result's last bits.
bool cuda_library_refuses(arena *a, int index, const plan *source) {
    gpu *g;
    arena_require(a, gpu_enter(index, &g));
    frit_status status = gpu_leave(g, try_library_calls(g, &source->steps));
    if (status == FRIT_ERROR_MEMORY)
        arena_require(a, status);
    return status != FRIT_OK;
}

void cuda_prepare(program *p, const plan *source) {
    arena *a = &p->arena;
    gpu_program *s = p->state = NEW(a, gpu_program);
    *s = (gpu_program){.program = p, .destructive = p->steps.count, .guarded = true};
    s->steps = NEW_ARRAY(a, gpu_step, p->launch_count);
    describe_operands(a, s, source->graph);
    describe_steps(a, s, &source->steps);
    for (int i = 0; i < p->steps.count; i++) {
        const step *outer = &p->steps.at[i];
        if (s->steps[outer->number].checks)
            s->checked = i + 1;
        if (outer->destructive && i < s->destructive)
            s->destructive = i;
        s->guarded &= i < s->destructive || outer->kind == STEP_KERNEL;
    }
    s->cursors = NEW_ARRAY(a, uint64_t, p->cursor_count);
    s->arguments = NEW_ARRAY(a, uint64_t, p->most_arguments);
    s->pointers = NEW_ARRAY(a, void *, p->most_arguments + 3);
    arena_defer(a, release_state, s);
    gpu *g;
    arena_require(a, gpu_enter(p->device.index, &g));
    arena_require(a, gpu_leave(g, ready_steps(g, s)));
}

static frit_status reserve_workspace(gpu *g, int64_t bytes) {
    if (bytes <= g->workspace_bytes)
        return FRIT_OK;
    if (g->workspace)
        block_give(g, g->workspace, g->workspace_bytes);
    g->workspace = 0;
    g->workspace_bytes = 0;
    TRY(block_take(g, bytes, &g->workspace));
    g->workspace_bytes = bytes;
    return FRIT_OK;
}

static void gather_words(gpu_program *s, void *const *params, void *const *outputs) {
    int param_count = s->program->param_count;
    for (int i = 0; i < s->operand_count; i++) {
        void *address = i < param_count ? params[i] : outputs[i - param_count];
        s->words[i] = s->operands[i].by_value ? 0 : (uint64_t)address;
        if (s->operands[i].by_value)
            memcpy(&s->words[i], address, (size_t)s->operands[i].bytes);
    }
}

// Operands at one address and of one size are an update in place, and move together.
static frit_status align_operand(gpu *g, gpu_program *s, int operand) {
    CUdeviceptr original = s->words[operand], copy;
    int64_t bytes = s->operands[operand].bytes;
    TRY(block_take(g, bytes, &copy));
    for (int i = 0; i < s->operand_count; i++)
        if (!s->operands[i].by_value && s->words[i] == original && s->operands[i].bytes == bytes) {
            s->words[i] = copy;
            s->operands[i].original = original;
        }
    return WITH_ROOM(g, DRIVER(cuMemcpyDtoDAsync_v2, copy, original, (size_t)bytes, g->stream));
}

static frit_status restore_operands(gpu *g, gpu_program *s, frit_status status) {
    for (int i = s->operand_count - 1; i >= 0; i--) {
        gpu_operand *operand = &s->operands[i];
        if (!operand->original)
            continue;
        if (status == FRIT_OK && i >= s->program->param_count)
            status = DRIVER(cuMemcpyDtoDAsync_v2, operand->original, s->words[i],
                            (size_t)operand->bytes, g->stream);
        block_give(g, s->words[i], operand->bytes);
        for (int j = 0; j <= i; j++)
            if (s->words[j] == s->words[i])
                s->operands[j].original = 0;
    }
    return status;
}

static frit_status start_steps(gpu *g, gpu_program *s) {
    int count = s->program->steps.count;
    if (s->checked && g->verdict.state != VERDICT_FAILED)
        g->verdict.state = VERDICT_UNREAD;
    bool deferred = frit_cuda_get_deferred_checks() && s->guarded;
    s->words[s->operand_count + WORD_GUARD] = deferred ? g->verdict.record : 0;
    if (deferred || g->verdict.state == VERDICT_CLEAN)
        return launch_steps(g, s, 0, count);
    TRY(launch_steps(g, s, 0, s->checked));
    TRY(verdict_request(g));
    TRY(launch_steps(g, s, s->checked, s->destructive));
    TRY(verdict_report(g));
    return launch_steps(g, s, s->destructive, count);
}

static frit_status start(gpu *g, gpu_program *s) {
    TRY(gpu_order(g));
    TRY(reserve_workspace(g, s->program->workspace_bytes));
    s->words[s->operand_count + WORD_WORKSPACE] = s->program->workspace_bytes ? g->workspace : 0;
    s->runs++;
    for (int i = 0; i < s->operand_count; i++)
        if (s->operands[i].needs_alignment && s->words[i] % GPU_VECTOR_BYTES)
            TRY(align_operand(g, s, i));
    return start_steps(g, s);
}

frit_status cuda_run(program *p, void *const *params, void *const *outputs) {
    gpu *g;
    gpu_program *s = p->state;
    TRY(interrupt_check());
    TRY(gpu_enter(p->device.index, &g));
    counter_add_bytes(p->workspace_bytes);
    gather_words(s, params, outputs);
    g->running = true;
    frit_status status = restore_operands(g, s, start(g, s));
    g->running = false;
    counter_add_bytes(-p->workspace_bytes);
    return gpu_leave(g, status);
}
