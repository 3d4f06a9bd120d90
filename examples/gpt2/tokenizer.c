// GPT-2's byte-pair tokenizer. A pattern cuts text into words; a word starts as one token for each
// byte, and neighbours are merged in the order that merges.txt lists until no listed pair is left.
#define PCRE2_CODE_UNIT_WIDTH 8
#include "tokenizer.h"

#include "support.h"

#include <pcre2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char word_pattern[] =
    "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";
static const char end_of_text[] = "<|endoftext|>";

typedef struct merge {
    int64_t left, right, merged;
    size_t rank;
} merge;

typedef struct piece {
    char *bytes;
    size_t length;
} piece;

struct tokenizer {
    pcre2_code *words;
    piece *pieces; // by id
    int64_t size, end_of_text;
    int64_t byte_ids[256];
    merge *merges; // sorted by pair
    size_t merge_count;
};

// The files spell each byte as a visible character: itself if it is one in Latin-1, and otherwise
// the next free code point from 256 on.
enum { SPELLINGS = 256 + 68 };

static void list_spellings(int byte_of[SPELLINGS]) {
    for (int byte = 0, next = 256; byte < 256; byte++) {
        bool visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
        byte_of[byte] = visible ? byte : -1;
        if (!visible)
            byte_of[next++] = byte;
    }
}

static bool read_piece(const char *spelled, const int byte_of[SPELLINGS], piece *out) {
    out->bytes = resize(out->bytes, strlen(spelled), 1);
    out->length = 0;
    for (const unsigned char *at = (const unsigned char *)spelled; *at; at++) {
        int point = *at;
        if (point >= 0xE0)
            return false;
        if (point >= 0xC0)
            point = (point & 0x1F) << 6 | (*++at & 0x3F);
        if (point >= SPELLINGS || byte_of[point] < 0)
            return false;
        out->bytes[out->length++] = (char)byte_of[point];
    }
    return true;
}

static int64_t id_of(const json_t *vocabulary, const char *spelled, size_t length) {
    const json_t *id = json_object_getn(vocabulary, spelled, length);
    return json_is_integer(id) ? json_integer_value(id) : -1;
}

static bool read_vocabulary(tokenizer *t, json_t *vocabulary, const char *file) {
    int byte_of[SPELLINGS];
    list_spellings(byte_of);
    t->size = (int64_t)json_object_size(vocabulary);
    t->pieces = resize(NULL, (size_t)t->size, sizeof(piece));
    memset(t->pieces, 0, (size_t)t->size * sizeof(piece));
    memset(t->byte_ids, -1, sizeof t->byte_ids);
    for (void *at = json_object_iter(vocabulary); at; at = json_object_iter_next(vocabulary, at)) {
        const char *spelled = json_object_iter_key(at);
        int64_t id = id_of(vocabulary, spelled, strlen(spelled));
        if (id < 0 || id >= t->size || !read_piece(spelled, byte_of, &t->pieces[id]))
            return complain("%s: \"%s\" is not a token with a valid number", file, spelled);
        if (t->pieces[id].length == 1)
            t->byte_ids[(unsigned char)t->pieces[id].bytes[0]] = id;
    }
    for (int byte = 0; byte < 256; byte++)
        if (t->byte_ids[byte] < 0)
            return complain("%s has no token for the byte %d", file, byte);
    t->end_of_text = id_of(vocabulary, end_of_text, strlen(end_of_text));
    return t->end_of_text >= 0 || complain("%s has no token %s", file, end_of_text);
}

static int compare_pairs(const void *first, const void *second) {
    const merge *a = first, *b = second;
    if (a->left != b->left)
        return a->left < b->left ? -1 : 1;
    return (a->right > b->right) - (a->right < b->right);
}

// Reads the line "left right", and leaves it joined.
static bool read_merge(char *line, const json_t *vocabulary, merge *out) {
    size_t length = strlen(line), split = strcspn(line, " ");
    if (split == length)
        return false;
    out->left = id_of(vocabulary, line, split);
    out->right = id_of(vocabulary, line + split + 1, length - split - 1);
    memmove(line + split, line + split + 1, length - split);
    out->merged = id_of(vocabulary, line, length - 1);
    return out->left >= 0 && out->right >= 0 && out->merged >= 0;
}

static bool read_merges(tokenizer *t, const json_t *vocabulary, const char *file) {
    char *text = read_text(file);
    if (!text)
        return false;
    t->merges = resize(NULL, strlen(text) / 4 + 1, sizeof(merge)); // a line has 4 bytes or more
    bool ok = true;
    for (char *line = strtok(text, "\n"); line && ok; line = strtok(NULL, "\n")) {
        if (line == text && strncmp(line, "#version", 8) == 0)
            continue;
        merge next = {.rank = t->merge_count};
        if (read_merge(line, vocabulary, &next))
            t->merges[t->merge_count++] = next;
        else
            ok = complain("%s: merge %zu is not of two known tokens", file, t->merge_count + 1);
    }
    free(text);
    qsort(t->merges, t->merge_count, sizeof(merge), compare_pairs);
    return ok;
}

static bool compile_pattern(tokenizer *t) {
    int error;
    size_t offset;
    t->words = pcre2_compile((PCRE2_SPTR)word_pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF | PCRE2_UCP,
                             &error, &offset, NULL);
    return t->words || complain("PCRE2 lacks Unicode support (error %d)", error);
}

tokenizer *tokenizer_load(const char *folder) {
    tokenizer *t = resize(NULL, 1, sizeof *t);
    *t = (tokenizer){0};
    path file = path_in(folder, "vocab.json");
    json_t *vocabulary = read_json_object(file.text);
    bool ok = vocabulary && read_vocabulary(t, vocabulary, file.text) &&
              read_merges(t, vocabulary, path_in(folder, "merges.txt").text) && compile_pattern(t);
    json_decref(vocabulary);
    if (ok)
        return t;
    tokenizer_free(t);
    return NULL;
}

void tokenizer_free(tokenizer *t) {
    if (!t)
        return;
    for (int64_t id = 0; id < t->size; id++)
        free(t->pieces[id].bytes);
    free(t->pieces);
    free(t->merges);
    pcre2_code_free(t->words);
    free(t);
}

static const merge *earliest_merge(const tokenizer *t, const int64_t *ids, size_t count) {
    const merge *best = NULL;
    for (size_t i = 0; i + 1 < count; i++) {
        merge pair = {.left = ids[i], .right = ids[i + 1]};
        const merge *found = bsearch(&pair, t->merges, t->merge_count, sizeof pair, compare_pairs);
        if (found && (!best || found->rank < best->rank))
            best = found;
    }
    return best;
}

static void encode_word(const tokenizer *t, const char *word, size_t count, token_list *tokens) {
    int64_t *ids = tokens->ids + tokens->count;
    for (size_t i = 0; i < count; i++)
        ids[i] = t->byte_ids[(unsigned char)word[i]];
    for (const merge *m; (m = earliest_merge(t, ids, count));) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            bool match = i + 1 < count && ids[i] == m->left && ids[i + 1] == m->right;
            ids[kept++] = match ? m->merged : ids[i];
            i += match;
        }
        count = kept;
    }
    tokens->count += count;
}

// Encodes the bytes of `text` from `start` up to `end`. The first match checks their encoding.
static bool encode_document(const tokenizer *t, const char *text, size_t start, size_t end,
                            token_list *tokens) {
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    bool ok = match || complain("out of memory");
    for (size_t at = start; ok && at < end;) {
        uint32_t options = PCRE2_ANCHORED | (at > start ? PCRE2_NO_UTF_CHECK : 0);
        if (pcre2_match(t->words, (PCRE2_SPTR)text, end, at, options, match, NULL) < 0) {
            ok = complain("the text is not UTF-8 at byte %zu", pcre2_get_startchar(match));
        } else {
            size_t next = pcre2_get_ovector_pointer(match)[1];
            encode_word(t, text + at, next - at, tokens);
            at = next;
        }
    }
    pcre2_match_data_free(match);
    return ok;
}

bool tokenizer_encode(const tokenizer *t, const char *text, token_list *tokens) {
    size_t length = strlen(text);
    *tokens = (token_list){.ids = resize(NULL, length, sizeof(int64_t))};
    for (size_t start = 0; start < length;) {
        const char *separator = strstr(text + start, end_of_text);
        size_t end = separator ? (size_t)(separator - text) : length;
        if (!encode_document(t, text, start, end, tokens))
            return false;
        if (separator)
            tokens->ids[tokens->count++] = t->end_of_text;
        start = end + strlen(end_of_text);
    }
    return true;
}

bool tokenize_file(const char *folder, const char *file, token_list *tokens) {
    tokenizer *words = tokenizer_load(folder);
    char *text = words ? read_text(file) : NULL;
    bool ok = text && tokenizer_encode(words, text, tokens);
    free(text);
    tokenizer_free(words);
    return ok;
}

const char *tokenizer_bytes(const tokenizer *t, int64_t id, size_t *length) {
    bool known = id >= 0 && id < t->size && t->pieces[id].bytes;
    *length = known ? t->pieces[id].length : 0;
    return known ? t->pieces[id].bytes : "";
}

int64_t tokenizer_end_of_text(const tokenizer *t) { return t->end_of_text; }
