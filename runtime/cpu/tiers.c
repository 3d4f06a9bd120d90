// An entry changes only from NULL, and stays loaded with the program. So nothing here needs a lock.
#include "runtime/cpu/tiers.h"

#include "runtime/cache/promotion.h"
#include "runtime/host/counters.h"
#include "runtime/host/progress.h"
#include "runtime/host/settings.h"

bool tiers_charge(const program *p, const launch *l, int64_t start) {
    int64_t now = clock_now();
    l->candidate->spent += (now - start) * p->urgency;
    counter_add(FRIT_COUNTER_KERNELS_INTERPRETED, 1);
    counter_add(FRIT_COUNTER_INTERPRET_NS, now - start);
    return promotion_is_due(now);
}

static bool is_interpreted(launch *l) { return l->candidate && !tiers_entry(l); }

void tiers_hasten(const program *p) {
    for (launch *l = p->launches; l < p->launches + p->launch_count; l++)
        if (is_interpreted(l))
            promotion_hasten(l->candidate);
}

// A failure in the background had nobody to tell. So the next program to need that kernel compiles
// it again, and fails in its turn.
static bool is_urgent(launch *l, compile_policy policy) {
    return is_interpreted(l) &&
           (policy == COMPILE_ALWAYS || (policy == COMPILE_ADAPTIVE && l->candidate->failed));
}

static void compile_urgent(arena *a, void *context) {
    const program *p = context;
    compile_policy policy = settings_compile_policy();
    prospect_vec urgent = {0};
    for (launch *l = p->launches; l < p->launches + p->launch_count; l++)
        if (is_urgent(l, policy))
            vec_push(a, &urgent, (prospect){l->candidate});
    if (policy == COMPILE_ALWAYS || promotion_is_possible(a))
        promotion_force(a, urgent, "before running again");
}

frit_status tiers_review(program *p) {
    TRY(promotion_review());
    compile_policy policy = settings_compile_policy();
    bool interprets = false, urgent = false;
    for (launch *l = p->launches; l < p->launches + p->launch_count; l++) {
        interprets |= is_interpreted(l);
        urgent |= is_urgent(l, policy);
    }
    if (!interprets)
        p->interprets = false;
    if (!urgent)
        return FRIT_OK;
    arena a = {0};
    progress_begin();
    frit_status status = arena_try(&a, compile_urgent, p);
    arena_free(&a);
    progress_end();
    return status;
}
