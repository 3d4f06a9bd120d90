// A structure depends on the graph of the tangents and on the integers that it reads, and is looked
// up by a hash of those. The lock guards the ones that are kept.
#include "tensor/transform/sparsity.h"

#include "base/integer.h"
#include "ir/graph/recurrence.h"
#include "passes/derive/differentiate.h"
#include "passes/sparsity/colour.h"
#include "passes/sparsity/find.h"
#include "tensor/record/record.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

typedef struct analysis {
    recorded *r;
    bool is_symmetric;
    const graph *tangents; // its parameters are those of the snapshot, and then the seeds
    const void **known;
    pattern pattern;
    compression compression;
    const char *description;
} analysis;

static void derive_tangents(arena *a, void *context) {
    (void)a;
    analysis *s = context;
    graph *g = s->r->f.g;
    int count = s->r->snapshot->params.count;
    ref *seeds = stand_ins(g, s->r->inputs, s->r->input_count);
    ref *tangents = forward_mode(&s->r->f, per_mark(s->r, seeds));
    fill_zeros(g, tangents, s->r->f.outputs, s->r->f.output_count);
    ref *inputs = refs_join(g, g->params.at, count, seeds, s->r->input_count);
    s->tangents = subgraph_extract(
        &(subgraph){g, inputs, count + s->r->input_count, tangents, s->r->f.output_count});
}

static void read_integers(analysis *s, assumptions *assumed) {
    const value_vec *params = &s->r->snapshot->params;
    const bool *needed = graph_needed(operation_arena(), s->tangents);
    s->known = NEW_ARRAY(operation_arena(), const void *, s->tangents->params.count);
    for (int p = 0; p < params->count; p++)
        if (needed[s->tangents->params.at[p]] && !dtype_is_float(params->at[p]->type.dtype))
            s->known[p] = read_constant(assumed, params->at[p]);
}

static XXH128_hash_t key_of(const analysis *s) {
    arena *a = operation_arena();
    const graph *g = s->tangents;
    VEC(uint64_t) words = {0};
    vec_push(a, &words, (uint64_t)operation_device().index << 8 | operation_device().kind);
    vec_push(a, &words, 2 * (uint64_t)s->r->input_count + s->is_symmetric);
    vec_each (n, &g->nodes) {
        vec_push(a, &words, node_hash(n));
        for (int i = 0; i < n->arity; i++)
            vec_push(a, &words, (uint64_t)n->in[i]);
        const void *known = n->op == OP_PARAM ? s->known[n->param.index] : NULL;
        vec_push(a, &words, known ? XXH3_64bits(known, (size_t)type_bytes(&n->type)) : 0);
    }
    vec_each (r, &g->outputs)
        vec_push(a, &words, (uint64_t)*r);
    return XXH3_128bits(words.at, (size_t)words.count * sizeof *words.at);
}

// Reverse mode cannot go through a loop that has no bound.
// NOLINTNEXTLINE(misc-no-recursion): callees nest at most MAX_CALL_DEPTH deep.
static bool is_bounded(const graph *g) {
    vec_each (n, &g->nodes)
        if (n->op == OP_CALL && ((recurrence_of(n) && recurrence_of(n)->steps == UNBOUNDED) ||
                                 !is_bounded(n->callee->body)))
            return false;
    return true;
}

static void analyse(arena *a, void *context) {
    analysis *s = context;
    s->pattern = find_pattern(a, s->tangents, s->r->input_count, s->known);
    if (s->is_symmetric)
        s->pattern = pattern_symmetric(a, &s->pattern);
    s->compression = s->is_symmetric ? compress_symmetric(a, &s->pattern)
                                     : compress_jacobian(a, &s->pattern, is_bounded(s->tangents));
    text out = {.arena = a};
    compression_describe(&out, s->is_symmetric ? "Hessian" : "Jacobian", &s->pattern,
                         &s->compression);
    s->description = text_string(&out);
}

static value *vector_of(const int *data, int64_t count) {
    return record_data(&(type){FRIT_I32, 1, {count}}, data);
}

static value *narrowest_vector_of(const int64_t *data, int64_t count) {
    int *narrow = NEW_ARRAY(operation_arena(), int, count);
    for (int64_t i = 0; i < count; i++) {
        if (data[i] > INT32_MAX)
            return record_data(&(type){FRIT_I64, 1, {count}}, data);
        narrow[i] = (int)data[i];
    }
    return vector_of(narrow, count);
}

static value *with_note(value *v, const char *note) {
    if (!(v->memory->note = strdup(note)))
        require_ok(fail_memory());
    return v;
}

static sparsity as_constants(const analysis *s) {
    const pattern *p = &s->pattern;
    const compression *c = &s->compression;
    sparsity made = {p->rows, p->columns, {c->columns.count, c->rows.count}};
    made.starts = vector_of(p->starts, p->rows + 1);
    made.column = with_note(vector_of(p->column, pattern_entries(p)), s->description);
    made.places = with_note(narrowest_vector_of(c->places, pattern_entries(p)), s->description);
    made.colours[FORWARD] = vector_of(c->columns.of, c->columns.count ? p->columns : 0);
    made.colours[REVERSE] = vector_of(c->rows.of, c->rows.count ? p->rows : 0);
    made.places->memory->is_table = true;
    for (int mode = 0; mode < MODES; mode++)
        made.colours[mode]->memory->is_table = true;
    return made;
}

// The one used last comes first.
static struct kept {
    XXH128_hash_t key;
    sparsity sparsity;
} kept[MAX_SPARSITIES + 1];
static int kept_count;

static int64_t bytes_of(const sparsity *s) {
    int64_t bytes = 0;
    for (int i = 0; i < COUNT_OF(s->arrays); i++)
        bytes += type_bytes(&s->arrays[i]->type);
    return bytes;
}

static void bring_to_front(int place) {
    struct kept used = kept[place];
    memmove(kept + 1, kept, (size_t)place * sizeof *kept);
    kept[0] = used;
}

static void keep(XXH128_hash_t key, const sparsity *s) {
    if (bytes_of(s) > MAX_SPARSITY_BYTES)
        return;
    for (int i = 0; i < COUNT_OF(s->arrays); i++)
        value_retain(s->arrays[i]);
    kept[kept_count] = (struct kept){key, *s};
    bring_to_front(kept_count++);
    int staying = 0;
    for (int64_t bytes = 0; staying < kept_count && staying < MAX_SPARSITIES; staying++)
        if ((bytes += bytes_of(&kept[staying].sparsity)) > MAX_SPARSITY_BYTES)
            break;
    for (; kept_count > staying; kept_count--)
        for (int i = 0; i < COUNT_OF(s->arrays); i++)
            value_release(kept[kept_count - 1].sparsity.arrays[i]);
}

sparsity sparsity_of(recorded *r, bool is_symmetric, assumptions *assumed) {
    analysis s = {r, is_symmetric};
    unlocked(derive_tangents, &s);
    read_integers(&s, assumed);
    XXH128_hash_t key = key_of(&s);
    for (int place = 0; place < kept_count; place++) {
        if (!XXH128_isEqual(kept[place].key, key))
            continue;
        bring_to_front(place);
        for (int i = 0; i < COUNT_OF(kept->sparsity.arrays); i++)
            own(value_retain(kept->sparsity.arrays[i]));
        return kept->sparsity;
    }
    unlocked(analyse, &s);
    sparsity made = as_constants(&s);
    keep(key, &made);
    return made;
}
