// Reading a model from either of the forms that it is published in. They hold the same things under
// different names.
#include "model.h"
#include "support.h"
#include "vocabulary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { FOLDER, GGUF, FORMS };
enum { LARGEST_SIZE = 1 << 24, WIDEST_HEAD = 1024 };

typedef struct loader {
    llama *model;
    const char *name; // of what is being read
    int form;
    json_t *config;
    frit_file *file;
} loader;

static bool exists(const char *file) { return stat(file, &(struct stat){0}) == 0; }

// Sizes.

static double setting(const loader *l, const char *in_json, const char *in_gguf, double otherwise) {
    if (l->form == GGUF)
        return frit_file_metadata_number(l->file, in_gguf, otherwise);
    const json_t *number = json_object_get(l->config, in_json);
    return json_is_number(number) ? json_number_value(number) : otherwise;
}

static bool read_size(const loader *l, const char *in_json, const char *in_gguf, int64_t *size) {
    double value = setting(l, in_json, in_gguf, (double)*size);
    if (!(value >= 1 && value < LARGEST_SIZE))
        return complain("%s has no valid size \"%s\"", l->name, l->form ? in_gguf : in_json);
    *size = (int64_t)value;
    return true;
}

// Each size that may be left out gets its default first.
static bool read_sizes(const loader *l) {
    llama *m = l->model;
    if (!read_size(l, "num_hidden_layers", "llama.block_count", &m->layers) ||
        !read_size(l, "hidden_size", "llama.embedding_length", &m->width) ||
        !read_size(l, "intermediate_size", "llama.feed_forward_length", &m->hidden_width) ||
        !read_size(l, "num_attention_heads", "llama.attention.head_count", &m->heads) ||
        !read_size(l, "max_position_embeddings", "llama.context_length", &m->context))
        return false;
    m->kv_heads = m->heads;
    m->head_width = m->width / m->heads;
    m->vocabulary = frit_file_metadata_count(l->file, "tokenizer.ggml.tokens");
    m->epsilon = setting(l, "rms_norm_eps", "llama.attention.layer_norm_rms_epsilon", 1e-6);
    return read_size(l, "num_key_value_heads", "llama.attention.head_count_kv", &m->kv_heads) &&
           read_size(l, "head_dim", "llama.attention.key_length", &m->head_width) &&
           read_size(l, "vocab_size", "llama.vocab_size", &m->vocabulary) &&
           ((m->head_width % 2 == 0 && m->head_width <= WIDEST_HEAD) ||
            complain("%s: a head's width must be even, and at most %d", l->name, WIDEST_HEAD));
}

// Variants of the architecture would load, and then compute something else.
static bool is_plain_llama(const loader *l) {
    const char *kind = l->form == GGUF ? frit_file_metadata(l->file, "general.architecture")
                                       : text_at(l->config, "model_type");
    if (!kind || strcmp(kind, "llama") != 0)
        return complain("%s is a model of type \"%s\", not llama", l->name, kind ? kind : "");
    if (text_at(l->config, "hidden_act") && !text_is(l->config, "hidden_act", "silu"))
        return complain("%s asks for another activation than silu", l->name);
    for (int i = 0; i < frit_file_count(l->file); i++)
        if (strstr(frit_file_name(l->file, i), ".bias"))
            return complain("%s has biases, such as %s", l->name, frit_file_name(l->file, i));
    return true;
}

// Rotary positions.

// Llama 3 slows the pairs that turn only a few times within the context that it was trained on.
static double slowed(const json_t *rope, double speed) {
    double low = number_at(rope, "low_freq_factor"), high = number_at(rope, "high_freq_factor");
    double turns = number_at(rope, "original_max_position_embeddings") * speed / (2 * acos(-1));
    double kept = fmin(fmax((turns - low) / (high - low), 0), 1);
    return speed * (kept + (1 - kept) / number_at(rope, "factor"));
}

static bool read_speeds(const loader *l) {
    llama *m = l->model;
    const json_t *rope = json_object_get(l->config, "rope_parameters");
    rope = json_is_object(rope) ? rope : json_object_get(l->config, "rope_scaling");
    const char *kind = l->form == GGUF
                           ? frit_file_metadata(l->file, "llama.rope.scaling.type")
                           : text_at(rope, text_at(rope, "type") ? "type" : "rope_type");
    bool slows = kind && strcmp(kind, "llama3") == 0;
    double width = (double)m->head_width;
    if ((kind && !slows && strcmp(kind, "default") != 0 && strcmp(kind, "none") != 0) ||
        setting(l, "", "llama.rope.dimension_count", width) != width)
        return complain("%s has a kind of rotary positions that this example lacks", l->name);
    double base = number_at(rope, "rope_theta");
    base = base ? base : setting(l, "rope_theta", "llama.rope.freq_base", 10000);
    int64_t pairs = m->head_width / 2;
    float speeds[WIDEST_HEAD / 2];
    for (int64_t i = 0; i < pairs; i++) {
        double speed = pow(base, -(double)i / (double)pairs);
        speeds[i] = (float)(slows ? slowed(rope, speed) : speed);
    }
    frit_tensor each = frit_from_data(speeds, FRIT_DIMS(pairs), FRIT_F32);
    if (frit_file_contains(l->file, "rope_freqs.weight"))
        each = frit_div(each, frit_file_expect(l->file, "rope_freqs.weight", FRIT_DIMS(pairs)));
    m->pairs_are_adjacent = l->form == GGUF; // Its converter reorders the rows of q and k.
    frit_tensor both = frit_stack((frit_tensor[]){frit_neg(each), each}, 2, m->pairs_are_adjacent);
    m->speeds = frit_flatten(both, 0, 1);
    return succeeded(frit_realize(m->speeds));
}

// Weights.

static frit_tensor read_weight(const loader *l, int64_t index) {
    const llama *m = l->model;
    int64_t queries = m->heads * m->head_width, keys = m->kv_heads * m->head_width;
    const struct {
        const char *names[FORMS];
        frit_dims shape;
    } of_model[] =
        {
            [EMBEDDING] = {{"model.embed_tokens", "token_embd"},
                           FRIT_DIMS(m->vocabulary, m->width)},
            [FINAL_NORM] = {{"model.norm", "output_norm"}, FRIT_DIMS(m->width)},
            [OUTPUT] = {{"lm_head", "output"}, FRIT_DIMS(m->vocabulary, m->width)},
        },
      of_layer[] = {
          [ATTENTION_NORM] = {{"input_layernorm", "attn_norm"}, FRIT_DIMS(m->width)},
          [QUERY] = {{"self_attn.q_proj", "attn_q"}, FRIT_DIMS(queries, m->width)},
          [KEY] = {{"self_attn.k_proj", "attn_k"}, FRIT_DIMS(keys, m->width)},
          [VALUE] = {{"self_attn.v_proj", "attn_v"}, FRIT_DIMS(keys, m->width)},
          [MIX] = {{"self_attn.o_proj", "attn_output"}, FRIT_DIMS(m->width, queries)},
          [MLP_NORM] = {{"post_attention_layernorm", "ffn_norm"}, FRIT_DIMS(m->width)},
          [GATE] = {{"mlp.gate_proj", "ffn_gate"}, FRIT_DIMS(m->hidden_width, m->width)},
          [UP] = {{"mlp.up_proj", "ffn_up"}, FRIT_DIMS(m->hidden_width, m->width)},
          [DOWN] = {{"mlp.down_proj", "ffn_down"}, FRIT_DIMS(m->width, m->hidden_width)},
      };
    char name[80];
    if (index >= MODEL_WEIGHTS) {
        int layer = (int)((index - MODEL_WEIGHTS) / LAYER_WEIGHTS);
        int part = (int)((index - MODEL_WEIGHTS) % LAYER_WEIGHTS);
        snprintf(name, sizeof name, "%s.%d.%s.weight", l->form == GGUF ? "blk" : "model.layers",
                 layer, of_layer[part].names[l->form]);
        return frit_file_expect(l->file, name, of_layer[part].shape);
    }
    snprintf(name, sizeof name, "%s.weight", of_model[index].names[l->form]);
    bool tied = l->form == GGUF ? !frit_file_contains(l->file, name)
                                : json_is_true(json_object_get(l->config, "tie_word_embeddings"));
    return index == OUTPUT && tied ? m->weights[EMBEDDING]
                                   : frit_file_expect(l->file, name, of_model[index].shape);
}

static bool read_weights(const loader *l) {
    llama *m = l->model;
    bool ok = true;
    for (int64_t i = 0; ok && i < MODEL_WEIGHTS + LAYER_WEIGHTS * m->layers; i++) {
        m->weights = resize(m->weights, (size_t)i + 1, sizeof(frit_tensor));
        ok = succeeded(frit_check(m->weights[i] = read_weight(l, i)));
    }
    return ok;
}

// The tokenizer and the chat template.

static bool read_words_of_gguf(const loader *l) {
    llama *m = l->model;
    token_list_add(&m->endings, metadata_size(l->file, "tokenizer.ggml.eos_token_id", NO_TOKEN));
    m->chat_template = copy_text(frit_file_metadata(l->file, "tokenizer.chat_template"));
    m->words = tokenizer_from_gguf(l->file, l->name, &m->first_token);
    return m->words;
}

static bool read_words_of_folder(const loader *l) {
    llama *m = l->model;
    const json_t *ends = json_object_get(l->config, "eos_token_id");
    if (json_is_integer(ends))
        token_list_add(&m->endings, json_integer_value(ends));
    for (size_t i = 0; i < json_array_size(ends); i++)
        token_list_add(&m->endings, json_integer_value(json_array_get(ends, i)));
    path alone = path_in(l->name, "chat_template.jinja");
    path among = path_in(l->name, "tokenizer_config.json");
    json_t *settings = exists(among.text) ? read_json_object(among.text) : json_object();
    m->chat_template =
        exists(alone.text) ? read_text(alone.text) : copy_text(text_at(settings, "chat_template"));
    if (settings)
        m->words = tokenizer_from_json(path_in(l->name, "tokenizer.json").text, &m->first_token);
    json_decref(settings);
    return m->words;
}

bool llama_load(llama *m, const char *source) {
    *m = (llama){0};
    struct stat found;
    loader l = {m, source, stat(source, &found) == 0 && S_ISDIR(found.st_mode) ? FOLDER : GGUF};
    path weights = path_in(source, "model.safetensors.index.json");
    weights = exists(weights.text) ? weights : path_in(source, "model.safetensors");
    bool ok =
        (l.form == GGUF || (l.config = read_json_object(path_in(source, "config.json").text))) &&
        succeeded(frit_file_open(l.form == GGUF ? source : weights.text, NULL, &l.file)) &&
        is_plain_llama(&l) && read_sizes(&l) && read_speeds(&l) &&
        (l.form == GGUF ? read_words_of_gguf : read_words_of_folder)(&l) && read_weights(&l);
    frit_file_close(l.file);
    json_decref(l.config);
    return ok;
}

void llama_free(llama *m) {
    free(m->weights);
    free(m->endings.ids);
    free(m->chat_template);
    tokenizer_free(m->words);
}
