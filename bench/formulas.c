// The formulas that are timed, written as a user would write them, and the table of their sizes.
#include "workloads.h"

static frit_tensor plus(frit_tensor x, double c) { return frit_add(x, frit_scalar(c)); }
static frit_tensor times(frit_tensor x, double c) { return frit_mul(x, frit_scalar(c)); }
static frit_tensor total(frit_tensor x) { return frit_sum(x, FRIT_NO_DIMS, false); }

// Bound by memory, or by elementwise arithmetic.

static void gated_gelu(const frit_tensor *in, frit_tensor *out) {
    frit_tensor affine = frit_add(frit_mul(in[0], in[1]), in[2]);
    out[0] = frit_mul(frit_gelu_tanh(affine), frit_sigmoid(in[3]));
}

static void adamw(const frit_tensor *in, frit_tensor *out) {
    frit_tensor p = in[0], g = in[1];
    frit_tensor m = frit_add(times(in[2], 0.9), times(g, 0.1));
    frit_tensor v = frit_add(times(in[3], 0.999), frit_mul(times(g, 0.001), g));
    out[0] = frit_sub(times(p, 1 - 1e-5), frit_div(times(m, 1e-3), plus(frit_sqrt(v), 1e-8)));
    out[1] = m;
    out[2] = v;
}

static void softmax_rows(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_softmax(in[0], -1);
}

static void softmax_columns(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_softmax(in[0], 0);
}

static void layernorm_grad(const frit_tensor *in, frit_tensor *out) {
    frit_tensor y = frit_layer_norm(in[0], frit_sizes(in[1]), in[1], in[2], 1e-5);
    frit_grad(total(frit_mul(y, in[3])), in, 3, out);
}

static void cross_entropy_grad(const frit_tensor *in, frit_tensor *out) {
    frit_grad(frit_cross_entropy(in[0], in[1], NULL), in, 1, out);
}

static void column_norm(const frit_tensor *in, frit_tensor *out) {
    frit_tensor d = frit_sub(in[0], frit_mean(in[0], FRIT_DIMS(0), false));
    out[0] = frit_mul(d, frit_rsqrt(plus(frit_mean(frit_mul(d, d), FRIT_DIMS(0), false), 1e-5)));
}

static void transpose_add(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_add(in[0], frit_transpose(in[1], 0, 1));
}

static void scatter_rows(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_index_add(in[0], 0, in[1], in[2]);
}

static void nbody(const frit_tensor *in, frit_tensor *out) {
    frit_tensor d = frit_sub(frit_unsqueeze(in[0], 0), frit_unsqueeze(in[0], 1));
    frit_tensor r = frit_rsqrt(plus(frit_sum(frit_mul(d, d), FRIT_DIMS(-1), false), 1e-3));
    frit_tensor pull = frit_mul(frit_mul(frit_mul(in[1], r), r), r);
    out[0] = frit_sum(frit_mul(d, frit_unsqueeze(pull, -1)), FRIT_DIMS(1), false);
}

static frit_tensor normal_cdf(frit_tensor x) {
    return times(plus(frit_erf(times(x, 0.70710678)), 1), 0.5);
}

static frit_tensor option_price(frit_tensor a) {
    frit_tensor spot = frit_select(a, 0, 0), strike = frit_select(a, 0, 1);
    frit_tensor time = frit_select(a, 0, 2), rate = frit_select(a, 0, 3);
    frit_tensor vol = frit_select(a, 0, 4);
    frit_tensor spread = frit_mul(vol, frit_sqrt(time));
    frit_tensor drift = frit_mul(frit_add(rate, frit_mul(times(vol, 0.5), vol)), time);
    frit_tensor d = frit_div(frit_add(frit_log(frit_div(spot, strike)), drift), spread);
    frit_tensor discounted = frit_mul(strike, frit_exp(frit_mul(frit_neg(rate), time)));
    return frit_sub(frit_mul(spot, normal_cdf(d)),
                    frit_mul(discounted, normal_cdf(frit_sub(d, spread))));
}

static void greeks(const frit_tensor *in, frit_tensor *out) {
    frit_tensor option = frit_vmap_input(in[0], 0);
    frit_tensor price = option_price(option);
    frit_tensor slopes;
    frit_jacfwd(&price, 1, &option, 1, &slopes);
    frit_vmap(&slopes, 1, &option, 1, in, NULL, out);
}

static void residual_rms_norm(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_add(in[0], in[1]);
    out[1] = frit_rms_norm(out[0], frit_sizes(in[2]), in[2], 1e-6);
}

static void stencil(const frit_tensor *in, frit_tensor *out) {
    int64_t rows = frit_size(in[0], 0) - 2, columns = frit_size(in[0], 1) - 2;
    frit_tensor across = frit_narrow(in[0], 0, 1, rows), down = frit_narrow(in[0], 1, 1, columns);
    frit_tensor sides =
        frit_add(frit_narrow(across, 1, 0, columns), frit_narrow(across, 1, 2, columns));
    frit_tensor ends = frit_add(frit_narrow(down, 0, 0, rows), frit_narrow(down, 0, 2, rows));
    out[0] = frit_sub(frit_add(sides, ends), times(frit_narrow(across, 1, 1, columns), 4));
}

static void nearest_centre(const frit_tensor *in, frit_tensor *out) {
    frit_tensor d = frit_sub(frit_unsqueeze(in[0], 1), in[1]);
    out[0] = frit_amin(frit_sum(frit_mul(d, d), FRIT_DIMS(2), false), FRIT_DIMS(1), false);
}

static void moments(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_mean(in[0], FRIT_NO_DIMS, false);
    out[1] = frit_var(in[0], FRIT_NO_DIMS, 1, false);
}

static void rotary(const frit_tensor *in, frit_tensor *out) {
    int64_t half = frit_size(in[0], -1) / 2;
    frit_tensor x = frit_narrow(in[0], -1, 0, half), y = frit_narrow(in[0], -1, half, half);
    frit_tensor angle = frit_narrow(in[1], -1, 0, half);
    frit_tensor c = frit_cos(angle), s = frit_sin(angle);
    frit_tensor parts[] = {frit_sub(frit_mul(x, c), frit_mul(y, s)),
                           frit_add(frit_mul(y, c), frit_mul(x, s))};
    out[0] = frit_cat(parts, 2, -1);
}

static void embedding_mean(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_mean(frit_embedding(in[0], in[1]), FRIT_DIMS(1), false);
}

static void max_pool(const frit_tensor *in, frit_tensor *out) {
    frit_pool_options options = {.stride = FRIT_DIMS(2), .padding = FRIT_DIMS(1)};
    out[0] = frit_max_pool2d(in[0], FRIT_DIMS(3), &options);
}

static void running_sum(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_cumsum(frit_mul(in[0], in[0]), -1);
}

static void sparse_product(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_matmul(in[1], in[0]);
}

// Forward derivatives of one chain, in as many directions as there are seeds.
static void chain_jvp(const frit_tensor *in, frit_tensor *out) {
    frit_tensor y = in[0];
    for (int i = 0; i < 3; i++)
        y = frit_log1p(frit_exp(frit_tanh(frit_sin(y))));
    frit_jvp_batched(&y, 1, in, 1, &in[1], frit_size(in[1], 0), FRIT_JVP_PACKED, out);
}

// Bound by products.

static void matmul(const frit_tensor *in, frit_tensor *out) { out[0] = frit_matmul(in[0], in[1]); }

static void matmul_tn(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_matmul(frit_transpose(in[0], 0, 1), in[1]);
}

static void matmul_nt(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_matmul(in[0], frit_transpose(in[1], 0, 1));
}

static void linear_gelu(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_gelu(frit_linear(in[0], in[1], in[2]));
}

static void mlp_step(const frit_tensor *in, frit_tensor *out) {
    frit_tensor hidden = frit_relu(frit_add(frit_matmul(in[4], in[0]), in[1]));
    frit_tensor logits = frit_add(frit_matmul(hidden, in[2]), in[3]);
    frit_grad(frit_cross_entropy(logits, in[5], NULL), in, 4, out);
    for (int i = 0; i < 4; i++)
        out[i] = frit_sub(in[i], times(out[i], 0.1));
}

static void attention(const frit_tensor *in, frit_tensor *out) {
    frit_attention_options options = {.is_causal = true};
    out[0] = frit_scaled_dot_product_attention(in[0], in[1], in[2], &options);
}

static void open_attention(const frit_tensor *in, frit_tensor *out) {
    out[0] = frit_scaled_dot_product_attention(in[0], in[1], in[2], NULL);
}

static void conv_relu(const frit_tensor *in, frit_tensor *out) {
    frit_conv_options options = {.padding = FRIT_DIMS(1)};
    out[0] = frit_relu(frit_conv2d(in[0], in[1], FRIT_UNDEFINED, &options));
}

static void conv_strided(const frit_tensor *in, frit_tensor *out) {
    frit_conv_options options = {.stride = FRIT_DIMS(2), .padding = FRIT_DIMS(3)};
    out[0] = frit_conv2d(in[0], in[1], FRIT_UNDEFINED, &options);
}

// Bound by the cost of a call.

static void tiny(const frit_tensor *in, frit_tensor *out) {
    frit_tensor x = in[0];
    for (int i = 0; i < 5; i++)
        x = frit_sub(frit_tanh(plus(frit_mul(x, in[1]), 0.5)), in[1]);
    out[0] = total(x);
}

static void arm_jacobian(const frit_tensor *in, frit_tensor *out) {
    frit_tensor angles = frit_cumsum(in[0], 0);
    frit_tensor parts[] = {total(frit_cos(angles)), total(frit_sin(angles)),
                           frit_select(angles, 0, -1)};
    frit_tensor tip = frit_stack(parts, 3, 0);
    frit_jacfwd(&tip, 1, in, 1, out);
}

// clang-format off
#define SHAPE(...) {sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}}
#define SCALED(deviation, ...) {INPUT_NORMAL, 0, deviation, SHAPE(__VA_ARGS__)}
#define N(...) SCALED(1, __VA_ARGS__)
#define UNIFORM(low, high, ...) {INPUT_UNIFORM, low, high, SHAPE(__VA_ARGS__)}
#define INDEX(high, ...) {INPUT_INDEX, 0, high, SHAPE(__VA_ARGS__)}
#define CSR(mean_length, ...) {INPUT_CSR, 0, mean_length, SHAPE(__VA_ARGS__)}
#define IN(...) .inputs = {__VA_ARGS__}
#define GRAD .differentiates = true
#define F64 .f64 = true
#define SWEEP(n)                                                                                   \
    {"adamw_" #n, "sweep", adamw, 3, IN(N(n), N(n), N(n), UNIFORM(0, 1, n))},                      \
    {"column_norm_" #n, "sweep", column_norm, 1, IN(N(n))}

const workload workloads[] = {
    {"gated_gelu", "fusion", gated_gelu, 1, IN(N(4096, 1024), N(1024), N(1024), N(4096, 1024))},
    {"adamw", "fusion", adamw, 3, IN(N(1 << 22), N(1 << 22), N(1 << 22), UNIFORM(0, 1, 1 << 22))},
    {"softmax_rows", "fusion", softmax_rows, 1, IN(N(4096, 1024))},
    {"layernorm_grad", "fusion", layernorm_grad, 3,
     IN(N(4096, 1024), N(1024), N(1024), N(4096, 1024)), GRAD},
    {"cross_entropy_grad", "fusion", cross_entropy_grad, 1,
     IN(N(256, 16384), INDEX(16384, 256)), GRAD},
    {"column_norm", "fusion", column_norm, 1, IN(N(4096, 1024))},
    {"transpose_add", "fusion", transpose_add, 1, IN(N(2048, 2048), N(2048, 2048))},
    {"scatter_rows", "fusion", scatter_rows, 1,
     IN(N(8192, 128), INDEX(8192, 32768), N(32768, 128))},
    {"nbody", "fusion", nbody, 1, 19.0 * 2048 * 2048, IN(N(2048, 3), UNIFORM(0.5, 1, 2048))},
    {"greeks", "fusion", greeks, 1, IN(UNIFORM(0.5, 1.5, 1 << 18, 5))},
    {"matmul", "contraction", matmul, 1, 2.0 * 1024 * 1024 * 1024,
     IN(N(1024, 1024), N(1024, 1024))},
    {"mlp_step", "contraction", mlp_step, 4, 2.0 * 128 * 256 * (2 * 784 + 3 * 10),
     IN(SCALED(0.03, 784, 256), N(256), SCALED(0.06, 256, 10), N(10), N(128, 784), INDEX(10, 128)),
     GRAD},
    {"attention", "contraction", attention, 1, 2.0 * 12 * 1024 * 1024 * 64,
     IN(N(1, 12, 1024, 64), N(1, 12, 1024, 64), N(1, 12, 1024, 64))},
    {"conv_relu", "contraction", conv_relu, 1, 2.0 * 8 * 56 * 56 * 64 * 64 * 9,
     IN(N(8, 64, 56, 56), N(64, 64, 3, 3))},
    {"tiny", "latency", tiny, 1, IN(N(16), N(16))},
    {"arm_jacobian", "latency", arm_jacobian, 1, IN(N(7)), GRAD},

    {"jvp_width_1", "forward", chain_jvp, 1, IN(N(1 << 18), N(1, 1 << 18)), GRAD},
    {"jvp_width_8", "forward", chain_jvp, 1, IN(N(1 << 18), N(8, 1 << 18)), GRAD},
    {"csr_matrix", "sparse", sparse_product, 1, IN(N(16384, 64), CSR(16, 32768, 16384))},
    {"csr_vector", "sparse", sparse_product, 1, IN(N(16384), CSR(32, 65536, 16384))},

    {"residual_rms_norm", "formulas", residual_rms_norm, 2, IN(N(4096, 768), N(4096, 768), N(768))},
    {"softmax_columns", "formulas", softmax_columns, 1, IN(N(1024, 4096))},
    {"stencil", "formulas", stencil, 1, IN(N(2050, 2050))},
    {"nearest_centre", "formulas", nearest_centre, 1, 3.0 * 16384 * 32 * 48,
     IN(N(16384, 48), N(32, 48))},
    {"moments", "formulas", moments, 2, IN(UNIFORM(1, 2, 1 << 22))},
    {"rotary", "formulas", rotary, 1, IN(N(32, 1024, 128), N(1024, 128))},
    {"embedding_mean", "formulas", embedding_mean, 1, IN(INDEX(32768, 2048, 16), N(32768, 128))},
    {"max_pool", "formulas", max_pool, 1, IN(N(4, 64, 112, 112))},
    {"running_sum", "formulas", running_sum, 1, IN(N(4096, 1024))},

    {"gated_gelu_odd", "odd", gated_gelu, 1, IN(N(4099, 1001), N(1001), N(1001), N(4099, 1001))},
    {"softmax_odd", "odd", softmax_rows, 1, IN(N(5003, 777))},
    {"softmax_short", "odd", softmax_rows, 1, IN(N(400009, 10))},
    {"softmax_long", "odd", softmax_rows, 1, IN(N(3, 1000003))},
    {"column_norm_narrow", "odd", column_norm, 1, IN(N(500009, 7))},
    {"transpose_add_odd", "odd", transpose_add, 1, IN(N(1999, 2011), N(2011, 1999))},
    {"matmul_odd", "odd", matmul, 1, 2.0 * 1001 * 997 * 1013, IN(N(1001, 997), N(997, 1013))},

    {"gated_gelu_f64", "f64", gated_gelu, 1,
     IN(N(2048, 1024), N(1024), N(1024), N(2048, 1024)), F64},
    {"softmax_f64", "f64", softmax_rows, 1, IN(N(2048, 1024)), F64},
    {"nbody_f64", "f64", nbody, 1, 19.0 * 2048 * 2048, IN(N(2048, 3), UNIFORM(0.5, 1, 2048)), F64},
    {"matmul_f64", "f64", matmul, 1, 2.0 * 768 * 768 * 768, IN(N(768, 768), N(768, 768)), F64},

    {"matrix_vector", "products", matmul, 1, IN(N(4096, 4096), N(4096))},
    {"vector_matrix", "products", matmul, 1, IN(N(4096), N(4096, 4096))},
    {"matmul_few_rows", "products", matmul, 1, 2.0 * 8 * 2048 * 2048, IN(N(8, 2048), N(2048, 2048))},
    {"matmul_few_columns", "products", matmul, 1, 2.0 * 8192 * 512 * 10,
     IN(N(8192, 512), N(512, 10))},
    {"matmul_deep", "products", matmul, 1, 2.0 * 32 * 65536 * 32, IN(N(32, 65536), N(65536, 32))},
    {"matmul_small", "products", matmul, 1, 2.0 * 64 * 64 * 64, IN(N(64, 64), N(64, 64))},
    {"matmul_batched", "products", matmul, 1, 2.0 * 64 * 128 * 64 * 128,
     IN(N(64, 128, 64), N(64, 64, 128))},
    {"matmul_batched_4x4", "products", matmul, 1, IN(N(65536, 4, 4), N(65536, 4, 4))},
    {"matmul_tn", "products", matmul_tn, 1, 2.0 * 1024 * 1024 * 1024,
     IN(N(1024, 1024), N(1024, 1024))},
    {"matmul_nt", "products", matmul_nt, 1, 2.0 * 1024 * 1024 * 1024,
     IN(N(1024, 1024), N(1024, 1024))},
    {"linear_gelu", "products", linear_gelu, 1, 2.0 * 512 * 768 * 3072,
     IN(N(512, 768), SCALED(0.03, 3072, 768), N(3072))},
    {"attention_open", "products", open_attention, 1, 4.0 * 4 * 8 * 500 * 500 * 48,
     IN(N(4, 8, 500, 48), N(4, 8, 500, 48), N(4, 8, 500, 48))},
    {"conv_strided", "products", conv_strided, 1, 2.0 * 4 * 112 * 112 * 64 * 3 * 49,
     IN(N(4, 3, 224, 224), N(64, 3, 7, 7))},

    SWEEP(10), SWEEP(100), SWEEP(1000), SWEEP(10000), SWEEP(100000), SWEEP(1000000),
    SWEEP(10000000),
};
// clang-format on

const int workload_count = sizeof workloads / sizeof *workloads;
