// What the loop IR has on a GPU alone. A kernel's body is the work of one thread, so nothing in it
// is varying; its `tasks` are blocks, and its scratch is a block's shared memory. The statements
// here are the few that threads do together, or that move more than one element.
//
// An X_AFFINE with a constant term has no S_LET: the same sum without it has.
#pragma once

#include "ir/loop/loop.h"

enum { VAR_BLOCK = VAR_FIRST_TASK, VAR_THREAD = VAR_END_TASK };
enum { WARP = 32, GPU_VECTOR_BYTES = 16 };

// A warp's tensor-core tile has this many rows and columns, and 32 bytes of depth.
enum { MMA_ROWS = 16, MMA_COLUMNS = 8, MMA_DEPTH_BYTES = 32 };

// Fields that gpu_stmt lacks are those of the S_GPU statement that holds it.
typedef enum gpu_kind {
    GPU_BARRIER,
    // One aligned access to `count` neighbours, where `guard` holds. A load is the S_LET of its
    // `elements`, which start at `from`. A store writes its `elements` from `to` on or, if `op` is
    // not OP_COUNT, combines them atomically with what is there.
    GPU_LOAD,
    GPU_STORE,
    // Combines the local `target` by `op` over each `count` threads that are `stride` apart in a
    // warp, and leaves all of them with the result. Both are powers of two; whole warps take part.
    GPU_FOLD,
    // Replaces the local `target` by the sum of those of the threads before it in its warp.
    GPU_PREFIX_SUM,
    // Adds a product to a warp's `count` by `runs` f32 tiles. Each thread has 4 elements of each,
    // in the registers `to`: two neighbours in row lane / 4 from column lane % 4 * 2, and the two
    // that are 8 rows lower. `from` holds the left operand's rows and `panel` the right one's
    // columns, both in shared memory, `row_stride` apart. f32 operands are rounded to TF32.
    GPU_MMA,
} gpu_kind;

typedef struct gpu_stmt {
    gpu_kind kind;
    op op;
    int count, stride, runs;
    const expr *const *elements;
} gpu_stmt;

// A batch of matrices in one of a kernel's arguments. All sizes count elements.
typedef struct gpu_matrix {
    int argument;
    frit_dtype dtype;
    bool column_major;
    int64_t offset, leading, batch_stride;
} gpu_matrix;

// result[rows, columns] = left[rows, depth] * right[depth, columns], with a row-major result.
typedef struct gpu_product {
    int64_t batches, rows, columns, depth;
    gpu_matrix left, right, result;
    bool tf32;
} gpu_product;

typedef struct gpu_launch {
    const expr *block, *thread; // the variables VAR_BLOCK and VAR_THREAD
    int threads;                // in a block
    int resident;     // if not 0, registers are rationed so that this many blocks fit together
    bool fixed_tiles; // where things lie in its scratch does not follow the sizes
    VEC(const array *) registers;
    VEC(const array *) aligned; // the arguments that must start at a multiple of 16 bytes
    const gpu_product *product; // if set, cuBLASLt does the work and the body is empty
} gpu_launch;

static inline bool gpu_needs_alignment(const gpu_launch *launch, const array *a) {
    for (int i = 0; i < launch->aligned.count; i++)
        if (launch->aligned.at[i] == a)
            return true;
    return false;
}

// Whether `a` has the same shape at any size. An index into it needs only its terms' S_LETs.
static inline bool gpu_is_tile(const gpu_launch *launch, const array *a) {
    return a->space == SPACE_REGISTERS || (a->space == SPACE_SCRATCH && launch->fixed_tiles);
}

// Whether each element of `from` is read only by the thread that then writes that element of `to`,
// so that the two may be the same memory.
bool gpu_reads_ahead(arena *a, const kernel *k, const array *to, const array *from);
