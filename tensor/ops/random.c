// Random numbers. The primitive gives 32 bits for each element; every distribution is an
// elementwise formula on a few such draws, so it fuses into whatever uses it.
#include "tensor/ops/random.h"

#include "tensor/ops/activation.h"
#include "tensor/ops/gather.h"
#include "tensor/ops/generator.h"
#include "tensor/ops/order.h"
#include "tensor/ops/reduce.h"
#include "tensor/record/complex.h"
#include "tensor/record/open_body.h"

#include <frit/nn.h>
#include <frit/random.h>
#include <frit/realize.h>
#include <inttypes.h>
#include <math.h>

void frit_manual_seed(uint64_t seed) {
    OPERATION_OR((void)failure_status());
    random_generator = (generator){.seed = seed};
}

// A compiled function is given the state on each call, so a trace has none to read or to set.
static void require_no_trace(void) {
    REQUIRE(!is_describing(),
            "the random state belongs outside a compiled function, a loop or a branch");
}

static const type state_type = {FRIT_I64, 1, {2}};

frit_tensor frit_get_rng_state(void) {
    OPERATION();
    require_no_trace();
    uint64_t words[] = {random_generator.seed, random_generator.counter};
    return result(record_data(&state_type, words));
}

frit_status frit_set_rng_state(frit_tensor state) {
    STATUS_OPERATION();
    require_no_trace();
    const type *t = &dense_of(state)->layout.type;
    REQUIRE(type_equal(t, &state_type), "expected the i64[2] from frit_get_rng_state, not %s",
            type_name(t).text);
    uint64_t words[2];
    pass_on(frit_read(state, words, 2, FRIT_I64));
    random_generator = (generator){.seed = words[0], .counter = words[1]};
    return FRIT_OK;
}

// Integers from 0 to below 2^width: i32 for a width up to 31, and i64 up to 63.
static value *random_bits(const type *shape, int width) {
    value *bits = record_random(shape->rank, shape->dims);
    if (width > 31) {
        value *low = record_cast(record_random(shape->rank, shape->dims), FRIT_I64);
        value *high = v_binary(OP_SHL, record_cast(bits, FRIT_I64), v_const(low, 32));
        bits = v_binary(OP_XOR, high, low);
    }
    return v_and(bits, record_const(&bits->type, (scalar){.i = (int64_t)(BIT(width) - 1)}));
}

static int significant_bits(frit_dtype dtype) {
    switch (dtype) {
    case FRIT_F16: return 11;
    case FRIT_BF16: return 8;
    case FRIT_F32: return 24;
    default: return 53;
    }
}

// With no more bits than the dtype holds, nothing rounds up to 1.
static value *uniform(const type *t) {
    if (dtype_is_complex(t->dtype))
        return as_complex(uniform((type[]){pairs_type(t)}));
    require_kind(t->dtype, ON_FLOAT);
    int width = significant_bits(t->dtype);
    return v_times(record_cast(random_bits(t, width), t->dtype), ldexp(1, -width));
}

// An exponential variate, from a uniform one in (0, 1].
static value *exponential(const type *t) { return v_neg(v_log(v_plus(v_neg(uniform(t)), 1))); }

// Box and Muller's transform, in the dtype that `t` computes in.
static value *normal(const type *t) {
    if (dtype_is_complex(t->dtype)) // Each part has half of the variance.
        return as_complex(v_times(normal((type[]){pairs_type(t)}), M_SQRT1_2));
    require_kind(t->dtype, ON_FLOAT);
    type wide = type_as(t, computing_dtype(t->dtype));
    value *radius = record_unary(OP_SQRT, v_times(exponential(&wide), 2));
    return v_mul(radius, record_unary(OP_COS, v_times(uniform(&wide), 2 * M_PI)));
}

// The type of `x`, whose device the operation takes on.
static type model_type(frit_tensor x) {
    const tensor *t = dense_of(x);
    claim_device(tensor_device(t));
    return t->layout.type;
}

frit_tensor frit_rand(frit_dims shape, frit_dtype dtype) {
    OPERATION();
    type t = checked_type(shape, dtype);
    return result(uniform(&t));
}

frit_tensor frit_rand_like(frit_tensor x) {
    OPERATION();
    type t = model_type(x);
    return result(uniform(&t));
}

frit_tensor frit_randn(frit_dims shape, frit_dtype dtype) {
    OPERATION();
    type t = checked_type(shape, dtype);
    return result(record_cast(normal(&t), dtype));
}

frit_tensor frit_randn_like(frit_tensor x) {
    OPERATION();
    type t = model_type(x);
    return result(record_cast(normal(&t), t.dtype));
}

static value *stretched(value *x, double scale, double shift) {
    return v_add(v_mul(x, v_number(x, scale)), v_number(x, shift));
}

frit_tensor frit_uniform_(frit_tensor x, double low, double high) {
    IN_PLACE_OPERATION();
    type t = model_type(x);
    REQUIRE(low <= high && isfinite(high - low), "the range must be finite and not run backwards");
    value *v = record_cast(stretched(widened(uniform(&t)), high - low, low), t.dtype);
    return overwrite(x, v_where(v_lt(v, v_number(v, high)), v, v_number(v, low)));
}

frit_tensor frit_normal_(frit_tensor x, double mean, double std) {
    IN_PLACE_OPERATION();
    type t = model_type(x);
    REQUIRE(std >= 0, "the standard deviation must not be negative");
    return overwrite(x, stretched(normal(&t), std, mean));
}

static type computing_type(frit_tensor x) {
    type t = model_type(x);
    return type_as(&t, computing_dtype(t.dtype));
}

frit_tensor frit_exponential_(frit_tensor x, double rate) {
    IN_PLACE_OPERATION();
    type t = computing_type(x);
    REQUIRE(rate > 0, "the rate must be positive");
    return overwrite(x, v_scaled(exponential(&t), 1 / rate));
}

frit_tensor frit_cauchy_(frit_tensor x, double median, double sigma) {
    IN_PLACE_OPERATION();
    type t = computing_type(x);
    REQUIRE(sigma > 0, "sigma must be positive");
    return overwrite(
        x, stretched(record_unary(OP_TAN, stretched(uniform(&t), M_PI, -M_PI_2)), sigma, median));
}

frit_tensor frit_log_normal_(frit_tensor x, double mean, double std) {
    IN_PLACE_OPERATION();
    type t = model_type(x);
    REQUIRE(std > 0, "the standard deviation must be positive");
    return overwrite(x, v_exp(stretched(normal(&t), std, mean)));
}

frit_tensor frit_geometric_(frit_tensor x, double p) {
    IN_PLACE_OPERATION();
    type t = model_type(x), wide = type_as(&t, FRIT_F64);
    require_kind(t.dtype, ON_NUMBER);
    REQUIRE(p > 0 && p < 1, "the probability must be between 0 and 1");
    return overwrite(
        x, record_cast(v_plus(v_floor(v_scaled(exponential(&wide), -1 / log1p(-p))), 1), t.dtype));
}

static void require_exact(frit_dtype dtype, int64_t lowest, int64_t highest) {
    int64_t span = (int64_t)BIT(significant_bits(dtype));
    bool exact = dtype_is_float(dtype)
                     ? lowest >= -span && highest <= span
                     : lowest >= dtype_lowest(dtype).i && highest <= dtype_highest(dtype).i;
    REQUIRE(exact, "%s cannot hold every number from %" PRId64 " to %" PRId64, dtype_name(dtype),
            lowest, highest);
}

frit_tensor frit_randint(int64_t low, int64_t high, frit_dims shape, frit_dtype dtype) {
    OPERATION();
    type t = checked_type(shape, dtype);
    int64_t span;
    if (sizes_in_use && current_sizes())
        fixed_size(size_is_dynamic(low) ? low : high, "a bound");
    REQUIRE(low < high, "the range from %" PRId64 " up to %" PRId64 " is empty", low, high);
    REQUIRE(!__builtin_sub_overflow(high, low, &span), "the range must be shorter than 2^63");
    require_exact(dtype, low, high - 1);
    value *offset =
        v_binary(OP_FLOOR_MOD, random_bits(&t, 63), record_scalar(FRIT_I64, (scalar){.i = span}));
    return result(record_cast(v_add(offset, record_scalar(FRIT_I64, (scalar){.i = low})), dtype));
}

frit_tensor frit_randperm(int64_t n, frit_dtype dtype) {
    OPERATION();
    type t = checked_type(FRIT_DIMS(n), dtype);
    require_exact(dtype, 0, n - 1);
    return result(record_cast(v_argsort(random_bits(&t, 63), 0, false), dtype));
}

frit_tensor frit_bernoulli(frit_tensor probabilities) {
    OPERATION();
    value *given = take_float(probabilities), *p = widened(given);
    return result_like(v_lt(uniform(&p->type), v_checked_share(p, IS_PROBABILITY)), given);
}

// Which elements of a shape a dropout keeps.
static value *survivors(const type *shape, double p) {
    return v_le(v_integer(FRIT_I32, llround(ldexp(p, 24))), random_bits(shape, 24));
}

static void require_dropout(double p) {
    REQUIRE(p >= 0 && p <= 1, "the probability of dropout must be from 0 to 1");
}

static value *dropped(value *x, const type *draws, double p) {
    return v_mask(survivors(draws, p), v_scaled(x, p < 1 ? 1 / (1 - p) : 0));
}

value *v_dropout(value *x, double p) {
    require_dropout(p);
    return p == 0 ? x : dropped(x, &x->type, p);
}

// What is dropped becomes the lowest value of SELU, and all is then scaled and shifted back.
static value *alpha_dropped(value *x, const type *draws, double p) {
    double lowest = -selu_alpha * selu_scale,
           scale = p < 1 ? 1 / sqrt((1 + p * lowest * lowest) * (1 - p)) : 0;
    return v_shifted(v_scaled(v_where(survivors(draws, p), x, v_const(x, lowest)), scale),
                     -p * lowest * scale);
}

static frit_tensor dropout(value *(*drop)(value *, const type *, double), bool by_channel,
                           frit_tensor x, double p, bool training) {
    require_dropout(p);
    if (!training || p == 0)
        return publish(dense_of(x));
    value *v = take_float(x);
    REQUIRE(!by_channel || v->type.rank >= 2, "it needs [batch, channels, ...], not %s",
            NAME_OF(v));
    type draws = type_reduced(&v->type, by_channel ? all_axes(v) & ~(BIT(0) | BIT(1)) : 0);
    return result_like(drop(widened(v), &draws, p), v);
}

#define DROPOUT(name, drop, by_channel)                                                            \
    frit_tensor frit_##name(frit_tensor x, double p, bool training) {                              \
        OPERATION();                                                                               \
        return dropout(drop, by_channel, x, p, training);                                          \
    }

DROPOUT(dropout, dropped, false)
DROPOUT(feature_dropout, dropped, true)
DROPOUT(alpha_dropout, alpha_dropped, false)
DROPOUT(feature_alpha_dropout, alpha_dropped, true)

frit_tensor frit_rrelu(frit_tensor x, double lower, double upper, bool training) {
    OPERATION();
    REQUIRE(lower <= upper, "the lower bound %g is above the upper bound %g", lower, upper);
    value *given = take_float(x), *v = widened(given);
    value *slope = training ? stretched(uniform(&v->type), upper - lower, lower)
                            : v_number(v, (lower + upper) / 2);
    return result_like(v_where(v_above(v, 0), v, v_mul(v, slope)), given);
}

// Sampling from weights, in f64, along their last axis.

// A binary search of the running sums, for all samples at once.
static value *with_replacement(value *weights, int axis, int64_t samples) {
    int64_t count = weights->type.dims[axis];
    value *sums = v_cumsum(weights, axis);
    type t = type_resized(&weights->type, axis, samples), positions = type_as(&t, FRIT_I64);
    value *target = v_mul(uniform(&t), v_slice(sums, axis, count - 1, 1));
    value *found = v_zeros(&positions);
    for (int64_t left = count, half; (half = left / 2) > 0; left -= half) {
        value *next = v_add(found, v_integer(FRIT_I64, half));
        found = v_where(v_le(v_gather(sums, v_plus(next, -1), axis), target), next, found);
    }
    return found;
}

// A race: each category arrives after an exponential time, at its weight's rate.
static value *without_replacement(value *weights, int axis, int64_t samples) {
    value *times = v_div(exponential(&weights->type), weights);
    return v_slice(v_argsort(times, axis, false), axis, 0, samples);
}

// Weights that can be read are checked now. In a trace, bad ones give the index -1 to be refused.
static value *if_usable(value *drawn, value *weights, int axis) {
    value *total = v_sum(weights, BIT(axis));
    value *usable = v_and(v_lt(v_const(total, 0), total), v_lt(total, v_const(total, INFINITY)));
    usable = v_and(usable, v_le(v_const(total, 0), v_reduce(OP_AMIN, weights, BIT(axis))));
    if (is_describing())
        return checked_index(v_where(usable, drawn, v_const(drawn, -1)), 0,
                             weights->type.dims[axis]);
    REQUIRE(*(bool *)read_to_host(v_reduce(OP_AMIN, usable, all_axes(usable))),
            "the weights must be finite, not negative, and not all zero");
    return drawn;
}

frit_tensor frit_multinomial(frit_tensor weights, int64_t samples, bool replacement) {
    OPERATION();
    if (!is_describing() && is_given(weights)) // so that checking them does not compute them twice
        pass_on(frit_realize(weights));
    value *given = take_float(weights), *w = record_cast(record_stop_gradient(given), FRIT_F64);
    int axis = w->type.rank - 1;
    REQUIRE(axis == 0 || axis == 1, "it needs a vector or a matrix, not %s", NAME_OF(given));
    int64_t categories = fixed_size(w->type.dims[axis], "the number of categories");
    fixed_size(samples, "the number of samples");
    REQUIRE(samples > 0 && categories >= (replacement ? 1 : samples),
            "cannot draw %" PRId64 " samples from %s", samples, NAME_OF(given));
    bool search = replacement || samples == 1;
    value *drawn = (search ? with_replacement : without_replacement)(w, axis, samples);
    return result(if_usable(drawn, w, axis));
}
