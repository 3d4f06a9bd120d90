// The public face of sizes that are known only at run time.
#include <frit/size.h>

#include "tensor/realize/result.h"
#include "tensor/record/computed_sizes.h"
#include "tensor/record/record.h"
#include "tensor/record/vmap_guard.h"

#include <string.h>

#define SIZE_OPERATION() OPERATION_OR((failure_status(), FRIT_BAD_SIZE))

int64_t frit_size_new(const char *name, int64_t min, int64_t max, int64_t example) {
    SIZE_OPERATION();
    REQUIRE(name && *name && strlen(name) <= LONGEST_DIM_NAME, "a name needs from 1 to %d bytes",
            LONGEST_DIM_NAME);
    REQUIRE(min >= 0 && min <= max && max > 0 && max <= UINT32_MAX,
            "\"%s\" cannot run from %lld to %lld: it needs 0 <= min <= max, and 0 < max < 2^32",
            name, (long long)min, (long long)max);
    REQUIRE(example >= min && example <= max, "\"%s\" must be from %lld to %lld, but is %lld", name,
            (long long)min, (long long)max, (long long)example);
    REQUIRE(!current_sizes() || !current_sizes()->computed_count,
            "\"%s\" must be made before any size that is computed", name);
    return size_new(name, (size_range){min, max}, example);
}

int64_t frit_size_from(frit_tensor count, int64_t max) {
    SIZE_OPERATION();
    value *v = take(count);
    REQUIRE(dtype_is_integer(v->type.dtype) && type_count(&v->type) == 1 &&
                !type_is_dynamic(&v->type),
            "it needs one integer, not %s", type_name(&v->type).text);
    REQUIRE(max > 0 && size_capacity(max) <= UINT32_MAX, "the bound must be from 1 to 2^32 - 1");
    REQUIRE(!lock_holder->modes.body, "the body of a loop or a branch cannot compute a size");
    require_outside_vmap(v);
    v = record_cast(record_reshape(v, 0, NULL), FRIT_I64);
    return size_computed_from(v, size_capacity(max));
}

bool frit_size_is_computed(int64_t size) {
    OPERATION_OR(false);
    return size_is_computed(size);
}

int64_t frit_size_bound(int64_t size) { return size_capacity(size); }

bool frit_size_is_dynamic(int64_t size) { return size_is_dynamic(size); }

#define ARITHMETIC(name, operation)                                                                \
    int64_t frit_size_##name(int64_t a, int64_t b) {                                               \
        if (a == FRIT_BAD_SIZE || b == FRIT_BAD_SIZE)                                              \
            return FRIT_BAD_SIZE;                                                                  \
        SIZE_OPERATION();                                                                          \
        return operation(a, b);                                                                    \
    }

ARITHMETIC(add, size_sum)
ARITHMETIC(sub, size_difference)
ARITHMETIC(mul, size_product)
ARITHMETIC(div, size_quotient)

static int64_t good(int64_t size) {
    REQUIRE(size != FRIT_BAD_SIZE, "an earlier operation on a size failed");
    return size;
}

#define COMPARISON(name)                                                                           \
    frit_status frit_size_##name(int64_t a, int64_t b, bool *result) {                             \
        STATUS_OPERATION();                                                                        \
        REQUIRE(result, "the place for the result is NULL");                                       \
        *result = size_##name(good(a), good(b));                                                   \
        return FRIT_OK;                                                                            \
    }

COMPARISON(equal)
COMPARISON(less)

frit_status frit_size_name(int64_t size, char **text) {
    STATUS_OPERATION();
    REQUIRE(text, "the place for the text is NULL");
    *text = NULL;
    *text = strdup(size_text(good(size)));
    require_ok(*text ? FRIT_OK : fail_memory());
    return FRIT_OK;
}

frit_tensor frit_scalar_of(frit_tensor x) {
    OPERATION();
    value *v = take(x);
    REQUIRE(lock_holder->modes.trace, "no trace is open");
    REQUIRE(!v->type.rank && (v->type.dtype == FRIT_I64 || v->type.dtype == FRIT_F64),
            "it needs an i64 or an f64 of rank 0, not %s", type_name(&v->type).text);
    return result(record_weak(record_stop_gradient(v)));
}
