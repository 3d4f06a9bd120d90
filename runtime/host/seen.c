// Each hash has one place in a table, and takes it from whatever was there.
#include "runtime/host/seen.h"

#include <stdatomic.h>

enum { PLACES = 1 << 14 };

bool seen_before(uint64_t hash) {
    static _Atomic uint64_t table[PLACES];
    return atomic_exchange(&table[hash % PLACES], hash | 1) == (hash | 1);
}
