// GPT-2 in plain tensor operations. Nothing here checks for failure or frees a tensor: an error
// travels with the result, and the caller's scope owns every handle.
#include "model.h"

#include "support.h"

#include <stdlib.h>
#include <string.h>

// The weights lie in one array: these, and then those of each layer. A bias follows its weight.
enum { TOKENS, POSITIONS, FINAL_NORM, MODEL_WEIGHTS = FINAL_NORM + 2 };
enum { NORM_1 = 0, QKV = 2, MIX = 4, NORM_2 = 6, EXPAND = 8, CONTRACT = 10, LAYER_WEIGHTS = 12 };

// Loading.

weight_name gpt2_weight_name(const char *prefix, int index) {
    static const char *const of_model[] = {"wte.weight", "wpe.weight", "ln_f.weight", "ln_f.bias"};
    static const char *const of_layer[] = {"ln_1", "attn.c_attn", "attn.c_proj",
                                           "ln_2", "mlp.c_fc",    "mlp.c_proj"};
    weight_name name;
    int rest = index - MODEL_WEIGHTS;
    if (rest < 0)
        snprintf(name.text, sizeof name.text, "%s%s", prefix, of_model[index]);
    else
        snprintf(name.text, sizeof name.text, "%sh.%d.%s.%s", prefix, rest / LAYER_WEIGHTS,
                 of_layer[rest % LAYER_WEIGHTS / 2], rest % 2 ? "bias" : "weight");
    return name;
}

static frit_dims weight_shape(const gpt2 *m, int index) {
    if (index == TOKENS || index == POSITIONS)
        return FRIT_DIMS(index == TOKENS ? m->vocabulary : m->context, m->width);
    int slot = index < MODEL_WEIGHTS ? NORM_1 : (index - MODEL_WEIGHTS) % LAYER_WEIGHTS;
    int part = slot - slot % 2;
    int64_t in = part == CONTRACT ? m->hidden_width : m->width;
    int64_t out = part == EXPAND ? m->hidden_width : (part == QKV ? 3 : 1) * m->width;
    return slot % 2 || part == NORM_1 || part == NORM_2 ? FRIT_DIMS(out) : FRIT_DIMS(in, out);
}

static bool read_size(const json_t *config, const char *key, const char *file, int64_t *size) {
    *size = json_integer_value(json_object_get(config, key));
    return (*size > 0 && *size < 1 << 24) || complain("%s has no valid size \"%s\"", file, key);
}

// Variants of the architecture would load, and then compute something else.
static bool is_plain_gpt2(const json_t *config, const char *file) {
    const char *activation = text_at(config, "activation_function");
    if (activation && strcmp(activation, "gelu_new") != 0)
        return complain("%s asks for the activation \"%s\", not gelu_new", file, activation);
    if (json_is_false(json_object_get(config, "scale_attn_weights")) ||
        json_is_true(json_object_get(config, "scale_attn_by_inverse_layer_idx")) ||
        json_is_false(json_object_get(config, "tie_word_embeddings")))
        return complain("%s scales attention or ties embeddings differently from GPT-2", file);
    return true;
}

static bool read_config(gpt2 *m, const char *file) {
    json_t *config = read_json_object(file);
    bool ok = config && read_size(config, "n_layer", file, &m->layers) &&
              read_size(config, "n_head", file, &m->heads) &&
              read_size(config, "n_embd", file, &m->width) &&
              read_size(config, "n_positions", file, &m->context) &&
              read_size(config, "vocab_size", file, &m->vocabulary) && is_plain_gpt2(config, file);
    m->hidden_width = 4 * m->width;
    if (ok && json_is_integer(json_object_get(config, "n_inner")))
        ok = read_size(config, "n_inner", file, &m->hidden_width);
    const json_t *epsilon = json_object_get(config, "layer_norm_epsilon");
    m->epsilon = epsilon ? json_number_value(epsilon) : 1e-5;
    json_decref(config);
    return ok && (m->width % m->heads == 0 || complain("%s: n_head does not divide n_embd", file));
}

bool gpt2_load(gpt2 *m, const char *folder, const char *file) {
    *m = (gpt2){0};
    path published = path_in(folder, "model.safetensors");
    frit_file *weights;
    if (!read_config(m, path_in(folder, "config.json").text) ||
        !succeeded(frit_file_open(file ? file : published.text, NULL, &weights)))
        return false;
    bool prefixed = frit_file_contains(weights, "transformer.wte.weight"), ok = true;
    m->weight_count = MODEL_WEIGHTS + LAYER_WEIGHTS * (int)m->layers;
    m->weights = resize(NULL, (size_t)m->weight_count, sizeof(frit_tensor));
    for (int i = 0; ok && i < m->weight_count; i++) {
        weight_name name = gpt2_weight_name(prefixed ? "transformer." : "", i);
        m->weights[i] = frit_file_expect(weights, name.text, weight_shape(m, i));
        ok = succeeded(frit_check(m->weights[i]));
    }
    frit_file_close(weights);
    return ok;
}

void gpt2_free(gpt2 *m) { free(m->weights); }

// The forward pass.

static frit_tensor norm(const gpt2 *m, frit_tensor x, const frit_tensor *weight) {
    return frit_layer_norm(x, FRIT_DIMS(m->width), weight[0], weight[1], m->epsilon);
}

static frit_tensor dense(frit_tensor x, const frit_tensor *weight) {
    return frit_add(frit_matmul(x, weight[0]), weight[1]);
}

// `qkv` is [batch, length, 3 * width], and the result [batch, length, width].
static frit_tensor attend(const gpt2 *m, frit_tensor qkv, frit_tensor positions,
                          const kv_cache *cache, int64_t layer) {
    int64_t batch = frit_size(qkv, 0), length = frit_size(qkv, 1);
    frit_tensor heads = frit_permute(frit_reshape(qkv, FRIT_DIMS(batch, length, 3, m->heads, -1)),
                                     FRIT_DIMS(2, 0, 3, 1, 4));
    frit_tensor y = attend_causally(frit_select(heads, 0, 0), frit_select(heads, 0, 1),
                                    frit_select(heads, 0, 2), positions, cache, layer);
    return frit_flatten(frit_transpose(y, 1, 2), 2, 3);
}

frit_tensor gpt2_forward(const void *model, frit_tensor tokens, frit_tensor positions,
                         const kv_cache *cache) {
    const gpt2 *m = model;
    frit_tensor x = frit_add(frit_embedding(tokens, m->weights[TOKENS]),
                             frit_embedding(positions, m->weights[POSITIONS]));
    for (int64_t layer = 0; layer < m->layers; layer++) {
        const frit_tensor *w = m->weights + MODEL_WEIGHTS + layer * LAYER_WEIGHTS;
        frit_tensor qkv = dense(norm(m, x, w + NORM_1), w + QKV);
        x = frit_add(x, dense(attend(m, qkv, positions, cache, layer), w + MIX));
        frit_tensor hidden = frit_gelu_tanh(dense(norm(m, x, w + NORM_2), w + EXPAND));
        x = frit_add(x, dense(hidden, w + CONTRACT));
    }
    return norm(m, x, m->weights + FINAL_NORM);
}

frit_tensor gpt2_logits(const void *model, frit_tensor states) {
    const gpt2 *m = model;
    return frit_linear(states, m->weights[TOKENS], FRIT_UNDEFINED);
}
