// Choosing prelude pieces. The files are cut into pieces and indexed by name; then each identifier
// of the code is looked up, and a piece that is found is searched in the same way before it is
// printed. The depth of that search is fixed by the prelude, whatever the code is.
#include "codegen/source/prelude.h"

#include "base/integer.h"
#include "base/map.h"
#include "base/vec.h"

#include <string.h>

typedef struct span {
    const char *at, *end;
} span;

typedef struct piece {
    span text;
    int file;
    struct piece *overload; // the next of the same name
} piece;

// What the end of a name such as exp_f32x8 says.
typedef struct instance {
    span stem; // "exp_"
    const struct element *element;
    int lanes; // 0 for a scalar
} instance;

struct prelude {
    map pieces;
};

typedef struct printer {
    text *out;
    const prelude *prelude;
    map seen;
    bool spaced; // the last piece had several lines
    // For one variant of several:
    struct printer *common; // prints the pieces of the files that have a bit in `common_files`
    uint64_t common_files;
    map *own; // the names of the others
} printer;

static const struct element {
    const char *name;
    int bits;
} elements[] = {{"i8", 8},   {"u8", 8},   {"i16", 16}, {"u16", 16},  {"i32", 32}, {"u32", 32},
                {"i64", 64}, {"u64", 64}, {"f16", 16}, {"bf16", 16}, {"f32", 32}, {"f64", 64}};

static bool is_float(const struct element *e) { return e->name[0] == 'f' && e->bits >= 32; }
static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_word(char c) {
    return is_digit(c) || c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z');
}
static size_t span_length(span s) { return (size_t)(s.end - s.at); }
static span span_of(const char *string) { return (span){string, string + strlen(string)}; }
static bool span_is(span s, const char *string) {
    return span_length(s) == strlen(string) && memcmp(s.at, string, span_length(s)) == 0;
}

static uint64_t hash_span(uint64_t hash, span s) {
    for (; s.at < s.end; s.at++)
        hash = hash_mix(hash, (unsigned char)*s.at);
    return hash;
}

// Takes a word, a comment, a string or one other character off the front of `rest`.
static span next_token(span *rest) {
    const char *start = rest->at, *at = start + 1;
    if (is_word(*start)) {
        while (is_word(*at))
            at++;
    } else if (start[0] == '/' && start[1] == '/') {
        at += strcspn(at, "\n");
    } else if (*start == '"') {
        while (*at && *at != '"')
            at += *at == '\\' && at[1] ? 2 : 1;
        at += *at == '"';
    }
    rest->at = at;
    return (span){start, at};
}

// Takes tokens up to the `close` that matches the first `open`.
static void skip_group(span *rest, char open, char close) {
    for (int depth = 0; rest->at < rest->end;) {
        char c = *next_token(rest).at;
        depth += (c == open) - (c == close);
        if (c == close && depth == 0)
            return;
    }
}

static span piece_name(span rest) {
    span name = {0};
    bool macro = false;
    while (rest.at < rest.end) {
        span token = next_token(&rest);
        if (span_is(token, "__attribute__"))
            skip_group(&rest, '(', ')');
        else if (span_is(token, "template"))
            skip_group(&rest, '<', '>');
        else if (span_is(token, "if"))
            rest.at += strcspn(rest.at, "\n");
        else if (span_is(token, "define"))
            macro = true;
        else if (is_word(*token.at) && macro)
            return token;
        else if (is_word(*token.at))
            name = token;
        else if (strchr("([=;{", *token.at))
            break;
    }
    return name;
}

// Takes the next piece off `rest`, dropping comments that a blank line follows.
static span next_piece(span *rest) {
    const char *start = rest->at;
    char first = 0, last = 0; // of the tokens that are neither comments nor spaces
    for (int depth = 0; rest->at < rest->end;) {
        span token = next_token(rest);
        char c = *token.at;
        if (c == '\n') {
            if (!first && (token.at == start || token.at[-1] == '\n'))
                start = token.end;
            else if (depth == 0 && (first == '#' ? last != '\\' : last == ';' || last == '}'))
                return (span){start, token.end};
        } else if (c != ' ' && !(c == '/' && token.at[1] == '/')) {
            if (!first)
                first = c;
            last = c;
            depth += (c == '{') - (c == '}');
            if (c == '#')
                depth += (strncmp(token.at, "#if", 3) == 0) - (strncmp(token.at, "#endif", 6) == 0);
        }
    }
    return (span){rest->end, rest->end};
}

static void index_file(arena *a, prelude *p, const char *name, int file) {
    const char *source = prelude_file(name);
    if (!source)
        arena_fail(a, FRIT_ERROR_INTERNAL, "the prelude has no file %s", name);
    span rest = span_of(source);
    for (span s = next_piece(&rest); s.at < s.end; s = next_piece(&rest)) {
        piece *added = NEW(a, piece);
        *added = (piece){.text = s, .file = file};
        map_value *first = map_slot(a, &p->pieces, hash_span(0, piece_name(s)));
        piece *known = first->pointer;
        while (known && known->overload)
            known = known->overload;
        if (!known)
            first->pointer = added;
        else if (known->file == file)
            known->overload = added;
    }
}

static span last_part(span name) {
    const char *at = name.end;
    while (at > name.at && at[-1] != '_')
        at--;
    return (span){at, name.end};
}

// The element type is NULL if the name does not end in one.
static instance parse_instance(span name) {
    span part = last_part(name);
    instance result = {.stem = {name.at, part.at}};
    const char *x = memchr(part.at, 'x', span_length(part));
    for (const char *at = x ? x + 1 : part.end; at < part.end; at++) {
        if (!is_digit(*at) || result.lanes > 1000)
            return result;
        result.lanes = 10 * result.lanes + (*at - '0');
    }
    for (int i = 0; i < COUNT_OF(elements); i++)
        if (span_is((span){part.at, x ? x : part.end}, elements[i].name))
            result.element = &elements[i];
    return result;
}

static const piece *find_piece(const prelude *p, span stem, const char *element,
                               const char *lanes) {
    uint64_t hash = hash_span(hash_span(hash_span(0, stem), span_of(element)), span_of(lanes));
    const map_value *found = map_find(&p->pieces, hash);
    return found ? found->pointer : NULL;
}

static const piece *find_pattern(const prelude *p, const instance *in) {
    if (!in->element)
        return NULL;
    const char *lanes = in->lanes ? "xN" : "";
    const piece *found = find_piece(p, in->stem, in->element->name, lanes);
    if (!found && is_float(in->element))
        found = find_piece(p, in->stem, "F", lanes);
    return found ? found : find_piece(p, in->stem, "T", lanes);
}

static void substitute_word(text *out, span word, const instance *in, int lane) {
    span part = last_part(word), head = part;
    text_append(out, word.at, (size_t)(part.at - word.at));
    bool vector = span_length(part) > 2 && part.end[-2] == 'x' && strchr("NHD", part.end[-1]);
    if (vector)
        head.end -= 2;
    if (span_is(head, "T") || span_is(head, "F"))
        text_put(out, in->element->name);
    else if (span_is(head, "I") || span_is(head, "U"))
        text_printf(out, "%c%d", *head.at | 32, in->element->bits);
    else if (span_is(head, "N"))
        text_printf(out, "%d", in->lanes);
    else if (span_is(head, "LANE"))
        text_printf(out, "%d", lane);
    else
        text_append(out, head.at, span_length(head));
    if (vector)
        text_printf(out, "x%d",
                    part.end[-1] == 'H' ? in->lanes / 2 : in->lanes << (part.end[-1] == 'D'));
}

static void substitute(text *out, span rest, const instance *in, int lane) {
    while (rest.at < rest.end) {
        span token = next_token(&rest);
        if (span_is(token, "EACH")) {
            skip_group(&rest, '(', ')');
            for (int i = 0; i < in->lanes; i++) {
                text_put(out, i ? ", " : "");
                substitute(out, (span){token.end + 1, rest.at - 1}, in, i);
            }
        } else if (is_word(*token.at)) {
            substitute_word(out, token, in, lane);
        } else {
            text_append(out, token.at, span_length(token));
        }
    }
}

static span instantiate(arena *a, span s, const instance *in) {
    text out = {.arena = a};
    substitute(&out, s, in, 0);
    return span_of(text_string(&out));
}

static void print_piece(printer *p, span s) {
    bool tall = memchr(s.at, '\n', span_length(s) - 1) != NULL;
    if (tall || p->spaced)
        text_put(p->out, "\n");
    text_append(p->out, s.at, span_length(s));
    p->spaced = tall;
}

static void require_all(printer *p, span code);

static void require(printer *p, span name) {
    const piece *found = find_piece(p->prelude, name, "", "");
    bool by_pattern = !found;
    instance in = parse_instance(name);
    if (by_pattern)
        found = find_pattern(p->prelude, &in);
    if (!found || map_slot(p->out->arena, &p->seen, hash_span(0, name))->number++)
        return;
    if (p->common && p->common_files & BIT(found->file)) {
        require(p->common, name);
        return;
    }
    if (p->own)
        map_slot(p->out->arena, p->own, hash_span(0, name))->number++;
    for (; found; found = found->overload) {
        span s = by_pattern ? instantiate(p->out->arena, found->text, &in) : found->text;
        require_all(p, s);
        print_piece(p, s);
    }
}

static void require_all(printer *p, span code) {
    while (code.at < code.end) {
        span token = next_token(&code);
        if (is_word(*token.at) && !is_digit(*token.at))
            require(p, token);
    }
}

const prelude *prelude_index(arena *a, const char *const *files) {
    prelude *p = NEW(a, prelude);
    for (int i = 0; files[i]; i++)
        index_file(a, p, files[i], i);
    return p;
}

bool prelude_defines(const prelude *pieces, const char *name) {
    instance in = parse_instance(span_of(name));
    return find_piece(pieces, span_of(name), "", "") || find_pattern(pieces, &in);
}

void prelude_print(text *out, const char *const *files, const char *code) {
    require_all(&(printer){.out = out, .prelude = prelude_index(out->arena, files)}, span_of(code));
}

void prelude_print_variant(text *out, common_pieces *common, const char *const *files,
                           const char *code, map *own, const char *suffix) {
    text plain = {.arena = out->arena};
    const prelude *pieces = prelude_index(out->arena, files);
    printer shared = {common->out, pieces, common->printed};
    printer p = {&plain, pieces, .common = &shared, .own = own};
    for (int i = 0; files[i]; i++)
        for (const char *const *name = common->files; *name; name++)
            p.common_files |= strcmp(files[i], *name) == 0 ? BIT(i) : 0;
    require_all(&p, span_of(code));
    common->printed = shared.seen;
    text_printf(&plain, "\n%s", code);
    for (span rest = span_of(text_string(&plain)); rest.at < rest.end;) {
        span token = next_token(&rest);
        text_append(out, token.at, span_length(token));
        if (is_word(*token.at) && map_find(own, hash_span(0, token)))
            text_put(out, suffix);
    }
}

bool add_word(arena *a, map *words, const char *word) {
    return map_slot(a, words, hash_span(0, span_of(word)))->number++ == 0;
}
