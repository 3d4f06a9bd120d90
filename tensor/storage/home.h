// Storages whose address is known outside. The address stays with the storage, as its home: whoever
// recorded a read of that memory is handed a copy before anything overwrites it.
#pragma once

#include "tensor/storage/storage.h"

// Puts the stored value of `s` at the address that it has shown, or settles on one.
void storage_go_home(storage *s, bool writable);
// The same for a shared storage, whose new value is `blank`: data with no memory yet. If it fails,
// `s` has what its home holds.
frit_status storage_copy_home(storage *s, value *blank);
// Leaves `s` with a value of its own, at home, that nothing else refers to.
void storage_make_private(storage *s);
