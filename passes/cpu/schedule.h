// A CPU schedule: the decisions that turn a group into a kernel, as plain data. choose.h makes one
// and emit.h turns it into statements, so in between it can be printed, stored or changed.
#pragma once

#include "base/text.h"
#include "passes/stage/stage.h"

typedef enum cpu_kind {
    CPU_TILES,   // maps and reductions, a tile of the grid at a time
    CPU_PRODUCT, // the same, with the tiles cut for a contraction
    CPU_STRIPS,  // a strip of rows goes through narrow contractions
    CPU_CHAIN,   // the same, a block of columns at a time, as in attention: see chain_choice.h
    CPU_SCATTER, // each task owns a range of destinations
} cpu_kind;

enum { NO_AXIS = -1, UNDECIDED = -2 };

// What suits a sweep's loops depends on where the sweeps before it have put their results. So
// choosing leaves these UNDECIDED. Emitting settles those that still are, or that cannot be done.
typedef struct loops_choice {
    int axis;   // the variable that runs across lanes, or NO_AXIS for scalar code
    int copies; // vectors in one step of its loop: a power of two up to MOST_COPIES
} loops_choice;

typedef struct product_choice {
    bool second_across;     // the second factor is the panel, which runs across lanes
    int tile_rows, vectors; // of the register tile
    int block_depth;        // terms of the sum that one packing covers
    int chunk_rows;         // rows that are packed at once: a multiple of tile_rows and NARROW_ROWS
    // Emitting sets these for a factor that cannot well be read where it lies.
    bool packs_panel, packs_rows;
    bool prepacked; // the panel is read from a prepared copy: see panels.h
} product_choice;

typedef struct packed_choice {
    enum { PACKED_FLOATS, PACKED_BYTES, PACKED_INTEGERS } method; // by what the input is
    int vectors;      // of columns that are in registers at once
    int panel_blocks; // of 32 terms, that are decoded at once for many rows of floats
} packed_choice;

typedef struct sweep_choice {
    enum { SWEEP_LOOPS, SWEEP_PRODUCT, SWEEP_SORT, SWEEP_PACKED } kind;
    union {
        loops_choice loops;
        product_choice product;
        packed_choice packed;
    };
} sweep_choice;

typedef struct scatter_choice {
    int64_t destinations; // that one task owns
    int listed;           // writes that are looked through at once
    int ahead;            // how many writes ahead their rows are prefetched
} scatter_choice;

// A kernel that does its work only for some limits of grid variable `var`, and leaves the others to
// other kernels. All zero for one that serves every length.
enum { BAND = 4, LAST_BAND = 62 };
typedef struct served_lengths {
    int var;
    uint64_t bands; // bit b is for the lengths that round up to b * BAND; the last, for all longer
} served_lengths;

typedef struct cpu_schedule {
    cpu_kind kind;
    int lanes;
    bool parallel;
    bool general;           // see general.h
    scatter_choice scatter; // CPU_SCATTER has this, and the other kinds have what follows

    int rank;                     // of the grid
    int64_t size[MAX_STAGE_VARS]; // of a tile
    int64_t span[MAX_STAGE_VARS]; // of a task: a multiple of the tile's, and more only if reduced
    int strip; // the variable of the grid that lanes run along in every sweep, or NO_AXIS
    served_lengths serves;
    int stage_count, sweep_count;
    uint8_t sweep_of[MOST_STAGES]; // for each stage of the group
    int block;                     // of a chain: the columns that are taken at a time
    bool columns_across;           // whether those are across the lanes, for want of rows
    uint8_t pass_of[MOST_STAGES];  // and the pass of each stage
    sweep_choice sweeps[];
} cpu_schedule;

// A line for the kernel, and one for each sweep. Variables are named as in the generated source.
void cpu_schedule_print(text *out, const cpu_schedule *s);
