// Printing the two statements that work on a block of registers: a transpose, and the tile of a
// product. Both are written out in full, a variable to each register, so that nothing rests on the
// C compiler unrolling a loop.
#include "codegen/c/emitter.h"

#include "base/integer.h"

// A matrix whose address has been given a name.
typedef struct matrix {
    access start;
    const char *row_stride;
} matrix;

static matrix name_matrix(emitter *m, const place *p, const char *qualifier, const char *name) {
    access at = c_access(m, p->array, p->index, NULL);
    c_line(m, "%s%s *%s = %s;", qualifier, c_element_type(at.dtype), name, c_address(m, &at));
    access start = {.dtype = at.dtype, .array = name, .index = "0", .stride = 1};
    return (matrix){start, c_hole(m, HOLE_SIZE, p->row_stride)};
}

static access row_of(emitter *m, const matrix *x, int row) {
    access at = x->start;
    if (row)
        at.index = arena_printf(m->arena, "%d * (i64)%s", row, x->row_stride);
    return at;
}

// How many of a transpose's rows, or of its columns, there are.
typedef struct side {
    operand count;
    const operand *mask; // of the lanes below the count, or NULL if that is all of them
} side;

static side side_of(emitter *m, const expr *count, frit_dtype dtype) {
    if (count->low >= m->lanes)
        return (side){0};
    operand lane = {.dtype = c_mask_for(dtype), .varying = true};
    lane = c_term(m, lane, "lane_%s", c_type(m, lane));
    side result = {.count = c_value(m, count)};
    operand limit = c_convert(m, result.count, lane.dtype);
    operand mask = c_named(m, c_apply(m, OP_LT, (operand[]){lane, limit}));
    result.mask = arena_copy(m->arena, &mask, 1, sizeof mask);
    return result;
}

// Replaces two rows by shuffles of them. Blocks of `block` lanes are taken from each in turn, out
// of the lower and then the upper half of each group of `group` lanes.
static void interleave(emitter *m, operand a, operand b, int block, int group, operand *low,
                       operand *high) {
    for (int half = 0; half < 2; half++) {
        text order = {.arena = m->arena};
        for (int lane = 0; lane < m->lanes; lane++) {
            int turn = lane % group / block;
            int from = lane - lane % group + half * group / 2 + turn / 2 * block + lane % block;
            text_printf(&order, ", %d", from + turn % 2 * m->lanes);
        }
        *(half ? high : low) = c_named(
            m, c_term(m, a, "shuffle_%s(%s, %s%s)", c_type(m, a), a.text, b.text, order.data));
    }
}

// First transposes the squares of 16 bytes, within which shuffles are cheapest, and then exchanges
// ever larger squares across the diagonal.
static void transpose_registers(emitter *m, operand *rows) {
    int n = m->lanes, square = (int)min64(n, 16 / dtype_size(rows[0].dtype));
    for (int pass = 1; pass < square; pass *= 2) {
        const operand *old = arena_copy(m->arena, rows, (size_t)n, sizeof *rows);
        for (int i = 0; i < n; i += 2) {
            int first = i - i % square + i % square / 2;
            interleave(m, old[first], old[first + square / 2], 1, square, &rows[i], &rows[i + 1]);
        }
    }
    for (int size = square; size < n; size *= 2)
        for (int i = 0; i < n; i++)
            if ((i & size) == 0)
                interleave(m, rows[i], rows[i + size], size, 2 * size, &rows[i], &rows[i + size]);
}

static void store_columns(emitter *m, const matrix *to, const operand *columns, side across,
                          const operand *mask) {
    for (int c = 0; c < m->lanes; c++) {
        access at = row_of(m, to, c);
        at.guard = mask;
        bool doubtful = c > 0 && across.mask;
        if (doubtful)
            c_line(m, "if (%d < %s)", c, c_wrapped(m, across.count));
        m->indent += doubtful;
        c_store_vector(m, &at, columns[c], false);
        m->indent -= doubtful;
    }
}

void c_transpose(emitter *m, const stmt *s) {
    c_line(m, "{ // transpose");
    m->indent++;
    matrix from = name_matrix(m, &s->from, "const ", "from"), to = name_matrix(m, &s->to, "", "to");
    side down = side_of(m, s->rows, from.start.dtype),
         across = side_of(m, s->columns, from.start.dtype);
    operand *rows = NEW_ARRAY(m->arena, operand, m->lanes);
    for (int r = 0; r < m->lanes; r++) {
        access at = row_of(m, &from, r);
        at.guard = across.mask;
        operand row = c_load_vector(m, &at);
        if (r > 0 && down.mask)
            row = c_compound(m, row, "%d < %s ? %s : %s", r, c_wrapped(m, down.count), row.text,
                             rows[0].text);
        rows[r] = c_named(m, row);
    }
    transpose_registers(m, rows);
    if (down.mask) { // masked stores are slow on some processors, so whole tiles avoid them
        c_line(m, "if (%s < %d) {", c_wrapped(m, down.count), m->lanes);
        m->indent++;
        store_columns(m, &to, rows, across, down.mask);
        m->indent--;
        c_line(m, "} else {");
        m->indent++;
    }
    store_columns(m, &to, rows, across, NULL);
    for (int open = down.mask ? 2 : 1; open; open--) {
        m->indent--;
        c_line(m, "}");
    }
}

typedef struct product {
    const stmt *s;
    operand vector;
    const char *type;
    matrix to, from, panel;
    const char *rows, *depth;
} product;

// A tile's sums are numbered row by row.
static operand sum_name(emitter *m, const product *p, int i) {
    return c_term(m, p->vector, "sum%d_%d", i / p->s->vectors, i % p->s->vectors);
}

static access sum_at(emitter *m, const product *p, int i) {
    access at = p->to.start;
    at.index = arena_printf(m->arena, "(row + %d) * %s + %d", i / p->s->vectors, p->to.row_stride,
                            i % p->s->vectors * m->lanes);
    return at;
}

// A panel this wide does not stay in the first cache, and outruns the processor's own prefetching.
enum { LINE_BYTES = 64, WIDE_PANEL_BYTES = 256, STEPS_AHEAD = 8 };

static void prefetch_panel(emitter *m, const product *p) {
    int size = dtype_size(p->vector.dtype), width = p->s->vectors * m->lanes;
    for (int at = 0; width * size >= WIDE_PANEL_BYTES && at < width; at += LINE_BYTES / size)
        c_line(m, "__builtin_prefetch(&panel[(k + %d) * %s + %d]);", STEPS_AHEAD,
               p->panel.row_stride, at);
}

// Loads one row of the panel, and then needs only one more register, for each element of `from`.
static void print_step(emitter *m, const product *p, int height) {
    const char *column_stride =
        p->s->from.column_stride == 1
            ? ""
            : arena_printf(m->arena, " * %s", c_hole(m, HOLE_SIZE, p->s->from.column_stride));
    for (int v = 0; v < p->s->vectors; v++)
        c_line(m, "%s b%d = load_%s(&panel[k * %s + %d]);", p->type, v, p->type,
               p->panel.row_stride, v * m->lanes);
    for (int r = 0; r < height; r++) {
        c_line(m, "%s a%d = splat_%s(from%d[k%s]);", p->type, r, p->type, r, column_stride);
        for (int v = 0; v < p->s->vectors; v++) {
            operand in[] = {c_term(m, p->vector, "a%d", r), c_term(m, p->vector, "b%d", v),
                            sum_name(m, p, r * p->s->vectors + v)};
            c_line(m, "%s = %s;", in[2].text, c_apply(m, OP_FMA, in).text);
        }
    }
}

static void declare_sums(emitter *m, const product *p, int height) {
    for (int r = 0; r < height; r++) {
        text row = {.arena = m->arena};
        for (int v = 0; v < p->s->vectors; v++)
            text_printf(&row, "%ssum%d_%d = {0}", v ? ", " : "", r, v);
        c_line(m, "%s %s;", p->type, row.data);
    }
}

// The sums start from zero, and only now meet what is in `to`. Carrying on from that total would
// round every small term against it, which a long product cannot afford.
static void store_sums(emitter *m, const product *p, int height) {
    int count = height * p->s->vectors;
    if (!x_is(p->s->guard, false)) {
        c_line(m, "if (%s) {", c_value(m, p->s->guard).text);
        for (int i = 0; i < count; i++) {
            access at = sum_at(m, p, i);
            c_line(m, "    %s += %s;", sum_name(m, p, i).text, c_load_vector(m, &at).text);
        }
        c_line(m, "}");
    }
    for (int i = 0; i < count; i++) {
        access at = sum_at(m, p, i);
        c_store_vector(m, &at, sum_name(m, p, i), false);
    }
}

// Tiles of `height` rows, while more than `leave` remain. Rows past the end repeat the first.
static void print_tiles(emitter *m, const product *p, int height, int leave) {
    const char *element = c_element_type(p->vector.dtype);
    c_line(m, "for (; row + %d < %s; row += %d) {", leave, p->rows, height);
    m->indent++;
    c_line(m, "const %s *from0 = &from[row * %s];", element, p->from.row_stride);
    for (int r = 1; r < height; r++) {
        const char *present =
            r <= leave ? "" : arena_printf(m->arena, " * (row + %d < %s)", r, p->rows);
        c_line(m, "const %s *from%d = from0 + %d * (i64)%s%s;", element, r, r, p->from.row_stride,
               present);
    }
    declare_sums(m, p, height);
    c_line(m, "UNROLL_PRODUCT");
    c_line(m, "for (i64 k = 0; k < %s; k++) {", p->depth);
    m->indent++;
    prefetch_panel(m, p);
    print_step(m, p, height);
    m->indent--;
    c_line(m, "}");
    store_sums(m, p, height);
    m->indent--;
    c_line(m, "}");
}

// Fewer sums than this leave the FMA units waiting on their own results, and so save no time.
enum { SUMS_IN_FLIGHT = 8 };

void c_product(emitter *m, const stmt *s) {
    c_line(m, "{ // product, in tiles of %d rows by %d vectors", s->tile_rows, s->vectors);
    m->indent++;
    product p = {.s = s, .vector = {.dtype = s->to.array->dtype, .varying = true}};
    p.type = c_type(m, p.vector);
    p.to = name_matrix(m, &s->to, "", "to");
    p.from = name_matrix(m, &s->from, "const ", "from");
    p.panel = name_matrix(m, &s->panel, "const ", "panel");
    p.rows = c_named(m, c_value(m, s->rows)).text;
    p.depth = c_named(m, c_value(m, s->depth)).text;
    c_line(m, "i64 row = 0;");
    // Leftover rows go in short tiles, as long as those add up to less than a full one.
    int short_tile = (int)min64(ceil_div(SUMS_IN_FLIGHT, s->vectors), s->rows->high);
    int leave = (s->tile_rows - 1) / short_tile * short_tile;
    int64_t leftover = s->rows->high % s->tile_rows;
    if (s->rows->low == s->rows->high && (leftover == 0 || leftover > leave))
        leave = 0;
    if (s->rows->high > leave)
        print_tiles(m, &p, s->tile_rows, leave);
    if (leave)
        print_tiles(m, &p, short_tile, 0);
    m->indent--;
    c_line(m, "}");
}
