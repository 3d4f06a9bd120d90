// Printing the register tile of a product. A tile takes nearly every vector register, and among
// other code compilers spill some of its sums. So each shape of tile is a function of its own,
// which kernels call by a name such as tile_6x2_f32x8, and which a unit defines once for all of
// them.
//
// A prepacked panel comes from memory, so its tile fetches the next one while it works. Its weights
// also fix the distance between rows. That goes into the text, so that one pointer reaches them
// all.
#include "codegen/c/emitter.h"

#include "base/integer.h"
#include "ir/target/cpu_tuning.h"

#include <inttypes.h>

typedef struct register_tile {
    routine routine;
    int height, vectors;
    int steps_ahead; // how far ahead it prefetches its panel, or 0
    bool to_memory;  // and not to scratch: it fetches those lines, and writes no row past the end
    int lines;       // the cache lines in a row of a prepacked panel, or 0 for any other panel
    int64_t row_stride, column_stride; // of `from`, if they are in the text: then tiles are whole
    operand vector;
    const char *element;
} register_tile;

static void print_tile(emitter *m, const routine *r);

static bool has_fixed_strides(const emitter *m, const stmt *s) {
    return s->panel.column_stride > 1 && !m->kernel->general;
}

// Notes that the kernel calls the tile for `s`, and returns it.
static const register_tile *use_tile(emitter *m, const stmt *s, int height, bool is_whole) {
    frit_dtype dtype = s->to.array->dtype;
    int64_t width = (int64_t)s->vectors * m->lanes * dtype_size(dtype);
    register_tile *t = NEW(m->arena, register_tile);
    *t = (register_tile){{.size = sizeof *t, .lanes = m->lanes, .print = print_tile},
                         .height = height,
                         .vectors = s->vectors,
                         .to_memory = s->to.array->space == SPACE_MEMORY,
                         .lines = s->panel.column_stride > 1 ? (int)ceil_div(width, CACHE_LINE) : 0,
                         .vector = {.dtype = dtype, .varying = true},
                         .element = c_element_type(dtype)};
    if (t->lines > 1)
        t->steps_ahead = LINE_STEPS_AHEAD;
    else if (width >= WIDE_PANEL && width * s->depth->high > m->target->l1_bytes)
        t->steps_ahead = STEPS_AHEAD;
    t->routine.name =
        arena_printf(m->arena, "tile_%dx%d_%s%s", height, t->vectors, c_type(m, t->vector),
                     t->lines         ? "_prepacked"
                     : t->steps_ahead ? "_fetching"
                                      : "");
    if (t->to_memory)
        t->routine.name = arena_printf(m->arena, "%s_storing", t->routine.name);
    if (is_whole && has_fixed_strides(m, s)) {
        t->row_stride = s->from.row_stride;
        t->column_stride = s->from.column_stride;
        t->routine.name = arena_printf(m->arena, "%s_%" PRId64 "_%" PRId64, t->routine.name,
                                       t->row_stride, t->column_stride);
    }
    vec_push(m->arena, &m->source->routines, &t->routine);
    return t;
}

// The arguments for one matrix, from row `first` on.
static const char *matrix_arguments(emitter *m, const place *p, const char *first) {
    access at = c_access(m, p->array, p->index, NULL);
    const char *stride = c_hole(m, p->row_stride), *start = c_address(m, &at);
    if (first)
        start = arena_printf(m->arena, "%s + %s * %s", start, first, stride);
    return arena_printf(m->arena, "%s, %s", start, stride);
}

static void print_call(emitter *m, const stmt *s, const register_tile *t, const char *first,
                       const char *rows) {
    const char *to = matrix_arguments(m, &s->to, first),
               *from = matrix_arguments(m, &s->from, first);
    const char *panel = matrix_arguments(m, &s->panel, NULL), *depth = c_value(m, s->depth).text;
    if (t->lines)
        panel = arena_printf(m->arena, "%s, %s", panel, c_hole(m, s->panel.column_stride));
    const char *resume = c_value(m, s->guard).text;
    c_line(m, "%s(%s, %s, %s, %s,", t->routine.name, rows, depth, resume, to);
    c_line(m, "    %s, %s, %s);", from, c_hole(m, s->from.column_stride), panel);
}

// With a known number of rows, those that are left over have a tile of just their height.
static void print_exact_calls(emitter *m, const stmt *s) {
    int64_t rest = s->rows->high % s->tile_rows, bulk = s->rows->high - rest;
    if (bulk)
        print_call(m, s, use_tile(m, s, s->tile_rows, true), NULL, c_hole(m, bulk));
    if (rest)
        print_call(m, s, use_tile(m, s, (int)rest, true), bulk ? c_hole(m, bulk) : NULL,
                   c_hole(m, rest));
}

// Leftover rows go in short tiles, as long as those add up to less than a full one.
void c_product(emitter *m, const stmt *s) {
    if (has_fixed_strides(m, s) && s->rows->low == s->rows->high) {
        print_exact_calls(m, s);
        return;
    }
    int full = s->tile_rows,
        low = (int)max64(1, min64(ceil_div(SUMS_IN_FLIGHT, s->vectors), s->rows->high));
    int most_left = (full - 1) / low * low;
    if (has_fixed_strides(m, s)) { // It takes only whole tiles, and short ones take all else.
        most_left = full - 1;
        while (full % low != 0)
            low--;
    }
    int64_t left = s->rows->high % full;
    bool only_full =
        !most_left || (s->rows->low == s->rows->high && (left == 0 || left > most_left));
    operand rows = c_value(m, s->rows);
    if (only_full || s->rows->high <= most_left) {
        print_call(m, s, use_tile(m, s, only_full ? full : low, only_full), NULL, rows.text);
        return;
    }
    rows = c_named(m, rows);
    operand rest = c_named(m, c_compound(m, rows, "%s %% %d", rows.text, full));
    operand bulk = c_compound(m, rows, "%s - %s", rows.text, rest.text);
    if (most_left < full - 1)
        bulk = c_compound(m, rows, "%s > %d ? %s : %s", rest.text, most_left, rows.text, bulk.text);
    bulk = c_named(m, bulk);
    print_call(m, s, use_tile(m, s, full, true), NULL, bulk.text);
    print_call(m, s, use_tile(m, s, low, false), bulk.text,
               c_compound(m, rows, "%s - %s", rows.text, bulk.text).text);
}

static operand sum_name(emitter *m, const register_tile *t, int r, int v) {
    return c_term(m, t->vector, "sum%d_%d", r, v);
}

// Where a column is in the panel's row.
static const char *column_at(emitter *m, const register_tile *t, int column) {
    int line = CACHE_LINE / dtype_size(t->vector.dtype);
    if (!t->lines || column < line)
        return arena_printf(m->arena, "%d", column);
    return arena_printf(m->arena, "%d * line_stride + %d", column / line, column % line);
}

static const char *panel_stride(emitter *m, const register_tile *t) {
    return t->lines ? arena_printf(m->arena, "%d", CACHE_LINE / dtype_size(t->vector.dtype))
                    : "panel_stride";
}

// Such a tile often passes over its panel just once. It then waits for memory, which gives more to
// four streams than to one.
static bool is_thin(const register_tile *t) { return t->vectors == 1 && t->row_stride; }

// Loads one row of the panel, and then needs only one more register, for each element of `from`.
static void print_step(emitter *m, const register_tile *t) {
    const char *type = c_type(m, t->vector);
    int size = dtype_size(t->vector.dtype), width = t->vectors * m->lanes;
    for (int at = 0; t->steps_ahead && at < width; at += CACHE_LINE / size)
        c_line(m, "__builtin_prefetch(&b[%d * %s + %s]);", t->steps_ahead, panel_stride(m, t),
               column_at(m, t, at));
    if (t->lines)
        c_line(m, "__builtin_prefetch(%s, 0, 2);",
               is_thin(t) ? "ahead + k % 4 * quarter" : "ahead");
    for (int v = 0; v < t->vectors; v++)
        c_line(m, "%s b%d = load_%s(&b[%s]);", type, v, type, column_at(m, t, v * m->lanes));
    for (int r = 0; r < t->height; r++) {
        c_line(m, "IN_ORDER(%s);", t->row_stride ? "from0" : "at");
        if (t->row_stride)
            c_line(m, "%s a%d = splat_%s(from0[%" PRId64 "]);", type, r, type, r * t->row_stride);
        else
            c_line(m, "%s a%d = splat_%s(from%d[at]);", type, r, type, r);
        for (int v = 0; v < t->vectors; v++) {
            operand in[] = {c_term(m, t->vector, "a%d", r), c_term(m, t->vector, "b%d", v),
                            sum_name(m, t, r, v)};
            c_line(m, "%s = %s;", in[2].text, c_apply(m, OP_FMA, in).text);
        }
    }
}

// Each pass over the panel fetches its share of the next: one line of columns, or part of one.
static void print_share(emitter *m, const register_tile *t) {
    c_line(m, "i64 pass = row / %d;", t->height);
    c_line(m, "const char *ahead = (const char *)(panel + (%d + pass %% %d) * line_stride) +",
           t->lines, t->lines);
    c_line(m, "                    pass / %d * pace * depth;", t->lines);
}

static void print_loop(emitter *m, const register_tile *t) {
    const char *rows = t->row_stride ? arena_printf(m->arena, "from0 += %" PRId64, t->column_stride)
                                     : "at += column_stride";
    c_line(m, t->row_stride ? "UNROLL_FIXED_PRODUCT" : "UNROLL_PRODUCT");
    c_line(m, "for (i64 k = 0%s; k < depth; k++, %s, b += %s%s) {", t->row_stride ? "" : ", at = 0",
           rows, panel_stride(m, t), t->lines ? ", ahead += pace" : "");
    m->indent++;
    print_step(m, t);
    m->indent--;
    c_line(m, "}");
}

// Rows past the end repeat the first.
static void print_start(emitter *m, const register_tile *t) {
    c_line(m, "const %s *from0 = &from[row * row_stride], *b = panel;", t->element);
    for (int r = 1; !t->row_stride && r < t->height; r++)
        c_line(m, "const %s *from%d = row + %d < rows ? &from0[%d * row_stride] : from0;",
               t->element, r, r, r);
    for (int r = 0; r < t->height; r++) {
        text row = {.arena = m->arena};
        for (int v = 0; v < t->vectors; v++)
            text_printf(&row, "%s%s = {0}", v ? ", " : "", sum_name(m, t, r, v).text);
        c_line(m, "%s %s;", c_type(m, t->vector), row.data);
    }
}

// The sums start from zero, and only now meet what is in `to`. Carrying on from that total would
// round every small term against it, which a long product cannot afford.
static void print_finish(emitter *m, const register_tile *t) {
    const char *type = c_type(m, t->vector);
    for (int adds = 1; adds >= 0; adds--) {
        if (adds)
            c_line(m, "if (resume) {");
        for (int r = 0; r < t->height; r++) {
            const char *guard = t->to_memory && r && !t->row_stride
                                    ? arena_printf(m->arena, "if (row + %d < rows) ", r)
                                    : "";
            for (int v = 0; v < t->vectors; v++) {
                const char *sum = sum_name(m, t, r, v).text;
                const char *at =
                    arena_printf(m->arena, "&out[%d * to_stride + %d]", r, v * m->lanes);
                if (adds)
                    c_line(m, "    %s%s += load_%s(%s);", guard, sum, type, at);
                else
                    c_line(m, "%sstore_%s(%s, %s);", guard, type, at, sum);
            }
        }
        if (adds)
            c_line(m, "}");
    }
}

static void print_fetch_of_results(emitter *m, const register_tile *t) {
    int line = CACHE_LINE / dtype_size(t->vector.dtype);
    c_line(m, "for (int r = 0; r < %d; r++) {", t->height);
    for (int at = 0; at < t->vectors * m->lanes; at += line)
        c_line(m, "    __builtin_prefetch(&to[(row + r) * to_stride + %d]);", at);
    c_line(m, "}");
}

static void print_tile(emitter *m, const routine *r) {
    const register_tile *t = (const register_tile *)r;
    const char *e = t->element;
    c_line(m,
           "// to = from * panel, or with `resume` to += that, in tiles of %d rows by %d vectors.",
           t->height, t->vectors);
    c_line(m, "static __attribute__((noinline)) void %s(", t->routine.name);
    m->indent++;
    c_line(
        m,
        "i64 rows, i64 depth, int resume, %s *to, i64 to_stride, const %s *from, i64 row_stride,",
        e, e);
    c_line(m, "i64 column_stride%s, const %s *panel, i64 panel_stride%s) {",
           t->row_stride ? " OPTIONAL" : "", e, t->lines ? " OPTIONAL, i64 line_stride" : "");
    int per_share = t->height * t->lines;
    if (t->lines)
        c_line(m, "i64 pace = %d / (1 + (u32)(rows > 0 ? rows - 1 : 0) / %d);",
               is_thin(t) ? CACHE_LINE / 4 : CACHE_LINE, per_share);
    if (is_thin(t))
        c_line(m, "i64 quarter = depth * %d;", CACHE_LINE / 4);
    c_line(m, "for (i64 row = 0; row < rows; row += %d) {", t->height);
    m->indent++;
    if (t->to_memory)
        print_fetch_of_results(m, t);
    print_start(m, t);
    if (t->lines)
        print_share(m, t);
    print_loop(m, t);
    c_line(m, "%s *out = &to[row * to_stride];", e);
    print_finish(m, t);
    m->indent = 0;
    c_line(m, "    }\n}\n");
}
