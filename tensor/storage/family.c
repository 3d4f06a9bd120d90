// A trace writes a stand-in for the storage, so a family keeps a history for each apart.
#include "tensor/storage/family.h"

#include "tensor/context/free_list.h"

typedef struct kept_history {
    struct kept_history *next;
    uint64_t trace;
    value *value;
} kept_history;

static void release_family(void *f) { family_release(f); }

family *family_new(void) {
    family *f = free_list_take(sizeof *f);
    if (!f)
        require_ok(fail_memory());
    arena_defer(operation_arena(), release_family, family_retain(f));
    return f;
}

void family_free(family *f) {
    family_forget_histories(f);
    free_list_give(f, sizeof *f);
}

static kept_history *kept_in(const family *f, uint64_t trace) {
    kept_history *k = f->histories;
    while (k && k->trace != trace)
        k = k->next;
    return k;
}

value *family_history(const family *f, uint64_t trace) {
    const kept_history *k = kept_in(f, trace);
    return k ? k->value : NULL;
}

void family_keep_history(family *f, uint64_t trace, value *v) {
    kept_history *k = kept_in(f, trace);
    if (!k && !v)
        return;
    if (!k) {
        k = free_list_take(sizeof *k);
        if (!k)
            require_ok(fail_memory());
        *k = (kept_history){f->histories, trace, NULL};
        f->histories = k;
    }
    value *old = k->value;
    k->value = v ? value_retain(v) : NULL;
    value_release(old);
}

void family_forget_histories(family *f) {
    while (f->histories) {
        kept_history *k = f->histories;
        f->histories = k->next;
        value_release(k->value);
        free_list_give(k, sizeof *k);
    }
}
