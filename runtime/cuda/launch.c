// A program that runs again is replayed as a graph, which costs one launch however many kernels it
// has. Addresses and scalars are part of a graph, but the pool hands out the same few addresses in
// turn. So the latest few sets of them are remembered, and one that comes back gets a graph.
#include "runtime/cuda/launch.h"

#include <string.h>

static uint64_t word_at(const gpu_program *s, home h) {
    if (h.kind == HOME_WORKSPACE)
        return s->words[s->slot_count + WORD_WORKSPACE] + (uint64_t)h.at;
    return s->words[h.at + (h.kind == HOME_OUTPUT ? s->program->param_count : 0)];
}

// The driver reads as many bytes of each word as the parameter has, and those come first.
static frit_status launch_kernel(gpu *g, gpu_program *s, int index, CUstream stream) {
    static const int64_t no_sizes;
    const launch *l = &s->program->launches[index];
    const gpu_step *step = &s->steps[index];
    uint64_t guard = index >= s->destructive ? s->words[s->slot_count + WORD_GUARD] : 0;
    uint64_t fault = l->check_count ? g->verdict.record : guard;
    void **pointer = s->pointers;
    for (int i = 0; i < l->argument_count; i++)
        *pointer++ = &s->arguments[i];
    *pointer++ = (void *)(l->size_count ? l->sizes : &no_sizes);
    *pointer++ = &fault;
    *pointer = (void *)&l->checks;
    return DRIVER(cuLaunchKernel, l->entry, (unsigned)l->tasks, 1, 1, (unsigned)step->threads, 1, 1,
                  (unsigned)step->shared_bytes, stream, s->pointers, NULL);
}

static frit_status launch_step(gpu *g, gpu_program *s, int index, CUstream stream) {
    const launch *l = &s->program->launches[index];
    for (int i = 0; i < l->argument_count; i++)
        s->arguments[i] = word_at(s, l->homes[i]);
    if (s->steps[index].blas)
        return blas_run(g, s->steps[index].blas, s->arguments, stream);
    if (l->entry)
        return launch_kernel(g, s, index, stream);
    return DRIVER(cuMemcpyDtoDAsync_v2, s->arguments[0], s->arguments[1], (size_t)l->activity.bytes,
                  stream);
}

static frit_status launch_each(gpu *g, gpu_program *s, int first, int end, CUstream stream) {
    for (int i = first; i < end; i++)
        TRY(launch_step(g, s, i, stream));
    return FRIT_OK;
}

static frit_status launch_timed(gpu *g, gpu_program *s, int first, int end) {
    TRY(gpu_finish(g));
    for (int i = first; i < end; i++) {
        int64_t start = clock_now();
        TRY(launch_step(g, s, i, g->stream));
        TRY(gpu_finish(g));
        profiler_record(&s->program->launches[i].activity, start);
    }
    return FRIT_OK;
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
    frit_status status = launch_each(g, s, r->first, r->end, g->capture);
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
    size_t key_bytes = (size_t)(s->slot_count + EXTRA_WORDS) * sizeof(uint64_t);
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

frit_status launch_steps(gpu *g, gpu_program *s, int first, int end) {
    if (profiler_active())
        return launch_timed(g, s, first, end);
    replay *r = end - first >= FEWEST_REPLAYED_STEPS ? recall(s, first, end) : NULL;
    if (!r)
        return launch_each(g, s, first, end, g->stream);
    if (!r->recorded)
        TRY(record_replay(g, s, r));
    return DRIVER(cuGraphLaunch, r->graph, g->stream);
}
