// Patterns cut text into words. A word starts as one token for each byte, and neighbours are merged
// in the vocabulary's order until no listed pair is left.
#define PCRE2_CODE_UNIT_WIDTH 8
#include "tokenizer.h"

#include "support.h"

#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

typedef struct merge {
    int32_t left, right, merged, rank;
} merge;

typedef struct piece {
    const char *bytes;
    int32_t length, id;
} piece;

struct tokenizer {
    pcre2_code *patterns[MOST_PATTERNS];
    bool whole_words;
    char *bytes;                // of all the pieces
    piece *pieces;              // by id
    piece *ordinary, *specials; // the first are sorted
    size_t size, ordinary_count, special_count, merge_count;
    merge *merges; // sorted by pair
};

// Making one.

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

// Writes the bytes that `spelled` stands for, up to its end or a space. Returns how many, or -1.
static int32_t unspell(const char *spelled, const int byte_of[SPELLINGS], char *out) {
    int32_t length = 0;
    for (const unsigned char *at = (const unsigned char *)spelled; *at && *at != ' '; at++) {
        int point = *at;
        if (point >= 0xC0 && point < 0xE0 && at[1])
            point = (point & 0x1F) << 6 | (*++at & 0x3F);
        else if (point >= 0x80)
            return -1;
        if (point >= SPELLINGS || byte_of[point] < 0)
            return -1;
        out[length++] = (char)byte_of[point];
    }
    return length;
}

static int compare_pieces(const void *first, const void *second) {
    const piece *a = first, *b = second;
    return a->length != b->length ? a->length - b->length
                                  : memcmp(a->bytes, b->bytes, (size_t)a->length);
}

static int compare_pairs(const void *first, const void *second) {
    const merge *a = first, *b = second;
    return a->left != b->left ? a->left - b->left : a->right - b->right;
}

static int32_t id_of(const tokenizer *t, const char *bytes, size_t length) {
    const piece *found = bsearch(&(piece){bytes, (int32_t)length}, t->ordinary, t->ordinary_count,
                                 sizeof(piece), compare_pieces);
    return found ? found->id : NO_TOKEN;
}

static bool read_pieces(tokenizer *t, const vocabulary *v, const int *byte_of, const char *file) {
    size_t room = 0;
    for (size_t id = 0; id < v->size; id++)
        room += v->tokens[id] ? strlen(v->tokens[id]) : 0;
    char *next = t->bytes = resize(NULL, room + 1, 1);
    t->pieces = resize(NULL, t->size = v->size, sizeof(piece));
    t->ordinary = resize(NULL, v->size, sizeof(piece));
    for (size_t id = 0; id < v->size; id++) {
        const char *text = v->tokens[id] ? v->tokens[id] : "";
        piece p = {next, (int32_t)strlen(text), (int32_t)id};
        if (v->special[id] && p.length) {
            memcpy(next, text, (size_t)p.length + 1);
            t->specials = resize(t->specials, t->special_count + 1, sizeof(piece));
            t->specials[t->special_count++] = p;
        } else if (strchr(text, ' ') || (p.length = unspell(text, byte_of, next)) < 0) {
            return complain("%s: \"%s\" is not a token of bytes", file, text);
        } else {
            t->ordinary[t->ordinary_count++] = p;
        }
        t->pieces[id] = p;
        next += p.length;
    }
    qsort(t->ordinary, t->ordinary_count, sizeof(piece), compare_pieces);
    return true;
}

static bool read_merge(const tokenizer *t, const char *line, const int *byte_of, merge *out) {
    const char *space = strchr(line, ' ');
    char *bytes = resize(NULL, strlen(line), 1);
    int32_t left = space ? unspell(line, byte_of, bytes) : -1;
    int32_t right = left > 0 ? unspell(space + 1, byte_of, bytes + left) : -1;
    if (right > 0)
        *out = (merge){id_of(t, bytes, (size_t)left), id_of(t, bytes + left, (size_t)right),
                       id_of(t, bytes, (size_t)left + (size_t)right), (int32_t)t->merge_count};
    free(bytes);
    return right > 0 && out->left >= 0 && out->right >= 0 && out->merged >= 0;
}

static bool read_merges(tokenizer *t, const vocabulary *v, const int *byte_of, const char *file) {
    t->merges = resize(NULL, v->merge_count, sizeof(merge));
    for (; t->merge_count < v->merge_count; t->merge_count++)
        if (!read_merge(t, v->merges[t->merge_count], byte_of, &t->merges[t->merge_count]))
            return complain("%s: merge %zu is not of two known tokens", file, t->merge_count + 1);
    qsort(t->merges, t->merge_count, sizeof(merge), compare_pairs);
    return true;
}

tokenizer *tokenizer_new(const vocabulary *v, const char *file) {
    tokenizer *t = resize(NULL, 1, sizeof *t);
    *t = (tokenizer){.whole_words = v->whole_words};
    int byte_of[SPELLINGS], error;
    list_spellings(byte_of);
    bool ok = read_pieces(t, v, byte_of, file) && read_merges(t, v, byte_of, file);
    for (int i = 0; ok && i < MOST_PATTERNS && v->patterns[i]; i++) {
        t->patterns[i] = pcre2_compile((PCRE2_SPTR)v->patterns[i], PCRE2_ZERO_TERMINATED,
                                       PCRE2_UTF | PCRE2_UCP, &error, &(size_t){0}, NULL);
        ok = t->patterns[i] || complain("%s: PCRE2 refuses its pattern (error %d)", file, error);
    }
    if (ok)
        return t;
    tokenizer_free(t);
    return NULL;
}

void tokenizer_free(tokenizer *t) {
    if (!t)
        return;
    for (int i = 0; i < MOST_PATTERNS; i++)
        pcre2_code_free(t->patterns[i]);
    free(t->bytes);
    free(t->pieces);
    free(t->ordinary);
    free(t->specials);
    free(t->merges);
    free(t);
}

// Encoding. Each of these adds to a list that has room for a token for each byte.

static const merge *earliest_merge(const tokenizer *t, const int64_t *ids, size_t count) {
    const merge *best = NULL;
    for (size_t i = 0; i + 1 < count; i++) {
        merge pair = {.left = (int32_t)ids[i], .right = (int32_t)ids[i + 1]};
        const merge *found = bsearch(&pair, t->merges, t->merge_count, sizeof pair, compare_pairs);
        if (found && (!best || found->rank < best->rank))
            best = found;
    }
    return best;
}

static bool encode_word(const tokenizer *t, const char *word, size_t count, token_list *tokens) {
    int64_t *ids = tokens->ids + tokens->count;
    if (t->whole_words && (ids[0] = id_of(t, word, count)) != NO_TOKEN) {
        tokens->count++;
        return true;
    }
    for (size_t i = 0; i < count; i++)
        if ((ids[i] = id_of(t, &word[i], 1)) == NO_TOKEN)
            return complain("the vocabulary has no token for the byte %d", (unsigned char)word[i]);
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
    return true;
}

// Cuts `text` by pattern number `level`, and its parts by the next. The first search checks the
// encoding. `offset` is where the text starts in the user's.
static bool encode_parts(const tokenizer *t, int level, const char *text, size_t length,
                         size_t offset, token_list *tokens) {
    if (length == 0 || level == MOST_PATTERNS || !t->patterns[level])
        return length == 0 || encode_word(t, text, length, tokens);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    bool ok = match || complain("out of memory");
    for (size_t at = 0; ok && at < length;) {
        uint32_t options = PCRE2_NOTEMPTY | (at || level ? PCRE2_NO_UTF_CHECK : 0);
        int found =
            pcre2_match(t->patterns[level], (PCRE2_SPTR)text, length, at, options, match, NULL);
        const size_t *span =
            found < 0 ? (size_t[]){length, length} : pcre2_get_ovector_pointer(match);
        ok =
            found < PCRE2_ERROR_NOMATCH
                ? complain("the text is not UTF-8 at byte %zu", offset + pcre2_get_startchar(match))
                : encode_parts(t, level + 1, text + at, span[0] - at, 0, tokens) &&
                      encode_parts(t, level + 1, text + span[0], span[1] - span[0], 0, tokens);
        at = span[1];
    }
    pcre2_match_data_free(match);
    return ok;
}

// The longest special token that `text` starts with, or NULL.
static const piece *special_at(const tokenizer *t, const char *text) {
    const piece *best = NULL;
    for (size_t i = 0; i < t->special_count; i++) {
        const piece *p = &t->specials[i];
        if (*p->bytes == *text && strncmp(text, p->bytes, (size_t)p->length) == 0 &&
            (!best || p->length > best->length))
            best = p;
    }
    return best;
}

static bool encode(const tokenizer *t, const char *text, bool plain, token_list *tokens) {
    size_t length = strlen(text), start = 0;
    tokens->ids = resize(tokens->ids, tokens->count + length, sizeof(int64_t));
    for (size_t at = 0; !plain && at < length; at++) {
        const piece *special = at < start ? NULL : special_at(t, text + at);
        if (!special)
            continue;
        if (!encode_parts(t, 0, text + start, at - start, start, tokens))
            return false;
        tokens->ids[tokens->count++] = special->id;
        start = at + (size_t)special->length;
    }
    return encode_parts(t, 0, text + start, length - start, start, tokens);
}

bool tokenizer_encode(const tokenizer *t, const char *text, token_list *tokens) {
    return encode(t, text, false, tokens);
}

bool tokenizer_encode_plain(const tokenizer *t, const char *text, token_list *tokens) {
    return encode(t, text, true, tokens);
}

void token_list_add(token_list *tokens, int64_t id) {
    tokens->ids = resize(tokens->ids, tokens->count + 1, sizeof(int64_t));
    tokens->ids[tokens->count++] = id;
}

const char *tokenizer_bytes(const tokenizer *t, int64_t id, size_t *length) {
    bool known = id >= 0 && (size_t)id < t->size;
    *length = known ? (size_t)t->pieces[id].length : 0;
    return known ? t->pieces[id].bytes : "";
}

int64_t tokenizer_special(const tokenizer *t, const char *text) {
    const piece *found = special_at(t, text);
    return found && !text[found->length] ? found->id : NO_TOKEN;
}
