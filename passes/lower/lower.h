// Lowering, in two walks over the graph. Going backwards, each node learns where its value is
// wanted: by which stage, at which index, under which guard. That is a site. Going forwards, each
// site gets its expression. This file is about one site; passes/lower/cut.c runs the walks.
#pragma once

#include "passes/stage/stage.h"

typedef struct site {
    struct site *next; // of the same node
    ref node;
    struct stage_builder *builder;
    double weight;            // how many times it is evaluated
    const expr *guard;        // where this is false the index may be out of range
    const expr *const *index; // one for each axis
    bool is_scattered;        // a gather along the last axis reads it, so its loads go lane by lane
    VEC(struct site *) operands;
    const expr *detail; // a view's own guard; a gather's stand-in for the index that it reads
    const expr *value;
} site;

// A stage whose expressions are still to come.
typedef struct stage_builder {
    stage *stage;
    int number, size, inputs;
    VEC(site *) roots; // for each result its value, and then any factor
    site *begin, *end, *position;
    int64_t limit, stride;      // of the axis that those index
    struct stage_builder *next; // for the same node, to run later
} stage_builder;

typedef struct node_facts {
    int users;
    bool is_output, feeds_reduction;
    bool is_stored;       // an OP_STORED says so
    bool is_changed;      // a scatter or an update starts from it
    bool is_of_matrices;  // it is a batch of matrix products, or a map of one
    const node *slab;     // an OP_SLAB of it
    bool follows_slab;    // it is computed from one with no loops between
    int64_t source_count; // the elements of the largest array that it is computed from
    double cost;          // of computing one element from stored values
    uint64_t short_axes;  // those where unrolling would share work or settle a choice
    site *sites;
    array *array; // if it is stored
    stage_builder *builders;
    array **operands; // of a call
} node_facts;

typedef struct lowering {
    pool *pool;
    const graph *graph;
    cut_options options;
    node_facts *facts;
    const bool *lost;     // by node: a check that an earlier cut folded away, and so must be stored
    const bool *decoding; // by node, from decoding_nodes
    map sites, wanted;
    int builders, stand_ins;
} lowering;

// Whether the node needs loops of its own, and so can only be a stage.
bool needs_loops(const lowering *l, ref r);
// How many terms each element of a reduction, contraction or running sum has.
int64_t term_count(const graph *g, ref r);
// Whether `elements` are enough, or fixed enough, to make code that is special to a short axis.
bool worth_unrolling(const lowering *l, int64_t elements);
// These two are from the facts of the operands of `r`.
bool is_of_matrices(const lowering *l, ref r);
uint64_t find_short_axes(const lowering *l, ref r);

// A site that is its node's own, for computing it in its stage.
site *site_new(lowering *l, ref r, const site *user, const expr *const *index, const expr *guard);
// The site of `r` at `index`, for `user`'s stage and with its weight.
site *site_request(lowering *l, ref r, const site *user, const expr *const *index,
                   const expr *guard);
// Requests what `s` needs to compute its value in place.
void site_open(lowering *l, site *s);
// Sets its value from theirs, or from the node's array.
void site_compute(lowering *l, site *s);
void site_load(lowering *l, site *s);

const expr *flat_index(pool *p, const type *t, const expr *const *index);
// Where a view with `map` reads `operand`, for its element at `index`. Returns the guard.
const expr *map_index(pool *p, const view_axis *map, const type *operand, int rank,
                      const expr *const *index, const expr **mapped);
// A contraction operand's index, given one for each label.
void label_index(const uint8_t *labels, int rank, const expr *const *by_label, const expr **index);
// The size of each label of a contraction that the result lacks, and 0 for the others.
void summed_labels(const graph *g, const node *n, int64_t size[MAX_LABELS]);
const expr *clamp_index(pool *p, const expr *index, int64_t highest);
op combining_op(op reduction);
const expr *random_bits(pool *p, const expr *seed, const expr *counter, const expr *position);
