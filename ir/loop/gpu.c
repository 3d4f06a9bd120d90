// Questions about a GPU kernel's statements.
#include "ir/loop/gpu.h"

#include "base/map.h"

static bool moves(const stmt *s, gpu_kind kind) { return s->kind == S_GPU && s->gpu->kind == kind; }

// The same for an element and for a run of neighbours that starts there.
static uint64_t element_key(const expr *index, int offset) {
    bool has_constant = index->kind == X_AFFINE || index->kind == X_CONST;
    uint64_t key = hash_mix(0, (uint64_t)((has_constant ? index->value.i : 0) + offset));
    if (!has_constant)
        return hash_mix(hash_mix(key, (uint64_t)index->id), 1);
    for (int i = 0; i < index->arity; i++)
        key = hash_mix(hash_mix(key, (uint64_t)index->in[i]->id), (uint64_t)index->factor[i]);
    return key;
}

// Goes backwards, so that each load meets the stores that follow it.
static bool block_reads_ahead(arena *a, const stmt *block, const array *to, const array *from) {
    map stored = {0};
    for (int at = block->body.count - 1; at >= 0; at--) {
        const stmt *s = block->body.at[at];
        int count = moves(s, GPU_LOAD) || moves(s, GPU_STORE) ? s->gpu->count : 1;
        const expr *read = s->kind == S_LET && s->value->array == from ? s->value->in[0]
                           : s->from.array == from                     ? s->from.index
                                                                       : NULL;
        for (int i = 0; i < count; i++) {
            if (s->to.array == to)
                map_slot(a, &stored, element_key(s->to.index, i));
            if (read && !map_find(&stored, element_key(read, i)))
                return false;
        }
    }
    return true;
}

bool gpu_reads_ahead(arena *a, const kernel *k, const array *to, const array *from) {
    stmt_vec all = stmt_list(a, k->body);
    vec_each (block, &all)
        if (!block_reads_ahead(a, *block, to, from))
            return false;
    return !k->gpu->product;
}
