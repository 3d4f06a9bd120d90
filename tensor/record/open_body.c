// A stand-in's unknown value is tagged with the serial of its body, which tells it from a trace's.
#include "tensor/record/open_body.h"

#include <stdlib.h>

open_body *open_body_new(void) {
    open_body *b = malloc(sizeof *b);
    if (b)
        *b = (open_body){.serial = serial_new()};
    return b;
}

void open_body_free(open_body *b) {
    for (stand_in *s = b->stand_ins; s < b->stand_ins + b->stand_in_count; s++) {
        value_release(s->unknown);
        value_release(s->outside);
        variable_drop(s->input);
    }
    free(b->stand_ins);
    free(b);
}

stand_in *open_body_add(open_body *b, const type *t, value *outside) {
    stand_in made = {.device = operation_device()};
    made.unknown = own(value_new(&(node){.type = *t, .tag = b->serial}, VALUE_UNKNOWN, NULL));
    stand_in *grown = realloc(b->stand_ins, (size_t)(b->stand_in_count + 1) * sizeof *grown);
    if (!grown)
        refuse(FRIT_ERROR_MEMORY, "out of memory");
    b->stand_ins = grown;
    value_retain(made.unknown);
    made.outside = outside ? value_retain(outside) : NULL;
    grown[b->stand_in_count] = made;
    return &grown[b->stand_in_count++];
}

value *open_body_random(open_body *b, int which) {
    if (!b->random[which])
        b->random[which] = open_body_add(b, &(type){.dtype = FRIT_I64}, NULL)->unknown;
    return b->random[which];
}

static bool is_traced(const value *v) { return v->traced; }

bool depends_on_body(value *v, const open_body *b) {
    if (b && v->serial < b->serial)
        return false;
    walk w = walk_begin();
    walk_add(&w, v, is_traced);
    each_value (u, &w)
        if (u->kind == VALUE_UNKNOWN && (b ? u->node.tag == b->serial : u->node.tag != 0))
            return true;
    return false;
}

void require_same_in_every_step(value *v) {
    REQUIRE(!lock_holder->modes.body || !depends_on_body(v, NULL),
            "cannot read a value that depends on the inputs or the random draws of a loop's or a "
            "branch's body: return it, or choose by it with cond or where");
}
