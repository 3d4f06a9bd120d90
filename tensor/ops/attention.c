// Attention, written as its definition: a product, a mask, a softmax and a product. That the
// scores are never stored, and that masked tiles are skipped, is the work of fusion.
#include "tensor/ops/contract.h"
#include "tensor/ops/random.h"
#include "tensor/ops/reduce.h"

#include <frit/nn.h>
#include <math.h>

static int64_t from_end(const value *x, int back) { return x->type.dims[x->type.rank - back]; }

// Repeats each head of the keys or values for the query heads that share it.
static value *shared_heads(value *x, const value *query) {
    REQUIRE(x->type.rank >= 3 && query->type.rank >= 3 &&
                fixed_size(from_end(x, 3), "the number of heads") > 0 &&
                fixed_size(from_end(query, 3), "the number of heads") % from_end(x, 3) == 0,
            "the heads of %s do not divide those of the query %s", NAME_OF(x), NAME_OF(query));
    int axis = x->type.rank - 3;
    return v_repeat(x, axis, axis + 1, from_end(query, 3) / from_end(x, 3));
}

static void require_fit(const value *q, const value *k, const value *v) {
    const value *all[] = {q, k, v};
    bool fits = q->type.rank >= 2 && k->type.rank >= 2 && v->type.rank >= 2 &&
                size_equal(from_end(q, 1), from_end(k, 1)) &&
                size_equal(from_end(k, 2), from_end(v, 2));
    for (int back = 3; back <= MAX_RANK; back++) {
        int64_t batch = 1;
        for (int i = 0; i < 3; i++) {
            int64_t size = back <= all[i]->type.rank ? from_end(all[i], back) : 1;
            fits = fits && (size == 1 || batch == 1 || size_equal(size, batch));
            batch = size == 1 ? batch : size;
        }
    }
    REQUIRE(fits, "it needs [..., L, E], [..., S, E] and [..., S, V], not %s, %s and %s",
            NAME_OF(q), NAME_OF(k), NAME_OF(v));
}

static value *hidden_unless(value *visible, value *scores) {
    return v_where(visible, scores, v_const(scores, -INFINITY));
}

static value *causally_masked(value *scores) {
    int last = scores->type.rank - 1;
    type t = type_as(&scores->type, FRIT_I32);
    if (max64(size_capacity(t.dims[last]), size_capacity(t.dims[last - 1])) > INT32_MAX)
        t.dtype = FRIT_I64;
    return hidden_unless(v_le(record_iota(&t, last), record_iota(&t, last - 1)), scores);
}

static value *masked(value *scores, value *mask) {
    require_kind(mask->type.dtype, ON_BOOL | ON_FLOAT);
    REQUIRE(broadcasts_to(&mask->type, &scores->type),
            "the mask %s does not broadcast to the scores %s", NAME_OF(mask), NAME_OF(scores));
    if (mask->type.dtype == FRIT_BOOL)
        return hidden_unless(mask, scores);
    return v_add(scores, record_cast(mask, scores->type.dtype));
}

// A softmax that gives zeros for a row with nothing visible.
static value *softmax_or_zeros(value *scores, uint64_t axes) {
    value *peak = v_peak(scores, axes), *seen = v_ne(peak, v_const(peak, -INFINITY));
    value *e = v_exp(v_sub(scores, v_mask(seen, peak)));
    return v_mul(e, v_mask(seen, v_reciprocal(v_sum(e, axes))));
}

static value *usual_scale(const value *scores, int64_t width) {
    if (size_is_dynamic(width))
        return record_unary(OP_RSQRT, v_size(scores, size_max(width, 1)));
    return v_number(scores, 1 / sqrt((double)max64(width, 1)));
}

frit_tensor frit_scaled_dot_product_attention(frit_tensor query, frit_tensor key,
                                              frit_tensor values,
                                              const frit_attention_options *options) {
    OPERATION();
    frit_attention_options o = options ? *options : (frit_attention_options){0};
    value *q = take_float(query), *k = take_like(key, q, "key"), *v = take_like(values, q, "value");
    if (o.enable_gqa) {
        k = shared_heads(k, q);
        v = shared_heads(v, q);
    }
    require_fit(q, k, v);
    value *scores = v_matmul(widened(q), widened(k), true);
    scores = v_mul(scores,
                   o.has_scale ? v_number(scores, o.scale) : usual_scale(scores, from_end(q, 1)));
    if (o.is_causal)
        scores = causally_masked(scores);
    uint64_t keys = BIT(scores->type.rank - 1);
    value *weights = is_given(o.attn_mask)
                         ? softmax_or_zeros(masked(scores, take(o.attn_mask)), keys)
                         : v_softmax(scores, keys);
    return result_like(v_matmul(v_dropout(weights, o.dropout_p), widened(v), false), q);
}
