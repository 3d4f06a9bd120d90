// The constants of lowering and fusion, which are the same for every target. Those of schedules are
// in cpu_tuning.h and gpu_tuning.h.
//
// In all three tables a comment gives the unit, then how the value was arrived at, then what it
// decides. Each is one of:
//     hardware   a fact about the processor, or a limit of its compiler or libraries
//     reasoned   follows from such facts, as the comment says; not measured
//     by hand    a judgement, of which only the order of magnitude is meant; not measured
//     measured   the fastest of those tried on one AVX-512 server processor
// The benchmarks in docs/performance.md measure the CPU's values as a whole, on one processor.
//
// Most of these values can change the order of a sum, and so the last bits of a result.
#pragma once

// What bounds a stage and a kernel, so that compiling stays quick.
enum {
    MAX_STAGE_SIZE = 3000,  // instructions, by hand: a stage's code. A kernel may have twice this
    LARGEST_OP = 24,        // instructions, by hand: the most that one operation counts towards it
    PRODUCT_SIZE = 1200,    // instructions, by hand: what a contraction counts towards it
    MAX_STAGE_INPUTS = 200, // values, by hand: a stage's arguments. A kernel may have twice this
    ARRAY_INPUTS = 4,       // values, by hand: what an array counts towards that
    MOST_STAGES = 96,       // stages, by hand: in one group
    MOST_SITES = 256,       // sites, by hand: at which one node is inlined
    DEEPEST_INDEX = 12,     // levels, by hand: of an index through which a node is inlined
};

// Inlining and unrolling. Costs are comparable with those in the table of primitives.
enum {
    LOAD_COST = 4,            // vector instructions, by hand: reading a stored value
    STORE_COST = 8,           // vector instructions, by hand: storing one
    SCATTERED_COST = 4,       // ratio, by hand: of work at gathered positions to the same in order
    WIDE_BROADCAST = 4,       // ratio, by hand: past which what is broadcast counts as in cache
    MEMORY_STORE_COST = 32,   // vector instructions, by hand: the same, beyond the nearest cache
    UNCACHED_ARRAY = 1 << 15, // elements, reasoned: more than that holds
    TRIVIAL_COST = 2,         // vector instructions, by hand: work that is always repeated
    COSTLY_SCALAR = 128,      // vector instructions, by hand: past which a shared scalar is stored
    CUMULATIVE_COST = 24, // vector instructions, by hand: a step of a running sum, which is scalar
    SHORT_AXIS = 8,       // elements, by hand: a reduction that is written out, or an unrolled axis
    MOST_UNROLLED = 64,   // results, by hand: of one map
    WORTH_UNROLLING = 1024, // elements, by hand: that repay code which is special to a short axis
    PACKED_REUSE = 256, // rows, reasoned: that one packing of the other factor serves, as in a tile
    SMALL_ARRAY = 1024, // elements, by hand: copied by a kernel and not by a step of the plan
    LITTLE_PART = 8,    // ratio, by hand: of an array to what is read of it before it is changed
    LEAST_SAVING = 16,  // ratio, by hand: of a loop to the most that a limit worth having can save
    PACKED_COST = 6, // vector instructions, reasoned: decoding a packed weight and waiting for it
    SMALL_PRODUCT = 4096, // multiplications, by hand: below which a contraction is a plain sum
};

// Fusion.
enum {
    SMALL_WORK = 1 << 18, // instructions times elements, by hand: a launch outweighs any tuning
    SLIGHT = 32,          // ratio, by hand: work too small to change a contraction's tiles for
    FEWEST_TILES = 4,     // tiles, by hand: that a large group must have, for threads to share
    STREAM_RUN = 256,     // elements, by hand: in a row, that keep the prefetchers going
    CACHED_RUN = 32,      // elements, reasoned: in a row, that fill two of the widest vectors
    MANY_ROWS = 64,       // rows, reasoned: more than the prefetchers follow at once
    STREAMED_WEIGHT = 4,  // times L1, by hand: a matrix that a vector is unlikely to find in cache
    NARROW_PRODUCT = 128, // elements, by hand: the width of a factor that every strip reads in full
    PRODUCT_ROWS = 32,    // rows, by hand: the fewest in such a strip
};

// Maps that are computed again for their late readers.
enum {
    FAR_PRODUCTS = 2,     // contractions, by hand: between two readers, that make the second late
    RECOMPUTED_COST = 64, // vector instructions, reasoned: as long as a trip to memory and back
};

// Sheets, which fusion computes again rather than store.
enum {
    MOST_SHEET_STAGES = 32,     // stages, by hand: of a sheet and its sinks
    WIDEST_SHEET_FACTOR = 1024, // elements, reasoned: a strip of such rows fills a quarter of a MB
    LONG_SHEET = 4,             // ratio, by hand: of its columns to the depth that it is made with
    VAST_SHEET = 16,            // ratio, by hand: the same for both its sides, if it has no batch
    ROW_MAP_SIZE = 200,         // instructions, by hand: of a map of its rows that a chain takes in
    ROW_MAP_ACCESSES = 12,      // accesses, by hand: of the same
    CHEAP_MASK = 24,            // vector instructions, by hand: of a mask that is not worth storing
};

// Recurrences.
enum {
    CHEAP_BRANCH = 1024, // instructions times elements, by hand: a branch that is better as selects
    WRITTEN_OUT_AXIS = 4,     // elements, by hand: an axis too short to be a variable of the grid
    MOST_POINT_VALUES = 256,  // elements, by hand: that one point carries and stacks
    MOST_POINT_READS = 12000, // operands, by hand: that lowering one point's step may look at
    STEP_OVERHEAD = 150,      // instructions, by hand: of a pass through a loop of the plan
    STAGE_OVERHEAD = 15,      // instructions, by hand: of starting and ending a reduction in it
    TAPE_BYTES =
        64 << 20,    // bytes, by hand: of a tape, past which only some of its carries are kept
    SHORT_TAPE = 16, // steps, by hand: that are all kept, however large their carries
    HOISTED_BYTES = 64 << 20, // bytes, by hand: that batching work over all the steps may cost
    COSTLY_FUNCTION = 12, // vector instructions, by hand: that are worth batching to fill vectors
    MANY_STEPS = 64,      // steps, by hand: that repay a kernel for it
    USUAL_STEPS = 16,     // steps, by hand: assumed of a conditional recurrence
    UNINTERRUPTED_WORK = 1 << 30, // vector instructions, reasoned: a few tenths of a second
    FEWEST_STEPS = 64, // steps, by hand: that a kernel takes at a time, however long they are
    PATIENCE = 16,     // ratio, by hand: how much longer it may run if its steps are bounded
};
