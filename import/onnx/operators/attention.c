// Attention and rotary positions. Inside, a tensor is [batch, heads, positions, width].
#include "import/onnx/operators/operators.h"

#include <math.h>

static frit_tensor by_head(const onnx_step *s, frit_tensor x, int64_t heads) {
    return frit_transpose(split_axis(s, x, 2, heads), 1, 2);
}

static frit_tensor heads_joined(frit_tensor x) {
    return frit_flatten(frit_transpose(x, 1, 2), 2, 3);
}

// Input `i`, which has its heads side by side if it has three dimensions.
static frit_tensor in_heads(const onnx_step *s, int i, const char *heads) {
    frit_tensor x = in_tensor(s, i);
    if (s->inputs[i]->shape.count == 3)
        return by_head(s, x, positive_attribute(s, heads, 0));
    in_shape(s, i, 4);
    return x;
}

static frit_tensor after_past(frit_tensor past, frit_tensor x) {
    return past.id ? frit_cat((frit_tensor[]){past, x}, 2, 2) : x;
}

static frit_tensor both(frit_tensor a, frit_tensor b) { return a.id ? frit_logical_and(a, b) : b; }

typedef struct attention {
    frit_tensor query, key, value;
    frit_tensor visible, bias; // either may be undefined
    bool is_causal;            // query i sees the keys up to i
    double scale, cap;         // 0 for the usual scale, and for no cap
    frit_tensor stages[4];     // the scores: raw, capped, masked and normalised
} attention;

// Hides the keys more than `left` before a query or `right` after it, where those are not negative.
// The first query is at `offset` among the keys, or at 0 if that is undefined.
static void keep_window(const onnx_step *s, attention *a, frit_tensor offset, int64_t left,
                        int64_t right) {
    a->is_causal = right == 0 && !offset.id;
    frit_tensor key = positions_along(s, shape_of(s, a->key).at[2], 0);
    frit_tensor query = plus_optional(positions_along(s, shape_of(s, a->query).at[2], 1), offset);
    if (left >= 0)
        a->visible = both(a->visible, frit_ge(key, frit_sub(query, frit_scalar_int(left))));
    if (right >= 0 && !a->is_causal)
        a->visible = both(a->visible, frit_le(key, frit_add(query, frit_scalar_int(right))));
}

static frit_tensor hidden(const attention *a, frit_tensor scores) {
    return a->visible.id ? frit_where(a->visible, scores, frit_scalar(-INFINITY)) : scores;
}

static frit_tensor shared_heads(const onnx_step *s, const attention *a, frit_tensor x) {
    int64_t share = over(s, shape_of(s, a->query).at[1], shape_of(s, x).at[1]);
    return frit_repeat_interleave(in_full_precision(x), share, 1);
}

static frit_tensor attended_in_stages(const onnx_step *s, attention *a) {
    frit_tensor *stage = a->stages, zero = frit_scalar(0);
    double scale = a->scale ? a->scale : 1 / sqrt((double)fixed(s, shape_of(s, a->query).at[3]));
    frit_tensor keys = frit_transpose(shared_heads(s, a, a->key), 2, 3);
    stage[0] = scaled(frit_matmul(in_full_precision(a->query), keys), scale);
    stage[1] = a->cap > 0 ? scaled(frit_tanh(scaled(stage[0], 1 / a->cap)), a->cap) : stage[0];
    if (a->is_causal)
        keep_window(s, a, frit_scalar_int(0), -1, 0);
    stage[2] = hidden(a, plus_optional(stage[1], a->bias));
    frit_tensor is_blind = frit_eq(frit_amax(stage[2], FRIT_DIMS(3), true), frit_scalar(-INFINITY));
    stage[3] = frit_where(is_blind, zero, frit_softmax(stage[2], 3));
    return frit_matmul(stage[3], shared_heads(s, a, a->value));
}

static frit_tensor attended(const onnx_step *s, attention *a, bool shows_stages) {
    if (shows_stages || a->cap > 0)
        return attended_in_stages(s, a);
    frit_attention_options options = {
        .attn_mask = a->bias.id ? hidden(a, a->bias) : a->visible,
        .is_causal = a->is_causal,
        .enable_gqa = shape_of(s, a->query).at[1] != shape_of(s, a->key).at[1],
        .has_scale = a->scale != 0,
        .scale = a->scale,
    };
    return frit_scaled_dot_product_attention(
        a->query, a->key, frit_cast(a->value, frit_dtype_of(a->query)), &options);
}

static attention attention_of(const onnx_step *s, frit_tensor query, frit_tensor key,
                              frit_tensor value) {
    return (attention){query, key, value, .scale = real_attribute(s, "scale", 0),
                       .cap = real_attribute(s, "softcap", 0)};
}

static frit_tensor keys_before(const onnx_step *s, const attention *a, frit_tensor lengths) {
    return frit_lt(positions_along(s, shape_of(s, a->key).at[2], 0), lengths);
}

static void standard_attention(onnx_step *s) {
    attention a = attention_of(s, in_heads(s, 0, "q_num_heads"),
                               after_past(in_optional(s, 4), in_heads(s, 1, "kv_num_heads")),
                               after_past(in_optional(s, 5), in_heads(s, 2, "kv_num_heads")));
    if (has_input(s, 3)) {
        const item *mask = in_item(s, 3);
        bool is_bool = mask->type == ELEMENT_BOOL;
        int64_t missing =
            minus(s, shape_of(s, a.key).at[2], mask->shape.at[axis_in(s, -1, mask->shape.count)]);
        frit_tensor t = item_tensor(s, mask),
                    fill = is_bool ? FRIT_UNDEFINED : frit_scalar(-INFINITY);
        *(is_bool ? &a.visible : &a.bias) =
            missing ? frit_pad(t, FRIT_DIMS(0, missing), FRIT_PAD_CONSTANT, fill) : t;
    }
    frit_tensor offset =
        has_input(s, 4) ? frit_scalar_int(in_shape(s, 4, 4).at[2]) : FRIT_UNDEFINED;
    if (has_input(s, 6)) {
        frit_tensor lengths = with_trailing_axes(s, in_tensor(s, 6), 3);
        a.visible = both(a.visible, keys_before(s, &a, lengths));
        offset = frit_sub(lengths, frit_scalar_int(shape_of(s, a.query).at[2]));
    }
    keep_window(s, &a, offset, int_attribute(s, "left_window_size", -1),
                int_attribute(s, "is_causal", 0) ? 0 : int_attribute(s, "right_window_size", -1));
    frit_tensor y = attended(s, &a, wants_output(s, 3));
    give_rounded(s, 0, s->inputs[0]->shape.count == 3 ? heads_joined(y) : y);
    give(s, 1, a.key);
    give(s, 2, a.value);
    if (wants_output(s, 3))
        give_rounded(s, 3, a.stages[axis_in(s, int_attribute(s, "qk_matmul_output_mode", 0), 4)]);
}

// Rotary positions.

// `cos` and `sin` are [batch, positions, pairs]. What is past those pairs in each head stays.
static frit_tensor rotated(const onnx_step *s, frit_tensor x, frit_tensor cos, frit_tensor sin,
                           bool is_interleaved) {
    int64_t pairs = frit_size(cos, 2), step = is_interleaved ? 2 : 1,
            second = is_interleaved ? 1 : pairs;
    EXPECT(s, shape_of(s, cos).count == 3, "its tables need 3 dimensions, or 2 and positions");
    x = in_full_precision(x);
    cos = frit_unsqueeze(cos, 1);
    sin = frit_unsqueeze(sin, 1);
    frit_tensor a = frit_slice(x, 3, 0, times(s, pairs, step), step);
    frit_tensor b = frit_slice(x, 3, second, times(s, 2, pairs), step);
    frit_tensor turned[] = {frit_sub(frit_mul(a, cos), frit_mul(b, sin)),
                            frit_add(frit_mul(a, sin), frit_mul(b, cos))};
    frit_tensor parts[] = {frit_flatten(frit_stack(turned, 2, is_interleaved ? 4 : 3), 3, 4),
                           frit_slice(x, 3, times(s, 2, pairs), INT64_MAX, 1)};
    return frit_size(parts[1], 3) ? frit_cat(parts, 2, 3) : parts[0];
}

static frit_tensor table_rows(const onnx_step *s, int i, frit_tensor positions) {
    frit_tensor rows = positions.id ? frit_embedding(positions, in_tensor(s, i)) : in_tensor(s, i);
    int64_t width = int_attribute(s, "rotary_embedding_dim", 0);
    return width ? frit_narrow(rows, -1, 0, width / 2) : rows;
}

static void give_rotated(onnx_step *s, frit_tensor x, int first_table, frit_tensor positions) {
    frit_tensor y =
        rotated(s, x, table_rows(s, first_table, positions),
                table_rows(s, first_table + 1, positions), int_attribute(s, "interleaved", 0));
    give_rounded(s, 0, s->inputs[0]->shape.count == 3 ? heads_joined(y) : y);
}

static void rotary(onnx_step *s) {
    give_rotated(s, in_heads(s, 0, "num_heads"), 1, in_optional(s, 3));
}

// ONNX Runtime's operators.

// One position stands for itself and those after it.
static void runtime_rotary(onnx_step *s) {
    frit_dims shape = in_item(s, 0)->shape;
    frit_tensor x = shape.count == 3 && !int_attribute(s, "num_heads", 0)
                        ? by_head(s, in_tensor(s, 0),
                                  over(s, shape.at[2], times(s, 2, in_shape(s, 2, 2).at[1])))
                        : in_heads(s, 0, "num_heads");
    frit_tensor positions = in_tensor(s, 1);
    if (s->inputs[1]->shape.count < 2)
        positions =
            frit_add(frit_unsqueeze(positions_along(s, shape_of(s, x).at[2], 0), 0), positions);
    give_rotated(s, x, 2, positions);
}

static void refuse_inputs_from(const onnx_step *s, int first) {
    for (int i = first; i < s->input_count; i++)
        EXPECT(s, !has_input(s, i), "frit does not take its input %d", i);
}

// The new keys of each example follow its own earlier ones, and zeros follow them.
static frit_tensor appended(const onnx_step *s, frit_tensor past, frit_tensor x,
                            frit_tensor earlier) {
    if (!past.id)
        return x;
    frit_dims shape = shape_of(s, x);
    frit_tensor room =
        frit_pad(past, FRIT_DIMS(0, 0, 0, shape.at[2]), FRIT_PAD_CONSTANT, FRIT_UNDEFINED);
    frit_tensor kept = frit_lt(positions_along(s, frit_size(room, 2), 1), earlier);
    frit_tensor at = frit_add(positions_along(s, shape.at[2], 1), earlier);
    return frit_scatter(frit_where(kept, room, frit_scalar(0)), 2, frit_expand(at, shape),
                        frit_cast(x, frit_dtype_of(past)));
}

static void group_query_attention(onnx_step *s) {
    refuse_inputs_from(s, 11);
    EXPECT(s, int_attribute(s, "smooth_softmax", 0) != 1, "frit has no smooth softmax");
    int64_t heads = positive_attribute(s, "num_heads", 0),
            shared = positive_attribute(s, "kv_num_heads", 0);
    int64_t queries = in_shape(s, 0, 3).at[1];
    frit_tensor parts[3],
        packed = has_input(s, 1) ? FRIT_UNDEFINED : by_head(s, in_tensor(s, 0), heads + 2 * shared);
    for (int i = 0; i < 3; i++)
        parts[i] =
            packed.id ? frit_narrow(packed, 1, i ? heads + (i - 1) * shared : 0, i ? shared : heads)
                      : in_heads(s, i, i ? "kv_num_heads" : "num_heads");
    frit_tensor last =
        frit_reshape(frit_cast(in_tensor(s, 5), FRIT_I64), FRIT_DIMS(s->inputs[0]->shape.at[0], 1));
    frit_tensor earlier = frit_relu(frit_sub(last, frit_scalar_int(minus(s, queries, 1))));
    frit_tensor positions =
        has_input(s, 9) ? in_tensor(s, 9) : frit_add(positions_along(s, queries, 0), earlier);
    for (int i = 0; i < 2 && int_attribute(s, "do_rotary", 0); i++)
        parts[i] =
            frit_cast(rotated(s, parts[i], table_rows(s, 7, positions), table_rows(s, 8, positions),
                              int_attribute(s, "rotary_interleaved", 0)),
                      frit_dtype_of(parts[2]));
    earlier = with_trailing_axes(s, earlier, 2);
    attention a = attention_of(s, parts[0], appended(s, in_optional(s, 3), parts[1], earlier),
                               appended(s, in_optional(s, 4), parts[2], earlier));
    int64_t window = int_attribute(s, "local_window_size", -1);
    a.bias = in_optional(s, 10);
    a.visible = keys_before(s, &a, frit_add(with_trailing_axes(s, last, 2), frit_scalar_int(1)));
    keep_window(s, &a, earlier, window > 0 ? window - 1 : -1, 0);
    give_rounded(s, 0, heads_joined(attended(s, &a, false)));
    give(s, 1, a.key);
    give(s, 2, a.value);
}

// The mask has a length for each example, or a flag for each key. What it hides gets a low score.
static void give_masked_attention(onnx_step *s, attention *a, int mask_input, int bias_input) {
    a->bias = in_optional(s, bias_input);
    if (has_input(s, mask_input)) {
        frit_tensor mask = in_tensor(s, mask_input);
        frit_dims shape = s->inputs[mask_input]->shape;
        EXPECT(s,
               shape.count >= 1 && shape.count <= 3 &&
                   is_same(s, shape.at[0], s->inputs[0]->shape.at[0]),
               "frit does not take a mask of this shape");
        for (int rank = shape.count; rank < 4; rank++)
            mask = frit_unsqueeze(mask, 1);
        mask = shape.count == 1 ? keys_before(s, a, mask) : frit_gt(mask, frit_scalar_int(0));
        frit_tensor low = frit_scalar(real_attribute(s, "mask_filter_value", -10000));
        a->bias = plus_optional(frit_where(mask, frit_zeros(FRIT_NO_DIMS, FRIT_F32), low), a->bias);
    }
    int64_t earlier = minus(s, shape_of(s, a->key).at[2], shape_of(s, a->query).at[2]);
    if (int_attribute(s, "unidirectional", 0))
        keep_window(s, a, earlier ? frit_scalar_int(earlier) : FRIT_UNDEFINED, -1, 0);
    give_rounded(s, 0, heads_joined(attended(s, a, false)));
}

static void multi_head_attention(onnx_step *s) {
    refuse_inputs_from(s, 8);
    frit_tensor parts[3];
    in_shape(s, 0, 3);
    for (int i = 0; i < 3; i++) {
        parts[i] = in_heads(s, i, "num_heads");
        frit_dims shape = shape_of(s, parts[i]);
        if (has_input(s, 3) && s->inputs[i]->shape.count == 3) {
            frit_tensor bias =
                frit_narrow(in_tensor(s, 3), 0, times(s, i, s->inputs[0]->shape.at[2]),
                            s->inputs[i]->shape.at[2]);
            parts[i] =
                frit_add(parts[i], frit_reshape(bias, FRIT_DIMS(shape.at[1], 1, shape.at[3])));
        }
    }
    attention a = attention_of(s, parts[0], after_past(in_optional(s, 6), parts[1]),
                               after_past(in_optional(s, 7), parts[2]));
    give_masked_attention(s, &a, 4, 5);
    give(s, 1, a.key);
    give(s, 2, a.value);
}

// It includes the product that makes the queries, keys and values.
static void projecting_attention(onnx_step *s) {
    refuse_inputs_from(s, 6);
    EXPECT(s, !int_attribute(s, "do_rotary", 0), "frit does not take do_rotary");
    in_shape(s, 0, 3);
    frit_tensor all =
                    plus_optional(frit_matmul(in_tensor(s, 0), in_tensor(s, 1)), in_optional(s, 2)),
                parts[3];
    int64_vec widths = ints_attribute(s, "qkv_hidden_sizes");
    for (int64_t i = 0, start = 0; i < 3; i++) {
        int64_t width = widths.count == 3 ? widths.at[i] : over(s, shape_of(s, all).at[2], 3);
        parts[i] =
            by_head(s, frit_narrow(all, 2, start, width), positive_attribute(s, "num_heads", 0));
        if (i && has_input(s, 4))
            parts[i] = after_past(frit_select(in_tensor(s, 4), 0, i - 1), parts[i]);
        start = plus(s, start, width);
    }
    attention a = attention_of(s, parts[0], parts[1], parts[2]);
    give_masked_attention(s, &a, 3, 5);
    if (wants_output(s, 1))
        give(s, 1, frit_stack(parts + 1, 2, 0));
}

const onnx_operator attention_operators[] = {
    {"Attention", standard_attention},
    {"RotaryEmbedding", rotary},
    {"com.microsoft.Attention", projecting_attention},
    {"com.microsoft.MultiHeadAttention", multi_head_attention},
    {"com.microsoft.GroupQueryAttention", group_query_attention},
    {"com.microsoft.RotaryEmbedding", runtime_rotary},
    {0},
};
