// Printing the register tile that finds its rows and terms in tables. As with an ordinary product,
// each shape is a function of its own, which a unit defines once for all its kernels.
#include "codegen/c/emitter.h"

#include "base/integer.h"
#include "ir/target/cpu_tuning.h"

typedef struct indirect_tile {
    routine routine;
    int height, vectors;
    int panel_width;
    operand vector;
} indirect_tile;

// While the rows go past one block of the panels, the next is fetched a little at each step.
static void print_step(emitter *m, const indirect_tile *t, int height) {
    const char *type = c_type(m, t->vector);
    int lines =
        (int)ceil_div((int64_t)t->vectors * m->lanes * dtype_size(t->vector.dtype), CACHE_LINE);
    for (int line = 0; line < (lines + 1) / 2; line++)
        c_line(m, "__builtin_prefetch(ahead + %d, 0, 2);", line * CACHE_LINE);
    c_line(m, "i64 at = *term;");
    for (int v = 0; v < t->vectors; v++)
        c_line(m, "%s b%d = load_%s(&b[%d]);", type, v, type, v * m->lanes);
    for (int r = 0; r < height; r++) {
        c_line(m, "IN_ORDER(at);");
        c_line(m, "%s a%d = splat_%s(from%d[at]);", type, r, type, r);
        for (int v = 0; v < t->vectors; v++) {
            operand in[] = {c_term(m, t->vector, "a%d", r), c_term(m, t->vector, "b%d", v),
                            c_term(m, t->vector, "sum%d_%d", r, v)};
            c_line(m, "%s = %s;", in[2].text, c_apply(m, OP_FMA, in).text);
        }
    }
}

// The sums start from zero, and only now meet what is in `to`, which keeps a long sum accurate.
static void print_finish(emitter *m, const indirect_tile *t, int height) {
    const char *type = c_type(m, t->vector);
    for (int r = 0; r < height; r++)
        c_line(m, "%s *to%d = to + row[%d < left ? %d : 1];", c_element_type(t->vector.dtype), r, r,
               2 * r + 1);
    c_line(m, "if (resume) {");
    for (int r = 0; r < height; r++)
        for (int v = 0; v < t->vectors; v++)
            c_line(m, "    sum%d_%d += load_%s(&to%d[%d]);", r, v, type, r, v * m->lanes);
    c_line(m, "}");
    for (int r = 0; r < height; r++)
        for (int v = 0; v < t->vectors; v++)
            c_line(m, "store_%s(&to%d[%d], sum%d_%d);", type, r, v * m->lanes, r, v);
}

// Takes rows until at most `rest` are left. Rows past the end repeat the first.
static void print_tiles(emitter *m, const indirect_tile *t, int height, const char *rest) {
    const char *element = c_element_type(t->vector.dtype);
    c_line(m, "for (; left > %s; left -= %d, row += %d) {", rest, height, 2 * height);
    m->indent++;
    for (int r = 0; r < height; r++) {
        text sums = {.arena = m->arena};
        for (int v = 0; v < t->vectors; v++)
            text_printf(&sums, "%ssum%d_%d = {0}", v ? ", " : "", r, v);
        c_line(m, "const %s *from%d = from + row[%d < left ? %d : 0];", element, r, r, 2 * r);
        c_line(m, "IN_ORDER(from%d);", r);
        c_line(m, "%s %s;", c_type(m, t->vector), sums.data);
    }
    c_line(m, "const %s *b = panel;", element);
    c_line(m,
           "for (const i64 *term = terms; term < terms + depth; term++, b += %d, ahead += pace) {",
           t->panel_width);
    m->indent++;
    print_step(m, t, height);
    m->indent--;
    c_line(m, "}");
    print_finish(m, t, height);
    m->indent--;
    c_line(m, "}");
}

static void print_routine(emitter *m, const routine *r) {
    const indirect_tile *t = (const indirect_tile *)r;
    const char *e = c_element_type(t->vector.dtype);
    int width = t->panel_width, bytes = width * dtype_size(t->vector.dtype);
    c_line(m, "// For each of `left` rows, to[row[1] + c] = the sum of from[row[0] + terms[k]] * "
              "panel[k][c].");
    c_line(m, "// With `resume` that is added to what is there.");
    c_line(m, "static __attribute__((noinline)) void %s(", r->name);
    m->indent++;
    c_line(m, "i64 left, const i64 *row, i64 depth, const i64 *terms, int resume, %s *to,", e);
    c_line(m, "const %s *from, const %s *panel) {", e, e);
    c_line(m, "const char *ahead = (const char *)(panel + depth * %d);", width);
    c_line(m, "i64 pace = %d / (left / %d + 1) + 1;", bytes, t->height);
    if (t->height > SHORT_TILE_ROWS) {
        // One or two short tiles at the end, where a tall one would be half empty or more.
        c_line(m, "i64 over = left %% %d;", t->height);
        c_line(m, "i64 rest = over > %d ? 0 : over && over + %d <= %d ? over + %d : over;",
               SHORT_TILE_ROWS, t->height, 2 * SHORT_TILE_ROWS, t->height);
        print_tiles(m, t, t->height, "rest");
    }
    print_tiles(m, t, (int)min64(t->height, SHORT_TILE_ROWS), "0");
    m->indent = 0;
    c_line(m, "}\n");
}

void c_indirect(emitter *m, const stmt *s) {
    indirect_tile *t = NEW(m->arena, indirect_tile);
    *t = (indirect_tile){{.size = sizeof *t, .lanes = m->lanes, .print = print_routine},
                         s->tile_rows,
                         s->vectors,
                         (int)s->panel.row_stride,
                         {.dtype = s->to.array->dtype, .varying = true}};
    t->routine.name = arena_printf(m->arena, "indirect_%dx%d_%s_of_%d", t->height, t->vectors,
                                   c_type(m, t->vector), t->panel_width);
    vec_push(m->arena, &m->source->routines, &t->routine);
    const place *places[] = {&s->row_table, &s->term_table, &s->to, &s->from, &s->panel};
    const char *at[COUNT_OF(places)];
    for (int i = 0; i < COUNT_OF(places); i++)
        at[i] = c_address(m, (access[]){c_access(m, places[i]->array, places[i]->index, NULL)});
    const char *rows = c_value(m, s->rows).text, *depth = c_value(m, s->depth).text;
    const char *resume = c_value(m, s->guard).text;
    c_line(m, "%s(%s, %s, %s, %s, %s,", t->routine.name, rows, at[0], depth, at[1], resume);
    c_line(m, "    %s, %s, %s);", at[2], at[3], at[4]);
}
