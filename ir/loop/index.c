// Index expressions. Everything is an affine sum of terms that are not themselves sums, in a fixed
// order. Division and remainder peel off what the divisor divides and what intervals settle; sums
// put the pieces of a division back together.
#include "ir/loop/index.h"

#include "base/integer.h"

typedef struct term {
    const expr *atom;
    int64_t factor;
} term;

typedef struct sum {
    frit_dtype dtype;
    int64_t constant;
    VEC(term) terms;
} sum;

const expr *i_const(pool *p, int64_t value) { return x_number(p, FRIT_I64, value); }

const expr *i_var(pool *p, int number, int64_t extent) {
    return expr_intern(
        p, &(expr){.kind = X_VAR, .dtype = FRIT_I64, .value.i = number, .high = extent - 1});
}

const expr *i_lane(pool *p, int lanes) {
    return expr_intern(p, &(expr){.kind = X_LANE, .dtype = FRIT_I64, .high = lanes - 1});
}

// Ids come last, because they depend on what the pool happened to hold already, and the same kernel
// would read differently at other sizes.
static bool comes_before(const expr *a, const expr *b) {
    return a->vars != b->vars ? a->vars < b->vars : a->id < b->id;
}

static void add_atom(pool *p, sum *s, const expr *atom, int64_t factor) {
    int at = 0;
    while (at < s->terms.count && comes_before(s->terms.at[at].atom, atom))
        at++;
    if (at == s->terms.count || s->terms.at[at].atom != atom) {
        vec_push(p->arena, &s->terms, (term){0});
        for (int i = s->terms.count - 1; i > at; i--)
            s->terms.at[i] = s->terms.at[i - 1];
        s->terms.at[at] = (term){atom, 0};
    }
    s->terms.at[at].factor += factor;
    if (s->terms.at[at].factor != 0)
        return;
    for (s->terms.count--; at < s->terms.count; at++)
        s->terms.at[at] = s->terms.at[at + 1];
}

static void add_expr(pool *p, sum *s, const expr *e, int64_t factor) {
    if (e->kind != X_CONST && e->kind != X_AFFINE) {
        add_atom(p, s, e, factor);
        return;
    }
    s->constant += factor * e->value.i;
    for (int i = 0; i < e->arity; i++)
        add_atom(p, s, e->in[i], factor * e->factor[i]);
}

static int64_t saturate(__int128 value) {
    return value > INT64_MAX ? INT64_MAX : value < INT64_MIN ? INT64_MIN : (int64_t)value;
}

static const expr *intern_sum(pool *p, const sum *s) {
    int count = s->terms.count;
    if (count == 0)
        return x_number(p, s->dtype, s->constant);
    if (count == 1 && s->constant == 0 && s->terms.at[0].factor == 1)
        return s->terms.at[0].atom;
    const expr *in[count];
    int64_t factor[count];
    __int128 low = s->constant, high = s->constant;
    for (int i = 0; i < count; i++) {
        in[i] = s->terms.at[i].atom;
        factor[i] = s->terms.at[i].factor;
        low += (__int128)factor[i] * (factor[i] > 0 ? in[i]->low : in[i]->high);
        high += (__int128)factor[i] * (factor[i] > 0 ? in[i]->high : in[i]->low);
    }
    return expr_intern(p, &(expr){.kind = X_AFFINE,
                                  .dtype = s->dtype,
                                  .value.i = s->constant,
                                  .low = saturate(low),
                                  .high = saturate(high),
                                  .arity = count,
                                  .in = in,
                                  .factor = factor});
}

// Joins x % d with a term d times as large that is x / d, giving x, or x / d % e, giving x % (d e).
static bool rejoin(pool *p, sum *s, term low) {
    const expr *x = low.atom->in[0];
    int64_t d = low.atom->value.i;
    vec_each (candidate, &s->terms) {
        term high = *candidate;
        if ((__int128)low.factor * d != high.factor)
            continue;
        const expr *quotient = i_div(p, x, d);
        const expr *whole = NULL;
        if (high.atom == quotient)
            whole = x;
        else if (high.atom->kind == X_MOD && high.atom->in[0] == quotient)
            whole = i_mod(p, x, d * high.atom->value.i);
        if (!whole)
            continue;
        add_atom(p, s, high.atom, -high.factor);
        add_atom(p, s, low.atom, -low.factor);
        add_expr(p, s, whole, low.factor);
        return true;
    }
    return false;
}

static const expr *finish(pool *p, sum *s) {
    for (int i = 0; i < s->terms.count; i++)
        if (s->terms.at[i].atom->kind == X_MOD && rejoin(p, s, s->terms.at[i]))
            i = -1;
    return intern_sum(p, s);
}

const expr *i_affine(pool *p, frit_dtype dtype, int64_t constant, int count,
                     const expr *const *terms, const int64_t *factor) {
    term room[16];
    sum s = {dtype, constant, {room, 0, COUNT_OF(room)}};
    for (int i = 0; i < count; i++)
        add_expr(p, &s, terms[i], factor[i]);
    return finish(p, &s);
}

const expr *i_mix(pool *p, const expr *a, int64_t factor, const expr *b) {
    if (factor == 0 || x_is(b, 0))
        return a;
    return i_affine(p, a->dtype, 0, 2, (const expr *[]){a, b}, (int64_t[]){1, factor});
}

const expr *i_add(pool *p, const expr *a, const expr *b) { return i_mix(p, a, 1, b); }

const expr *i_offset(pool *p, const expr *a, int64_t constant) {
    return constant ? i_affine(p, a->dtype, constant, 1, &a, (int64_t[]){1}) : a;
}

const expr *i_scale(pool *p, const expr *a, int64_t factor) {
    return factor == 1 ? a : i_affine(p, a->dtype, 0, 1, &a, &factor);
}

// a = divisor * whole + rest, with every term that the divisor divides in `whole`.
typedef struct parts {
    const expr *whole, *rest;
} parts;

static parts divide_terms(pool *p, const expr *a, int64_t divisor) {
    if (a->kind != X_CONST && a->kind != X_AFFINE)
        return (parts){x_number(p, a->dtype, 0), a};
    sum whole = {.dtype = a->dtype, .constant = floor_div(a->value.i, divisor)};
    sum rest = {.dtype = a->dtype, .constant = floor_mod(a->value.i, divisor)};
    for (int i = 0; i < a->arity; i++)
        if (a->factor[i] % divisor == 0)
            add_atom(p, &whole, a->in[i], a->factor[i] / divisor);
        else
            add_atom(p, &rest, a->in[i], a->factor[i]);
    parts result = {intern_sum(p, &whole), intern_sum(p, &rest)};
    int64_t carry = floor_div(result.rest->low, divisor);
    if (carry == 0 || carry != floor_div(result.rest->high, divisor))
        return result;
    return (parts){i_offset(p, result.whole, carry), i_offset(p, result.rest, -carry * divisor)};
}

// A factor of `divisor` that divides all of `a` but a part smaller than itself, or 1.
static int64_t common_factor(pool *p, const expr *a, int64_t divisor) {
    int64_t best = 1;
    for (int i = 0; a->kind == X_AFFINE && i < a->arity; i++) {
        int64_t g = gcd64(a->factor[i], divisor);
        if (g > best && x_within(divide_terms(p, a, g).rest, 0, g - 1))
            best = g;
    }
    return best;
}

static const expr *intern_division(pool *p, expr_kind kind, const expr *a, int64_t divisor) {
    return expr_intern(p, &(expr){.kind = kind,
                                  .dtype = a->dtype,
                                  .value.i = divisor,
                                  .low = kind == X_DIV ? floor_div(a->low, divisor) : 0,
                                  .high = kind == X_DIV ? floor_div(a->high, divisor) : divisor - 1,
                                  .arity = 1,
                                  .in = &a});
}

const expr *i_div(pool *p, const expr *a, int64_t divisor) {
    if (divisor == 1)
        return a;
    parts split = divide_terms(p, a, divisor);
    const expr *rest = split.rest;
    if (floor_div(rest->low, divisor) == floor_div(rest->high, divisor))
        return i_offset(p, split.whole, floor_div(rest->low, divisor));
    int64_t g = common_factor(p, rest, divisor);
    const expr *quotient;
    if (g > 1)
        quotient = i_div(p, divide_terms(p, rest, g).whole, divisor / g);
    else if (rest->kind == X_DIV)
        quotient = i_div(p, rest->in[0], rest->value.i * divisor);
    else if (rest->kind == X_MOD && rest->value.i % divisor == 0)
        quotient = i_mod(p, i_div(p, rest->in[0], divisor), rest->value.i / divisor);
    else
        quotient = intern_division(p, X_DIV, rest, divisor);
    return i_add(p, split.whole, quotient);
}

const expr *i_mod(pool *p, const expr *a, int64_t divisor) {
    if (divisor == 1)
        return x_number(p, a->dtype, 0);
    const expr *rest = divide_terms(p, a, divisor).rest;
    if (x_within(rest, 0, divisor - 1))
        return rest;
    int64_t g = common_factor(p, rest, divisor);
    if (g > 1) {
        parts split = divide_terms(p, rest, g);
        return i_mix(p, split.rest, g, i_mod(p, split.whole, divisor / g));
    }
    if (rest->kind == X_MOD && rest->value.i % divisor == 0)
        return i_mod(p, rest->in[0], divisor);
    return intern_division(p, X_MOD, rest, divisor);
}

const expr *i_digit(pool *p, const expr *address, int64_t stride, int64_t extent) {
    return i_mod(p, i_div(p, address, stride), extent);
}

int64_t i_stride(const expr *index, int number) {
    if (!(index->vars & BIT(number)))
        return 0;
    if (index->kind != X_AFFINE)
        return index->kind == X_VAR ? 1 : IRREGULAR;
    int64_t stride = 0;
    for (int i = 0; i < index->arity; i++) {
        if (!(index->in[i]->vars & BIT(number)))
            continue;
        if (index->in[i]->kind != X_VAR)
            return IRREGULAR;
        stride += index->factor[i];
    }
    return stride;
}
