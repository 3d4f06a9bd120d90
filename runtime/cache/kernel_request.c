// A hole becomes an argument once it has changed from one plan to another. Kernels of one plan that
// share a template are no sign of change, unless there are so many that compiling each would be
// slow.
#include "runtime/cache/kernel_request.h"

#include "runtime/cache/size_history.h"

// The most kernels that are specialised from one template.
enum {
    KERNELS_IN_PLAN = 4,
    KERNELS_IN_FUNCTION = 16, // a compiled function will run often enough to repay more
};

static digest fold(digest d, int64_t a, int64_t b) {
    const uint64_t words[] = {d.low64, d.high64, a, b};
    return XXH3_128bits(words, sizeof words);
}

kernel_request kernel_request_new(const kernel *k, const kernel_source *source, const target *t) {
    digest hash = XXH3_128bits(source->text.data, source->text.length);
    return (kernel_request){
        .kernel = k, .source = source, .template_hash = fold(hash, t->isa, t->gpu.architecture)};
}

digest kernel_request_key(const kernel_request *r) {
    digest key = r->template_hash;
    for (int h = 0; h < r->source->holes.count; h++)
        if (!r->general || !r->general[h])
            key = fold(key, h, r->source->holes.at[h]);
    return key;
}

// The requests of one plan that share a template and have no entry.
typedef struct template_uses {
    VEC(kernel_request *) requests;
    map distinct;
} template_uses;

static bool any(const bool *flags, int count) {
    for (int i = 0; i < count; i++)
        if (flags[i])
            return true;
    return false;
}

static void add_changes(const kernel_request *r, bool *general) {
    size_history_note_holes(r->template_hash.low64, r->source->holes.at, r->source->holes.count,
                            general);
}

static void add_differences(const template_uses *u, bool *general) {
    const kernel_source *first = u->requests.at[0]->source;
    for (int i = 1; i < u->requests.count; i++)
        for (int h = 0; h < first->holes.count; h++)
            general[h] |= u->requests.at[i]->source->holes.at[h] != first->holes.at[h];
}

static void generalise(arena *a, const template_uses *u, size_policy sizes) {
    int holes = u->requests.at[0]->source->holes.count;
    bool *general = NEW_ARRAY(a, bool, holes);
    for (int h = 0; h < holes; h++)
        general[h] = sizes_are_general(sizes);
    if (sizes == SIZES_ADAPT)
        add_changes(u->requests.at[0], general);
    if (sizes == SIZES_ADAPT && any(general, holes))
        for (int i = 1; i < u->requests.count; i++)
            add_changes(u->requests.at[i], general);
    if (u->distinct.count > (sizes == SIZES_ADAPT ? KERNELS_IN_PLAN : KERNELS_IN_FUNCTION))
        add_differences(u, general);
    for (int i = 0; i < u->requests.count; i++)
        u->requests.at[i]->general = general;
}

void kernel_requests_generalise(arena *a, kernel_request *requests, int count, size_policy sizes) {
    map by_template = {0};
    VEC(template_uses *) all = {0};
    for (kernel_request *r = requests; r < requests + count; r++) {
        if (r->entry)
            continue;
        map_value *known = map_slot(a, &by_template, r->template_hash.low64);
        if (!known->pointer) {
            known->pointer = NEW(a, template_uses);
            vec_push(a, &all, known->pointer);
        }
        template_uses *u = known->pointer;
        vec_push(a, &u->requests, r);
        map_slot(a, &u->distinct, kernel_request_key(r).low64);
    }
    vec_each (u, &all)
        generalise(a, *u, sizes);
}
