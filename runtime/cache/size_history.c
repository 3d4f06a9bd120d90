// A kernel is fastest with its sizes compiled in, but a program whose sizes keep changing must stop
// compiling. So the first member of a family is remembered, and a hole in which a later plan
// differs from it is an argument from then on. Members of one plan are no sign of change, unless
// there are so many that compiling each would be slow.
#include "runtime/cache/size_history.h"

#include "runtime/host/process.h"

#include <stdlib.h>

enum {
    REMEMBERED_SETS = 1024,
    WAYS = 4,
    CROWD = 4,        // the most members of a family that one plan specialises
    FIXED_CROWD = 16, // or one compiled function, which will run often enough to repay more
};

typedef struct history {
    digest family;
    struct {
        int64_t first;
        bool changed;
    } holes[];
} history;

// Each set keeps its families in order of use, and forgets the last to make room.
static history *histories[REMEMBERED_SETS][WAYS];

static digest fold(digest d, int64_t a, int64_t b) {
    const uint64_t words[] = {d.low64, d.high64, a, b};
    return XXH3_128bits(words, sizeof words);
}

member member_new(const kernel_source *source, const target *t) {
    digest family = XXH3_128bits(source->text.data, source->text.length);
    return (member){.source = source, .family = fold(family, t->isa, t->gpu.architecture)};
}

digest member_key(const member *m) {
    digest key = m->family;
    for (int h = 0; h < m->source->holes.count; h++)
        if (!m->general || !m->general[h])
            key = fold(key, h, m->source->holes.at[h].value);
    return key;
}

// The history of the member's family, begun with this member if there is none. NULL if memory ran
// out, which costs only a compile.
static history *history_of(const member *m) {
    history **set = histories[m->family.low64 % REMEMBERED_SETS];
    int way = 0;
    while (way < WAYS - 1 && set[way] && !XXH128_isEqual(set[way]->family, m->family))
        way++;
    history *found = set[way];
    if (!found || !XXH128_isEqual(found->family, m->family)) {
        found = calloc(1, sizeof *found + m->source->holes.count * sizeof found->holes[0]);
        if (!found)
            return NULL;
        free(set[way]);
        found->family = m->family;
        for (int h = 0; h < m->source->holes.count; h++)
            found->holes[h].first = m->source->holes.at[h].value;
    }
    for (; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = found;
    return found;
}

// Compares `m` with its family's history, and adds to `general` the holes that have ever changed.
static void add_changes(const member *m, bool *general) {
    lock_take(LOCK_KERNELS);
    history *past = history_of(m);
    for (int h = 0; past && h < m->source->holes.count; h++) {
        past->holes[h].changed |= past->holes[h].first != m->source->holes.at[h].value;
        general[h] |= past->holes[h].changed;
    }
    lock_drop(LOCK_KERNELS);
}

// The members of one family in one plan that have no entry.
typedef struct group {
    VEC(member *) members;
    map distinct;
} group;

static bool any(const bool *flags, int count) {
    for (int i = 0; i < count; i++)
        if (flags[i])
            return true;
    return false;
}

static void add_differences(const group *g, bool *general) {
    const kernel_source *first = g->members.at[0]->source;
    for (int i = 1; i < g->members.count; i++)
        for (int h = 0; h < first->holes.count; h++)
            general[h] |= g->members.at[i]->source->holes.at[h].value != first->holes.at[h].value;
}

static void generalise_group(arena *a, const group *g, size_policy sizes) {
    int holes = g->members.at[0]->source->holes.count;
    bool *general = NEW_ARRAY(a, bool, holes);
    for (int h = 0; h < holes; h++)
        general[h] = sizes == SIZES_GENERAL;
    if (sizes == SIZES_ADAPT)
        add_changes(g->members.at[0], general);
    if (sizes == SIZES_ADAPT && any(general, holes))
        for (int i = 1; i < g->members.count; i++)
            add_changes(g->members.at[i], general);
    if (g->distinct.count > (sizes == SIZES_FIXED ? FIXED_CROWD : CROWD))
        add_differences(g, general);
    for (int i = 0; i < g->members.count; i++)
        g->members.at[i]->general = general;
}

void members_generalise(arena *a, member *members, int count, size_policy sizes) {
    map known = {0};
    VEC(group *) groups = {0};
    for (member *m = members; m < members + count; m++) {
        if (m->entry)
            continue;
        map_value *slot = map_slot(a, &known, m->family.low64);
        if (!slot->pointer) {
            slot->pointer = NEW(a, group);
            vec_push(a, &groups, slot->pointer);
        }
        group *g = slot->pointer;
        vec_push(a, &g->members, m);
        map_slot(a, &g->distinct, member_key(m).low64);
    }
    vec_each (g, &groups)
        generalise_group(a, *g, sizes);
}
