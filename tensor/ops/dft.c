// A transform of length n is a few matrix products, one for each factor of n: Stockham's form of
// the Cooley-Tukey algorithm, with radices large enough to keep a product's registers busy. Being a
// formula, it has its derivatives, batching, both back ends and export from the primitives.
//
// Between the steps the data is [parts, done, left]. For each of `left` interleaved subsequences it
// holds the transform of length `done`, with the real parts before the imaginary ones.
//
// A length with a large prime factor becomes a convolution of a better length, after Bluestein.
#include "tensor/ops/dft.h"

#include "ir/graph/fourier.h"
#include "tensor/ops/complex_math.h"
#include "tensor/ops/contract.h"
#include "tensor/ops/dft_table.h"

enum {
    LARGEST_RADIX = 32,    // unless a prime is larger
    LARGEST_PRIME = 127,   // past it, a convolution is less work
    SHORTEST_HALVED = 128, // below it, sorting a real signal out costs more than it saves
    MOST_PRIMES = 64,
    STEP_AXES = 4,
};

typedef struct radices {
    int count;
    int64_t at[MOST_PRIMES];
} radices;

// The prime factors in rising order, or none if one is too large. 1 is its own.
static radices small_factors(int64_t n) {
    radices primes = {n == 1, {1}};
    for (int64_t p = 2; p <= LARGEST_PRIME; p++)
        for (; n % p == 0; n /= p)
            primes.at[primes.count++] = p;
    return n == 1 ? primes : (radices){0};
}

// As few radices as will do, and as equal as may be: each prime joins the smallest so far.
static radices grouped(const radices *primes) {
    for (int count = 1;; count++) {
        radices r = {count};
        for (int i = 0; i < count; i++)
            r.at[i] = 1;
        bool fits = true;
        for (int i = primes->count - 1; i >= 0; i--) {
            int64_t *smallest = r.at;
            for (int k = 1; k < count; k++)
                smallest = r.at[k] < *smallest ? &r.at[k] : smallest;
            fits &= *smallest == 1 || *smallest * primes->at[i] <= LARGEST_RADIX;
            *smallest *= primes->at[i];
        }
        if (fits)
            return r;
    }
}

// `x` with its last `replaced` axes in another shape.
static value *regrouped(value *x, int replaced, frit_dims sizes) {
    type t = x->type;
    t.rank -= replaced;
    for (int i = 0; i < sizes.count; i++)
        push_axis(&t, sizes.at[i]);
    return v_reshape(x, &t);
}

// Multiplies [2, done, radix, left] by the roots that line its subsequences up.
static value *twiddled(value *x, bool inverse) {
    int axis = x->type.rank - STEP_AXES;
    int64_t done = x->type.dims[axis + 1], radix = x->type.dims[axis + 2];
    dft_table t = {TABLE_TWIDDLES, {x->type.dtype, 3, {3, done, radix}}, done * radix, done, radix,
                   inverse};
    value *roots = v_unsqueeze(v_dft_table(&t), 3);
    return v_add(v_mul(x, v_slice(roots, 0, 0, 1)),
                 v_mul(v_flip(x, BIT(axis)), v_slice(roots, 0, 1, 2)));
}

// From [parts, done, terms, left] to [parts_out, results, done, left].
static value *butterflies(value *x, int64_t radix, int64_t results, int parts_out, bool inverse) {
    enum { PART = MAX_RANK, DONE, TERM, LEFT, PART_OUT, RESULT };
    int axis = x->type.rank - STEP_AXES;
    int64_t parts = x->type.dims[axis], terms = x->type.dims[axis + 2];
    dft_table t = {TABLE_MATRIX, {x->type.dtype, 4, {parts_out, results, parts, terms}},
                   radix,        results,
                   terms,        inverse};
    node mark = {.op = OP_DISTINCT, .arity = 1, .type = t.type};
    mark.tag = fourier_tag((fourier_matrix){(uint8_t)radix, (uint8_t)results, (uint8_t)parts,
                                            (uint8_t)terms, inverse});
    labelled matrix = {record(&mark, (value *[]){v_dft_table(&t)}),
                       {4, {PART_OUT, RESULT, PART, TERM}}},
             data = {x};
    axis_labels wanted = {0};
    for (int i = 0; i < x->type.rank; i++) {
        static const int out[] = {PART_OUT, RESULT, DONE, LEFT};
        push_label(&data.labels, i < axis ? i : PART + i - axis);
        push_label(&wanted, i < axis ? i : out[i - axis]);
    }
    return v_contract(matrix, data, &wanted);
}

// The first step skips the terms that are padding, and the last the results that are not wanted.
static complex_parts by_steps(value *x, dft_form form, const radices *r) {
    int axis = x->type.rank - 1;
    int64_t done = 1, left = form.length;
    x = value_is_complex(x) ? v_move_axis(pairs_of(x), axis + 1, axis) : v_unsqueeze(x, axis);
    for (int step = 0; step < r->count; step++) {
        bool is_last = step == r->count - 1;
        int64_t radix = r->at[step];
        left /= radix;
        int64_t terms = step ? radix : ceil_div(x->type.dims[axis + 1], left);
        x = v_slice(x, axis + 1, 0, done * terms * left);
        x = regrouped(x, 1, FRIT_DIMS(done, terms, left));
        x = butterflies(step ? twiddled(x, form.inverse) : x, radix,
                        is_last ? ceil_div(form.wanted, done) : radix,
                        is_last && form.only_real_parts ? 1 : 2, form.inverse);
        x = v_merge_axes(x, axis + 1, 3);
        done *= radix;
    }
    x = v_slice(x, axis + 1, 0, form.wanted);
    value *re = v_squeeze(v_slice(x, axis, 0, 1), BIT(axis));
    return (complex_parts){re, form.only_real_parts ? NULL
                                                    : v_squeeze(v_slice(x, axis, 1, 1), BIT(axis))};
}

static value *chirp(const value *x, dft_form form, int64_t length, int64_t ahead, int64_t behind) {
    dft_table t = {TABLE_CHIRP,     {dtype_of_parts(x->type.dtype), 2, {length, 2}},
                   2 * form.length, ahead,
                   behind,          form.inverse};
    return as_complex(v_dft_table(&t));
}

// Since 2 j k = j j + k k - (k - j)^2, the sum over j is a convolution with a chirp.
static value *by_convolution(value *x, dft_form form) {
    int axis = x->type.rank - 1;
    int64_t given = x->type.dims[axis], length = 1;
    while (length < given + form.wanted - 1)
        length *= 2;
    value *ends = chirp(x, form, form.length, form.length, 0);
    value *filter =
        v_dft(v_conj(chirp(x, form, length, form.wanted, given)), (dft_form){length, length});
    value *start = v_slice(ends, 0, 0, given);
    x = v_dft(value_is_complex(x) ? v_mul(x, start) : v_stretch(start, x),
              (dft_form){length, length});
    x = v_mul(x, v_rescaled(filter, 1 / (double)length));
    x = v_mul(v_dft(x, (dft_form){length, form.wanted, true}), v_slice(ends, 0, 0, form.wanted));
    return form.only_real_parts ? parts_of(x).re : x;
}

// The even and the odd samples of a real signal are taken as the parts of a complex one, half as
// long. Its spectrum and the mirror image of that give the spectra of both, and those the result.
static value *by_halves(value *x, dft_form form, const radices *r) {
    int axis = x->type.rank - 1;
    int64_t half = form.length / 2, given = ceil_div(x->type.dims[axis], 2);
    x = as_complex(regrouped(v_slice(x, axis, 0, 2 * given), 1, FRIT_DIMS(given, 2)));
    complex_parts z = by_steps(x, (dft_form){half, half + 1, form.inverse}, r);
    complex_parts m = {v_flip(z.re, BIT(axis)), v_flip(z.im, BIT(axis))};
    dft_table t = {TABLE_TWIDDLES, {z.re->type.dtype, 3, {3, 2, half + 1}},
                   form.length,    2,
                   half + 1,       form.inverse};
    value *roots = v_slice(v_dft_table(&t), 1, 1, 1);
    complex_parts w = {v_expand(v_flatten(v_slice(roots, 0, 0, 1)), &z.re->type),
                       v_expand(v_flatten(v_slice(roots, 0, 2, 1)), &z.re->type)};
    complex_parts odd = parts_product(w, (complex_parts){v_add(z.im, m.im), v_sub(m.re, z.re)});
    return from_parts((complex_parts){v_times(v_add(v_add(z.re, m.re), odd.re), 0.5),
                                      v_times(v_add(v_sub(z.im, m.im), odd.im), 0.5)});
}

static value *by_any_method(value *x, dft_form form) {
    bool halves = !value_is_complex(x) && !form.only_real_parts && form.length % 2 == 0 &&
                  form.wanted == form.length / 2 + 1 && form.length >= SHORTEST_HALVED;
    radices primes = small_factors(halves ? form.length / 2 : form.length);
    if (!primes.count)
        return by_convolution(x, form);
    radices r = grouped(&primes);
    if (halves)
        return by_halves(x, form, &r);
    complex_parts z = by_steps(x, form, &r);
    return z.im ? from_parts(z) : z.re;
}

value *v_dft(value *x, dft_form form) {
    int axis = x->type.rank - 1;
    int64_t given = x->type.dims[axis];
    type shape = type_resized(&x->type, axis, form.wanted);
    x = v_slice(x, axis, 0,
                size_is_dynamic(given) ? form.length : max64(min64(given, form.length), 1));
    if (!type_is_dynamic(&x->type) || axis + STEP_AXES > MAX_RANK)
        x = v_merge_axes(x, 0, axis);
    return v_reshape(by_any_method(x, form), &shape);
}

// Each term stands for its mirror image too. Those that are their own are real.
value *v_hermitian_dft(value *half, int64_t length, bool inverse) {
    int64_t count = length / 2 + 1;
    half = v_slice(half, half->type.rank - 1, 0, count);
    value *at = v_range(FRIT_I64, count);
    value *is_own = v_or(v_is_zero(at), v_equals(v_times(at, 2), (double)length));
    complex_parts z = value_is_complex(half) ? parts_of(half) : (complex_parts){half};
    z.re = v_where(is_own, z.re, v_times(z.re, 2));
    half = z.im ? from_parts((complex_parts){z.re, v_unless(is_own, 0, v_times(z.im, 2))}) : z.re;
    return v_dft(half, (dft_form){length, length, inverse, .only_real_parts = true});
}

value *transformable(value *x) {
    return record_cast(x, computing_dtype(floating_dtype(x->type.dtype)));
}

value *v_rescaled(value *x, double factor) {
    return factor == 1 ? x : complex_if(v_scaled(pairs_of(x), factor), x->type.dtype);
}
