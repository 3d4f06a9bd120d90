// Each access votes for its variables with its bytes, and for the shorter stride with more of them.
#include "passes/cuda/space.h"

#include "base/integer.h"
#include "ir/loop/index.h"
#include "ir/loop/rewrite.h"

typedef struct ballot {
    double nearness[MAX_STAGE_VARS], contiguous[MAX_STAGE_VARS];
    int narrowest[MAX_STAGE_VARS];
} ballot;

// A store counts for more than a load, because a scattered one cannot be mended by a cache.
static void vote(ballot *b, const stage *s, const array *a, const expr *index, double weight,
                 uint64_t vars) {
    int size = dtype_size(a->dtype);
    double bytes = weight * size * (double)stage_count(s, index->vars);
    each_bit (v, vars & index->vars) {
        int64_t stride = i_stride(index, v);
        stride = stride == IRREGULAR ? 2 : max64(abs64(stride), 1);
        b->nearness[v] += bytes / (double)stride;
        if (stride > 1)
            continue;
        b->contiguous[v] += bytes;
        b->narrowest[v] = b->narrowest[v] ? (int)min64(b->narrowest[v], size) : size;
    }
}

static space elect(const ballot *b, const stage *s, uint64_t vars) {
    space result = {.count = stage_count(s, vars)};
    each_bit (v, vars & stage_vars(s)) {
        int at = result.rank++;
        for (; at > 0 && b->nearness[result.var[at - 1]] > b->nearness[v]; at--)
            result.var[at] = result.var[at - 1];
        result.var[at] = v;
    }
    for (int i = 0; i < result.rank; i++)
        result.extent[i] = s->extent[result.var[i]];
    if (result.rank) {
        result.contiguous = b->contiguous[space_last(&result)];
        result.narrowest = b->narrowest[space_last(&result)];
    }
    return result;
}

space space_of(stage *const *stages, int count, uint64_t vars) {
    ballot b = {0};
    for (int i = 0; i < count; i++)
        vec_each (use, &stages[i]->accesses)
            vote(&b, stages[i], use->array, use->index, use->load ? 1 : 1.25,
                 vars & stage_vars(stages[i]));
    return elect(&b, stages[0], vars);
}

space space_for(pool *p, const stage *s, const expr *value, uint64_t vars) {
    ballot b = {0};
    expr_vec all = expr_list(p, &value, 1);
    vec_each (e, &all)
        if ((*e)->kind == X_LOAD)
            vote(&b, s, (*e)->array, (*e)->in[0], 1, vars & stage_vars(s));
    return elect(&b, s, vars);
}

void space_locate(pool *p, const space *s, const expr *position, const expr **at) {
    int64_t stride = 1;
    for (int i = s->rank - 1; i >= 0; stride *= s->extent[i--])
        at[s->var[i]] = i ? i_digit(p, position, stride, s->extent[i]) : i_div(p, position, stride);
}

int space_width(const space *s, int most) {
    int64_t extent = s->rank ? s->extent[s->rank - 1] : 1;
    return (int)min64(most, extent & -extent);
}
