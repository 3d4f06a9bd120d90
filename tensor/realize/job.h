// A job is the pending graph below some roots, with everything decided that the plan cache must
// know: what is stored, what is a parameter, and which parameters may be overwritten.
#pragma once

#include "runtime/cache/graph_key.h"
#include "runtime/program/program.h"
#include "tensor/storage/storage.h"

// A graph with more pending values than this is run in pieces.
enum { MAX_JOB_VALUES = 32768 };
// A value of this many elements is not stored if that can be helped.
enum { HUGE_ELEMENTS = 1 << 24 };

typedef struct entry {
    value *value;
    int uses;      // its references that end with the job, or are from other entries
    bool stored;   // it is an output
    bool shares;   // it is an alias, and takes the memory of what lies under it
    bool repeated; // some of the work that leads to it has been done before, and not kept
    bool survives; // something can still reach it after the job
    bool replaced; // an output may overwrite it
    bool live;     // it is in the graph
    value *viewed; // if it is a view that reaches kernels as a pointer into this stored value
    int number;    // its place among the live entries, or that of its operand if it is the same
    int parameter; // if it is one
    int output;    // if it is one
} entry;

typedef struct parameter {
    type type;
    value *value;   // stored, or a scalar
    int64_t offset; // in bytes, from the start of the value
} parameter;

typedef struct job {
    arena *arena;
    device device;
    entry *entries; // operands first; `value.position` finds a value's until the next walk
    int count;
    parameter *parameters;
    int parameter_count;
    value **outputs;
    int *replaces;
    int output_count;
    bool only_moves; // it computes nothing: it fills and copies
    int64_t largest; // the elements in its largest entry
} job;

// Walks the pending values below `roots`, once no other thread is storing any of them.
walk walk_pending(value *const *roots, int count);

// The job for the walk `w` of `roots`. The pending writes of `storages` end with it.
job *job_new(const walk *w, device d, value *const *roots, int root_count, storage *const *storages,
             int storage_count);
graph *job_graph(const job *j);

// A hash of all that the graph of `j`, and its `replaces`, depend on.
plan_key job_key(const job *j, uint64_t settings);
