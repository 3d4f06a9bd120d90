// Complex values. Graphs and storages hold only real numbers: a complex array is its *pairs*, an
// array with one more axis, last and 2 long. Inside an operation a complex value is a mark that
// gives a complex type to its pairs, and recording a primitive on it records primitives on those.
// So a formula needs to know nothing of complex numbers unless its mathematics differs for them.
#pragma once

#include "tensor/record/value.h"

static inline bool value_is_complex(const value *x) { return dtype_is_complex(x->type.dtype); }
// The complex dtype that holds `dtype`.
static inline frit_dtype complex_dtype(frit_dtype dtype) {
    return dtype_of_parts(dtype) == FRIT_F64 ? FRIT_C128 : FRIT_C64;
}

// These two leave what is real as it is.
type pairs_type(const type *t);
static inline value *pairs_of(value *x) { return value_is_complex(x) ? x->in[0] : x; }
// The reverse, from pairs.
type complex_type(const type *pairs);
value *as_complex(value *pairs);
// as_complex if `dtype` is complex, and otherwise `x`.
static inline value *complex_if(value *x, frit_dtype dtype) {
    return dtype_is_complex(dtype) ? as_complex(x) : x;
}

// Two real values of one type.
typedef struct complex_parts {
    value *re, *im;
} complex_parts;

complex_parts parts_of(value *z);
value *from_parts(complex_parts z);
complex_parts parts_product(complex_parts z, complex_parts w);
complex_parts parts_quotient(complex_parts z, complex_parts w);

static inline bool involves_complex(const node *n, value *const *operands) {
    return dtype_is_complex(n->type.dtype) || (n->arity && value_is_complex(operands[0]));
}
// Fails for a primitive that is not arithmetic, a sum, a product or a movement.
value *record_complex(const node *n, value *const *operands);
