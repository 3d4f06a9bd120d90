// The body of a loop or a branch while it is being recorded, inside an operation. Whatever the
// thread makes from its serial on belongs to it.
#pragma once

#include "tensor/record/record.h"

// Something that the body is a function of. Its value is unknown, so nothing that depends on it can
// be computed by mistake.
typedef struct stand_in {
    value *unknown;
    value *outside; // a carry's first value or all the rows; NULL for a part of the random key
    bool is_row;
    device device;
    variable *input; // held, so that what depends on it has history for as long as the body lasts
} stand_in;

typedef struct open_body {
    uint64_t serial;
    stand_in *stand_ins;
    int stand_in_count;
    value *random[2]; // the seed and the counter of a step, once something is drawn
    uint64_t draws;   // in one step
} open_body;

open_body *open_body_new(void);
void open_body_free(open_body *b);
// Adds a stand-in of type `t`, on the operation's device. It lasts until the next one is added.
stand_in *open_body_add(open_body *b, const type *t, value *outside);
// One of `random`, made if need be.
value *open_body_random(open_body *b, int which);

// Whether the thread's operations only describe work, in a trace or a body.
static inline bool is_describing(void) {
    return lock_holder->modes.trace || lock_holder->modes.body;
}
// Whether what has this serial is older than the body that the thread is recording, if any.
static inline bool is_outside_body(uint64_t serial) {
    return lock_holder->modes.body && serial < lock_holder->modes.body->serial;
}
// Whether `v` depends on a stand-in of `b`, or of any body if that is NULL. Makes a walk.
bool depends_on_body(value *v, const open_body *b);
// Fails if `v`, about to be read, differs from step to step. Makes a walk.
void require_same_in_every_step(value *v);
