// Seeded random programs against a model that could not be simpler: strides over arrays, with every
// operation done at once. The programs take views, write through them directly or in compiled
// functions, take raw pointers, seal, release and realize at random moments, and nothing that frit
// defers may ever show.
#include "tests/support/modes.h"

#include <stdlib.h>
#include <string.h>

enum { TENSORS = 8, STEPS = 60, RANK = 4, MOST = 96 };

typedef struct store {
    int32_t data[MOST];
    int32_t *pointer; // to frit's element 0, while the storage is shared
} store;

typedef struct pair {
    frit_tensor tensor;
    store *store;
    int rank;
    int64_t sizes[RANK + 1], strides[RANK + 1], offset;
} pair;

static struct {
    uint64_t seed, state;
    pair pairs[TENSORS];
    store stores[TENSORS + 2 * STEPS];
    int store_count;
} world;

static int64_t below(int64_t limit) {
    world.state = world.state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((world.state >> 33) % (uint64_t)limit);
}

static pair *any(void) { return &world.pairs[below(TENSORS)]; }

static int64_t count_of(const pair *p) {
    int64_t count = 1;
    for (int i = 0; i < p->rank; i++)
        count *= p->sizes[i];
    return count;
}

static frit_dims shape_of(const pair *p) {
    frit_dims shape = {p->rank, {0}};
    memcpy(shape.at, p->sizes, (size_t)p->rank * sizeof *p->sizes);
    return shape;
}

// Where row-major element `n` lies in the store.
static int64_t position(const pair *p, int64_t n) {
    int64_t at = p->offset;
    for (int i = p->rank - 1; i >= 0; n /= p->sizes[i--])
        at += n % p->sizes[i] * p->strides[i];
    return at;
}

static int32_t *element(const pair *p, int64_t n) { return &p->store->data[position(p, n)]; }

static void make_contiguous(pair *p) {
    int64_t stride = 1;
    for (int i = p->rank - 1; i >= 0; stride *= p->sizes[i--])
        p->strides[i] = stride;
}

static pair fresh(const pair *like) {
    pair p = *like;
    p.store = &world.stores[world.store_count++];
    p.offset = 0;
    make_contiguous(&p);
    return p;
}

static void keep(pair *place, pair p) {
    frit_release(place->tensor);
    *place = p;
}

static pair random_data(const pair *like) {
    pair p = fresh(like);
    for (int64_t n = 0; n < count_of(&p); n++)
        p.store->data[n] = (int32_t)below(100);
    p.tensor = frit_from_data(p.store->data, shape_of(&p), FRIT_I32);
    return p;
}

static pair random_tensor(void) {
    pair shape = {.rank = 1 + (int)below(3)};
    for (int i = 0; i < shape.rank; i++)
        shape.sizes[i] = 1 + below(4);
    return random_data(&shape);
}

static void swap(int64_t *a, int64_t *b) {
    int64_t first = *a;
    *a = *b;
    *b = first;
}

static void drop_axis(pair *p, int axis) {
    for (int i = axis; i + 1 < p->rank; i++) {
        p->sizes[i] = p->sizes[i + 1];
        p->strides[i] = p->strides[i + 1];
    }
    p->rank--;
}

static void add_axis(pair *p, int64_t size, int64_t stride) {
    p->sizes[p->rank] = size;
    p->strides[p->rank++] = stride;
}

static bool is_contiguous(const pair *p) {
    for (int64_t n = 0; n < count_of(p); n++)
        if (position(p, n) != p->offset + n)
            return false;
    return true;
}

static pair regrouped(pair p) {
    int64_t count = count_of(&p);
    int64_t rows = 1 + below(6);
    while (count % rows)
        rows--;
    p.rank = 2;
    p.sizes[0] = rows;
    p.sizes[1] = count / rows;
    make_contiguous(&p);
    p.tensor = frit_view(p.tensor, shape_of(&p));
    return p;
}

static pair random_view(pair p) {
    int a = p.rank ? (int)below(p.rank) : 0;
    int b = p.rank ? (int)below(p.rank) : 0;
    int64_t start = p.rank ? below(p.sizes[a]) : 0;
    int64_t step = 1 + below(2);
    int kind = p.rank ? (int)below(7) : 0;
    if (kind == 0 && p.rank < RANK && count_of(&p) * step <= MOST) {
        add_axis(&p, step, 0);
        p.tensor = frit_expand(frit_unsqueeze(p.tensor, -1), shape_of(&p));
    } else if (kind == 1) {
        swap(&p.sizes[a], &p.sizes[b]);
        swap(&p.strides[a], &p.strides[b]);
        p.tensor = frit_transpose(p.tensor, a, b);
    } else if (kind == 2) {
        p.offset += start * p.strides[a];
        drop_axis(&p, a);
        p.tensor = frit_select(p.tensor, a, start);
    } else if (kind == 3 && a < b) {
        add_axis(&p, p.sizes[p.sizes[a] < p.sizes[b] ? a : b], p.strides[a] + p.strides[b]);
        drop_axis(&p, b);
        drop_axis(&p, a);
        p.tensor = frit_diagonal(p.tensor, 0, a, b);
    } else if (kind <= 4 && is_contiguous(&p)) {
        p = regrouped(p);
    } else if (kind == 5 || !p.rank) {
        p.tensor = frit_detach(p.tensor);
    } else {
        p.offset += start * p.strides[a];
        p.sizes[a] = (p.sizes[a] - start + step - 1) / step;
        p.strides[a] *= step;
        p.tensor = frit_slice(p.tensor, a, start, INT64_MAX, step);
    }
    return p;
}

// A second operand with the shape of `p`: often other elements of a storage that is in use.
static pair partner(const pair *p) {
    pair other = *any();
    int64_t room = frit_storage_offset(other.tensor) + 1;
    if (below(4) == 0 || count_of(p) > room + count_of(&other) - 1 || !is_contiguous(&other))
        return random_data(p);
    int64_t offset = below(room + count_of(&other) - count_of(p));
    pair q = *p;
    q.store = other.store;
    q.offset = offset;
    make_contiguous(&q);
    frit_dims strides = {q.rank, {0}};
    memcpy(strides.at, q.strides, (size_t)q.rank * sizeof *q.strides);
    q.tensor = frit_as_strided(other.tensor, shape_of(&q), strides, offset);
    return q;
}

typedef enum action { COPY, ADD, MULTIPLY, ACTIONS } action;

static void combine(action act, const pair *target, const pair *x, const pair *y) {
    uint32_t results[MOST];
    for (int64_t n = 0; n < count_of(x); n++) {
        uint32_t a = (uint32_t)*element(x, n);
        uint32_t b = (uint32_t)*element(y, n);
        results[n] = act == COPY ? b : act == ADD ? a + b : a * b;
    }
    for (int64_t n = 0; n < count_of(x); n++)
        *element(target, n) = (int32_t)results[n];
}

static void compute(void) {
    pair x = *any();
    pair y = partner(&x);
    pair made = fresh(&x);
    action act = (action)below(ACTIONS);
    combine(act, &made, &x, &y);
    made.tensor =
        act == COPY ? frit_clone(y.tensor) : (act == ADD ? frit_add : frit_mul)(x.tensor, y.tensor);
    frit_release(y.tensor);
    keep(any(), made);
}

static bool overlaps(const pair *p) {
    bool seen[MOST] = {false};
    for (int64_t n = 0; n < count_of(p); seen[position(p, n++)] = true)
        if (seen[position(p, n)])
            return true;
    return false;
}

static frit_tensor apply(action act, frit_tensor x, frit_tensor y) {
    return (act == COPY ? frit_copy_ : act == ADD ? frit_add_ : frit_mul_)(x, y);
}

// The same write through a compiled function: as state that is an argument or is captured, or as
// an output that the caller supplies.
static frit_status apply_compiled(action act, frit_tensor x, frit_tensor y) {
    enum { ARGUMENT, CAPTURED, OUTPUT } how = below(3);
    frit_scope trace = frit_trace_begin();
    frit_named inputs[] = {{"y", frit_input(y)}, {"x", frit_input(x)}};
    frit_tensor target = how == CAPTURED ? x : inputs[1].tensor;
    frit_named output = {"sum",
                         apply(act, how == OUTPUT ? frit_clone(target) : target, inputs[0].tensor)};
    frit_function *f = NULL;
    frit_status status = frit_compile(inputs, 2 - (how == CAPTURED), &output, how == OUTPUT, &f);
    EXPECT_OK(frit_scope_end(trace));
    if (f)
        status = frit_call_into(f, (frit_tensor[]){y, x}, 2 - (how == CAPTURED), &x, how == OUTPUT);
    frit_function_free(f);
    return status;
}

static void write_in_place(void) {
    const pair *x = any();
    pair y = partner(x);
    action act = (action)below(ACTIONS);
    frit_status status = below(5) ? frit_check(apply(act, x->tensor, y.tensor))
                                  : apply_compiled(act, x->tensor, y.tensor);
    frit_release(y.tensor);
    EXPECT_FAILURE(status, overlaps(x) ? FRIT_ERROR_ARGUMENT : FRIT_OK, "");
    if (!overlaps(x))
        combine(act, x, x, &y);
}

static void expect_element(int32_t got, const pair *p, int64_t n) {
    if (got != *element(p, n))
        cr_assert_fail("seed %llu, mode %d: element %lld is %d, expected %d",
                       (unsigned long long)world.seed, test_mode(), (long long)n, got,
                       *element(p, n));
}

static void check(const pair *p) {
    int32_t got[MOST];
    if (frit_read(p->tensor, got, count_of(p), FRIT_I32) != FRIT_OK)
        cr_assert_fail("seed %llu: %s", (unsigned long long)world.seed, frit_last_error());
    for (int64_t n = 0; n < count_of(p); n++)
        expect_element(got[n], p, n);
}

static void use_pointer(const pair *p) {
    int64_t n = below(count_of(p));
    if (!frit_is_cpu(p->tensor))
        return;
    if (p->store->pointer && below(3)) {
        expect_element(p->store->pointer[position(p, n)], p, n);
        p->store->pointer[position(p, n)] = *element(p, n) = (int32_t)below(100);
    } else if (p->store->pointer) {
        frit_seal(p->tensor);
        p->store->pointer = NULL;
    } else if (below(2)) {
        p->store->pointer = (int32_t *)frit_data_ptr(p->tensor) - p->offset;
    } else {
        expect_element(
            ((const int32_t *)frit_const_data_ptr(p->tensor))[position(p, n) - p->offset], p, n);
    }
}

static void step(void) {
    int64_t choice = below(20);
    if (choice < 5) {
        pair view = random_view(*any());
        keep(any(), view);
    } else if (choice < 9) {
        compute();
    } else if (choice < 15) {
        write_in_place();
    } else if (choice < 17) {
        use_pointer(any());
    } else if (choice == 17) {
        pair made = random_tensor();
        keep(any(), made);
    } else if (choice == 18) {
        check(any());
    } else {
        frit_tensor two[] = {any()->tensor, FRIT_UNDEFINED};
        two[1] = any()->tensor;
        EXPECT_OK(frit_realize_all(two, 2));
    }
}

static void run_programs(uint64_t count) {
    const char *more = getenv("FRIT_TEST_PROGRAMS");
    count = more ? strtoull(more, NULL, 10) : count;
    for (uint64_t seed = 1; seed <= count; seed++) {
        frit_scope scope = frit_scope_begin();
        memset(&world, 0, sizeof world);
        world.seed = world.state = seed;
        for (int i = 0; i < TENSORS; i++)
            world.pairs[i] = random_tensor();
        for (int i = 0; i < STEPS; i++)
            step();
        for (int i = 0; i < TENSORS; i++)
            check(&world.pairs[i]);
        EXPECT_OK(frit_scope_end(scope));
        cr_assert_eq(frit_counter_value(FRIT_COUNTER_LIVE_BYTES), 0);
    }
}

TEST_IN(MODE_REFERENCE, model, lazy_programs_agree) { run_programs(1000); }

TEST_IN(MODE_EAGER, model, eager_programs_agree_without_a_compiler) {
    EXPECT_OK(frit_set_device((frit_device){FRIT_REFERENCE, -1}));
    run_programs(300);
}

TEST_IN(MODE_FUSED, model, fused_programs_agree) { run_programs(10); }
TEST_IN(MODE_EAGER, model, eager_programs_agree) { run_programs(3); }
