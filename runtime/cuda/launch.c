// A program that runs again is replayed as a graph, which costs one launch however many kernels it
// has. Addresses and scalars are part of a graph, but the pool hands out the same few addresses in
// turn. So the latest few sets of them are remembered, and one that comes back gets a graph.
// A graph only saves time: if one cannot be made, the steps are started one by one.
#include "runtime/cuda/launch.h"

#include "runtime/cuda/pool.h"
#include "runtime/host/counters.h"
#include "runtime/host/settings.h"

#include <string.h>

typedef struct launcher {
    gpu *gpu;
    gpu_program *program;
    CUstream stream;
    bool timed, recording;
} launcher;

static uint64_t word_at(const gpu_program *s, home h) {
    if (h.kind == HOME_CURSOR)
        return s->cursors[h.at];
    if (h.kind == HOME_WORKSPACE)
        return s->words[s->operand_count + WORD_WORKSPACE] + (uint64_t)h.at;
    return s->words[h.at + (h.kind == HOME_OUTPUT ? s->program->param_count : 0)];
}

// The driver reads as many bytes of each word as the parameter has, and those come first.
static frit_status launch_kernel(gpu *g, gpu_program *s, const step *source, CUstream stream) {
    static const int64_t no_sizes;
    const launch *l = &s->program->launches[source->number];
    const gpu_step *shape = &s->steps[source->number];
    uint64_t guard = source->destructive ? s->words[s->operand_count + WORD_GUARD] : 0;
    uint64_t fault = l->check_count ? g->verdict.record : guard;
    void **pointer = s->pointers;
    for (int i = 0; i < source->home_count; i++)
        *pointer++ = &s->arguments[i];
    *pointer++ = (void *)(l->size_count ? l->sizes : &no_sizes);
    *pointer++ = &fault;
    *pointer = (void *)&l->checks;
    return DRIVER(cuLaunchKernel, l->entry, (unsigned)l->tasks, 1, 1, (unsigned)shape->threads, 1,
                  1, (unsigned)shape->shared_bytes, stream, s->pointers, NULL);
}

static frit_status start_step(const launcher *l, const step *source) {
    gpu_program *s = l->program;
    for (int i = 0; i < source->home_count; i++)
        s->arguments[i] = word_at(s, source->homes[i]);
    if (source->kind == STEP_LIBRARY)
        return blas_run(l->gpu, s->steps[source->number].blas, s->arguments, l->stream);
    if (source->kind == STEP_KERNEL)
        return launch_kernel(l->gpu, s, source, l->stream);
    if (s->arguments[0] == s->arguments[1])
        return FRIT_OK;
    return DRIVER(cuMemcpyDtoDAsync_v2, s->arguments[0], s->arguments[1], (size_t)source->bytes,
                  l->stream);
}

static frit_status launch_step(void *context, const step *source) {
    const launcher *l = context;
    int64_t start = l->timed ? clock_now() : 0;
    TRY(l->recording ? start_step(l, source) : WITH_ROOM(l->gpu, start_step(l, source)));
    counter_add(FRIT_COUNTER_KERNELS, source->kind != STEP_COPY && !l->recording);
    if (l->timed) {
        TRY(gpu_finish(l->gpu));
        profiler_record(&l->program->program->launches[source->number].activity, start);
    }
    return FRIT_OK;
}

// After a failed check, kernels go on with harmless values, with which a loop might never end.
static frit_status read_flag(const launcher *l, home flag, bool *value) {
    gpu *g = l->gpu;
    TRY(DRIVER(cuMemcpyDtoHAsync_v2, value, word_at(l->program, flag), sizeof *value, l->stream));
    TRY(gpu_finish(g));
    TRY(verdict_report(g));
    if (l->program->checked)
        g->verdict.state = VERDICT_UNREAD;
    return FRIT_OK;
}

static frit_status launch_pass(void *context, const step *loop, int64_t done, bool *again) {
    const launcher *l = context;
    uint64_t *moved = l->program->cursors + loop->first_cursor;
    vec_each (c, &loop->cursors)
        *moved++ = word_at(l->program, cursor_home(c, done)) + (uint64_t)cursor_offset(c, done);
    *again = done < loop->passes;
    if (*again && loop->home_count)
        TRY(read_flag(l, loop->homes[0], again));
    return l->recording ? FRIT_OK : interrupt_check();
}

static frit_status launch_each(launcher l, int first, int end) {
    static const step_visitor launching = {launch_step, launch_pass};
    return steps_walk(l.program->program->steps.at + first, end - first, &launching, &l);
}

static frit_status adopt_graph(replay *r, CUgraph graph) {
    CUgraphExecUpdateResultInfo details;
    if (r->graph && driver.cuGraphExecUpdate_v2(r->graph, graph, &details) == CUDA_SUCCESS)
        return FRIT_OK;
    if (r->graph)
        driver.cuGraphExecDestroy(r->graph);
    r->graph = NULL;
    return DRIVER(cuGraphInstantiateWithFlags, &r->graph, graph, 0);
}

static frit_status record_replay(gpu *g, gpu_program *s, replay *r) {
    CUgraph graph = NULL;
    TRY(DRIVER(cuStreamBeginCapture_v2, g->capture, CU_STREAM_CAPTURE_MODE_RELAXED));
    frit_status status =
        launch_each((launcher){g, s, g->capture, .recording = true}, r->first, r->end);
    CUresult ended = driver.cuStreamEndCapture(g->capture, &graph);
    if (status == FRIT_OK)
        status = driver_status(ended, "cuStreamEndCapture");
    if (status == FRIT_OK)
        status = adopt_graph(r, graph);
    if (graph)
        driver.cuGraphDestroy(graph);
    r->recorded = status == FRIT_OK;
    return status;
}

// The replay of these steps with this run's words. If there is none, the stalest is made into one.
static replay *recall(gpu_program *s, int first, int end) {
    size_t key_bytes = (size_t)(s->operand_count + EXTRA_WORDS) * sizeof(uint64_t);
    replay *stalest = s->replays;
    for (replay *r = s->replays; r < s->replays + REPLAYS; r++) {
        if (r->first == first && r->end == end && memcmp(r->words, s->words, key_bytes) == 0) {
            r->last_used = s->runs;
            return r;
        }
        stalest = r->last_used < stalest->last_used ? r : stalest;
    }
    *stalest = (replay){first, end, stalest->words, stalest->graph, .last_used = s->runs};
    memcpy(stalest->words, s->words, key_bytes);
    return NULL;
}

// False if nothing was started. If the context is ruined, the first step will say so.
static bool launch_replay(gpu *g, gpu_program *s, replay *r) {
    bool started = (r->recorded || WITH_ROOM(g, record_replay(g, s, r)) == FRIT_OK) &&
                   WITH_ROOM(g, DRIVER(cuGraphLaunch, r->graph, g->stream)) == FRIT_OK;
    s->graph_failures = started ? 0 : s->graph_failures + 1;
    return started;
}

frit_status launch_steps(gpu *g, gpu_program *s, int first, int end) {
    if (profiler_active()) {
        TRY(gpu_finish(g));
        return launch_each((launcher){g, s, g->stream, .timed = true}, first, end);
    }
    int64_t launches = 0, kernels = 0;
    for (int i = first; i < end; i++) {
        launches += s->steps[s->program->steps.at[i].number].launches;
        kernels += s->steps[s->program->steps.at[i].number].kernels;
    }
    bool repays = launches >= FEWEST_REPLAYED_LAUNCHES && launches <= MOST_REPLAYED_LAUNCHES;
    replay *r = repays && s->graph_failures < MOST_GRAPH_FAILURES ? recall(s, first, end) : NULL;
    if (!r || !launch_replay(g, s, r))
        return launch_each((launcher){g, s, g->stream}, first, end);
    counter_add(FRIT_COUNTER_KERNELS, kernels);
    return FRIT_OK;
}
