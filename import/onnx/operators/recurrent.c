// Recurrent layers, each as one frit_scan() for each direction.
#include "import/onnx/operators/operators.h"

#include <math.h>
#include <strings.h>

enum { RNN = 1, GRU = 3, LSTM = 4 }; // by their numbers of gates

typedef enum activation_kind {
    SIGMOID,
    TANH,
    RELU,
    SOFTSIGN,
    SOFTPLUS,
    LEAKY_RELU, // from here on they take an alpha,
    THRESHOLDED_RELU,
    ELU,
    AFFINE, // and from here on a beta
    SCALED_TANH,
    HARD_SIGMOID,
} activation_kind;

typedef struct activation {
    activation_kind kind;
    double alpha, beta, clip;
} activation;

static activation_kind activation_named(const onnx_step *s, const char *name) {
    static const char *const names[] = {
        "Sigmoid",         "Tanh", "Relu",   "Softsign",   "Softplus",   "LeakyRelu",
        "ThresholdedRelu", "Elu",  "Affine", "ScaledTanh", "HardSigmoid"};
    for (int kind = 0; kind <= HARD_SIGMOID; kind++)
        if (strcasecmp(name, names[kind]) == 0)
            return kind;
    step_fail(s, "there is no activation \"%s\"", name);
}

static double next_real(const onnx_attribute *list, int *used, double otherwise) {
    return list && *used < list->reals.count ? list->reals.at[(*used)++] : otherwise;
}

// Those of every direction. Each takes the next alpha and beta, if it has a use for them.
static void read_activations(const onnx_step *s, int each, int directions, activation *all) {
    const onnx_attribute *names = find_attribute(s, "activations");
    EXPECT(s, !names || names->strings.count >= each * directions, "it lists too few activations");
    for (int i = 0, alphas = 0, betas = 0; i < each * directions; i++) {
        activation_kind kind = names ? activation_named(s, names->strings.at[i])
                               : each > 1 && i % each == 0 ? SIGMOID
                                                           : TANH;
        all[i] = (activation){kind, .clip = real_attribute(s, "clip", 0)};
        if (kind >= LEAKY_RELU)
            all[i].alpha = next_real(find_attribute(s, "activation_alpha"), &alphas,
                                     kind == LEAKY_RELU     ? 0.01F
                                     : kind == HARD_SIGMOID ? 0.2F
                                                            : 1);
        if (kind >= AFFINE)
            all[i].beta = next_real(find_attribute(s, "activation_beta"), &betas,
                                    kind == HARD_SIGMOID ? 0.5 : kind == SCALED_TANH);
    }
}

static frit_tensor activated(const activation *f, frit_tensor x) {
    x = f->clip > 0 ? frit_clamp(x, frit_scalar(-f->clip), frit_scalar(f->clip)) : x;
    switch (f->kind) {
    case SIGMOID: return frit_sigmoid(x);
    case TANH: return frit_tanh(x);
    case RELU: return frit_relu(x);
    case SOFTSIGN: return frit_softsign(x);
    case SOFTPLUS: return frit_softplus(x, 1, 40);
    case LEAKY_RELU: return frit_leaky_relu(x, f->alpha);
    case THRESHOLDED_RELU: return frit_threshold(x, f->alpha, 0);
    case ELU: return frit_elu(x, f->alpha);
    case SCALED_TANH: return scaled(frit_tanh(scaled(x, f->beta)), f->alpha);
    default: x = frit_add(scaled(x, f->alpha), frit_scalar(f->beta));
    }
    return f->kind == AFFINE ? x : frit_clamp(x, frit_scalar(0), frit_scalar(1));
}

// One direction.
typedef struct cell {
    const onnx_step *step;
    const activation *f;
    int64_t width;
    frit_tensor weight, bias, peepholes; // of the hidden state; the last two may be undefined
} cell;

static frit_tensor gates_of(const cell *c, frit_tensor x, int axis, int first, int count) {
    return x.id ? frit_narrow(x, axis, times(c->step, first, c->width),
                              times(c->step, count, c->width))
                : x;
}

static frit_tensor from_hidden(const cell *c, frit_tensor h, int first, int count) {
    return frit_linear(h, gates_of(c, c->weight, 0, first, count),
                       gates_of(c, c->bias, 0, first, count));
}

static frit_tensor gru_step(const cell *c, frit_tensor given, frit_tensor h) {
    bool resets_late = int_attribute(c->step, "linear_before_reset", 0);
    frit_tensor own = from_hidden(c, h, 0, 2 + resets_late);
    frit_tensor open =
        activated(c->f, frit_add(gates_of(c, given, 1, 0, 2), gates_of(c, own, 1, 0, 2)));
    frit_tensor update = gates_of(c, open, 1, 0, 1), reset = gates_of(c, open, 1, 1, 1);
    own = resets_late ? frit_mul(reset, gates_of(c, own, 1, 2, 1))
                      : from_hidden(c, frit_mul(reset, h), 2, 1);
    frit_tensor fresh = activated(c->f + 1, frit_add(gates_of(c, given, 1, 2, 1), own));
    return frit_add(frit_mul(frit_sub(frit_scalar(1), update), fresh), frit_mul(update, h));
}

static frit_tensor lstm_gate(const cell *c, frit_tensor sums, int gate, frit_tensor memory) {
    frit_tensor x = gates_of(c, sums, 1, gate, 1);
    return activated(
        c->f,
        c->peepholes.id ? frit_add(x, frit_mul(gates_of(c, c->peepholes, 0, gate, 1), memory)) : x);
}

static void lstm_step(const cell *c, frit_tensor given, const frit_tensor state[2],
                      frit_tensor next[2]) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    frit_tensor sums = frit_add(given, from_hidden(c, state[0], 0, LSTM));
    frit_tensor admitted = lstm_gate(c, sums, INPUT, state[1]);
    frit_tensor kept = int_attribute(c->step, "input_forget", 0)
                           ? frit_sub(frit_scalar(1), admitted)
                           : lstm_gate(c, sums, FORGET, state[1]);
    frit_tensor candidate = activated(c->f + 1, gates_of(c, sums, 1, CANDIDATE, 1));
    activation last = {c->f[2].kind, c->f[2].alpha, c->f[2].beta};
    next[1] = frit_add(frit_mul(kept, state[1]), frit_mul(admitted, candidate));
    next[0] = frit_mul(lstm_gate(c, sums, OUTPUT, next[1]), activated(&last, next[1]));
}

// The part of input `i` for direction `d`, or undefined.
static frit_tensor in_direction(const onnx_step *s, int i, int axis, int d) {
    return has_input(s, i) ? frit_select(in_full_precision(in_tensor(s, i)), axis, d)
                           : FRIT_UNDEFINED;
}

// x is [steps, batch, features]. The results are each last state, and then every hidden one.
static void run_direction(const onnx_step *s, frit_tensor x, int d, bool reverses,
                          const activation *f, frit_tensor results[3]) {
    int gates = s->op->variant, states = gates == LSTM ? 2 : 1;
    frit_dims shape = shape_of(s, x);
    frit_tensor biases = in_direction(s, 3, 0, d), state[2], next[3], live = FRIT_UNDEFINED;
    cell c = {s, f, in_shape(s, 2, 3).at[2], in_direction(s, 2, 0, d),
              .peepholes = in_direction(s, 7, 0, d)};
    c.bias = gates_of(&c, biases, 0, gates, gates);
    frit_tensor given = frit_linear(x, in_direction(s, 1, 0, d), gates_of(&c, biases, 0, 0, gates));
    for (int i = 0; i < states; i++)
        state[i] = has_input(s, 5 + i)
                       ? in_direction(s, 5 + i, int_attribute(s, "layout", 0) != 0, d)
                       : frit_zeros(FRIT_DIMS(shape.at[1], c.width), frit_dtype_of(x));
    if (has_input(s, 4))
        live =
            frit_lt(positions_along(s, shape.at[0], 2), with_trailing_axes(s, in_tensor(s, 4), 1));
    frit_scope body = frit_body_begin();
    for (int i = 0; i < states; i++)
        state[i] = frit_body_input(state[i]);
    given = frit_body_row(given);
    if (gates == LSTM)
        lstm_step(&c, given, state, next);
    else
        next[0] = gates == GRU ? gru_step(&c, given, state[0])
                               : activated(f, frit_add(given, from_hidden(&c, state[0], 0, 1)));
    live = live.id ? frit_body_row(live) : live;
    next[states] = live.id ? frit_where(live, next[0], frit_scalar(0)) : next[0];
    for (int i = 0; live.id && i < states; i++)
        next[i] = frit_where(live, next[i], state[i]);
    arena_require(s->arena, frit_scan(body, next, states + 1, FRIT_NO_LIMIT, reverses, results));
}

static void recurrent(onnx_step *s) {
    enum { FORWARD, REVERSE, BOTH };
    int way = choice_attribute(s, "direction", "forward reverse bidirectional");
    int directions = way == BOTH ? 2 : 1, states = s->op->variant == LSTM ? 2 : 1;
    int each = s->op->variant == RNN ? 1 : s->op->variant - 1;
    bool batch_first = int_attribute(s, "layout", 0);
    activation f[6];
    frit_tensor x = in_full_precision(in_tensor(s, 0)), results[2][3];
    in_shape(s, 0, 3);
    read_activations(s, each, directions, f);
    for (int d = 0; d < directions; d++)
        run_direction(s, batch_first ? frit_transpose(x, 0, 1) : x, d, way == REVERSE || d,
                      f + d * each, results[d]);
    for (int i = 0; i <= states; i++) {
        frit_tensor parts[] = {results[0][i], results[directions - 1][i]};
        frit_tensor y = frit_stack(parts, directions, i == states);
        give_rounded(s, (i + 1) % (states + 1), batch_first ? moved_axis(s, y, -2, 0) : y);
    }
}

// Linear attention, whose state is a matrix [keys' width, values' width] for each head.

// Input `i` as [steps, batch, heads, width], with each of its `own` heads repeated to make `heads`.
static frit_tensor steps_by_head(const onnx_step *s, int i, int64_t own, int64_t heads) {
    in_shape(s, i, 3);
    frit_tensor x = split_axis(s, frit_transpose(in_full_precision(in_tensor(s, i)), 0, 1), 2, own);
    return frit_repeat_interleave(x, over(s, heads, own), 2);
}

static void linear_attention(onnx_step *s) {
    int64_t asking = positive_attribute(s, "q_num_heads", 0),
            keyed = positive_attribute(s, "kv_num_heads", 0);
    int64_t heads =
        int_attribute(s, "v_num_heads", 0) ? positive_attribute(s, "v_num_heads", 0) : keyed;
    frit_tensor query =
        split_axis(s, steps_by_head(s, 0, asking, asking > heads ? asking : heads), 2, heads);
    frit_tensor key = steps_by_head(s, 1, keyed, heads), value = steps_by_head(s, 2, heads, heads);
    frit_dims shape = shape_of(s, key);
    frit_tensor state =
        has_input(s, 3)
            ? in_full_precision(in_tensor(s, 3))
            : frit_zeros(FRIT_DIMS(shape.at[1], heads, shape.at[3], frit_size(value, 3)),
                         frit_dtype_of(key));
    frit_tensor decay =
        has_input(s, 4) ? frit_exp(steps_by_head(s, 4, heads, heads)) : FRIT_UNDEFINED;
    frit_tensor rate =
        has_input(s, 5) ? steps_by_head(s, 5, in_shape(s, 5, 3).at[2], heads) : FRIT_UNDEFINED;
    frit_scope body = frit_body_begin();
    state = frit_body_input(state);
    state = decay.id ? frit_mul(state, frit_unsqueeze(frit_body_row(decay), 3)) : state;
    key = frit_unsqueeze(frit_body_row(key), 3);
    value = frit_body_row(value);
    if (rate.id)
        value = frit_mul(frit_body_row(rate),
                         frit_sub(value, frit_sum(frit_mul(state, key), FRIT_DIMS(2), false)));
    state = frit_add(state, frit_mul(key, frit_unsqueeze(value, 2)));
    frit_tensor results[3], outputs[] = {state, frit_matmul(frit_body_row(query), state), state};
    arena_require(s->arena,
                  frit_scan(body, outputs, 2 + wants_output(s, 2), FRIT_NO_LIMIT, false, results));
    double scale = real_attribute(s, "scale", 0);
    frit_dtype kept = element_forms[s->inputs[has_input(s, 3) ? 3 : 0]->type].dtype;
    give_rounded(s, 0,
                 scaled(frit_flatten(frit_transpose(results[1], 0, 1), 2, 4),
                        scale ? scale : 1 / sqrt((double)fixed(s, shape.at[3]))));
    give(s, 1, frit_cast(results[0], kept));
    if (wants_output(s, 2))
        give(s, 2, frit_cast(frit_transpose(results[2], 0, 1), kept));
}

const onnx_operator recurrent_operators[] = {
    {"RNN", recurrent, 0, RNN},
    {"GRU", recurrent, 0, GRU},
    {"LSTM", recurrent, 0, LSTM},
    {"LinearAttention", linear_attention},
    {0},
};
