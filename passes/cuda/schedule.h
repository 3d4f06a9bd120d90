// A GPU schedule: the decisions that turn a group into kernels, as plain data. method.h has the
// steps that choose one and that emit it, and in between it can be printed, stored or changed.
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

// In the order in which they are tried.
typedef enum cuda_kind {
    CUDA_ATTENTION,   // two contractions, and the softmax between them
    CUDA_CHAIN,       // any other chain, such as attention's gradient
    CUDA_LIBRARY,     // a large plain product, by cuBLASLt
    CUDA_PRODUCT,     // any other large contraction
    CUDA_CUMULATIVE,  // running sums of long rows
    CUDA_SORT,        // a sort of long rows
    CUDA_OVERWRITE,   // a long scatter, as three others that need no order
    CUDA_TRANSPOSING, // maps that read an array across its rows
    CUDA_TEAMS,       // everything else
    CUDA_KIND_COUNT,
} cuda_kind;

// Of a block that multiplies tiles. Sizes are powers of two.
typedef struct multiplier_shape {
    bool tensor_cores;
    bool narrow;       // operands stay in the dtype that they are stored in
    int rows, columns; // of the tile of results; in attention, queries by keys
    int resident;      // as in gpu_launch
} multiplier_shape;

typedef struct product_shape {
    multiplier_shape block;
    int depth;     // terms in one pair of operand tiles
    int64_t steps; // pairs that one block takes. If that is not all, it leaves a partial result
} product_shape;

typedef struct cumulative_shape {
    int threads;
    int64_t tiles; // that one block takes of its row, which needs no more blocks than `threads`
} cumulative_shape;

typedef struct transposing_shape {
    int side;  // of the square in shared memory
    int width; // neighbours that a thread stores at once
} transposing_shape;

// Each point of the grid goes to a team, whose members share the loops inside that point. A team of
// one is a plain elementwise kernel; a team of neighbours reduces a row; and a team whose members
// are a warp apart reduces columns.
typedef struct team_shape {
    int stages; // the group's first so many; the rest follow in other kernels
    // thread = (row * members + member) * columns + column. All are powers of two.
    int threads, members, columns;
    int width, repeats;  // a team has `repeats` runs of `width` neighbouring points
    int inner_width;     // the most neighbours inside a point that a member takes at once
    int unrolled;        // the most such runs that it has in hand; 0 for a plain loop
    int64_t splits;      // blocks that share each point
    int64_t most_blocks; // only where stages reduce the grid, and teams loop over its points
} team_shape;

typedef struct cuda_schedule {
    cuda_kind kind;
    union {
        multiplier_shape attention; // or any other chain
        product_shape product;
        cumulative_shape cumulative;
        int64_t sort_chunk; // elements that one block sorts: a power of two
        transposing_shape transposing;
        team_shape teams;
    };
} cuda_schedule;

// One line.
void cuda_schedule_print(text *out, const cuda_schedule *s);
