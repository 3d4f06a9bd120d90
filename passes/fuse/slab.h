// Slabs: fusion for stages that read their neighbours, as the layers of a convolutional network do.
// A *slab* is a tile of the last stage, such as a few rows of an image. Each stage before it
// computes, into scratch, the box of its array that this slab needs. The boxes of neighbouring
// slabs may overlap, so some work is repeated, and in return nothing but the last array goes to
// memory.
//
// If the last stage is a product, a slab may also be a part of its sum. One task then takes those
// parts in order.
//
// slab.c chooses the stages that share a kernel, slab_link.c works out how each reads the one
// before, and slab_tile.c finds the boxes and the size of a slab.
#pragma once

#include "ir/target/target.h"
#include "passes/stage/stage.h"

// A contraction whose second factor is packed in panels, as [outer variables][terms][lanes].
typedef struct panel_product {
    int lane;
    int tile_rows, vectors; // of a register tile, which may take a panel in several strips
    uint64_t rows, outer;   // the result's variables that the panels lack, and their others
    // The sum is taken in blocks. A block has all of `inner`, and `piece` of variable `split`.
    uint64_t inner;
    int split;
    int64_t piece;
} panel_product;

// The digits of an array's addresses that its reader takes as one number.
typedef struct slab_axis {
    int64_t stride, extent;
    int var;          // the writer's for the highest digit, or -1 if that is unrolled
    int64_t inner;    // the extent of the lower digits
    const expr *read; // the least position that the reader wants, or NULL if it could be any
    int64_t spread;   // how much further its other loads go
    bool is_plain;    // it needs no division
} slab_axis;

typedef struct slab_stage {
    stage *stage;
    panel_product product;            // of a contraction
    int lane;                         // of a reduction: the variable that runs across lanes
    const stage *reader;              // the only one, if this could be kept in scratch
    VEC(slab_axis) axes;              // then of its array, innermost first
    const struct slab_stage *packing; // what makes a product's panels, if they could be in scratch
    int place;                        // among the groups
} slab_stage;

// The values from step * task + low to step * task + high, where `task` counts slabs along variable
// `var` of the last stage. With NO_TASK they are the same in every slab.
enum { NO_TASK = -1 };
typedef struct extent_box {
    int var;
    int64_t step, low, high;
} extent_box;

enum {
    LONGEST_RUN_OF_STAGES = 12,
    MOST_SLAB_PRODUCTS = 2,
    MOST_SLAB_STAGES = LONGEST_RUN_OF_STAGES + MOST_SLAB_PRODUCTS
};

typedef struct slab {
    int count;
    const slab_stage *stages[MOST_SLAB_STAGES]; // writers before readers
    int64_t size[MAX_STAGE_VARS];               // along each variable of the last stage
    extent_box boxes[MOST_SLAB_STAGES][MAX_STAGE_VARS];
    int lanes;
    bool parallel;
} slab;

// NULL if `s` cannot be part of a slab.
slab_stage *slab_stage_of(pool *p, stage *s, const target *t);
// Makes `reader` that of `s`, if it reads the array in a way that scratch allows.
void slab_link(pool *p, slab_stage *s, const stage *reader);

// Sets everything but the stages, and returns the cycles that it expects the kernel to take.
double slab_choose_size(slab *s, const target *t, int threads);
// The variables of the last stage, slowest first. Those of its sum come last, within a task.
void slab_task_order(const slab *s, int *order);

static inline const stage *slab_last(const slab *s) { return s->stages[s->count - 1]->stage; }
static inline int64_t box_size(extent_box b) { return b.high - b.low + 1; }
