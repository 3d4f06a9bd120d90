// The constants and polynomials of math, as scripts/fit_math.py prints them.

static const f32 ln2_f32 = 0x1.62e43p-1f;
static const f32 ln2_high_f32 = 0x1.62e4p-1f;
static const f32 ln2_low_f32 = 0x1.7f7d1cp-20f;
static const f32 log2_e_f32 = 0x1.715476p+0f;
static const f32 sqrt_half_f32 = 0x1.6a09e6p-1f;
static const f32 two_thirds_high_f32 = 0x1.555556p-1f;
static const f32 two_thirds_low_f32 = -0x1.555556p-26f;
static const f32 erf_limit_f32 = 0x1p+2f;
static const f32 half_pi_f32 = 0x1.921fb6p+0f;
static const f32 two_over_pi_f32 = 0x1.45f306p-1f;
static const f32 half_pi_short_limit_f32 = 0x1p+10f;
static const f32 half_pi_parts_f32[] = {0x1.921fb6p+0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f};
static const f32 half_pi_short_parts_f32[] = {0x1.922p+0f, -0x1.2afp-18f, 0x1.0b48p-34f,
                                              -0x1.ee59dap-50f};

static const f64 ln2_f64 = 0x1.62e42fefa39efp-1;
static const f64 ln2_high_f64 = 0x1.62e42fefa38p-1;
static const f64 ln2_low_f64 = 0x1.ef35793c7673p-45;
static const f64 log2_e_f64 = 0x1.71547652b82fep+0;
static const f64 sqrt_half_f64 = 0x1.6a09e667f3bcdp-1;
static const f64 two_thirds_high_f64 = 0x1.5555555555555p-1;
static const f64 two_thirds_low_f64 = 0x1.5555555555555p-55;
static const f64 erf_limit_f64 = 0x1.8p+2;
static const f64 half_pi_f64 = 0x1.921fb54442d18p+0;
static const f64 two_over_pi_f64 = 0x1.45f306dc9c883p-1;
static const f64 half_pi_short_limit_f64 = 0x1p+17;
static const f64 half_pi_parts_f64[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                                        -0x1.f1976b7ed8fbcp-110};
static const f64 half_pi_short_parts_f64[] = {0x1.921fb5444p+0, 0x1.68c234c4cp-39, 0x1.98a2e037p-77,
                                              0x1.cd129024e088ap-115};

static const u32 two_over_pi_bits[] = {
    0x00000000, 0x00000000, 0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0,
    0xdb629599, 0x3c439041, 0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea,
    0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41,
    0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff, 0xde05980f, 0xef2f118b,
    0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b,
    0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab};
static const u64 quarter_pi_bits = 0xc90fdaa22168c235;

// exp x = 1 + x + x^2 P(x), within 2^-26.1.
static inline f32xN expm1_series_f32xN(f32xN x) {
    f32xN square = x * x, p = splat_f32xN(0x1.6aca46p-10f);
    p = fma_f32xN(p, square,
                  fma_f32xN(x, splat_f32xN(0x1.122bfap-7f), splat_f32xN(0x1.555798p-5f)));
    return fma_f32xN(p, square,
                     fma_f32xN(x, splat_f32xN(0x1.5554aap-3f), splat_f32xN(0x1.fffffep-2f)));
}

// exp x = 1 + x + x^2 P(x), within 2^-55.5.
static inline f64xN expm1_series_f64xN(f64xN x) {
    f64xN square = x * x,
          p = fma_f64xN(x, splat_f64xN(0x1.aea42028c83fcp-26), splat_f64xN(0x1.28a368914a169p-22));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.71de6572f952fp-19), splat_f64xN(0x1.a019a5c91da19p-16)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.a01a0183e7b4bp-13), splat_f64xN(0x1.6c16c17f7349ep-10)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.111111111664ap-7), splat_f64xN(0x1.5555555552036p-5)));
    return fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.5555555555543p-3), splat_f64xN(0x1.0000000000005p-1)));
}

// erf x = 1 - exp(-x - x P(x)), within 2^-24.5.
static inline f32xN erf_series_f32xN(f32xN x) {
    f32xN square = x * x,
          p = fma_f32xN(x, splat_f32xN(0x1.401286p-15f), splat_f32xN(-0x1.7ed03p-12f));
    p = fma_f32xN(p, square,
                  fma_f32xN(x, splat_f32xN(0x1.3e4f7p-10f), splat_f32xN(0x1.0392d8p-12f)));
    p = fma_f32xN(p, square,
                  fma_f32xN(x, splat_f32xN(-0x1.3cf06ep-6f), splat_f32xN(0x1.a5267ap-4f)));
    return fma_f32xN(p, square,
                     fma_f32xN(x, splat_f32xN(0x1.45f28ap-1f), splat_f32xN(0x1.06ebaep-3f)));
}

// erf x = 1 - exp(-x - x P(x)), within 2^-53.1.
static inline f64xN erf_series_f64xN(f64xN x) {
    f64xN square = x * x, p = splat_f64xN(0x1.28594c209b05p-47);
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(-0x1.7c6bc8b2888a6p-42), splat_f64xN(0x1.b9bbdd86134bbp-38)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(-0x1.2f0bcaa72e9bbp-34), splat_f64xN(0x1.097749bca0dfbp-31)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(-0x1.1d8c970564deep-29), splat_f64xN(0x1.d1797066f1fb9p-29)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.7d56e23e7a78ap-26), splat_f64xN(-0x1.bea7ea2911c0cp-23)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.ed5a16fe7f001p-21), splat_f64xN(-0x1.535ec490c0411p-19)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.ee2df69eadda8p-19), splat_f64xN(0x1.68ace159dc16bp-19)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(-0x1.eaa9f5bcc44ddp-16), splat_f64xN(0x1.0d798513652bdp-14)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.b3be21430395dp-16), splat_f64xN(-0x1.3568d56932923p-11)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.bca6d4515eb88p-10), splat_f64xN(-0x1.b6b6e7c2112f5p-13)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(-0x1.396685856dc8bp-6), splat_f64xN(0x1.a4f4e2a18c18cp-4)));
    return fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.45f306dc9c9d4p-1), splat_f64xN(0x1.06eba8214db65p-3)));
}

// log(1 + x) = x + x^2 P(x), within 2^-25.0.
static inline f32xN log1p_series_f32xN(f32xN x) {
    f32xN square = x * x, p = fma_f32xN(x, splat_f32xN(0x1.66cfeap-4f), splat_f32xN(-0x1.255bp-3f));
    p = fma_f32xN(p, square,
                  fma_f32xN(x, splat_f32xN(0x1.317f9cp-3f), splat_f32xN(-0x1.53522cp-3f)));
    p = fma_f32xN(p, square,
                  fma_f32xN(x, splat_f32xN(0x1.98d222p-3f), splat_f32xN(-0x1.0004cap-2f)));
    return fma_f32xN(p, square,
                     fma_f32xN(x, splat_f32xN(0x1.5556f6p-2f), splat_f32xN(-0x1.fffffap-2f)));
}

// 2 atanh t = 2t + t^3 P(x), where x = t^2, within 2^-59.5.
static inline f64xN atanh_series_f64xN(f64xN x) {
    f64xN square = x * x, p = splat_f64xN(0x1.2f0250916580ap-3);
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.39a20bca65a4p-3), splat_f64xN(0x1.74663ba13b1cep-3)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.c71c521a26335p-3), splat_f64xN(0x1.24924941db379p-2)));
    return fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.999999997ff64p-2), splat_f64xN(0x1.5555555555592p-1)));
}

// 2 atanh t = 2t + 2/3 t^3 + t^5 P(x), where x = t^2, within 2^-36.8.
static inline f32xN atanh_tail_series_f32xN(f32xN x) {
    f32xN square = x * x, p = splat_f32xN(0x1.dfa256p-3f);
    return fma_f32xN(p, square,
                     fma_f32xN(x, splat_f32xN(0x1.24527cp-2f), splat_f32xN(0x1.999ap-2f)));
}

// 2 atanh t = 2t + 2/3 t^3 + t^5 P(x), where x = t^2, within 2^-66.3.
static inline f64xN atanh_tail_series_f64xN(f64xN x) {
    f64xN square = x * x, p = splat_f64xN(0x1.0e429ee8df02p-3);
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.0f7feb552dbb7p-3), splat_f64xN(0x1.3b1eebf55a4cap-3)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.745ce9e3ddb29p-3), splat_f64xN(0x1.c71c722d64df4p-3)));
    return fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.2492492457d6cp-2), splat_f64xN(0x1.9999999999b3p-2)));
}

// sin t = t + t^3 P(x), where x = t^2, within 2^-27.8.
static inline f32xN sin_series_f32xN(f32xN x) {
    f32xN square = x * x, p = splat_f32xN(-0x1.991c26p-13f);
    return fma_f32xN(p, square,
                     fma_f32xN(x, splat_f32xN(0x1.1106c6p-7f), splat_f32xN(-0x1.555544p-3f)));
}

// sin t = t + t^3 P(x), where x = t^2, within 2^-57.7.
static inline f64xN sin_series_f64xN(f64xN x) {
    f64xN square = x * x,
          p = fma_f64xN(x, splat_f64xN(0x1.5d7e42c0c602fp-33), splat_f64xN(-0x1.ae5e1fab77427p-26));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.71de351f1d7c3p-19), splat_f64xN(-0x1.a01a019bada44p-13)));
    return fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.111111110f573p-7), splat_f64xN(-0x1.5555555555547p-3)));
}

// cos t = 1 + x P(x), where x = t^2, within 2^-32.7.
static inline f32xN cos_series_f32xN(f32xN x) {
    f32xN square = x * x,
          p = fma_f32xN(x, splat_f32xN(0x1.99de6ap-16f), splat_f32xN(-0x1.6c0c14p-10f));
    return fma_f32xN(p, square, fma_f32xN(x, splat_f32xN(0x1.55554ap-5f), splat_f32xN(-0x1p-1f)));
}

// cos t = 1 + x P(x), where x = t^2, within 2^-63.7.
static inline f64xN cos_series_f64xN(f64xN x) {
    f64xN square = x * x, p = splat_f64xN(-0x1.8f8b773d3ca13p-37);
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.1ee9a7ac2e0efp-29), splat_f64xN(-0x1.27e4f7a4f021ap-22)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.a01a019c24eecp-16), splat_f64xN(-0x1.6c16c16c14bcfp-10)));
    return fma_f64xN(p, square,
                     fma_f64xN(x, splat_f64xN(0x1.5555555555549p-5), splat_f64xN(-0x1p-1)));
}

// atan t = t + t^3 P(x), where x = t^2, within 2^-25.8.
static inline f32xN atan_series_f32xN(f32xN x) {
    f32xN square = x * x,
          p = fma_f32xN(x, splat_f32xN(0x1.7ea702p-9f), splat_f32xN(-0x1.0c180ap-6f));
    p = fma_f32xN(p, square,
                  fma_f32xN(x, splat_f32xN(0x1.61eed4p-5f), splat_f32xN(-0x1.3550e4p-4f)));
    p = fma_f32xN(p, square,
                  fma_f32xN(x, splat_f32xN(0x1.b4deb2p-4f), splat_f32xN(-0x1.230a94p-3f)));
    return fma_f32xN(p, square,
                     fma_f32xN(x, splat_f32xN(0x1.9978ecp-3f), splat_f32xN(-0x1.5554dcp-2f)));
}

// atan t = t + t^3 P(x), where x = t^2, within 2^-54.9.
static inline f64xN atan_series_f64xN(f64xN x) {
    f64xN square = x * x, p = splat_f64xN(-0x1.51bad1594b71dp-16);
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.d1406bbcc5d8p-13), splat_f64xN(-0x1.2fdd8fdc24f32p-10)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.f7c52fb0f8568p-9), splat_f64xN(-0x1.2c4092fe07b9ap-7)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.15bb1056f9121p-6), splat_f64xN(-0x1.a6bf1891a5004p-6)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.16f24533cc07ep-5), splat_f64xN(-0x1.4f32aa2452f4ep-5)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.7edcbf0ff9d85p-5), splat_f64xN(-0x1.ad30a16061408p-5)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.e177a5ac356b7p-5), splat_f64xN(-0x1.1108949ac05a2p-4)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.3b12b217bad3dp-4), splat_f64xN(-0x1.745d02253cd3bp-4)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.c71c709dd2a5bp-4), splat_f64xN(-0x1.2492491fa232bp-3)));
    return fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.999999998411ap-3), splat_f64xN(-0x1.555555555544cp-2)));
}

// asin t = t + t^3 P(x), where x = t^2, within 2^-27.6.
static inline f32xN asin_series_f32xN(f32xN x) {
    f32xN square = x * x, p = splat_f32xN(0x1.595c5cp-5f);
    p = fma_f32xN(p, square,
                  fma_f32xN(x, splat_f32xN(0x1.8c3e52p-6f), splat_f32xN(0x1.747bb8p-5f)));
    return fma_f32xN(p, square,
                     fma_f32xN(x, splat_f32xN(0x1.330204p-4f), splat_f32xN(0x1.5555c8p-3f)));
}

// asin t = t + t^3 P(x), where x = t^2, within 2^-55.9.
static inline f64xN asin_series_f64xN(f64xN x) {
    f64xN square = x * x,
          p = fma_f64xN(x, splat_f64xN(0x1.0570b463c1089p-5), splat_f64xN(-0x1.09dc7bcc5d102p-6));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.3ffa6ae3485e9p-6), splat_f64xN(0x1.abc745f63f1f6p-8)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.8ec3e124f8ed4p-7), splat_f64xN(0x1.c6fda0b829ea7p-7)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.1c6be33749784p-6), splat_f64xN(0x1.6e89f42769b95p-6)));
    p = fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.f1c72c39eb8dcp-6), splat_f64xN(0x1.6db6db4277c8fp-5)));
    return fma_f64xN(
        p, square,
        fma_f64xN(x, splat_f64xN(0x1.333333336e83cp-4), splat_f64xN(0x1.555555555539p-3)));
}
