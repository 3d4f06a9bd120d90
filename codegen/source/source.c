// Filling a kernel's template: one walk over the text, which replaces each mark.
#include "codegen/source/source.h"

#include <inttypes.h>
#include <string.h>

void source_hole(kernel_source *s, int64_t value) {
    text_put(&s->text, MARK_HOLE);
    vec_push(s->text.arena, &s->holes, value);
}

static int general_count(const kernel_source *s, const bool *general) {
    int count = 0;
    for (int i = 0; general && i < s->holes.count; i++)
        count += general[i];
    return count;
}

static void print_value(text *out, int64_t value) {
    if (value == INT64_MIN) // the one number that C cannot spell as a negated literal
        text_printf(out, "(%" PRId64 " - 1)", value + 1);
    else
        text_printf(out, "%" PRId64, value);
}

void source_fill(text *out, const kernel_source *s, const char *name, const bool *general) {
    int size_count = general_count(s, general), next_hole = 0, next_size = 0;
    for (const char *at = text_string(&s->text);; at++) {
        size_t plain = strcspn(at, MARK_HOLE MARK_NAME MARK_SIZES MARK_SIZE_COUNT);
        text_append(out, at, plain);
        at += plain;
        if (*at == '\0')
            return;
        if (*at == *MARK_NAME) {
            text_put(out, name);
        } else if (*at == *MARK_SIZE_COUNT) {
            text_printf(out, "%d", size_count ? size_count : 1);
        } else if (*at == *MARK_SIZES) {
            for (int i = 0; i < size_count; i++)
                text_printf(out, "    const i64 n%d = sizes[%d];\n", i, i);
        } else {
            if (general && general[next_hole])
                text_printf(out, "n%d", next_size++);
            else
                print_value(out, s->holes.at[next_hole]);
            next_hole++;
        }
    }
}

int source_sizes(const kernel_source *s, const bool *general, int64_t *sizes) {
    int count = 0;
    for (int i = 0; general && i < s->holes.count; i++)
        if (general[i])
            sizes[count++] = s->holes.at[i];
    return count;
}
