// The constants of the GPU's schedules. tuning.h says how to read a comment. Nothing here has been
// measured on a GPU, singly or as a whole.
#pragma once

enum {
    BLOCK_THREADS = 256, // threads, by hand: in the usual block
    RECURRENCE_THREADS =
        64,              // threads, by hand: in a block of points, so that few blocks still spread
    MOST_THREADS = 1024, // threads, hardware: in any block
    BUSY_THREADS = 1024, // threads, reasoned: half or more of what a multiprocessor can hold
    SHARED_BYTES = 48 << 10, // bytes, reasoned: for a block that leaves room for others
    FEW_POINTS = 16384, // iterations, by hand: below which a launch costs more than any schedule
    THREAD_CHAIN = 256, // terms, by hand: that one thread may add up in a row, for accuracy
    WIDEST_RUN = 8,     // elements, reasoned: that a thread moves at once, which is 16 bytes of f16
    MOST_PARAMETERS = 4096 / 8 - 4, // values, hardware: that fit a kernel's 4096 bytes of them
};

// Teams.
enum {
    MOST_CODE = 12000,     // instructions, by hand: of one thread, after unrolling
    MOST_TOTALS = 16,      // values, by hand: running results of one thread
    WORTH_A_LAUNCH = 32,   // runs, by hand: of one thread, past which a second kernel pays
    IN_FLIGHT = 4,         // runs, by hand: that a looping thread loads before it uses any
    WARP_ROW = 512,        // elements, by hand: the longest row that is left to one warp
    REUSING_POINTS = 512,  // points, by hand: from which a team takes several that share loads
    REUSING_WIDTH = 4,     // points, by hand: that it then takes
    SERIAL_SHARE = 64,     // iterations, by hand: of a member alone, in a kernel of several passes
    HELD_ELEMENTS = 8,     // elements, by hand: of a row, that a member holds if it can
    MOST_HELD = 16,        // elements, by hand: at most; twice this in the largest blocks
    HELD_WORDS = 96,       // registers, reasoned: for rows, of the 255 that a thread may have
    HELD_WORDS_LARGE = 72, // registers, reasoned: the same, of the 128 in a block of 512 threads
    HELD_WORDS_LARGEST = 32, // registers, reasoned: the same, of the 64 in a block of 1024
};

// Contractions.
enum {
    TILED_POINTS = 1 << 16, // multiplications, by hand: up to which teams do a contraction
    LARGEST_TILE = 128,     // lines, reasoned: of a tile of f32, which is 64 sums for each thread
    SMALLEST_TILE = 16,     // lines, reasoned: one for each thread of a side; twice on tensor cores
    FILLING_TILE = 32,      // lines, by hand: that a tile shrinks to, to fill the GPU
    TILE_DEPTH = 16,        // terms, by hand: in a pair of operand tiles; half in the largest
    WARPS_ACROSS = 4,       // warps, by hand: along a tile's columns on tensor cores
    SHORTEST_SPLIT = 256,   // terms, by hand: for each block, when several share a tile
    LONGEST_SPLIT = 4096,   // terms, by hand: past which one chain would lose too many digits
    SIMPLE_FACTORS = 8,     // instructions, by hand: that need next to no registers
    CROWDED_SUMS = 256, // bytes, reasoned: of sums, half the registers of a thread in two blocks
    LARGE_PRODUCT = 1 << 26, // multiplications, by hand: from which cuBLASLt is asked
    DEEP_PRODUCT = 512,      // terms, by hand: beside which storing the sums costs little
    MOST_BATCHES = 65535,    // matrices, reasoned: in one call, as a grid's outer axes are limited
};

// Attention.
enum {
    WIDEST_HEAD = 256,               // elements, reasoned: whose sums still fit registers
    ROOM_FOR_TWO_BLOCKS = 110 << 10, // bytes, reasoned: half of sm_90's shared memory
    FMA_SUM_BYTES = 128,             // bytes, by hand: of one thread's sums; twice on tensor cores
    TALL_STRIPS = 4,                 // blocks a multiprocessor, by hand: that the tallest must make
};
// Queries by keys, by hand: the tiles to try, best first.
static const int ATTENTION_TILES[][2] = {{128, 64}, {128, 32}, {64, 64},
                                         {64, 32},  {32, 32},  {16, 16}};
// The same for other chains, which have more tiles in shared memory at once.
static const int CHAIN_TILES[][2] = {{64, 64}, {64, 32}, {32, 32}, {16, 16}};

// Running sums, sorts, scatters and transposes.
enum {
    SHORT_CUMULATIVE = 32, // elements, by hand: a row that one thread sums
    MANY_COLUMNS = 4096,   // columns, by hand: that fill the GPU with one thread each
    CUMULATIVE_RUN = 4, // elements, reasoned: that a thread sums at once, which is 16 bytes of f32
    TILES_IN_CHUNK = 4, // tiles, by hand: the fewest for which a row is cut
    CHUNKS_TO_FILL = 4, // blocks a multiprocessor, by hand: that cutting rows aims for
    SHORT_SORT = 64,    // elements, by hand: a row that is sorted by counting
    LONGEST_CHUNK = 2048, // elements, reasoned: whose keys and positions fit half of SHARED_BYTES
    SHORT_SCATTER = 64,   // writes, by hand: that one thread does in order
    MANY_LINES = 32768,   // lines, by hand: of a scatter, that fill the GPU with one thread each
    SHORTEST_SIDE = 16,   // elements, by hand: of an array that is worth transposing
    SQUARE_SIDE = 32,     // elements, reasoned: a warp's width; twice this for simple maps
    SIMPLE_MAPS = 200,    // instructions, by hand: the most that such maps have
};
