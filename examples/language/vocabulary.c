#include "vocabulary.h"

#include "support.h"

#include <stdlib.h>
#include <string.h>

static const char gpt2_words[] =
    "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";
static const char llama3_words[] =
    "(?i:'(?:[stmd]|re|ve|ll))|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1,3}"
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+";
static const char single_digits[] = "\\p{N}";

static vocabulary vocabulary_new(size_t size, size_t most_merges) {
    vocabulary v = {size, 0, resize(NULL, size, sizeof(char *)), resize(NULL, size, sizeof(bool)),
                    resize(NULL, most_merges, sizeof(char *))};
    for (size_t id = 0; id < size; id++)
        v.tokens[id] = NULL, v.special[id] = false;
    return v;
}

static tokenizer *finish(vocabulary *v, bool ok, const char *file) {
    tokenizer *t = ok ? tokenizer_new(v, file) : NULL;
    free(v->tokens);
    free(v->special);
    free(v->merges);
    return t;
}

static bool add_token(vocabulary *v, const char *text, const json_t *id, bool special,
                      const char *file) {
    size_t at = (size_t)json_integer_value(id);
    if (!text || !json_is_integer(id) || at >= v->size)
        return complain("%s: \"%s\" is not a token with a valid number", file, text ? text : "");
    v->tokens[at] = text;
    v->special[at] = special;
    return true;
}

static bool add_tokens(vocabulary *v, json_t *ids, const char *special, const char *file) {
    const char *text;
    json_t *id;
    json_object_foreach(ids, text, id) {
        if (!add_token(v, text, id, special && strcmp(text, special) == 0, file))
            return false;
    }
    return true;
}

tokenizer *tokenizer_from_gpt2(const char *folder) {
    path file = path_in(folder, "vocab.json");
    json_t *ids = read_json_object(file.text);
    char *lines = ids ? read_text(path_in(folder, "merges.txt").text) : NULL;
    vocabulary v = vocabulary_new(json_object_size(ids), lines ? strlen(lines) / 2 + 1 : 0);
    v.patterns[0] = gpt2_words;
    for (char *line = lines ? strtok(lines, "\n") : NULL; line; line = strtok(NULL, "\n"))
        if (line != lines || strncmp(line, "#version", 8) != 0)
            v.merges[v.merge_count++] = line;
    bool ok = lines && add_tokens(&v, ids, GPT2_END_OF_TEXT, file.text) &&
              (json_object_get(ids, GPT2_END_OF_TEXT) ||
               complain("%s has no token %s", file.text, GPT2_END_OF_TEXT));
    tokenizer *t = finish(&v, ok, folder);
    free(lines);
    json_decref(ids);
    return t;
}

bool tokenize_file(const char *folder, const char *file, token_list *tokens) {
    tokenizer *words = tokenizer_from_gpt2(folder);
    char *text = words ? read_text(file) : NULL;
    bool ok = text && tokenizer_encode(words, text, tokens);
    free(text);
    tokenizer_free(words);
    return ok;
}

// tokenizer.json.

// Step `i` of a stage, which is a sequence under `key` or else a single step.
static json_t *step_of(json_t *stage, const char *key, size_t i) {
    return text_is(stage, "type", "Sequence") ? json_array_get(json_object_get(stage, key), i)
                                              : (i == 0 ? stage : NULL);
}

static bool read_patterns(vocabulary *v, json_t *stage) {
    int count = 0;
    bool spells_bytes = false;
    json_t *step;
    for (size_t i = 0; (step = step_of(stage, "pretokenizers", i)); i++) {
        const char *pattern = NULL;
        if (text_is(step, "type", "ByteLevel") &&
            json_is_false(json_object_get(step, "add_prefix_space"))) {
            spells_bytes = true;
            if (json_is_false(json_object_get(step, "use_regex")))
                continue;
            pattern = gpt2_words;
        } else if (text_is(step, "type", "Digits")) {
            pattern = json_is_true(json_object_get(step, "individual_digits")) ? single_digits
                                                                               : "\\p{N}+";
        } else if (text_is(step, "type", "Split") && text_is(step, "behavior", "Isolated")) {
            pattern = text_at(json_object_get(step, "pattern"), "Regex");
        }
        if (!pattern || count == MOST_PATTERNS)
            return false;
        v->patterns[count++] = pattern;
    }
    return spells_bytes && count > 0;
}

static const char *leading_token(json_t *stage) {
    const char *text = NULL;
    json_t *step;
    for (size_t i = 0; !text && (step = step_of(stage, "processors", i)); i++)
        text = text_at(
            json_object_get(json_array_get(json_object_get(step, "single"), 0), "SpecialToken"),
            "id");
    return text;
}

// Newer files have each merge as a list of two, which is joined here.
static const char *merge_at(json_t *merges, size_t i) {
    const char *left, *right;
    if (json_unpack(json_array_get(merges, i), "[ss]", &left, &right) == 0)
        json_array_set_new(merges, i, json_sprintf("%s %s", left, right));
    const char *line = json_string_value(json_array_get(merges, i));
    return line ? line : "";
}

tokenizer *tokenizer_from_json(const char *file, int64_t *first) {
    json_t *root = read_json_object(file), *model = json_object_get(root, "model");
    json_t *ids = json_object_get(model, "vocab"), *merges = json_object_get(model, "merges");
    json_t *added = json_object_get(root, "added_tokens");
    vocabulary v =
        vocabulary_new(json_object_size(ids) + json_array_size(added), json_array_size(merges));
    v.whole_words = json_is_true(json_object_get(model, "ignore_merges"));
    bool ok = root && ((text_is(model, "type", "BPE") &&
                        !json_is_object(json_object_get(root, "normalizer")) &&
                        read_patterns(&v, json_object_get(root, "pre_tokenizer"))) ||
                       complain("%s is not a plain byte-level BPE tokenizer", file));
    ok = ok && add_tokens(&v, ids, NULL, file);
    for (size_t i = 0; ok && i < json_array_size(added); i++) {
        const json_t *token = json_array_get(added, i);
        ok = add_token(&v, text_at(token, "content"), json_object_get(token, "id"), true, file);
    }
    for (; v.merge_count < json_array_size(merges); v.merge_count++)
        v.merges[v.merge_count] = merge_at(merges, v.merge_count);
    tokenizer *t = finish(&v, ok, file);
    const char *leading = leading_token(json_object_get(root, "post_processor"));
    *first = t && leading ? tokenizer_special(t, leading) : NO_TOKEN;
    json_decref(root);
    return t;
}

// GGUF, which gives only a name to its way of cutting words.

enum { CONTROL_TOKEN = 3, USER_TOKEN = 4 };

static size_t item_count(const frit_file *file, const char *key) {
    int64_t count = frit_file_metadata_count(file, key);
    return count < 0 ? 0 : (size_t)count;
}

static bool choose_patterns(vocabulary *v, const char *name) {
    if (strcmp(name, "gpt-2") == 0) {
        v->patterns[0] = gpt2_words;
    } else if (strcmp(name, "smollm") == 0) {
        v->patterns[0] = single_digits;
        v->patterns[1] = gpt2_words;
    } else if (strcmp(name, "llama-bpe") == 0) {
        v->patterns[0] = llama3_words;
        v->whole_words = true;
    }
    return v->patterns[0];
}

tokenizer *tokenizer_from_gguf(const frit_file *file, const char *name, int64_t *first) {
    static const char tokens[] = "tokenizer.ggml.tokens", merges[] = "tokenizer.ggml.merges";
    const char *model = frit_file_metadata(file, "tokenizer.ggml.model");
    const char *cutting = frit_file_metadata(file, "tokenizer.ggml.pre");
    vocabulary v = vocabulary_new(item_count(file, tokens), item_count(file, merges));
    bool ok =
        (model && strcmp(model, "gpt2") == 0 && cutting && choose_patterns(&v, cutting)) ||
        complain("%s has the tokenizer \"%s\" of kind \"%s\", and not \"gpt2\" of kind gpt-2, "
                 "smollm or llama-bpe",
                 name, model ? model : "", cutting ? cutting : "");
    for (int64_t id = 0; id < (int64_t)v.size; id++) {
        const char *type = frit_file_metadata_item(file, "tokenizer.ggml.token_type", id, NULL);
        long kind = type ? strtol(type, NULL, 10) : 0;
        v.tokens[id] = frit_file_metadata_item(file, tokens, id, NULL);
        v.special[id] = kind == CONTROL_TOKEN || kind == USER_TOKEN;
    }
    for (size_t count = item_count(file, merges); v.merge_count < count; v.merge_count++)
        v.merges[v.merge_count] =
            frit_file_metadata_item(file, merges, (int64_t)v.merge_count, NULL);
    *first = frit_file_metadata_number(file, "tokenizer.ggml.add_bos_token", v.whole_words) != 0
                 ? metadata_size(file, "tokenizer.ggml.bos_token_id", NO_TOKEN)
                 : NO_TOKEN;
    return finish(&v, ok, name);
}
