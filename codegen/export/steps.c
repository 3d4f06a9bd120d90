// The statements of an entry point, for any target. A loop of the plan is a loop in the source, so
// an export is as long for a million steps as for two.
#include "codegen/export/bundle.h"

#include "base/integer.h"

#include <inttypes.h>
#include <string.h>

typedef struct entry_writer {
    const bundle *b;
    const plan *plan;
    step_printer printer;
    text *out;
    int depth, deepest; // in loops
} entry_writer;

static void put_indented(const entry_writer *w, const char *lines) {
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        text_printf(w->out, "%*s%.*s\n", 4 * w->depth, "", (int)(end - lines), lines);
}

static frit_status print_leaf(void *context, const step *s) {
    const entry_writer *w = context;
    text lines = {.arena = w->b->arena};
    w->printer.leaf(w->printer.context, &lines, s);
    put_indented(w, text_string(&lines));
    return FRIT_OK;
}

static void print_cursor(const entry_writer *w, text *out, const cursor *c, const char *done) {
    const char *even = bundle_address(w->b, w->plan, c->base[0]);
    const char *odd = bundle_address(w->b, w->plan, c->base[1]);
    if (c->base[0].kind == c->base[1].kind && c->base[0].at == c->base[1].at)
        text_printf(out, "(char *)(%s)", even);
    else
        text_printf(out, "%s %% 2 ? (char *)(%s) : (char *)(%s)", done, odd, even);
    if (c->offset || c->stride)
        text_printf(out, " + (%" PRId64 " + %s * %" PRId64 ")", c->offset, done, c->stride);
}

static const char *loop_opening(const entry_writer *w, const step *loop) {
    text out = {.arena = w->b->arena};
    const char *done = arena_printf(out.arena, "passes[%d]", w->depth);
    text_printf(&out, "    for (%s = 0;; %s++) {\n", done, done);
    for (int i = 0; i < loop->cursors.count; i++) {
        text_printf(&out, "        cursors[%d] = ", loop->first_cursor + i);
        print_cursor(w, &out, &loop->cursors.at[i], done);
        text_put(&out, ";\n");
    }
    text_printf(&out, "        if (%s == %" PRId64, done, loop->passes);
    if (loop->home_count)
        text_printf(
            &out, " || !%s",
            w->printer.flag(w->printer.context, bundle_address(w->b, w->plan, loop->homes[0])));
    text_put(&out, ")\n            break;\n");
    return text_string(&out);
}

static frit_status print_pass(void *context, const step *loop, int64_t done, bool *again) {
    entry_writer *w = context;
    *again = done == 0;
    w->depth -= !*again;
    put_indented(w, *again ? loop_opening(w, loop) : "    }\n");
    w->depth += *again;
    w->deepest = (int)max64(w->deepest, w->depth);
    return FRIT_OK;
}

void bundle_print_steps(text *out, const bundle *b, const plan *p, step_printer printer) {
    text steps = {.arena = b->arena};
    entry_writer w = {b, p, printer, &steps};
    steps_walk(p->steps.at, p->steps.count, &(step_visitor){print_leaf, print_pass}, &w);
    for (int i = b->result_count; i < p->graph->outputs.count; i++)
        if (!p->in_place[i])
            print_leaf(&w,
                       &(step){.kind = STEP_COPY,
                               .homes = (home[]){{HOME_PARAM, b->replaces[i]}, {HOME_OUTPUT, i}},
                               .home_count = 2,
                               .bytes = type_bytes(b->params[b->replaces[i]].type),
                               .destructive = true});
    if (w.deepest)
        text_printf(out, "    int64_t passes[%d];\n", w.deepest);
    if (p->cursor_count)
        text_printf(out, "    __attribute__((unused)) char *cursors[%d];\n", p->cursor_count);
    text_put(out, text_string(&steps));
}

void bundle_print_ending(text *out, const bundle *b) {
    if (b->draws)
        text_printf(out, "    random[1] += %" PRIu64 "u;\n", b->draws);
    text_put(out, "    return 0;\n}\n");
}
