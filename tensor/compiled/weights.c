// Packing a weight ahead of time is a loss if it is used once and then changes, as in training. So
// a weight that has changed on a few calls in a row becomes restless, until it has rested for long.
#include "tensor/compiled/weights.h"

#include "tensor/context/context.h"

#include <frit/settings.h>

enum {
    CHANGES_TO_UNSETTLE = 2, // calls in a row, reasoned: one change alone is a new set of weights
    CALLS_TO_SETTLE = 100,   // calls in a row, by hand: enough to repay planning again
};

void weights_begin(arena *a, weight_list *w, int64_t bytes) {
    w->kinds = NEW_ARRAY(a, weight_kind, w->param_count);
    vec_each (each, &w->all) {
        each->may_settle &= bytes <= frit_get_packing_limit();
        w->has_lost_panels |= storage_is_shared(each->storage);
        w->kinds[each->param] = each->may_settle && !storage_is_shared(each->storage)
                                    ? WEIGHT_SETTLED
                                    : WEIGHT_RESTLESS;
    }
}

const weight_kind *weights_for_plan(const weight_list *w, bool is_export) {
    if (!w->all.count)
        return NULL;
    weight_kind *kinds = NEW_ARRAY(operation_arena(), weight_kind, w->param_count);
    vec_each (each, &w->all)
        kinds[each->param] = is_export ? WEIGHT_SETTLED : w->kinds[each->param];
    return kinds;
}

const version *weights_versions(const weight_list *w) {
    version *versions = NEW_ARRAY(operation_arena(), version, w->param_count);
    vec_each (each, &w->all)
        versions[each->param] = storage_version(each->storage);
    return versions;
}

// Whether it may hold other values than at the last call.
static bool has_changed(weight *w) {
    version now = storage_version(w->storage), before = w->seen;
    w->seen = now;
    return !now.value ||
           (before.value && (before.value != now.value || before.overwrites != now.overwrites));
}

bool weights_watch(weight_list *w, const program *current) {
    bool unsettled = false, settled = false;
    vec_each (each, &w->all) {
        bool is_settled = w->kinds[each->param] == WEIGHT_SETTLED;
        if (!is_settled && !(each->may_settle && w->has_lost_panels))
            continue;
        each->surprises = has_changed(each) == is_settled ? each->surprises + 1 : 0;
        if (each->surprises < (is_settled ? CHANGES_TO_UNSETTLE : CALLS_TO_SETTLE))
            continue;
        each->surprises = 0;
        w->kinds[each->param] = is_settled ? WEIGHT_RESTLESS : WEIGHT_SETTLED;
        *(is_settled ? &unsettled : &settled) = true;
    }
    unsettled = unsettled && current->preparation && vec_last(&current->preparation->recipes).packs;
    w->has_lost_panels |= unsettled;
    return unsettled || settled;
}
