// Matrix products. Each is one contraction: batch axes, broadcasting and transposition are all in
// how its axes are labelled, so no operand is copied or expanded.
#include "tensor/ops/contract.h"
#include "tensor/ops/reduce.h"
#include "tensor/ops/sparse_math.h"

#include <frit/linalg.h>
#include <frit/math.h>
#include <frit/nn.h>
#include <frit/reduce.h>
#include <frit/view.h>

void push_label(axis_labels *labels, int label) {
    if (labels->count == MAX_RANK)
        refuse(FRIT_ERROR_LIMIT, "it would need more than %d dimensions", MAX_RANK);
    labels->at[labels->count++] = label;
}

uint64_t label_set(const axis_labels *labels) {
    uint64_t set = 0;
    for (int i = 0; i < labels->count; i++)
        set |= BIT(labels->at[i]);
    return set;
}

static int axis_of(const labelled *x, int label) {
    for (int axis = 0; axis < x->labels.count; axis++)
        if (x->labels.at[axis] == label)
            return axis;
    return -1;
}

// Sums `x` over its labels that are not in `kept`.
static labelled keeping(labelled x, uint64_t kept) {
    axis_labels left = {0};
    uint64_t summed = 0;
    for (int axis = 0; axis < x.labels.count; axis++) {
        if (kept & BIT(x.labels.at[axis]))
            push_label(&left, x.labels.at[axis]);
        else
            summed |= BIT(axis);
    }
    value *v = count_along(&x.value->type, summed) == 1 ? x.value : v_sum(x.value, summed);
    return (labelled){v_squeeze(v, summed), left};
}

value *v_arrange(labelled x, const axis_labels *wanted) {
    x = keeping(x, label_set(wanted));
    int order[MAX_RANK];
    for (int i = 0; i < wanted->count; i++)
        order[i] = axis_of(&x, wanted->at[i]);
    return v_permute(x.value, order);
}

// The labels that are 1 long in `x` and of another size in `other`.
static uint64_t broadcast_labels(const labelled *x, const labelled *other) {
    uint64_t set = 0;
    each_bit (label, label_set(&x->labels) & label_set(&other->labels)) {
        if (x->value->type.dims[axis_of(x, label)] == 1 &&
            other->value->type.dims[axis_of(other, label)] != 1)
            set |= BIT(label);
    }
    return set;
}

// The primitive wants small labels: each is replaced by its rank among those in use.
static void renumber(uint8_t *out, const axis_labels *labels, uint64_t used) {
    for (int i = 0; i < labels->count; i++)
        out[i] = (uint8_t)__builtin_popcountll(used & (BIT(labels->at[i]) - 1));
}

value *v_contract(labelled x, labelled y, const axis_labels *wanted) {
    uint64_t in_x = label_set(&x.labels) & ~broadcast_labels(&x, &y);
    uint64_t in_y = label_set(&y.labels) & ~broadcast_labels(&y, &x);
    uint64_t used = (in_x & in_y) | label_set(wanted);
    x = keeping(x, in_x & used);
    y = keeping(y, in_y & used);

    node n = {.op = OP_CONTRACT, .arity = 2, .type = {.dtype = x.value->type.dtype}};
    for (int i = 0; i < wanted->count; i++) {
        const labelled *owner = in_x & BIT(wanted->at[i]) ? &x : &y;
        push_axis(&n.type, owner->value->type.dims[axis_of(owner, wanted->at[i])]);
    }
    renumber(n.labels.left, &x.labels, used);
    renumber(n.labels.right, &y.labels, used);
    renumber(n.labels.result, wanted, used);
    return record(&n, (value *[]){x.value, y.value});
}

enum { ROW = MAX_RANK, INNER, COLUMN };

// Batch axes are labelled by their distance from the end, which is how they broadcast.
static axis_labels batch_labels(int rank) {
    axis_labels labels = {0};
    for (int back = rank - 2; back > 0; back--)
        push_label(&labels, back);
    return labels;
}

static labelled as_matrices(value *x, int first, int second) {
    labelled m = {x, batch_labels(x->type.rank)};
    if (x->type.rank > 1)
        push_label(&m.labels, first);
    push_label(&m.labels, x->type.rank > 1 ? second : INNER);
    return m;
}

value *v_matmul(value *x, value *y, bool transposed) {
    axis_labels wanted = batch_labels(x->type.rank > y->type.rank ? x->type.rank : y->type.rank);
    if (x->type.rank > 1)
        push_label(&wanted, ROW);
    if (y->type.rank > 1)
        push_label(&wanted, COLUMN);
    labelled right = transposed ? as_matrices(y, COLUMN, INNER) : as_matrices(y, INNER, COLUMN);
    return v_contract(as_matrices(x, ROW, INNER), right, &wanted);
}

static void require_product(const value *x, const value *y, bool transposed) {
    const type *a = &x->type, *b = &y->type;
    require_kind(a->dtype, ON_NUMBER);
    REQUIRE(a->rank && b->rank, "each operand needs a dimension: %s and %s", NAME_OF(x),
            NAME_OF(y));
    REQUIRE(size_equal(a->dims[a->rank - 1],
                       b->dims[b->rank == 1 || transposed ? b->rank - 1 : b->rank - 2]),
            "inner sizes differ: %s and %s", NAME_OF(x), NAME_OF(y));
    for (int back = 3; back <= a->rank && back <= b->rank; back++) {
        int64_t m = a->dims[a->rank - back], n = b->dims[b->rank - back];
        REQUIRE(m == 1 || n == 1 || size_equal(m, n), "batch sizes do not broadcast: %s and %s",
                NAME_OF(x), NAME_OF(y));
    }
}

static frit_tensor product(frit_tensor x, frit_tensor y) {
    if (is_sparse(x) || is_sparse(y))
        return sparse_matmul(x, y);
    value *left = take_alone(x), *right = take_like(y, left, "right operand");
    require_product(left, right, false);
    return result_like(v_matmul(widened(left), widened(right), false), left);
}

static void require_ranks(frit_tensor x, frit_tensor y, int left, int right) {
    type a = tensor_of(x)->layout.type, b = tensor_of(y)->layout.type;
    REQUIRE(a.rank == left && b.rank == right, "it needs %d and %d dimensions, not %s and %s", left,
            right, type_name(&a).text, type_name(&b).text);
    REQUIRE(left < 3 || size_equal(a.dims[0], b.dims[0]), "batch sizes differ: %s and %s",
            type_name(&a).text, type_name(&b).text);
}

frit_tensor frit_matmul(frit_tensor x, frit_tensor y) {
    OPERATION();
    return product(x, y);
}

#define PRODUCT_OF_RANKS(name, left, right)                                                        \
    frit_tensor frit_##name(frit_tensor x, frit_tensor y) {                                        \
        OPERATION();                                                                               \
        require_ranks(x, y, left, right);                                                          \
        return product(x, y);                                                                      \
    }

PRODUCT_OF_RANKS(dot, 1, 1)
PRODUCT_OF_RANKS(mv, 2, 1)
PRODUCT_OF_RANKS(mm, 2, 2)
PRODUCT_OF_RANKS(bmm, 3, 3)

frit_tensor frit_outer(frit_tensor x, frit_tensor y) {
    OPERATION();
    require_ranks(x, y, 1, 1);
    return result(take(frit_mul(frit_unsqueeze(x, 1), y)));
}

frit_tensor frit_trace(frit_tensor x) {
    OPERATION();
    const type *t = &dense_of(x)->layout.type;
    REQUIRE(t->rank == 2, "it needs a matrix, not %s", type_name(t).text);
    return result(take(frit_sum(frit_diagonal(x, 0, 0, 1), FRIT_NO_DIMS, false)));
}

frit_tensor frit_linear(frit_tensor x, frit_tensor weight, frit_tensor bias) {
    OPERATION();
    value *v = take_alone(x), *w = take_like(weight, v, "weight");
    value *b = take_optional_like(bias, v, "bias");
    REQUIRE(w->type.rank <= 2, "the weight must be a matrix, not %s", NAME_OF(w));
    require_product(v, w, true);
    value *y = v_matmul(widened(v), widened(w), true);
    REQUIRE(!b || broadcasts_to(&b->type, &y->type), "the bias %s does not fit the weight %s",
            NAME_OF(b), NAME_OF(w));
    return result_like(b ? v_add(y, widened(b)) : y, v);
}
