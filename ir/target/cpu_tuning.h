// The constants of the CPU's schedules. tuning.h says how to read a comment. The sizes of caches
// and vectors are not here but in the target.
#pragma once

enum { CACHE_LINE = 64 }; // bytes, hardware

// Tiles and tasks.
enum {
    PARALLEL_WORK = 40000,     // vector instructions, by hand: that repay waking other threads
    WANTED_TASKS = 128,        // tasks, by hand: plenty for any number of threads
    LEAST_TASK_WORK = 1 << 17, // instructions times elements, by hand: that repay taking a task
    LEAST_RUN = 64,            // elements, by hand: contiguous in a tile
    STREAMED_RUN = 512,        // elements, by hand: the same, for an array that is not in cache
    STREAMED_ROWS = 8,         // rows, by hand: that a column reduction reads at once
    MAP_VECTORS = 8,         // vectors, by hand: the least that a tile of maps has along its lanes
    SUM_VECTORS = 4,         // vectors, by hand: the same, for a tile with reductions
    LONGEST_CHAIN = 256,     // additions, by hand: to one partial result, for accuracy
    SHORTEST_CHAIN = 32,     // additions, by hand: that repay a partial result
    PARTIAL_TASKS = 32,      // tasks, by hand: enough, when each leaves a partial result
    STREAMED_OUTPUT = 12,    // times L2, by hand: an output that is stored past the caches
    STREAMED_TEMPORARY = 48, // times L2, by hand: the same, for an array that is read again
    STREAMED_PRODUCT = 1,    // times L2, measured: the same, for an output that a product makes
    PREFETCHED_ARRAY = 2,    // times L2, by hand: an array whose next tile is prefetched
    FAR_TRANSPOSE = 4,       // times L2, by hand: an array whose transposed tiles are made long
    REVISITED_QUARTERS = 3,  // quarters of L1, by hand: for what is read again, as a panel is
    SWEPT_QUARTERS = 1,      // quarters of L2, by hand: for a tile that is read once
};

// The prices by which the vector axis is chosen.
enum {
    TRANSPOSED_COST = 4, // cycles, by hand: a vector that is loaded by transposition
    FOLD_COST = 8,       // cycles, by hand: for each lane, of combining a vector's lanes
    ADD_LATENCY = 3,     // cycles, reasoned: a scalar addition that waits for the last
    FAR_STORE_LINES = 4, // cache lines, by hand: between lanes whose stores count as far apart
};
static const double LANE_ACCESS_COST = 1.5; // cycles, by hand: one lane that is moved by itself
static const double NEAR_STORE_PRICE = 1.5; // ratio, by hand: a store lane by lane, to a load
static const double FAR_STORE_PRICE = 4;    // ratio, by hand: the same, if those are far apart
static const double MEMORY_WEIGHT = 1.5; // ratio, by hand: memory's say in loop order, to scratch's

// The loops of a sweep.
enum {
    MOST_COPIES = 8,      // vectors, reasoned: in one step, for two units with a latency of four
    UNROLLED_COST = 96,   // instructions, by hand: that unrolling may grow a body to
    LATENT_COST = 24,     // instructions, by hand: a chain that outruns the processor's window
    LONG_ROW = 512,       // elements, by hand: from which several accumulators pay
    LONG_SEGMENT = 6,     // terms, by hand: a mean length from which lanes run along a segment
    LONG_SUM = 320,       // steps, by hand: from which a sum is taken in blocks, for accuracy
    SUM_BLOCK = 128,      // steps, by hand: in such a block
    MOST_BLOCK_LOOPS = 4, // levels, reasoned: of such blocks, which is enough for 2^36 steps
    SHORT_RUN = 2048,     // bytes, reasoned: half a page, too short a row for the prefetchers
    BYTES_AHEAD = 2048,   // bytes, by hand: how far ahead such rows are prefetched
    PREFETCHED_ROWS = 16, // rows, by hand: the fewest for which that is done
    STREAMED_LINES = 32, // cache lines, by hand: a row so long that its partial lines do not matter
    WIDEST_WINDOW = 7,   // elements, by hand: along one axis of a window that is written out
    MOST_WINDOW_TERMS = 27, // terms, by hand: in such a window
    MOST_WINDOW_COST = 400, // instructions, by hand: of all its terms
    LEAST_WINDOWS = 32,     // windows, by hand: that repay writing it out
};

// Contractions.
enum {
    TILE_ROWS = 6,      // rows, reasoned: of a register tile, whose sums take 3/4 of the registers
    TILE_VECTORS = 2,   // vectors, reasoned: its width with 16 registers; twice this with 32
    NARROW_ROWS = 8,    // rows, reasoned: of a register tile that is one vector wide
    SUMS_IN_FLIGHT = 8, // vectors, reasoned: fewer leave the FMA units waiting on their results
    CHUNK_ROWS = 96,    // rows, by hand: that are packed at once
    USUAL_TILE_SIDE = 256,  // elements, by hand: of a square tile of results
    BLOCK_DEPTH = 256,      // terms, by hand: that one packing covers, unless more fit L1
    LEAST_DEPTH = 96,       // terms, by hand: the same, if the rows are in cache
    NEAR_DEPTH = 128,       // terms, measured: the shortest block that gains 5% by fitting L1
    FEWEST_NEAR_ROWS = 384, // rows, measured: that gain by such blocks when they are read in place
    MOST_NEAR_ROWS = 4,     // times L2, measured: the most that those rows may take
    SHALLOW_DEPTH = 128,    // terms, by hand: so few that moving the results is much of the work
    TALL_ROWS = 1024,       // rows, by hand: of a tall tile
    TALL_COLUMNS = 64,      // columns, by hand: of a tall tile
    TALL_DEPTH = 512,       // terms, by hand: that one packing covers in a tall tile
    STRIP_VECTORS = 4,      // vectors, reasoned: in a strip, which is the widest register tile
    NEAR_STEP = 512,        // bytes, by hand: between terms of rows that are read where they lie
    LEAST_PRODUCT_WORK = 1 << 19, // multiplications, by hand: that repay taking a task
    COPY_CYCLES = 3,              // cycles, by hand: to pack a vector as it lies
    TRANSPOSE_CYCLES = 7,         // cycles, by hand: to pack it by transposition
    RESULT_TRANSPOSE_CYCLES = 5,  // cycles, by hand: to transpose a vector of results
    WIDE_PANEL = 256,      // bytes, by hand: a panel that outruns the prefetchers, coming from L2
    STEPS_AHEAD = 8,       // terms, by hand: how far ahead it is then prefetched
    LINE_STEPS_AHEAD = 16, // terms, by hand: the same for a panel that is prepacked
    FIXED_TILE_ROWS = 12,  // rows, measured: of a tile of two whole lines; 1.1 times 6 by 4
    THIN_ROWS = 16,        // rows, measured: the most that take a prepacked panel in one pass
    CACHE_WAY = 4096,      // bytes, hardware: rows this far apart all fall in one set of L1
};
static const double STREAM_CYCLES = 2;       // cycles, by hand: to fetch a vector that is prepacked
static const double LONE_VECTOR_COST = 1.25; // vectors, by hand: a panel of one, whose sums wait
// Shares of a task's time, by hand: what it may spend on packing again what another has packed.
// The first holds while threads would be idle, and each next one once the tasks have doubled.
static const double REPACKING_SHARES[] = {1, 0.06, 0.03, 0.012, 0.004, 0.004};

// Chains.
enum {
    CHAIN_UNIT = 24,              // columns, reasoned: a multiple of TILE_ROWS and NARROW_ROWS
    CHAIN_BLOCK = 2 * CHAIN_UNIT, // columns, reasoned: three arrays of a block fit L1
    TURNED_BLOCK =
        64, // columns, reasoned: of a block across the lanes, which fills the widest tile
    OPENING_DEPTH = 64,   // terms, by hand: taken at a time, where a sheet has over twice as many
    CHAIN_TASKS = 16,     // tasks, by hand: for each thread, where tasks pack their columns
    MOST_CHAIN_PARTS = 8, // tasks, by hand: that leave partial sums of the same columns
    LIMITED_SPAN = 4,     // strips, by hand: in a task, where a limit may leave few
};

// Convolutions, and the slabs that they are computed in.
enum {
    LEAST_CONVOLUTION = 1 << 17, // multiplications, by hand: that repay another layout
    FEWEST_COLUMNS = 8, // channels, by hand: of a result, that are worth the lanes by themselves
    FEWEST_POSITIONS = 128, // positions, by hand: that repay packing weights for one run
    GRADIENT_CHANNELS = 64, // channels, by hand: of each kind, in a slab of a weight's gradient
    SHORT_SUM = 64, // terms, reasoned: that take as long as moving their sum through L2 four times
    FEWEST_BAND_ROWS = 3, // rows, by hand: of windows, that take turns with the map after them
    MOST_TAPS = 1024,     // terms, by hand: of a window that each lane sums with one accumulator
    UNROLLED_TAPS = 15,   // terms, by hand: of such a window, that are written out
    NEIGHBOURS = 4,       // windows, by hand: that share their loads
    MOST_NEIGHBOURS = 8,  // windows, reasoned: the same for larger ones, to keep the FMA units busy
    SHORT_TILE_ROWS = 4,  // rows, reasoned: of the register tile for what taller ones leave over
    CROWDED_STRIDE = 512, // bytes, reasoned: whose multiples reach an eighth of L1's sets or fewer
    RESULT_CYCLES = 2,    // cycles, by hand: to store a vector of sums, after each block
    ROW_CYCLES = 4,       // cycles, by hand: to list a row
    BLOCK_CYCLES = 60,    // cycles, by hand: to start a block of a sum
    TASK_CYCLES = 400,    // cycles, by hand: to start a slab
    KERNEL_CYCLES = 4000, // cycles, by hand: to start a kernel and wait for its threads
};

// The butterflies of a Fourier transform.
enum {
    FEWEST_BUTTERFLY_LANES = 8,  // elements, by hand: of the axis that they run along
    LEAST_BUTTERFLIES = 1 << 15, // numbers, by hand: in a step that repays their code
};
// Ratios, by hand: the time of a multiplication in a tile 1, 2, 3 or 4 vectors wide, to the least.
static const double PANEL_PRICES[] = {1.4, 1.1, 1.02, 1};
static const double MAP_PRICE = 0.55;       // cycles, by hand: for each unit of a map's cost
static const double NEAR_BYTE = 1.0 / 48;   // cycles, by hand: that a byte from L2 adds
static const double FAR_BYTE = 0.2;         // cycles, measured: one core reads 10 GB/s from memory
static const double PREFETCHED_SHARE = 0.8; // ratio, by hand: of waiting for panels, that is hidden
static const double LATE_SHARE = 0.35;      // tasks, by hand: by which the last thread is late
static const double JOINING_PRICE =
    1.04; // ratio, by hand: what two products must gain by one kernel
// Multiplications of a vector, by hand. Winograd's transforms cost the first for each point and
// channel. A vector of weights costs the others: to fetch, or to transform and fetch.
static const double TRANSFORM_PRICE = 12, STEADY_WEIGHT_PRICE = 6, FRESH_WEIGHT_PRICE = 60;

// Products with packed weights.
enum {
    FEW_ROWS = 2, // rows, reasoned: that each decode the weights for less than a panel costs
    PACKED_COLUMNS = 128, // columns, by hand: the most in a tile, if preparing its input is cheap
    BYTE_COLUMNS = 384,   // columns, by hand: the same, for many rows of bytes
    BYTE_ROWS = 48,       // rows, by hand: of bytes, that pass over a block of weights in registers
    ROWS_IN_FLIGHT = 4,   // rows, reasoned: of those, whose sums fill the latency of a byte product
    MATRIX_ROWS = 32,     // rows, hardware: that two of AMX's tiles hold
    EVEN_TASKS = 2,       // tasks, by hand: for each thread, if they share out evenly
    UNEVEN_TASKS = 12,    // tasks, by hand: the same, if they may not
    BLOCKS_AHEAD = 8,     // blocks of 32 terms, by hand: how far ahead weights are prefetched
};

// Variables with limits.
enum { USUAL_SHORT = 16 }; // elements, by hand: the shortest length that schedules are chosen for

// Contractions whose long sum is taken in parts.
enum {
    GOOD_TILE = 128 * 256, // elements, by hand: of a result, that make one tile
    FEW_TILES = 4,         // tiles, by hand: with fewer, the sum is cut into at least this many
    WANTED_TILES = 32,     // tiles, by hand: of all the parts together
    SHORTEST_PART = 1024,  // terms, by hand
    LEAST_SPLIT_WORK = 1 << 22, // multiplications, by hand: that repay a second kernel
};

// Scatters that are shared by destination.
enum {
    FEWEST_DESTINATIONS = 16,  // rows, by hand: that are worth sharing
    WORTHY_ROW = 16,           // elements, by hand: a write that outweighs every thread's reading
    MOST_SCATTER_TASKS = 1024, // tasks, by hand
    LISTED_WRITES = 512,       // writes, by hand: that are looked through at once
    WRITES_AHEAD = 4,          // writes, by hand: how far ahead their rows are prefetched
};

// Recurrences inside one kernel.
enum {
    INTERLEAVED_VECTORS = 4, // vectors, reasoned: whose steps fill the latency of an operation
    INTERLEAVED_SIZE = 600,  // instructions, by hand: that interleaving may grow a step to
    FAR_ROW = 512,  // bytes, by hand: between one step's rows and the next's, that need prefetching
    ROWS_AHEAD = 8, // steps, by hand: how far ahead they are prefetched
};

// General kernels.
enum {
    GENERAL_COUNT =
        4096, // elements, reasoned: more than any step, tile or block that tests a count
    GENERAL_EXTENT = 256, // elements, by hand: what any axis that is not short is priced as
    GENERAL_SLOWDOWN = 4, // ratio, by hand: what a product may lose by keeping its usual way round
};

// The C compiler.
enum { LONG_BLOCK = 400 }; // lines, by hand: in which gcc's scheduling only spills registers
