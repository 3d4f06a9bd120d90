// Streams, events and graphs. A stream is a queue that runs only as far as someone waits for, an
// event is a place in a queue, and a graph is a queue that is kept.
#include "internal.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_QUEUED = 64, MOST_STREAMS = 64 };

typedef struct work {
    struct work *next;
    void (*run)(void *data);
    size_t bytes;
    _Alignas(16) char data[];
} work;

struct CUgraph_st {
    work *first, *last;
};

struct CUgraphExec_st {
    struct CUgraph_st steps;
};

struct CUstream_st {
    struct CUgraph_st queue;
    CUcontext context;
    long queued, done;
    CUgraph capture;
    CUstreamCaptureMode mode;
    bool spoiled;
};

struct CUevent_st {
    CUstream stream;
    long place;
};

static struct CUstream_st streams[MOST_STREAMS]; // each GPU's default one comes first
static int stream_count = MOST_GPUS;
static _Thread_local CUstreamCaptureMode thread_mode;

static CUstream resolve(CUstream stream) {
    if ((uintptr_t)stream > (uintptr_t)CU_STREAM_PER_THREAD)
        return stream;
    streams[current_context()->ordinal].context = current_context();
    return &streams[current_context()->ordinal];
}

static CUresult append(CUgraph list, void (*run)(void *), const void *data, size_t bytes) {
    work *added = malloc(sizeof *added + bytes);
    if (!added)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *added = (work){.run = run, .bytes = bytes};
    memcpy(added->data, data, bytes);
    *(list->first ? &list->last->next : &list->first) = added;
    list->last = added;
    return CUDA_SUCCESS;
}

static void clear(CUgraph list) {
    for (work *w; (w = list->first); free(w))
        list->first = w->next;
}

static void run_until(void *data) {
    const struct CUevent_st *until = data;
    for (CUstream s = until->stream; s && s->done < until->place; s->done++) {
        work *w = s->queue.first;
        s->queue.first = w->next;
        if (!ruined())
            w->run(w->data);
        free(w);
    }
}

CUresult enqueue(CUstream stream, void (*run)(void *data), const void *data, size_t bytes) {
    stream = resolve(stream);
    if (stream->context != current_context())
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult result = append(stream->capture ? stream->capture : &stream->queue, run, data, bytes);
    stream->queued += result == CUDA_SUCCESS && !stream->capture;
    run_until(&(struct CUevent_st){stream, stream->queued - MOST_QUEUED});
    return result;
}

CUresult finish_stream(CUstream stream) {
    stream = resolve(stream);
    if (stream->capture)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    stand_in.waits++;
    run_until(&(struct CUevent_st){stream, stream->queued});
    return ruined();
}

void finish_everything(void) {
    for (int i = 0; i < stream_count; i++)
        run_until(&(struct CUevent_st){&streams[i], streams[i].queued});
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER();
    if (stream_count == MOST_STREAMS || flags > CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    *stream = &streams[stream_count++];
    (*stream)->context = current_context();
    return CUDA_SUCCESS;
}

// Its work still runs, but no more can be added.
CUresult cuStreamDestroy(CUstream stream) {
    ENTER();
    stream->context = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    ENTER();
    *context = resolve(stream)->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER_UNSAFELY();
    return finish_stream(stream);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    ENTER();
    (void)flags;
    return (*event = calloc(1, sizeof **event)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER();
    *event = (struct CUevent_st){resolve(stream), resolve(stream)->queued};
    return event->stream->context == current_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER_UNSAFELY();
    stand_in.waits++;
    run_until(event);
    return ruined();
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    ENTER();
    return flags ? CUDA_ERROR_INVALID_VALUE : enqueue(stream, run_until, event, sizeof *event);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode old = thread_mode;
    thread_mode = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

bool spoil_captures(void) {
    bool any = false;
    for (int i = 0; i < stream_count && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL; i++)
        if (streams[i].capture && streams[i].mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
            any = streams[i].spoiled = true;
    return any;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    ENTER();
    if (resolve(stream) != stream || stream->capture || mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    stream->mode = mode;
    stream->spoiled = false;
    return (stream->capture = calloc(1, sizeof *stream->capture)) ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    ENTER();
    stream = resolve(stream);
    if (!stream)
        return CUDA_ERROR_INVALID_HANDLE;
    *status = stream->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

// A capture ends even if it has failed.
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    __attribute__((cleanup(leave))) const CUresult entered = enter(__func__);
    *graph = stream->capture;
    stream->capture = NULL;
    if (!*graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (entered == CUDA_SUCCESS && !stream->spoiled)
        return CUDA_SUCCESS;
    cuGraphDestroy(*graph);
    *graph = NULL;
    return entered ? entered : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

static CUresult copy_steps(CUgraph to, CUgraph from) {
    CUresult result = CUDA_SUCCESS;
    clear(to);
    for (const work *w = from->first; w && result == CUDA_SUCCESS; w = w->next)
        result = append(to, w->run, w->data, w->bytes);
    return result;
}

CUresult cuGraphInstantiate(CUgraphExec *made, CUgraph graph, unsigned long long flags) {
    ENTER();
    (void)flags;
    return (*made = calloc(1, sizeof **made)) ? copy_steps(&(*made)->steps, graph)
                                              : CUDA_ERROR_OUT_OF_MEMORY;
}

// Only a graph of the same steps may take the place of another.
CUresult cuGraphExecUpdate(CUgraphExec old, CUgraph graph, CUgraphExecUpdateResultInfo *details) {
    ENTER();
    const work *a = old->steps.first, *b = graph->first;
    for (; a && b && a->run == b->run; b = b->next)
        a = a->next;
    details->result =
        a || b ? CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED : CU_GRAPH_EXEC_UPDATE_SUCCESS;
    return a || b ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : copy_steps(&old->steps, graph);
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
    ENTER();
    CUresult result = CUDA_SUCCESS;
    stand_in.graph_launches++;
    for (const work *w = graph->steps.first; w && result == CUDA_SUCCESS; w = w->next)
        result = enqueue(stream, w->run, w->data, w->bytes);
    return result;
}

CUresult cuGraphDestroy(CUgraph graph) {
    clear(graph);
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec graph) { return cuGraphDestroy(&graph->steps); }
