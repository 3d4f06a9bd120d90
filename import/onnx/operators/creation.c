// Tensors made from settings: constants, ranges, windows and random numbers. A random operator's
// seed is ignored, since frit_manual_seed() governs every draw.
#include "import/onnx/operators/operators.h"

#include <math.h>

static void constant(onnx_step *s) {
    static const char *const names[] = {"value",      "sparse_value", "value_int",
                                        "value_ints", "value_float",  "value_floats"};
    for (int i = 0; i < 6; i++) {
        const onnx_attribute *found = find_attribute(s, names[i]);
        if (found && found->tensor) {
            give_item(s, 0, item_of_constant(s, found->tensor));
        } else if (found && i >= 2) {
            bool is_float = i >= 4;
            int count = is_float ? found->reals.count : found->ints.count;
            frit_dims shape = i % 2 ? FRIT_DIMS(count) : FRIT_NO_DIMS;
            EXPECT(s, i % 2 || count == 1, "the attribute %s must be one number", names[i]);
            number *elements = NEW_ARRAY(s->arena, number, count);
            for (int k = 0; k < count; k++)
                elements[k] =
                    is_float ? (number){.real = found->reals.at[k]} : (number){found->ints.at[k]};
            const item *x = item_known(s, is_float ? ELEMENT_F32 : ELEMENT_I64, shape, elements);
            give_item(s, 0, is_small(shape) ? x : item_of(s, item_tensor(s, x), x->type));
        }
    }
}

static void constant_of_shape(onnx_step *s) {
    const onnx_attribute *given = find_attribute(s, "value");
    const item *fill = given && given->tensor ? item_of_constant(s, given->tensor)
                                              : item_known(s, ELEMENT_F32, FRIT_NO_DIMS, NULL);
    fill = item_reshaped(s, fill, FRIT_NO_DIMS);
    frit_dims shape = dims_of(s, item_sizes(s, in_item(s, 0)));
    const item *folded = fold_expand(s, fill, shape);
    give_item(s, 0,
              folded ? folded : item_of(s, frit_expand(item_tensor(s, fill), shape), fill->type));
}

static bool is_whole(element type, number n) {
    return n.is_size || !element_is_float(type) ||
           (n.real == trunc(n.real) && fabs(n.real) < 0x1p53);
}

// The numbers are read once, since each read may run kernels.
static void range(onnx_step *s) {
    element type = in_item(s, 0)->type;
    frit_dtype dtype = element_forms[type].dtype;
    number given[3];
    bool are_whole = true;
    for (int i = 0; i < 3; i++) {
        EXPECT(s, count_in(s, in_item(s, i)->shape) == 1 && s->inputs[i]->type == type,
               "input %d must be one number, of the type of the others", i);
        given[i] = i == 1 && !element_is_float(type)
                       ? number_of_size(item_sizes(s, s->inputs[i]).at[0])
                       : *item_numbers(s, s->inputs[i]);
        are_whole &= is_whole(type, given[i]);
    }
    if (!are_whole) {
        for (int i = 0; i < 3; i++)
            given[i].real = given[i].is_size ? (double)fixed(s, given[i].whole) : given[i].real;
        double start = given[0].real, step = given[2].real, steps = (given[1].real - start) / step;
        EXPECT(s, fabs(steps) < 0x1p55, "it does not come to an end");
        frit_tensor i =
            frit_arange(0, fmax(ceil(type == ELEMENT_F32 ? (float)steps : steps), 0), 1, FRIT_F64);
        give_rounded(s, 0, frit_add(scaled(i, step), frit_scalar(start)));
        return;
    }
    const int64_t *at = item_ints(s, item_known(s, type, FRIT_DIMS(3), given)).at;
    int64_t step = fixed(s, at[2]), distance = minus(s, at[step > 0], at[step <= 0]);
    EXPECT(s, step, "the step is 0");
    int64_t count = is_below(s, distance, 0) ? 0 : over_up(s, distance, step > 0 ? step : -step);
    if (type == ELEMENT_I64 && is_small(FRIT_DIMS(count))) {
        int64_t elements[MOST_KNOWN];
        for (int i = 0; i < count; i++)
            elements[i] = plus(s, at[0], times(s, i, step));
        give_item(s, 0, item_of_sizes(s, FRIT_DIMS(count), elements));
    } else {
        give(s, 0, frit_arange_int(at[0], count ? at[1] : at[0], step, dtype));
    }
}

static void give_as(onnx_step *s, frit_tensor t, element type) {
    give_typed(s, 0, converted(s, t, element_of(frit_dtype_of(t)), type), type);
}

static void eye_like(onnx_step *s) {
    frit_dims shape = in_shape(s, 0, 2);
    frit_tensor rows = positions_along(s, shape.at[0], 1),
                columns = positions_along(s, shape.at[1], 0);
    give_as(s, frit_eq(frit_sub(columns, rows), frit_scalar_int(int_attribute(s, "k", 0))),
            element_attribute(s, "dtype", s->inputs[0]->type));
}

// Signal processing.

enum { HANN, HAMMING, BLACKMAN };

static void window(onnx_step *s) {
    double terms[][3] = {{0.5, 0.5}, {25.0 / 46, 21.0 / 46}, {0.42, 0.5, 0.08}},
           *a = terms[s->op->variant];
    if (s->op->variant == HAMMING && s->opset >= 29) {
        a[0] = real_attribute(s, "alpha", 0.54F);
        a[1] = real_attribute(s, "beta", 0.46F);
    }
    int64_t size = fixed(s, in_int(s, 0, -1)), period = size - !int_attribute(s, "periodic", 1);
    frit_tensor angle = scaled(frit_arange_int(0, size, 1, FRIT_F64), 2 * M_PI / (double)period);
    frit_tensor y = frit_sub(frit_scalar(a[0]), scaled(frit_cos(angle), a[1]));
    y = a[2] ? frit_add(y, scaled(frit_cos(scaled(angle, 2)), a[2])) : y;
    give_as(s, y, element_attribute(s, "output_datatype", ELEMENT_F32));
}

static double mel_of(double hertz) { return 2595 * log10(1 + hertz / 700); }

// Each column is a triangle over three neighbouring edges, which are whole numbers of bins.
static void mel_weights(onnx_step *s) {
    int64_t bands = fixed(s, in_int(s, 0, 0)), length = fixed(s, in_int(s, 1, 0));
    double low = mel_of(in_real(s, 3, 0)),
           step = (mel_of(in_real(s, 4, 0)) - low) / (double)(bands + 2);
    frit_tensor mel =
        frit_add(scaled(frit_arange_int(0, bands + 2, 1, FRIT_F64), step), frit_scalar(low));
    frit_tensor hertz = scaled(frit_expm1(scaled(mel, M_LN10 / 2595)), 700), one = frit_scalar(1);
    frit_tensor edges =
        frit_floor(frit_div(scaled(hertz, (double)length + 1), frit_scalar(in_real(s, 2, 0))));
    frit_tensor bin = positions_along(s, length / 2 + 1, 1), peak = frit_narrow(edges, 0, 1, bands);
    frit_tensor foot = frit_where(frit_lt(bin, peak), frit_narrow(edges, 0, 0, bands),
                                  frit_narrow(edges, 0, 2, bands));
    frit_tensor width = frit_clamp_min(frit_abs(frit_sub(peak, foot)), one);
    give_as(s, frit_relu(frit_sub(one, frit_div(frit_abs(frit_sub(bin, peak)), width))),
            element_attribute(s, "output_datatype", ELEMENT_F32));
}

// Random numbers.

enum { UNIFORM, NORMAL };

static void draw(onnx_step *s) {
    const item *model = has_input(s, 0) ? in_item(s, 0) : NULL;
    frit_dims shape = model ? model->shape : dims_of(s, ints_attribute(s, "shape"));
    frit_dtype dtype =
        element_forms[element_attribute(s, "dtype", model ? model->type : ELEMENT_F32)].dtype;
    bool is_normal = s->op->variant == NORMAL;
    double shift = real_attribute(s, is_normal ? "mean" : "low", 0);
    double scale = is_normal ? real_attribute(s, "scale", 1) : real_attribute(s, "high", 1) - shift;
    frit_tensor y = scaled((is_normal ? frit_randn : frit_rand)(shape, dtype), scale);
    give(s, 0, shift ? frit_add(y, frit_scalar(shift)) : y);
}

static void bernoulli(onnx_step *s) {
    give_as(s, frit_bernoulli(in_tensor(s, 0)), element_attribute(s, "dtype", in_item(s, 0)->type));
}

static void multinomial(onnx_step *s) {
    frit_tensor odds = frit_softmax(in_tensor(s, 0), -1);
    give_as(s, frit_multinomial(odds, positive_attribute(s, "sample_size", 1), true),
            element_attribute(s, "dtype", ELEMENT_I32));
}

static void dropout(onnx_step *s) {
    const item *x = in_item(s, 0);
    double ratio = in_int(s, 2, 0) ? in_real(s, 1, 0.5) : 0;
    EXPECT(s, ratio >= 0 && ratio < 1, "the ratio must be at least 0, and below 1");
    frit_tensor kept = ratio ? frit_ge(frit_rand(x->shape, FRIT_F32), frit_scalar(ratio))
                             : frit_ones(x->shape, FRIT_BOOL);
    if (ratio)
        give(s, 0, frit_where(kept, scaled(item_tensor(s, x), 1 / (1 - ratio)), frit_scalar(0)));
    else
        give_item(s, 0, x);
    give(s, 1, frit_cast(kept, s->opset < 10 ? element_forms[x->type].dtype : FRIT_BOOL));
}

const onnx_operator creation_operators[] = {
    {"Constant", constant, FOLDS},
    {"ConstantOfShape", constant_of_shape, FOLDS},
    {"Range", range, FOLDS, .settings = 7},
    {"EyeLike", eye_like, ANY_ELEMENT},
    {"HannWindow", window, 0, HANN},
    {"HammingWindow", window, 0, HAMMING},
    {"BlackmanWindow", window, 0, BLACKMAN},
    {"MelWeightMatrix", mel_weights, .settings = 3 << 3},
    {"RandomUniform", draw, 0, UNIFORM},
    {"RandomUniformLike", draw, 0, UNIFORM},
    {"RandomNormal", draw, 0, NORMAL},
    {"RandomNormalLike", draw, 0, NORMAL},
    {"Bernoulli", bernoulli},
    {"Multinomial", multinomial},
    {"Dropout", dropout, .settings = 1 << 1},
    {0},
};
