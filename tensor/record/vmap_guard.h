// What drawing random numbers and reading values need to know of vmap.
#pragma once

#include "tensor/record/value.h"

// An input is open from frit_vmap_input() until its frit_vmap().
void vmap_open_input(variable *input);
// Closes `done`, which may be NULL, and the inputs that nobody can name any more.
void vmap_close_input(const variable *done);

// The counter of a draw, as read through each frit_vmap_input() of this thread that still awaits
// its frit_vmap(). That makes the draw a part of the function, although it reads no example. A vmap
// around a loop sees only the draw that seeds the loop.
value *counter_under_vmap(value *counter);
// Whether `v` depends on such an input that was made after `serial`. Makes a walk.
bool differs_between_examples(value *v, uint64_t serial);
// Fails if `v` depends on such an input. Its numbers are only the first example's, and whatever the
// caller decided by them would hold for every example. Makes a walk.
void require_outside_vmap(value *v);
// Fails if `v`, about to be written into a storage with this serial, depends on such an input that
// is newer than the storage, which would be left with the first example's numbers. Makes a walk.
void require_made_inside_vmap(value *v, uint64_t serial);
