// A journal is a list, newest first.
#include "tensor/storage/journal.h"

#include "base/integer.h"
#include "tensor/context/free_list.h"

// A reshape of a reshape skips it. Were the skipped one kept here, it would seem to a job that what
// lies under it is needed afterwards, and nothing would be overwritten in place.
void journal_add(journal_entry **journal, const journal_entry *write) {
    journal_entry *e = free_list_take(sizeof *e);
    if (!e)
        require_ok(fail_memory());
    *e = *write;
    e->earlier = *journal;
    e->serial = serial_new();
    family_retain(e->author);
    for (int i = 0; i < COUNT_OF(e->values); i++)
        e->values[i] = value_retain(value_unshaped(e->values[i]));
    *journal = e;
    lock_holder->clock++;
}

void journal_entry_clear(journal_entry *e) {
    for (int i = 0; i < COUNT_OF(e->values); i++) {
        value_release(e->values[i]);
        e->values[i] = NULL;
    }
}

void journal_free(journal_entry **journal) {
    while (*journal) {
        journal_entry *e = *journal;
        *journal = e->earlier;
        journal_entry_clear(e);
        family_release(e->author);
        free_list_give(e, sizeof *e);
    }
}
