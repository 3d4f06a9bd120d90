// Formulas are kept multiplied out, with their terms in one order. So two that are equal as
// polynomials are equal as bytes, and one divides another exactly if long division says so.
#include "ir/graph/size.h"

#include "base/integer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// From the top, a code is SIZE_TAG, a part of its table's id, its position there, and its capacity.
enum { POSITION_BITS = 14, ID_BITS = 10, MOST_CORNER_ATOMS = 8 };

uint64_t type_dynamic_axes(const type *t) {
    uint64_t axes = 0;
    for (int i = 0; i < t->rank; i++)
        axes |= (uint64_t)size_is_dynamic(t->dims[i]) << i;
    return axes;
}

type type_padded(const type *t) {
    type padded = *t;
    for (int i = 0; i < t->rank; i++)
        padded.dims[i] = size_capacity(t->dims[i]);
    return padded;
}

// The table.

void size_table_free(size_table *t) {
    free(t->formulas);
    free(t->conditions);
}

const size_table *size_table_copy(arena *a, const size_table *t) {
    size_table *copy = arena_copy(a, t, 1, sizeof *t);
    copy->formulas = arena_copy(a, t->formulas, t->formula_count, sizeof *t->formulas);
    copy->conditions = arena_copy(a, t->conditions, t->condition_count, sizeof *t->conditions);
    return copy;
}

static int64_t give_up(size_table *t, const char *why) {
    t->status = fail(FRIT_ERROR_LIMIT, "a size known only at run time %s", why);
    return 0;
}

// `items` with room for one more than `count`, or NULL. Its room is a power of two.
static void *with_room(size_table *t, void *items, int count, size_t size) {
    void *grown = count & (count - 1) ? items : realloc(items, (size_t)max64(2L * count, 1) * size);
    if (!grown)
        t->status = fail_memory();
    return grown;
}

const size_formula *size_find(const size_table *t, int64_t size) {
    int position = (int)((uint64_t)size >> 32 & (BIT(POSITION_BITS) - 1));
    bool found = position < t->formula_count && t->formulas[position].code == size;
    return found ? &t->formulas[position] : NULL;
}

static size_formula formula_of(const size_table *t, int64_t size) {
    if (size_is_dynamic(size))
        return *size_find(t, size);
    return (size_formula){.count = size != 0, .terms = {{.coefficient = size}}};
}

// Ranges.

static int64_t value_at(const size_formula *f, const int64_t *atoms) {
    int64_t sum = 0;
    for (const size_term *m = f->terms; m < f->terms + f->count; m++) {
        int64_t product = m->coefficient;
        for (int i = 0; i < m->degree; i++)
            product *= atoms[m->atoms[i]];
        sum += product;
    }
    return sum;
}

// Whether computing `f` might overflow.
static bool is_huge(const size_table *t, const size_formula *f) {
    double sum = 0;
    for (const size_term *m = f->terms; m < f->terms + f->count; m++) {
        double product = fabs((double)m->coefficient);
        for (int i = 0; i < m->degree; i++) {
            size_range r = t->atoms[m->atoms[i]].range;
            product *= (double)max64(max64(-r.low, r.high), 1);
        }
        sum += product;
    }
    return sum > 0x1p62;
}

static size_range range_by_terms(const size_table *t, const size_formula *f) {
    size_range sum = {0, 0};
    for (const size_term *m = f->terms; m < f->terms + f->count; m++) {
        size_range p = {m->coefficient, m->coefficient};
        for (int i = 0; i < m->degree; i++) {
            size_range r = t->atoms[m->atoms[i]].range;
            int64_t a = p.low * r.low, b = p.low * r.high, c = p.high * r.low, d = p.high * r.high;
            p = (size_range){min64(min64(a, b), min64(c, d)), max64(max64(a, b), max64(c, d))};
        }
        sum = (size_range){sum.low + p.low, sum.high + p.high};
    }
    return sum;
}

// A formula with no squares has its extremes where each atom has one of its own.
static size_range range_of(const size_table *t, const size_formula *f) {
    uint8_t used[MOST_CORNER_ATOMS] = {0};
    int count = 0;
    for (const size_term *m = f->terms; m < f->terms + f->count; m++) {
        for (int i = 0; i < m->degree; i++) {
            bool is_new = !memchr(used, m->atoms[i], (size_t)count);
            if ((i && m->atoms[i] == m->atoms[i - 1]) || (is_new && count == MOST_CORNER_ATOMS))
                return range_by_terms(t, f);
            if (is_new)
                used[count++] = m->atoms[i];
        }
    }
    size_range all = {INT64_MAX, INT64_MIN};
    int64_t atoms[MOST_ATOMS] = {0};
    for (uint64_t corner = 0; corner < BIT(count); corner++) {
        for (int i = 0; i < count; i++) {
            size_range r = t->atoms[used[i]].range;
            atoms[used[i]] = corner & BIT(i) ? r.high : r.low;
        }
        int64_t value = value_at(f, atoms);
        all = (size_range){min64(all.low, value), max64(all.high, value)};
    }
    return all;
}

size_range size_range_of(const size_table *t, int64_t size) {
    return size_is_dynamic(size) ? size_find(t, size)->range : (size_range){size, size};
}

// Arithmetic.

static int compare_terms(const size_term *a, const size_term *b) {
    return a->degree != b->degree ? b->degree - a->degree : memcmp(a->atoms, b->atoms, a->degree);
}

static bool add_term(size_formula *f, const size_term *m) {
    size_term *at = f->terms, *end = f->terms + f->count;
    while (at < end && compare_terms(at, m) < 0)
        at++;
    if (at == end || compare_terms(at, m) > 0) {
        if (f->count == MOST_TERMS)
            return false;
        memmove(at + 1, at, (size_t)(end++ - at) * sizeof *at);
        *at = *m;
        f->count++;
    } else if (__builtin_add_overflow(at->coefficient, m->coefficient, &at->coefficient)) {
        return false;
    }
    if (!at->coefficient) {
        memmove(at, at + 1, (size_t)(end - at - 1) * sizeof *at);
        f->count--;
    }
    return true;
}

// Adds `by` times `f` to `sum`. Like add_term, it returns false if the result is too complex.
static bool add_multiple(size_formula *sum, const size_term *by, const size_formula *f) {
    for (const size_term *m = f->terms; m < f->terms + f->count; m++) {
        size_term product = {.degree = (uint8_t)(m->degree + by->degree)};
        if (product.degree > MOST_FACTORS ||
            __builtin_mul_overflow(m->coefficient, by->coefficient, &product.coefficient))
            return false;
        for (int i = 0, j = 0; i + j < product.degree;) {
            uint8_t *next = &product.atoms[i + j];
            bool is_own = j == by->degree || (i < m->degree && m->atoms[i] < by->atoms[j]);
            *next = is_own ? m->atoms[i++] : by->atoms[j++];
        }
        if (!add_term(sum, &product))
            return false;
    }
    return true;
}

// The size that `f` is, unless it could not be made.
static int64_t intern(size_table *t, bool made, size_formula *f) {
    if (!made || is_huge(t, f))
        return give_up(t, "has too large a formula");
    if (!f->count || !f->terms[0].degree)
        return f->count ? f->terms[0].coefficient : 0;
    for (const size_formula *known = t->formulas; known && known < t->formulas + t->formula_count;
         known++)
        if (known->count == f->count &&
            !memcmp(known->terms, f->terms, f->count * sizeof *f->terms))
            return known->code;
    f->range = range_of(t, f);
    if (f->range.high > UINT32_MAX || f->range.low < -(int64_t)UINT32_MAX)
        return give_up(t, "must stay below 2^32");
    if (t->formula_count == 1 << POSITION_BITS)
        return give_up(t, "is one too many: a trace can have 16384");
    size_formula *formulas = with_room(t, t->formulas, t->formula_count, sizeof *f);
    if (!formulas)
        return 0;
    uint64_t place = (t->id & (BIT(ID_BITS) - 1)) << POSITION_BITS | (uint64_t)t->formula_count;
    f->code = (int64_t)((uint64_t)SIZE_TAG << 56 | place << 32) | max64(f->range.high, 0);
    t->formulas = formulas;
    formulas[t->formula_count++] = *f;
    return f->code;
}

static int64_t size_of_atom(size_table *t, size_atom atom) {
    int at = 0;
    while (at < t->atom_count &&
           (t->atoms[at].dim != atom.dim || t->atoms[at].dividend != atom.dividend ||
            t->atoms[at].divisor != atom.divisor))
        at++;
    if (at == MOST_ATOMS)
        return give_up(t, "has one quotient too many");
    t->atom_count += at == t->atom_count;
    t->atoms[at] = atom;
    return intern(t, true, &(size_formula){.count = 1, .terms = {{1, 1, {(uint8_t)at}}}});
}

int64_t size_table_dim(size_table *t, const char *name, size_range range, int64_t example) {
    if (t->dim_count == MOST_DIMS)
        return give_up(t, "is one too many: a call can supply 32");
    int64_t size = size_of_atom(t, (size_atom){t->dim_count, .range = range});
    if (!size)
        return 0;
    t->examples[t->dim_count] = example;
    size_dim *dim = &t->dims[t->dim_count++];
    *dim = (size_dim){.range = range, .size = size};
    memcpy(dim->name, name, strnlen(name, LONGEST_DIM_NAME));
    return size;
}

int64_t size_table_add(size_table *t, int64_t a, int64_t times, int64_t b) {
    size_formula sum = formula_of(t, a), other = formula_of(t, b);
    return intern(t, add_multiple(&sum, &(size_term){.coefficient = times}, &other), &sum);
}

int64_t size_table_multiply(size_table *t, int64_t a, int64_t b) {
    size_formula product = {0}, left = formula_of(t, a), right = formula_of(t, b);
    bool made = true;
    for (int i = 0; i < left.count && made; i++)
        made = add_multiple(&product, &left.terms[i], &right);
    return intern(t, made, &product);
}

static bool divide_term(size_term *quotient, const size_term *m, const size_term *by) {
    *quotient = (size_term){.coefficient = m->coefficient / by->coefficient};
    int matched = 0;
    for (int i = 0; i < m->degree; i++) {
        if (matched < by->degree && m->atoms[i] == by->atoms[matched])
            matched++;
        else
            quotient->atoms[quotient->degree++] = m->atoms[i];
    }
    return matched == by->degree && m->coefficient % by->coefficient == 0;
}

static bool divide_exactly(size_formula *quotient, size_formula rest, const size_formula *by) {
    while (rest.count) {
        size_term next;
        if (!divide_term(&next, rest.terms, by->terms) || !add_term(quotient, &next))
            return false;
        next.coefficient = -next.coefficient;
        if (!add_multiple(&rest, &next, by))
            return false;
    }
    return true;
}

// What the number divides comes out of the quotient, so that (2n + 3) // 2 is n + 1.
static int64_t divide_by_number(size_table *t, const size_formula *f, int64_t divisor) {
    size_formula whole = {0}, rest = {0};
    for (const size_term *m = f->terms; m < f->terms + f->count; m++) {
        size_term out = *m, left = *m;
        bool splits = !m->degree || m->coefficient % divisor == 0;
        out.coefficient = splits ? floor_div(m->coefficient, divisor) : 0;
        left.coefficient -= out.coefficient * divisor;
        add_term(&whole, &out);
        add_term(&rest, &left);
    }
    int64_t dividend = intern(t, true, &rest);
    size_range r = size_range_of(t, dividend);
    r = (size_range){floor_div(r.low, divisor), floor_div(r.high, divisor)};
    int64_t part = r.low == r.high ? r.low : size_of_atom(t, (size_atom){-1, dividend, divisor, r});
    return size_table_add(t, intern(t, true, &whole), 1, part);
}

int64_t size_table_divide(size_table *t, int64_t a, int64_t b) {
    size_formula quotient = {0}, dividend = formula_of(t, a), divisor = formula_of(t, b);
    if (!size_is_dynamic(b))
        return divide_by_number(t, &dividend, b);
    if (divide_exactly(&quotient, dividend, &divisor))
        return intern(t, true, &quotient);
    size_range r = size_range_of(t, a);
    return size_of_atom(t, (size_atom){-1, a, b, {min64(r.low, 0), max64(r.high, 0)}});
}

// An atom's formulas are of earlier atoms only.
int64_t size_evaluate(const size_table *t, int64_t size, const int64_t *dims) {
    if (!size_is_dynamic(size))
        return size;
    int64_t atoms[MOST_ATOMS];
    for (int i = 0; i < t->atom_count; i++) {
        const size_atom *atom = &t->atoms[i];
        int64_t parts[] = {atom->dividend, atom->divisor};
        for (int k = 0; k < 2; k++)
            if (size_is_dynamic(parts[k]))
                parts[k] = value_at(size_find(t, parts[k]), atoms);
        atoms[i] = atom->dim >= 0 ? dims[atom->dim]
                   : parts[1] > 0 ? floor_div(parts[0], parts[1])
                                  : 0;
    }
    return value_at(size_find(t, size), atoms);
}

// Conditions.

static bool holds_between(size_relation relation, size_range a, size_range b) {
    switch (relation) {
    case SIZES_EQUAL: return a.low == b.high && a.high == b.low;
    case SIZES_UNEQUAL: return a.high < b.low || b.high < a.low;
    case SIZES_LESS: return a.high < b.low;
    default: return a.high <= b.low;
    }
}

bool size_proves(size_table *t, size_condition c) {
    if (holds_between(c.relation, size_range_of(t, c.left), size_range_of(t, c.right)))
        return true;
    size_formula difference = formula_of(t, c.left), right = formula_of(t, c.right);
    return add_multiple(&difference, &(size_term){.coefficient = -1}, &right) &&
           !is_huge(t, &difference) &&
           holds_between(c.relation, range_of(t, &difference), (size_range){0, 0});
}

bool size_condition_holds(const size_table *t, const size_condition *c, const int64_t *dims) {
    int64_t left = size_evaluate(t, c->left, dims), right = size_evaluate(t, c->right, dims);
    return holds_between(c->relation, (size_range){left, left}, (size_range){right, right});
}

static size_condition opposite(size_condition c) {
    if (c.relation == SIZES_EQUAL || c.relation == SIZES_UNEQUAL)
        return (size_condition){c.left, c.right,
                                c.relation == SIZES_EQUAL ? SIZES_UNEQUAL : SIZES_EQUAL, c.who};
    return (size_condition){c.right, c.left, c.relation == SIZES_LESS ? SIZES_AT_MOST : SIZES_LESS,
                            c.who};
}

bool size_decide(size_table *t, size_condition c) {
    bool holds = size_condition_holds(t, &c, t->examples);
    c = holds ? c : opposite(c);
    for (int i = 0; i < t->condition_count; i++) {
        const size_condition *known = &t->conditions[i];
        if (known->left == c.left && known->right == c.right && known->relation == c.relation)
            return holds;
    }
    if (size_proves(t, c))
        return holds;
    size_condition *conditions = with_room(t, t->conditions, t->condition_count, sizeof c);
    if (conditions)
        (t->conditions = conditions)[t->condition_count++] = c;
    return holds;
}

// Printing.

static void print_operand(text *out, const size_table *t, int64_t size, const size_spelling *s) {
    const size_formula *f = size_find(t, size);
    bool is_plain =
        s || !f || (f->count == 1 && f->terms[0].degree == 1 && f->terms[0].coefficient == 1);
    text_put(out, is_plain ? "" : "(");
    size_print(out, t, size, s);
    text_put(out, is_plain ? "" : ")");
}

static void print_atom(text *out, const size_table *t, const size_atom *atom,
                       const size_spelling *s) {
    if (atom->dim >= 0) {
        text_put(out, s ? s->dims[atom->dim] : t->dims[atom->dim].name);
        return;
    }
    text_printf(out, "%s(", s ? s->quotient : "");
    print_operand(out, t, atom->dividend, s);
    text_put(out, s ? ", " : " // ");
    print_operand(out, t, atom->divisor, s);
    text_put(out, ")");
}

void size_print(text *out, const size_table *t, int64_t size, const size_spelling *s) {
    size_formula f = formula_of(t, size);
    text_put(out, f.count ? "" : "0");
    for (const size_term *m = f.terms; m < f.terms + f.count; m++) {
        bool negative = m->coefficient < 0;
        uint64_t magnitude = negative ? -(uint64_t)m->coefficient : (uint64_t)m->coefficient;
        text_put(out, m > f.terms ? (negative ? " - " : " + ") : (negative ? "-" : ""));
        if (magnitude != 1 || !m->degree)
            text_printf(out, "%" PRIu64, magnitude);
        for (int i = 0; i < m->degree; i++) {
            text_put(out, i || magnitude != 1 ? " * " : "");
            print_atom(out, t, &t->atoms[m->atoms[i]], s);
        }
    }
}

void size_condition_print(text *out, const size_table *t, const size_condition *c,
                          const size_spelling *s) {
    static const char *const signs[] = {" == ", " != ", " < ", " <= "};
    size_print(out, t, c->left, s);
    text_put(out, signs[c->relation]);
    size_print(out, t, c->right, s);
}

const char *sized_type_name(arena *a, const size_table *t, const type *sized,
                            const size_spelling *s) {
    text out = {.arena = a};
    text_printf(&out, "%s[", dtype_name(sized->dtype));
    for (int i = 0; i < sized->rank; i++) {
        text_put(&out, i ? ", " : "");
        size_print(&out, t, sized->dims[i], s);
    }
    text_put(&out, "]");
    return text_string(&out);
}
