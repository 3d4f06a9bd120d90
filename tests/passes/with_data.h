// Data for a graph that a test has built.
#pragma once

#include "base/map.h"
#include "tests/support/random_graph.h"

// Floats are multiples of 1/16 between -1 and 1, and integers are from 0 to below `indices`.
static inline sample with_data(graph *g, int64_t indices) {
    sample s = {.graph = g};
    uint64_t state = 1;
    vec_each (param, &g->params) {
        const type *t = type_at(g, *param);
        char *data = arena_alloc(g->arena, (size_t)type_bytes(t), 1);
        for (int64_t i = 0; i < type_count(t); i++) {
            state = hash_mix(state, 0);
            scalar value = {.i = (int64_t)(state >> 8) % indices};
            if (dtype_is_float(t->dtype))
                value.f = (double)((int)(state >> 8 & 31) - 16) / 16;
            scalar_store(t->dtype, data + i * dtype_size(t->dtype), value);
        }
        vec_push(g->arena, &s.params, data);
    }
    vec_each (output, &g->outputs)
        vec_push(g->arena, &s.replaces, -1);
    return s;
}
