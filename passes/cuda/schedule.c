// Printing a GPU schedule.
#include "passes/cuda/schedule.h"

#include <inttypes.h>

static void print_multiplier(text *out, const char *name, const multiplier_shape *s) {
    text_printf(out, "%s, tile %d x %d, %s, %d resident", name, s->rows, s->columns,
                s->tensor_cores ? "tensor cores" : "FMA", s->resident);
}

static void print_teams(text *out, const team_shape *s) {
    text_printf(
        out, "teams of %d in %d threads, %d apart, %d x %d points each, %d x %d elements in hand",
        s->members, s->threads, s->columns, s->repeats, s->width, s->unrolled ? s->unrolled : 1,
        s->inner_width);
    if (s->splits > 1)
        text_printf(out, ", %" PRId64 " blocks a point", s->splits);
    if (s->most_blocks)
        text_printf(out, ", at most %" PRId64 " blocks", s->most_blocks);
}

void cuda_schedule_print(text *out, const cuda_schedule *s) {
    text_put(out, "schedule: ");
    switch (s->kind) {
    case CUDA_ATTENTION: print_multiplier(out, "attention", &s->attention); break;
    case CUDA_CHAIN: print_multiplier(out, "chain", &s->attention); break;
    case CUDA_LIBRARY: text_put(out, "library"); break;
    case CUDA_PRODUCT:
        print_multiplier(out, "product", &s->product.block);
        text_printf(out, ", %" PRId64 " steps of %d terms", s->product.steps, s->product.depth);
        break;
    case CUDA_CUMULATIVE:
        text_printf(out, "cumulative, %d threads, %" PRId64 " tiles a block", s->cumulative.threads,
                    s->cumulative.tiles);
        break;
    case CUDA_SORT: text_printf(out, "sort, chunks of %" PRId64, s->sort_chunk); break;
    case CUDA_OVERWRITE: text_put(out, "overwrite"); break;
    case CUDA_TRANSPOSING:
        text_printf(out, "transposing, squares of %d, stores of %d", s->transposing.side,
                    s->transposing.width);
        break;
    case CUDA_TEAMS: print_teams(out, &s->teams); break;
    case CUDA_KIND_COUNT: break;
    }
    text_put(out, "\n");
}
