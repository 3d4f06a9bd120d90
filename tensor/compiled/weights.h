// A function's weights are the captured tensors that it does not write. Which of them are settled
// is first guessed, and then follows what calls show. That changes plans, but never results.
#pragma once

#include "tensor/compiled/prepared.h"

typedef struct weight {
    int param;
    const storage *storage;
    bool may_settle;
    version seen;  // by the last call
    int surprises; // calls in a row that did not find it as its kind says
} weight;

typedef struct weight_list {
    VEC(weight) all;
    weight_kind *kinds; // by parameter
    int param_count;
    bool has_lost_panels; // or may have, because weights changed or were shared
} weight_list;

// Gives each of `all` its first kind. They take `bytes` together.
void weights_begin(arena *a, weight_list *w, int64_t bytes);
// A copy of the kinds for a plan, in the operation's arena, or NULL if there are no weights. In an
// export all weights are settled.
const weight_kind *weights_for_plan(const weight_list *w, bool is_export);
// The version of each weight, by parameter, in the operation's arena.
const version *weights_versions(const weight_list *w);
// Notes the versions that a call finds. Returns whether another plan than that of `current` would
// now suit them better.
bool weights_watch(weight_list *w, const program *current);
