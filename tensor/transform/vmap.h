// What recording a random draw needs to know of vmap.
#pragma once

#include "tensor/value.h"

// The counter of a draw, as read through each frit_vmap_input() of this thread that still awaits
// its frit_vmap(). That makes the draw a part of the function, although it reads no example.
value *counter_under_vmap(value *counter);
