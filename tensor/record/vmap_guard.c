// The inputs of the vmaps that are being recorded.
//
// A random draw reads no input, so nothing in the graph would say whether it was made inside the
// function or before it. So while a vmap is being recorded, each draw's counter is marked as read
// through that vmap's inputs.
#include "tensor/record/vmap_guard.h"

#include "tensor/record/open_body.h"

#include <stdlib.h>

typedef struct open_input {
    variable *input;
    uint64_t thread;
    struct open_input *next;
} open_input;

static open_input *open_inputs; // newest first, guarded by the lock

// A number that no other thread has or will have.
static uint64_t thread_number(void) {
    static uint64_t threads;
    static _Thread_local uint64_t number;
    return number ? number : (number = ++threads);
}

void vmap_close_input(const variable *done) {
    for (open_input **link = &open_inputs; *link;) {
        open_input *entry = *link;
        if (entry->input != done && entry->input->handles > 0) {
            link = &entry->next;
            continue;
        }
        *link = entry->next;
        variable_release(entry->input);
        free(entry);
    }
}

void vmap_open_input(variable *input) {
    open_input *entry = malloc(sizeof *entry);
    if (!entry)
        require_ok(fail_memory());
    vmap_close_input(NULL);
    *entry = (open_input){variable_retain(input), thread_number(), open_inputs};
    open_inputs = entry;
}

value *counter_under_vmap(value *counter) {
    vmap_close_input(NULL);
    for (const open_input *entry = open_inputs; entry; entry = entry->next)
        if (entry->thread == thread_number() && !is_outside_body(entry->input->serial))
            counter = record_mark(counter, entry->input);
    return counter;
}

static bool is_traced(const value *v) { return v->traced; }

bool differs_between_examples(value *v, uint64_t serial) {
    vmap_close_input(NULL);
    if (!open_inputs || open_inputs->input->serial < serial || !v->traced)
        return false;
    walk w = walk_begin();
    walk_add(&w, v, is_traced);
    each_value (u, &w)
        for (const open_input *entry = open_inputs; entry && u->variable; entry = entry->next)
            if (entry->input == u->variable && entry->input->serial > serial)
                return true;
    return false;
}

void require_outside_vmap(value *v) {
    REQUIRE(!differs_between_examples(v, 0),
            "cannot read a value inside vmap, because it differs between examples");
}

void require_made_inside_vmap(value *v, uint64_t serial) {
    REQUIRE(!differs_between_examples(v, serial),
            "cannot write a value that differs between the examples of vmap into a tensor made "
            "outside it: return the value instead");
}
