// Products beyond the matrix product: those with an addend, over chosen axes, and repeated.
#include "tensor/ops/contract.h"

#include <frit/linalg.h>
#include <frit/nn.h>
#include <frit/shape.h>

static frit_tensor plus_scaled(value *input, value *product, double beta, double alpha) {
    REQUIRE(broadcasts_to(&input->type, &product->type), "the input %s does not fit the product %s",
            NAME_OF(input), NAME_OF(product));
    value *y = alpha == 1 ? product : v_scaled(product, alpha);
    return result_like(
        beta == 0 ? y : v_add(y, beta == 1 ? widened(input) : v_scaled(widened(input), beta)),
        input);
}

// `letters` labels the axes of x, of y and of the product, with one character between the lists.
static value *lettered_product(const value *like, frit_tensor x, frit_tensor y,
                               const char *letters) {
    labelled factors[3] = {{take_like(x, like, "first factor")}};
    factors[1].value = take_like(y, like, "second factor");
    require_kind(like->type.dtype, ON_NUMBER);
    for (labelled *f = factors; *letters; letters++) {
        if (*letters >= 'a')
            push_label(&f->labels, *letters - 'a');
        else
            f++;
    }
    const type *a = &factors[0].value->type, *b = &factors[1].value->type;
    REQUIRE(a->rank == factors[0].labels.count && b->rank == factors[1].labels.count,
            "it needs %d and %d dimensions, not %s and %s", factors[0].labels.count,
            factors[1].labels.count, type_name(a).text, type_name(b).text);
    for (int i = 0; i < a->rank; i++)
        for (int j = 0; j < b->rank; j++)
            REQUIRE(factors[0].labels.at[i] != factors[1].labels.at[j] ||
                        size_equal(a->dims[i], b->dims[j]),
                    "inner or batch sizes differ: %s and %s", type_name(a).text, type_name(b).text);
    for (int i = 0; i < 2; i++)
        factors[i].value = widened(factors[i].value);
    return v_contract(factors[0], factors[1], &factors[2].labels);
}

#define PRODUCT_WITH_ADDEND(name, letters)                                                         \
    frit_tensor frit_##name(frit_tensor input, frit_tensor x, frit_tensor y, double beta,          \
                            double alpha) {                                                        \
        OPERATION();                                                                               \
        value *addend = take_alone(input);                                                         \
        return plus_scaled(addend, lettered_product(addend, x, y, letters), beta, alpha);          \
    }

PRODUCT_WITH_ADDEND(addmm, "ij,jk=ik")
PRODUCT_WITH_ADDEND(addmv, "ij,j=i")
PRODUCT_WITH_ADDEND(addr, "i,k=ik")
PRODUCT_WITH_ADDEND(baddbmm, "bij,bjk=bik")
PRODUCT_WITH_ADDEND(addbmm, "bij,bjk=ik")

frit_tensor frit_tensordot(frit_tensor x, frit_tensor y, frit_dims x_dims, frit_dims y_dims) {
    OPERATION();
    value *a = take_alone(x), *b = take_like(y, a, "right operand");
    require_kind(a->type.dtype, ON_NUMBER);
    uint64_t in_a = checked_axes(x_dims, a->type.rank), in_b = checked_axes(y_dims, b->type.rank);
    REQUIRE(x_dims.count == y_dims.count && !in_a == !x_dims.count && !in_b == !y_dims.count,
            "the dimensions of %s and %s do not pair", NAME_OF(a), NAME_OF(b));
    labelled left = {widened(a)}, right = {widened(b)};
    axis_labels wanted = {0};
    for (int i = 0; i < a->type.rank + b->type.rank; i++) {
        push_label(i < a->type.rank ? &left.labels : &right.labels, i);
        if (!((in_a | in_b << a->type.rank) & BIT(i)))
            push_label(&wanted, i);
    }
    for (int k = 0; k < x_dims.count; k++) {
        int i = checked_axis(x_dims.at[k], a->type.rank),
            j = checked_axis(y_dims.at[k], b->type.rank);
        REQUIRE(a->type.dims[i] == 1 || b->type.dims[j] == 1 ||
                    size_equal(a->type.dims[i], b->type.dims[j]),
                "dimension %d of %s differs from dimension %d of %s", i, NAME_OF(a), j, NAME_OF(b));
        right.labels.at[j] = i;
    }
    return result_like(v_contract(left, right, &wanted), a);
}

static value *next_component(frit_tensor x, int steps, int dim) {
    return widened(take(frit_roll(x, FRIT_DIMS(-steps), FRIT_DIMS(dim))));
}

frit_tensor frit_cross(frit_tensor x, frit_tensor y, int dim) {
    OPERATION();
    value *a = take_alone(x), *b = take_like(y, a, "second operand");
    require_kind(a->type.dtype, ON_NUMBER);
    REQUIRE(a->type.rank == b->type.rank && frit_size(x, dim) == 3 && frit_size(y, dim) == 3,
            "it needs one rank, and 3 elements along dimension %d, not %s and %s", dim, NAME_OF(a),
            NAME_OF(b));
    return result_like(v_sub(v_mul(next_component(x, 1, dim), next_component(y, 2, dim)),
                             v_mul(next_component(x, 2, dim), next_component(y, 1, dim))),
                       a);
}

frit_tensor frit_kron(frit_tensor x, frit_tensor y) {
    OPERATION();
    value *a = take_alone(x), *b = take_alone(y);
    frit_dtype dtype = promoted_dtype((value *[]){a, b}, 2);
    while (a->type.rank < b->type.rank)
        a = v_unsqueeze(a, 0);
    while (b->type.rank < a->type.rank)
        b = v_unsqueeze(b, 0);
    for (int axis = 0; axis < a->type.rank; axis++) {
        int64_t m = a->type.dims[axis], n = b->type.dims[axis];
        a = v_repeat(a, axis, axis + 1, n);
        b = v_repeat(b, axis, axis, m);
    }
    return result(v_binary(dtype == FRIT_BOOL ? OP_AND : OP_MUL, record_cast(a, dtype),
                           record_cast(b, dtype)));
}

frit_tensor frit_matrix_power(frit_tensor x, int64_t n) {
    OPERATION();
    value *given = take(x);
    const type *t = &given->type;
    require_kind(t->dtype, ON_NUMBER);
    REQUIRE(t->rank >= 2 && size_equal(t->dims[t->rank - 2], t->dims[t->rank - 1]),
            "it needs square matrices, not %s", NAME_OF(given));
    if (fixed_size(n, "the power") == 0)
        return result_like(v_eq(v_positions(t, t->rank - 2), v_positions(t, t->rank - 1)), given);
    value *square = widened(n < 0 ? take(frit_inv(x)) : given), *power = NULL;
    for (uint64_t bits = n < 0 ? -(uint64_t)n : (uint64_t)n; bits; bits /= 2) {
        if (bits % 2)
            power = power ? v_matmul(power, square, false) : square;
        square = bits > 1 ? v_matmul(square, square, false) : square;
    }
    return result_like(power, given);
}

frit_tensor frit_bilinear(frit_tensor x, frit_tensor y, frit_tensor weight, frit_tensor bias) {
    OPERATION();
    value *a = take(x), *b = take_like(y, a, "second input"), *w = take_like(weight, a, "weight");
    value *shift = take_optional_like(bias, a, "bias");
    require_kind(a->type.dtype, ON_NUMBER);
    int last = a->type.rank - 1;
    REQUIRE(last >= 0 && w->type.rank == 3 && size_equal(a->type.dims[last], w->type.dims[1]) &&
                shapes_agree(&b->type, (type[]){type_resized(&a->type, last, w->type.dims[2])}),
            "the weight %s does not fit %s and %s", NAME_OF(w), NAME_OF(a), NAME_OF(b));
    REQUIRE(!shift || shapes_agree(&shift->type, &(type){.rank = 1, .dims = {w->type.dims[0]}}),
            "the bias %s does not fit the weight %s", NAME_OF(shift), NAME_OF(w));
    value *rows = v_matmul(v_unsqueeze(v_unsqueeze(widened(a), last), last), widened(w), false);
    value *forms =
        v_matmul(v_squeeze(rows, BIT(last + 1)), v_unsqueeze(widened(b), last + 1), false);
    forms = v_squeeze(forms, BIT(last + 1));
    return result_like(shift ? v_add(forms, widened(shift)) : forms, a);
}
