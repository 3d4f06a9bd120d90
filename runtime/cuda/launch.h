// Starting a program's steps, one by one or as a CUDA graph. All of it needs the GPU's lock, which
// also guards the state below.
#pragma once

#include "runtime/cuda/blas.h"
#include "runtime/device/backend.h"

enum {
    REPLAYS = 12,
    FEWEST_REPLAYED_LAUNCHES = 2,
    MOST_REPLAYED_LAUNCHES = 4096,
    MOST_GRAPH_FAILURES = 3
};

typedef struct gpu_step {
    int threads;
    int64_t shared_bytes;
    blas_call *blas; // or NULL
    bool checks;     // it has a check, or a step inside it has
    // What it starts if that is known beforehand, and otherwise more than can be replayed.
    int64_t launches, kernels;
} gpu_step;

// A parameter or an output.
typedef struct gpu_operand {
    int64_t bytes;
    bool by_value;
    bool needs_alignment;
    CUdeviceptr original; // while an aligned copy stands in for it
} gpu_operand;

// Some steps as a graph, which is right for as long as the words are the same.
typedef struct replay {
    int first, end;
    uint64_t *words;
    CUgraphExec graph;
    bool recorded; // if not, the graph is of other words, or there is none
    int64_t last_used;
} replay;

typedef struct gpu_program {
    const program *program;
    gpu_step *steps; // by number
    // These two count the steps outside any loop.
    int checked;           // steps up to and including the last one with a check
    int destructive;       // the first step that is, or the number of steps
    bool guarded;          // whether every step from there on can skip itself after a failed check
    gpu_operand *operands; // parameters, then outputs
    // This run's address or value for each operand, then the workspace, then the fault record if
    // destructive kernels are to heed it.
    uint64_t *words;
    int operand_count;
    uint64_t *cursors;
    uint64_t *arguments; // room for one launch
    void **pointers;
    replay replays[REPLAYS];
    int graph_failures; // in a row
    int64_t runs;
} gpu_program;

enum { WORD_WORKSPACE, WORD_GUARD, EXTRA_WORDS };

// Starts the outermost steps from `first` up to `end` on the ordered stream.
frit_status launch_steps(gpu *g, gpu_program *s, int first, int end);
